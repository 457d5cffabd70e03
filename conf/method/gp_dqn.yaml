# Step rewards inferred from final grades by a Gaussian process, then offline DQN.
defaults:
  - parts/training@_here_
  - parts/holdout@_here_
  - _self_

_target_: halide_cli.methods.gp_dqn.GpDqn
name: gp_dqn
gp:
  length_scale: 1.0    # of the RBF kernel, in median distances between states
  noise: 0.01          # s2 over the mean squared length of a trajectory; returns have variance 1
  exact_rows: 4000     # on more decisions, the kernel is approximated
  landmarks: 512       # rows that the approximation is built on
discount: 0.9
target_interval: 10    # updates between refreshes of the target network
temperature: auto      # of the softmax of Q; auto: the held-out students choose
patience: 15           # values take several refreshes to travel back along a trajectory
