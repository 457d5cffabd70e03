# DataShop's export by transaction, or by student-step: does the student try, or ask for a hint?
defaults:
  - table
  - _self_

platform: datashop  # counts the clicks through a hint's levels as one request
columns:
  student: [Anon Student Id, student]
  action: [Student Response Type, First Attempt]
  time: [Time, First Transaction Time]

keep:
  Student Response Subtype: {not: ["tutor*"]}  # tutor-performed
  Step Name: {not: ["", NA, "NULL", .]}  # what the tool logs beside a step, such as a hint's second record

actions:
  attempt: [attempt, correct, incorrect]
  hint: ["hint*"]

merge: [Transaction Id]  # a transaction is listed once for each sample that holds it
features: []  # name here what you know to have come before the choice
history:
  # Not a step's totals, such as Incorrects: they count transactions made after later steps began.
  outcomes: [Outcome, Duration (sec), Problem View, Attempt At Step]
graded: auto
optional: [Student Response Subtype, Step Name, Transaction Id, Problem View, Attempt At Step,
  Outcome, Duration (sec)]
