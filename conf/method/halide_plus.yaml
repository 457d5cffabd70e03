# HALIDE+: strategies as departures from a shared policy, trained on the causal likelihood.
defaults:
  - parts/training@_here_
  - parts/segmentation@_here_
  - _self_

_target_: halide_cli.methods.plus.HalidePlus
name: halide_plus
O: 3                   # strategies; of `auto` or a list, the held-out students choose one
alpha: [0.0, 0.5, 1.0]  # of the quality weights; a list is followed while the held-out loss falls
ridge: [5, 30, 150, 800]  # penalty of the additive policy; a list is followed in the same way
slope_penalty: [null, 200, 20]  # on each strategy's own feature weights; null gives it none
weight_decay: 5000
doubt: 0.03            # prior chance that a student is unlike those of training
past:                  # summaries of the student's past, of which the held-out students choose one
  - {signals: [earlier, shares], lags: 2, half_life: 3}
  - {signals: [earlier, shares, counts, recent, runs, gaps], lags: 3, half_life: 3}
trees:
  depth: 6             # or half of it, where that predicts held-out students about as well
  learning_rate: 0.12  # the share of each tree's step that is taken
  max_trees: 150       # for each action and copy
  min_leaf_rows: 20    # decisions in a leaf, at least
  patience: 8          # stop after this many trees without a better held-out loss
  l2: 8.0              # penalty on the leaves' values
  feature_share: 0.3   # of the inputs that each split chooses among
  bins: 63             # for each input
