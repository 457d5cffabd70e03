# THEMES: high-level states, strategies and the reward regulator, in a loop.
defaults:
  - themes1
  - _self_

name: themes
K: 10                  # rounds of Algorithm 1's outer loop, at most
regulator:
  sigma: 0.5           # the jump in reward that makes a switch cheap
  discount: 0.8        # what a reward one segment later counts for
  l2: 0.01             # penalty on the size of the rewards
  smoothing: 0.1       # added to each count of high-level transitions
  n_rewards: 1         # number of reward tables; more than one makes it EM-IRL
