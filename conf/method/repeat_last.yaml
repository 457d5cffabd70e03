# The student's previous action, as often as students repeated theirs in training.
_target_: halide_cli.methods.frequencies.RepeatLast
name: repeat_last
