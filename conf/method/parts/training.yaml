hidden_units: 64       # in each of two ELU layers
batch_size: 128
learning_rate: 0.003   # Adam
weight_decay: 500      # AdamW's, times the number of training decisions
averaging: 0.98        # the weights kept are a moving average with this decay
max_updates: 4000      # cap on each training stage
patience: 5            # stop after this many rounds without a better held-out loss
