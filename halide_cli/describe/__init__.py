"""`halide describe`: what students do, and what goes with success, with no model."""
