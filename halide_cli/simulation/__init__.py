"""Simulated tutors, whose truth is known."""

SOURCES = ("simulated", "planted")  # here, so that reading a real log loads no tutor
MARK = "simulated_by"  # the column by which a simulated log is still known when read from a file
