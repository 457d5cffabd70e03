"""Step 5: tests of input that reads well but would make a score untrue, and their questions."""
