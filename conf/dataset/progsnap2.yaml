# The MainTable.csv of a ProgSnap2 data set: edit, run, submit, or ask for help?
defaults:
  - table
  - _self_

columns:
  student: [SubjectID, student]
  semester: [TermID, semester]
  action: EventType
  time: [ServerTimestamp, ClientTimestamp]
  order: Order

keep:  # not what the tool or a teacher does, nor the opening and closing of windows
  EventType:
    not: ["Compile*", "*.Test", Intervention, "Feedback*", "Session.*", "Project.*"]
  EventInitiator: {not: ["Tool*", "Instructor*"]}

features: []  # the other columns describe the event itself
history:
  outcomes: [Score, Correct]
graded: auto
optional: [TermID, semester, ServerTimestamp, ClientTimestamp, Order, EventInitiator, Score, Correct]
