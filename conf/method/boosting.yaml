# Histogram gradient boosting on the state and the student's past actions.
defaults:
  - parts/past_actions@_here_
  - _self_

_target_: halide_cli.methods.boosting.Boosting
name: boosting
depth: 4
learning_rate: 0.05
max_trees: 300         # for each action
min_leaf_rows: 20
patience: 10           # stop after this many trees without a better held-out loss
l2: 0.0                # penalty on the leaves' values
feature_share: 1.0     # of the inputs that each split chooses among
bins: 255              # for each input
