# The keys of model.json in the current format. `key: part` holds that part, a list of them, or null.
# Saving and loading both check it. A change here needs a new format and a step in migrations.py.
document: {format_version, checksum, model: model}
model: {id, provenance: provenance, actions, clock, typical_gap, reading, cells: cell_rules,
  alpha, encoder: encoder, ranking: ranking, diagnostics: diagnostics, summary: training_summary,
  predictor: predictor}
provenance: {method, settings, data, seed, dataset, simulated, data_hash, semesters, students,
  decisions, versions, sketch}
cell_rules: {missing, decimal, date_order, errors_empty}
encoder: {actions, numeric, categorical, categories, flagged, outcomes, tracker: tracker, mean,
  scale, outcome_categories, bounds, time_of}
tracker: {n_actions, n_outcomes, signals, lags, decay, typical_gap, first_lag, n_features}
ranking: {mean, scale, pretest_cuts, posttest_cuts, quality_cut, marked}
diagnostics: {notes, loops, chosen}
training_summary: {weights, gains: gains}
gains: {measure, groups: gain}
gain: {students, mean, margin}
predictor ahirl: {subtasks: subtasks, networks: networks}
subtasks: {projection: projection, gaussians: gaussians, weights}
projection: {mean, axes}
gaussians: {means, precisions}
networks: {weights, biases}
trees: {baseline, scored, roots, features, thresholds, left, values, depth}
predictor flat: {networks: networks}
predictor hierarchy: &hierarchy {mixture: mixture, segmenter: segmenter, regulator: regulator,
  restart}
predictor hierarchy_assigned_state: *hierarchy
predictor per_state: *hierarchy
mixture: {networks: networks, priors, strategy_given_state}
segmenter: {frame: frame, gaussians: gaussians, mean_reward_factor}
frame: {projection: projection, window, beta, time_scale}
regulator: {rewards, log_policies, shares, transitions, sigma}
predictor logistic: {inputs: inputs, weights, biases}
predictor mil: {network: networks, n_intentions, persistence}
predictor plus: {inputs: inputs, ensemble: ensemble, segmenter: segmenter, switching: switching,
  contamination}
inputs: {tracker: tracker, mean, scale, bounds}
ensemble: {additive: additive, networks: networks, trees: trees, shares,
  recurrent: recurrent, quantiles: quantiles, pooling}
recurrent: {grus: grus, tracker: tracker, quantiles: quantiles}
grus: {reading, bias, looping, output}
quantiles: {knots, scores}
additive: {spline: spline, weights}
spline: {columns, knots}
switching: {sharpness, intercepts, slopes, entry, hazard}
predictor gru: {recurrent: recurrent}
predictor lightgbm: {inputs: inputs, trees: trees}
predictor markov: {contexts, tables}
predictor table: {table}
predictor gain: {imitator: predictor, smoother: smoother, advantage: advantage, departure,
  boldness, support}
smoother: {columns, rates}
advantage: {basis: basis, weights, draws, evidence, logged_share}
basis: {projection, centre, spline: spline, radial, pairs, mean, scale}
predictor teaching: {networks: networks}
