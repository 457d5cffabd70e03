# Cutting trajectories into high-level states (Eq. 2).
Q: 6                   # number of high-level states; of `auto` or a list, BIC chooses one
omega: 2               # decisions in a window; of `auto` or a list, BIC chooses one
segment_dims: auto     # principal components to segment on; auto: by the data's size; null: every feature
ticc:
  sparsity: 0.001      # the papers' lambda: the L1 penalty on the precision matrices
  beta: 4.0            # cost of a switch between high-level states
  covariance_floor: 0.01  # added to each variance, so that a constant column has one
  pooling: 1.0         # rows per dimension that a covariance borrows from the common one
  starts: 8            # starting points to try, of which the best is kept
  max_rounds: 30       # rounds of assigning and refitting, at most
  tolerance: 0.002     # settled once no more than this share of the labels moves
  max_rows: 40000      # on more decisions, high-level states are estimated from a sample of students
