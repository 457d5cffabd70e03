"""High-level states by RMT-TICC (HALIDE Eq. 2)."""
