"""Rewards inferred from demonstrations."""
