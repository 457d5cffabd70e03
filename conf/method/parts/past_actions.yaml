# Features that a method derives from the student's earlier actions, where the state does not hold them.
past:
  signals: [earlier, shares]  # families of features, as in `dataset.history.signals`
  lags: 2              # how many earlier actions are features of their own
  half_life: 3         # decisions after which an action counts half in the recent shares
holdout: 0.15          # share of the training students held out to choose among fits
