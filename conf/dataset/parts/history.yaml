# Features derived from a student's past.
history:
  enabled: true  # whether every method sees these features
  outcomes: []  # columns known only after the action, as names or patterns, such as [correct, hints]
  signals: [earlier, shares, counts, recent, runs, gaps]  # which families of features to derive
  lags: 2  # how many earlier actions are features of their own
  half_life: 3  # in decisions, for the recent shares and means
