"""Statistics that know nothing of students' logs: each idea once."""
