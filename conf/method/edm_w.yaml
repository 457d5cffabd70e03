# One EDM policy, with quality weights.
defaults:
  - edm
  - parts/ranking@_here_
  - _self_

name: edm_w
