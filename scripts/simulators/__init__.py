"""Simulated data with a known truth, for the measuring scripts and for the tests."""
