# THEMES0: high-level states, then one EDM policy for each.
defaults:
  - edm
  - parts/segmentation@_here_
  - parts/shrinkage@_here_
  - _self_

_target_: halide_cli.methods.themes0.Themes0
name: themes0
