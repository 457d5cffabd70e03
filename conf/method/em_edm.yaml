# The mixture of strategies, with each trajectory as one segment.
defaults:
  - edm
  - parts/strategies@_here_
  - _self_

_target_: halide_cli.methods.hierarchy.EmEdm
name: em_edm
