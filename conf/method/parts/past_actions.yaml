past:                  # what the method derives from the student's earlier actions
  signals: [earlier, shares]  # any of those in dataset.history.signals
  lags: 2
  half_life: 3
holdout: 0.15          # share of the training students that chooses among fits
