# DataShop's export by transaction, or by student-step: does the student try, or ask for a hint?
defaults:
  - table
  - _self_

columns:
  student: [Anon Student Id, student]
  action: [Student Response Type, First Attempt]
  time: [Time, First Transaction Time]

actions:
  attempt: [attempt, correct, incorrect]
  hint: ["hint*"]

merge: [Transaction Id]  # a transaction is listed once for each sample that holds it
features: []  # name here what you know to have come before the choice
history:
  # Not a step's totals, such as Incorrects: they count transactions made after later steps began.
  outcomes: [Outcome, Duration (sec), Problem View, Attempt At Step]
graded: auto
optional: [Transaction Id, Problem View, Attempt At Step, Outcome, Duration (sec)]
