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
device: auto           # where networks are trained: cpu, cuda, or auto, which takes a GPU where it pays
workers: auto          # how many fits run at once; auto goes by the cores. Results do not depend on it
cache: true            # jobs of a sweep share the stages that they have in common: true, false or a folder
folds: semesters       # test each later one of the `semesters`, or deal the `students` into folds
n_folds: 5             # how many folds there are with folds=students
train_on: all          # what a fold trains on: `all` earlier semesters, or only the `previous` one
first_semesters: null  # use only the first so many semesters; null uses all
test_semesters: null   # run only the folds that test these semesters, such as [S24,F24]; null runs all
validation: auto       # also score each fold within its training students, to choose settings by; auto: only in sweeps over settings
value: false           # also estimate what each fold's model would teach its test students, in values.csv
groups: null           # columns of the grades to keep in groups.csv, for `halide report --by`, such as [section]

hydra:
  run:
    dir: outputs/runs/${now:%Y-%m-%d_%H-%M-%S}_${unique:}
  sweep:
    dir: outputs/sweeps/${now:%Y-%m-%d_%H-%M-%S}_${unique:}
    subdir: .          # halide names each job's folder itself, so that a sweep can resume
  output_subdir: null  # halide writes .hydra itself, resolved and only into a free folder
