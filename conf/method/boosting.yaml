# One model of gradient-boosted trees on the state and the student's past actions.
defaults:
  - parts/past_actions@_here_
  - _self_

_target_: halide_cli.methods.boosting.Boosting
name: boosting
depth: 4               # levels of a tree, at most
leaves: 31             # leaves of a tree, at most
learning_rate: 0.05    # the share of each tree's step that is taken
max_trees: 300         # trees for each action, at most
min_leaf_rows: 20      # decisions in a leaf, at least
patience: 10           # stop after this many trees without a better held-out loss
l2: 0.0                # penalty on the leaves' values
feature_share: 1.0     # the share of the inputs that each tree may use
bins: 255              # ranges that each input is cut into, at most
