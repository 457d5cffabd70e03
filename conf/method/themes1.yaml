# MT-TICC, then the mixture of strategies. No reward regulator.
defaults:
  - themes0
  - parts/strategies@_here_
  - _self_

name: themes1
restart: auto          # chance per step of a new segment that the states do not show
