"""Policy networks, EDM and the mixture of strategies (HALIDE Eqs. 3 to 5)."""
