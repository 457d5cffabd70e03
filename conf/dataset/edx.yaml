# Open edX's tracking logs, and its grade report: move on, watch, answer, get help or discuss?
defaults:
  - table
  - _self_

columns:
  student: [username, student]
  action: "{event_source} {event_type}"
  quality: [quality, Grade]

# Browser and server both log an answer. Loading, pausing and leaving follow from other choices.
actions:
  navigate: ["* seq_goto", "* seq_next", "* seq_prev", "* edx.ui.lms.sequence.*_selected",
    "* edx.ui.lms.outline.selected"]
  video: ["* play_video", "* edx.video.played"]
  answer: [server problem_check, server openassessmentblock.create_submission]
  help: [server showanswer, "* edx.problem.hint.demandhint_displayed"]
  forum: ["* edx.forum.*.created", "* edx.forum.*.voted", "* edx.forum.thread.viewed"]

features: []  # the other fields describe the event itself
history:
  outcomes: [event.success]
graded: auto
optional: [event.success, quality, Grade]
format:
  decisions: {depth: 2}  # deeper fields are named by each problem's id
