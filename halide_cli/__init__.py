"""Offline apprenticeship learning from students' logs: HALIDE, THEMES and their baselines."""
