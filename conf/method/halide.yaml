# The whole loop, with quality weights.
defaults:
  - themes
  - parts/ranking@_here_
  - _self_

name: halide
