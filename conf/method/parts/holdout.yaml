holdout: 0.15          # share of the training students that decides when to stop
