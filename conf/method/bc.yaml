# Behaviour cloning: EDM's network and budget, with cross-entropy alone.
defaults:
  - edm
  - _self_

name: bc
energy_weight: 0.0
