# ASSISTments' problem logs, such as the skill builder data: what does the student do first?
defaults:
  - table
  - _self_

columns:
  student: [user_id, student]
  action: first_action
  time: [start_time, problem_start_time]
  order: [order_id, problem_log_id]

actions:
  attempt: ["0", attempt, answer]
  hint: ["1", "2", hint, "scaffold*"]  # the problem decides whether help is a hint or a scaffold

merge: [order_id, problem_log_id]  # a problem is listed once for each of its skills
features: []  # name here what you know to have come before the choice
history:
  outcomes: [correct, attempt_count, hint_count, ms_first_response, original, position,
    opportunity, answer_type, tutor_mode]
graded: auto
optional: [start_time, problem_start_time, order_id, problem_log_id, original, position,
  opportunity, answer_type, tutor_mode, correct, attempt_count, hint_count, ms_first_response]
