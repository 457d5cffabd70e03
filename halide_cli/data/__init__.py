"""Reading, checking and encoding logs and grades; the simulated tutor."""
