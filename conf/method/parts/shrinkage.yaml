# A policy for each high-level state or sub-task, shrunk towards the shared one.
shrinkage:
  prior_count: 50      # added to a state's taken and expected counts of each action
  pooling: 0.5         # weight of the other states' held-out students in a state's stopping
