# Moodle's log download (Reports > Logs) or its table of logs, and the gradebook's export.
defaults:
  - table
  - _self_

platform: moodle  # reads any language, and takes a download's userid from its Description
columns:
  student: [User full name, userid, "{First name} {Last name}", "{First name} {Surname}",
    "{Last name} {First name}", student]
  action: Event name
  time: [Time, timecreated]
  quality: [quality, Course total (Real), Course total (Percentage), Course total,
    Course total (Letter)]
namesakes_by: [userid]

keep:
  Origin: {not: [cli, restore]}  # scheduled tasks and restored backups
  realuserid: ["", "0", "NULL", NA, NaN, None, '\N']  # else, staff were logged in as the student
  edulevel: {not: ["1"]}  # teaching
  userid: {not: ["0", "-1"]}  # nobody, and the system
  Event name:  # what Moodle or a teacher does in a student's name; ? is a space or an underscore
    not: ["*graded*", "*grade?deleted*", "*completion?updated*", "*course?completed", "*enrol*",
      "role *", '*\role_*', "*notification*", "*auto*saved*", "*attempt*overdue*",
      "*attempt?abandoned", "*time?limit?exceeded", "*badge?awarded",
      "*course?module?created", "*course?module?updated", "*section?created", "*section?updated",
      "*grading?*", "*group?member*", "*backup*", "*usertours*", step shown, "tour *",
      "*locks?deleted"]
  Description:  # the same in other languages, in which only this stays English
    not: ["the user with id '0' *", "the user with id '-1' *",
      "*updated the grade with id*", "*deleted the grade with id*", "*graded the *",
      "*updated the completion state*", "*completed the course with id*", "*enrolled the user*",
      "*enrolment method*", "*assigned the role*", "*a notification*", "*saved automatically*",
      "*auto-saved*", "*autosaved*", "*overdue*", "*marked as abandoned*", "*awarded the badge*",
      "*ated the '*' activity with*", "*ated section number*", "*the grading *",
      "*added the user * to the group*", "*removed the user * the group*", "*created a backup*",
      "*ted the group with id*", "*the tour with id*", "*deleted locks for*"]

features: []  # the other columns describe the event itself
graded: auto
optional: [Origin, realuserid, edulevel, userid, Description, quality, Course total (Real),
  Course total (Percentage), Course total, Course total (Letter)]
