defaults:
  - _self_
  - method: halide
  - data: e_plus_i
  - dataset: simulated
  - quality: default
  - experiment: null
  - override hydra/help: halide
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

seed: 0                # with a fold's name, it fixes every random draw of that fold
device: auto           # auto, cpu or cuda
workers: auto          # fits that run at once; results do not depend on it
train_on: all          # all earlier semesters, or only the previous one
first_semesters: null  # use only this many semesters; null is all
test_semesters: null   # run only the folds that test these, such as [S24,F24]; null is all
validation: auto       # also score each fold on its training semesters; auto: in sweeps of settings

hydra:
  run:
    dir: outputs/runs/${now:%Y-%m-%d_%H-%M-%S}_${unique:}
  sweep:
    dir: outputs/sweeps/${now:%Y-%m-%d_%H-%M-%S}_${unique:}
    subdir: .          # halide names each job's folder itself, so that a sweep can resume
  output_subdir: null  # halide writes .hydra itself, resolved and only into a free folder
