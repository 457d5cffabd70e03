# Your own log and grade sheet: CSV, TSV, xlsx or Parquet. See docs/input.md.
defaults:
  - parts/history@_here_
  - _self_

source: table
name: null  # the label in reports; null takes the decisions file's name
decisions: null  # one row per choice
students: null  # one row per student and semester; null where the decisions file holds the grades

# The header of each column, in any case or spacing. A list gives alternatives, for two files
# that name a column differently. null switches an optional column off.
columns:
  student: student
  semester: semester
  action: action
  time: time  # a number or a date-time; without it, the order of the rows
  order: null  # a number that orders the decisions made at one time
  quality: quality  # per student or per decision; used where there are no tests
  pretest: pretest
  posttest: posttest
  expert: expert  # yes or no; overrides the rule that picks experts

# Lists of column names, or of patterns with * and ?.
features: null  # null takes every column that has no other role
exclude: []
categorical: []  # categories even though their values look like numbers

semesters: null  # in time order; null lets the labels order themselves
max_score: 100  # full marks in the pretest and the posttest
graded: true  # false reads no grades: all students count as equally good experts
ties: auto  # decisions at one time: file_order, shuffle, or auto (see docs/input.md)

# These settle only what a file leaves open.
decimal: null  # point or comma, for 1.234 and 1,234
date_order: null  # dmy, mdy or ymd, for 01/02/03
missing: []  # your own spellings of an empty cell, beside NA, NULL and the like

# null works it out from the file. A delimiter is comma, semicolon, tab, pipe or space.
format:
  decisions: {sheet: null, encoding: null, delimiter: null}
  students: {sheet: null, encoding: null, delimiter: null}
