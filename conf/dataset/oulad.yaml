# The Open University Learning Analytics Dataset: when students hand in their assignments.
defaults:
  - parts/history@_here_
  - _self_

source: oulad
name: oulad-${.module}
time_of: offer  # what a row's time stamps: the offer of the choice, or the action
path: null  # the official download: its zip file, or the unpacked folder
module: DDD  # the course: AAA to GGG
