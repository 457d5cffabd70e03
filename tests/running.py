"""The `halide` command, run in the tests' own process."""

import sys

import pytest

from halide_cli import cli


def halide(*words):
    """A refusal raises SystemExit."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "argv", ["halide", *map(str, words)])
        cli.main()


def exit_status(*words):
    try:
        halide(*words)
    except SystemExit as stop:
        return stop.code or 0
    return 0
