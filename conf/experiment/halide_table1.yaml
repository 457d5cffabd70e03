# The rows of the HALIDE paper's Table 1, in its order and groups.
name: halide_table1
diagrams: [f1, jaccard]
rows:
  - {label: BC, method: bc, data: e, group: "E, unweighted"}
  - {label: EDM, method: edm, data: e, group: "E, unweighted"}
  - {label: AHIRL, method: ahirl, data: e, group: "E, unweighted"}
  - {label: THEMES, method: themes, data: e, group: "E, unweighted"}
  - {label: EDM_W, method: edm_w, data: e, group: "E, weighted"}
  - {label: HALIDE0, method: halide, data: e, group: "E, weighted"}
  - {label: EDM, method: edm, data: e_plus_i, group: "E+I, unweighted"}
  - {label: HALIDE1, method: themes, data: e_plus_i, group: "E+I, unweighted"}
  - {label: EDM_W, method: edm_w, data: e_plus_i, group: "E+I, weighted"}
  - {label: HALIDE, method: halide, data: e_plus_i, group: "E+I, weighted"}
