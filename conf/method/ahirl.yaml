# Adapted hierarchical IRL: sub-tasks from a Dirichlet-process mixture, and EDM for each.
defaults:
  - parts/training@_here_
  - parts/holdout@_here_
  - parts/energy@_here_
  - _self_

_target_: halide_cli.methods.ahirl.Ahirl
name: ahirl
subtasks:
  max_clusters: 10     # where the Dirichlet process is cut off
  concentration: 0.1   # larger values favour more clusters
  dims: 10             # principal components to cluster on; policies see every feature
  min_share: 0.03      # clusters with fewer of the rows are dropped
  max_rows: 5000       # on more decisions, clusters are estimated from a sample
  max_iterations: 200
