# A simulated tutor on which choices matter: 6 to 10 steps, 12 features, 3 actions, nothing hidden.
defaults:
  - parts/history@_here_
  - _self_

source: planted
name: planted
time_of: offer  # what a row's time stamps: the offer of the choice, or the action
seed: 0  # of the students; the run's own seed does not change them
sizes: {S21: 120, S22: 120, S23: 120, S24: 120, S25: 120}  # students in each semester
scale: 1  # multiplies every semester's students
explore: 0  # the share of choices that the tutor draws at random
effect: 1  # scales the differences between the actions; with 0 they do nothing
columns:
  propensity: propensity  # the logged propensities; null withholds them, so that they are estimated
