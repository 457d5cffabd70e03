# Discrete conservative Q-learning, with the grade as the reward of the last step.
defaults:
  - parts/training@_here_
  - parts/holdout@_here_
  - _self_

_target_: halide_cli.methods.offline_rl.Cql
name: cql
conservatism: 0.02     # weight of the term that lowers the values of actions that were not taken
discount: 0.99         # of the next step's value
target_interval: 10    # updates between refreshes of the target network
temperature: 0.02      # of the softmax of Q; rewards have variance 1
patience: 15           # values take several refreshes to travel back along a trajectory
