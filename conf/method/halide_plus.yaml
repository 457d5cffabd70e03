# HALIDE+: strategies as departures from a shared policy, trained on the causal likelihood.
defaults:
  - parts/training@_here_
  - parts/segmentation@_here_
  - _self_

_target_: halide_cli.methods.plus.HalidePlus
name: halide_plus
O: null                # number of strategies; of `auto` or a list, held-out students choose one. null is 3, or no hierarchy where they rule out a gain
alpha: [0.0, 0.5, 1.0]  # sharpness of the quality weights; tried in turn while the held-out loss falls
ridge: [5, 30, 150, 800]  # the additive policy's penalty; tried in turn while the held-out loss falls
slope_penalty: [null, 200, 20]  # penalty on a strategy's own feature weights; null gives it no weights
weight_decay: 5000
doubt: 0.03            # prior chance that a student is unlike those of training
past:                  # features of the student's past, added where the state does not hold them
  signals: [earlier, shares, counts, recent, runs, gaps]  # families of features, as in `dataset.history.signals`
  lags: 3              # how many earlier actions are features of their own
  half_life: 3         # decisions after which an action counts half in the recent shares
traces: [fading, waits, sequels, changes]  # more of the past, as in `lightgbm`
trees:
  depth: 4             # levels of a tree, at most
  leaves: 8            # leaves of a tree, at most
  learning_rate: 0.1   # the share of each tree's step that is taken
  max_trees: 2000      # trees for each action and copy, at most
  min_leaf_rows: 20    # decisions in a leaf, at least
  patience: 10         # stop after this many trees without a better held-out loss
  l2: 5.0              # penalty on the leaves' values
  feature_share: 0.3   # the share of the inputs that each tree may use
  bins: 63             # ranges that each input is cut into, at most
gru:                   # the recurrent member; null leaves it out
  units: 32            # size of the summary of the past
  lanes: 64            # stretches of decisions in each update
  window: 6            # decisions in a stretch, which is how far back a gradient reaches
  learning_rate: 0.025  # AdamW's step size
  weight_decay: 6000   # AdamW's decay is this number divided by the number of training decisions
  averaging: 0.97      # the weights kept are a moving average with this decay
  max_updates: 50000   # updates, at most
  patience: 3          # stop after this many rounds without a better held-out loss
