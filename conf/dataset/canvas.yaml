# Canvas's gradebook, beside a log of yours that has one of its ids.
defaults:
  - table
  - _self_

columns:
  student: [student, user_id, SIS User ID, SIS Login ID, ID]
  quality: Final Score  # Current Score ignores the work that was never handed in

features: []  # name here what you know to have come before the choice
