# @package _global_
# The rows of the THEMES paper's Table 1: trained on experts, over four semesters.
first_semesters: 4
experiment:
  name: themes_table1
  diagrams: [auc, jaccard]
  rows:
    - {label: BC, method: bc, data: e, group: baselines}
    - {label: GP+DQN, method: gp_dqn, data: e, group: baselines}
    - {label: EDM, method: edm, data: e, group: baselines}
    - {label: MIL, method: mil, data: e, group: baselines}
    - {label: AHIRL, method: ahirl, data: e, group: baselines}
    - {label: EM-EDM, method: em_edm, data: e, group: baselines}
    - {label: THEMES0, method: themes0, data: e, group: THEMES and ablations}
    - {label: THEMES1, method: themes1, data: e, group: THEMES and ablations}
    - {label: THEMES, method: themes, data: e, group: THEMES and ablations}
