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
trees:                 # as in method=boosting
  depth: 6             # or half of it, where that predicts held-out students about as well
  learning_rate: 0.12
  max_trees: 150
  min_leaf_rows: 20
  patience: 8
  l2: 8.0
  feature_share: 0.3
  bins: 63
