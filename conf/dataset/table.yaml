# Your own log and grade sheet: CSV, TSV, a workbook, Parquet, JSON or Stata, also compressed.
defaults:
  - parts/history@_here_
  - _self_

source: table
name: null  # the data set's label in reports; null takes the decisions file's name
decisions: null  # the log: a path, a list or a pattern. {semester} in a path becomes a column
students: null  # the grades, given in the same ways; null where the log holds them
platform: null  # moodle, datashop or xapi: what their presets do beyond the keys below

# Headers match in any case or spacing. A list gives alternatives, "{A} {B}" joins two columns.
columns:
  student: student  # the student's id, in both files
  semester: semester  # the semester's label, in either file; without it there is one, named all
  action: action  # what the student chose
  day: null  # a date or a day number, to which `time` adds the time of day
  time: time  # a number or a date-time; without it, the order of the rows
  order: null  # a number that orders the decisions made at one time
  propensity: propensity  # the chance with which the logged action was drawn; never a feature
  excluded: excluded_actions  # the actions that could not be drawn: one, or a JSON list
  cluster: null  # in either file: the class or school that was drawn, or whose members are alike
  arm: null  # in either file: the arm of a trial that the student was drawn into; never a feature
  arm_chance: null  # the chance of that arm at the student's draw
  arm_weights: null  # where the chances changed: those of all arms at that draw, as a JSON object
  quality: quality  # per student or per decision; used where there are no tests
  pretest: pretest  # the score before the course
  posttest: posttest  # the score after it
  expert: expert  # yes or no; overrides the rule that picks experts

step_columns: []  # where a row is a whole sequence: the columns that hold its actions, in their order
namesakes_by: []  # a column that tells apart students who have one id, such as their site
keep: null  # for each column, what a row must hold: patterns, {from: 1, to: 60} or {not: patterns}
actions: null  # for each action, the patterns of its events; rows that match none are left out
merge: []  # the columns whose equal values make a student's rows one decision
features: null  # the columns known before the choice, as names or patterns; null tests and takes all
exclude: []  # columns that are not features, as names or patterns with * and ?
categorical: []  # columns of categories whose values look like numbers, as names or patterns
optional: []  # columns that other keys name, but that a file may lack

semesters: null  # the labels in time order; null lets them order themselves
max_score: 100  # full marks in the pretest and the posttest
max_pretest: null  # full marks in the pretest, where they differ
max_posttest: null  # full marks in the posttest, where they differ
max_scores: []  # full marks in the semesters where they differ, as in ['S22:20']
extra_credit: refuse  # a score above full marks: refuse, cap or keep
graded: true  # false reads no grades, so all students are equal experts; auto: if there are any
randomised: false  # true if the actions were drawn at random, with fixed propensities that were not logged
draw: decision  # what one draw holds for: a decision, or all rows of a student
time_of: action  # what a row's time stamps: the action, so that it predicts nothing, or the offer
ties: auto  # decisions at one time: auto shows none to another; file_order, if that is the true one

checks:  # your answers to halide's questions: ask, drop what was found, or keep it as true
  repeats: ask  # rows that write one decision again
  copies: ask  # students who are copies of others
  shared_ids: ask  # an id that may stand for many people
  order: ask  # rows that seem sorted by action; drop forgets their order
  units: ask  # a column whose size differs between semesters
  outcomes: ask  # an outcome that settles the next action, or tracks the final grade
  times: ask  # times, or an order of semesters, that the log contradicts; drop reads no times
  marks: ask  # scores that seem to be on another scale
  zeros: ask  # a heap of final scores of 0, which halide value asks about; drop reads them as empty
  case: ask  # ids that differ only in case; merge makes them one student
  namesakes: ask  # grades under a name that several students have; keep takes them for one
  partial_ids: drop  # joined ids of which a part is blank

decimal: null  # point or comma, where a file leaves 1.234 or 1,234 open
date_order: null  # dmy, mdy or ymd, where a file leaves 01/02/03 open
missing: []  # your own spellings of an empty cell, beside NA, NULL and the like

format:
  decisions:  # how to open the log; null works each out from the file
    sheet: null  # of a workbook
    encoding: null  # such as cp1250
    delimiter: null  # comma, semicolon, tab, pipe or space
    header: null  # for a file that has none: the columns' names, or false to call them 1, 2, 3
    depth: null  # how many levels of nested JSON fields become columns; null takes all
  students: {sheet: null, encoding: null, delimiter: null, header: null, depth: null}  # the same
