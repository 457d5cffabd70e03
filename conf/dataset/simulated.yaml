# A simulated tutor in the shape of the papers' private data: 130 features, 3 actions.
defaults:
  - parts/history@_here_
  - _self_

source: simulated
name: simulated
time_of: offer  # what a row's time stamps: the offer of the choice, or the action
seed: 0  # of the students; the run's own seed does not change them
sizes: {S21: 57, S22: 56, S24: 54, F24: 44, S25: 33}  # students in each semester
scale: 1  # multiplies every semester's students
steps: 10  # choices per student
drift: 1  # how much the semesters differ; 0 makes them alike
explore: 0  # the share of choices that the tutor draws at random; above 0, propensities are logged
columns:
  propensity: propensity  # the logged propensities, if any; null withholds them, so that they are estimated
