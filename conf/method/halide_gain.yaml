# The policy built to teach: `logistic`, tilted towards the actions that the log shows to help.
defaults:
  - logistic
  - _self_

_target_: halide_cli.methods.gain.HalideGain
name: halide_gain
boldness: 32.0         # the most log odds that an action gains for each standard error of its advantage; the log may allow less
support: 0.03          # an action this much rarer than the likeliest one is never promoted
hidden_cause: 0.1      # with estimated propensities: the least correlation that is put down to confounding
