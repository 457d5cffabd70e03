"""Runs over folds and seeds, and the store that keeps them."""
