# A smoothed Markov chain on the student's earlier actions, whatever the state.
_target_: halide_cli.methods.markov.Markov
name: markov
order: [0, 1, 2, 3, 4, 5, 6, 7, 8]  # how many earlier actions it reads; of a list, held-out students choose one
smoothing: [1, 3, 10, 30, 100, 300]  # how many decisions the next lower order counts for; chosen likewise
