"""Streams of random numbers that are told apart by name."""

import hashlib

import numpy as np


def named_seed(seed: int, name: str) -> np.random.SeedSequence:
    """A stream that depends on the run's seed and a name alone, not on what else is run."""
    return np.random.SeedSequence([seed, int.from_bytes(hashlib.sha256(name.encode()).digest())])
