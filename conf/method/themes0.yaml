# MT-TICC, then one EDM policy for each high-level state.
defaults:
  - edm
  - parts/segmentation@_here_
  - _self_

_target_: halide_cli.methods.hierarchy.Hierarchy
name: themes0
