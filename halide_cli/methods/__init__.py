"""HALIDE, its baselines, and saved models."""
