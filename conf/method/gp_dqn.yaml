# Step rewards inferred from final grades by a Gaussian process, then offline DQN.
defaults:
  - parts/training@_here_
  - parts/holdout@_here_
  - _self_

_target_: halide_cli.methods.gp_dqn.GpDqn
name: gp_dqn
gp:
  length_scale: 1.0    # width of the RBF kernel, in median distances between states
  noise: auto          # noise variance of standardised returns, over mean squared trajectory length; auto: the likeliest
  exact_rows: 4000     # on more decisions, the kernel is approximated
  landmarks: 512       # rows that the approximation is built on
discount: 0.9          # what a reward one step later counts for
target_interval: 10    # updates between refreshes of the target network
temperature: auto      # divides the Q-values before the softmax; auto: held-out students choose
patience: 5
weight_decay: 2000     # with less, the maximum over noisy values drifts upwards without end
