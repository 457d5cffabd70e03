energy_weight: 1.0     # EDM's energy term; 0 leaves cross-entropy alone
langevin:
  steps: 5             # per update; the chains persist between updates
  step_size: 0.01
  noise: 0.01
  chains: 64           # moved at each update, for each policy
  buffer: 1024         # chains kept for each policy
  restart_rate: 0.05
  restart_from: data   # or noise
