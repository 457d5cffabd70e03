"""Simulated tutors, whose truth is known."""

SOURCES = ("simulated", "planted")  # here, so that reading a real log loads no tutor
