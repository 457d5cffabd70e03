# Each action's share of the training decisions, whatever the state.
_target_: halide_cli.methods.frequencies.Majority
name: majority
