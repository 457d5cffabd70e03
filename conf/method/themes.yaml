# The whole loop, with every demonstration weighed alike.
defaults:
  - themes1
  - _self_

name: themes
K: 10                  # cap on the rounds of the outer loop
regulator:
  sigma: 0.5           # the jump in reward that makes a switch cheap
  discount: 0.8
  l2: 0.01
  smoothing: 0.1       # added to each count of high-level transitions
  n_rewards: 1         # reward tables in EM-IRL
