# The papers' methods beside what one would try first, all trained on the same students.
name: references
diagrams: [auc, log_loss]
rows:
  - {label: Majority, method: majority, data: e_plus_i, group: references}
  - {label: Repeat last, method: repeat_last, data: e_plus_i, group: references}
  - {label: Markov, method: markov, data: e_plus_i, group: references}
  - {label: Logistic, method: logistic, data: e_plus_i, group: references}
  - {label: Boosting, method: boosting, data: e_plus_i, group: references}
  - {label: LightGBM, method: lightgbm, data: e_plus_i, group: references}
  - {label: GRU, method: gru, data: e_plus_i, group: references}
  - {label: BC, method: bc, data: e_plus_i, group: flat}
  - {label: EDM, method: edm, data: e_plus_i, group: flat}
  - {label: THEMES, method: themes, data: e_plus_i, group: hierarchical}
  - {label: HALIDE, method: halide, data: e_plus_i, group: hierarchical}
  - {label: HALIDE+, method: halide_plus, data: e_plus_i, group: hierarchical}
