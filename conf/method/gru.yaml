# A recurrent network on the student's states, actions and time gaps.
_target_: halide_cli.methods.gru.Gru
name: gru
copies: 5              # copies that are averaged; each stops early on its own part of the students
units: 32              # size of the summary of the past
lanes: 64              # stretches of decisions in each update
window: 6              # decisions in a stretch, which is how far back a gradient reaches
learning_rate: 0.025   # AdamW's step size
weight_decay: 3500     # AdamW's decay is this number divided by the number of training decisions
averaging: 0.97        # the weights kept are a moving average with this decay
max_updates: 50000     # updates, at most
patience: 3            # stop after this many rounds without a better held-out loss
