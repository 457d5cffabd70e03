# Training a network.
hidden_units: 64       # units in each of the two ELU layers
batch_size: 128        # decisions in each update
learning_rate: 0.003   # AdamW's step size
weight_decay: 500      # AdamW's decay is this number divided by the number of training decisions
averaging: 0.98        # the weights kept are a moving average with this decay
max_updates: 50000     # updates in each stage of training, at most
patience: 5            # stop after this many rounds without a better held-out loss
