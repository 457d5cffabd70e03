"""Folds, causal replay, metrics and significance."""
