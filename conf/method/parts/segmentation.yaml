Q: 6                   # high-level states; `auto` or a list chooses by BIC
omega: 2               # steps in a window; `auto` or a list chooses by BIC
segment_dims: auto     # principal components to segment on; null keeps every feature
ticc:
  sparsity: 0.001      # lambda
  beta: 4.0            # cost of a switch between high-level states
  covariance_floor: 0.01
  pooling: 1.0         # rows per dimension that a covariance borrows from the common one
  starts: 8
  max_rounds: 30
  tolerance: 0.002     # settled once no more than this share of the labels moves
  max_rows: 40000      # on more decisions, clusters are estimated from a sample of students
