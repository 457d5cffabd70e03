import sys

import pytest

from halide_cli import cli
from halide_cli.pages.bundle import Bundle
from halide_cli.pages.document import Picture


@pytest.fixture
def halide_report(monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["halide", "report", *map(str, arguments)])
        try:
            cli.main()
            status = 0
        except SystemExit as stop:
            status = stop.code
        printed = capsys.readouterr()
        return status, " ".join((printed.out + printed.err).split())

    return run


@pytest.fixture
def no_figures(monkeypatch):
    """Saving them takes most of a report's time."""
    for adder in ("add_figure", "add_sketch"):
        monkeypatch.setattr(Bundle, adder, lambda _, stem, figure, alt: Picture(alt, "", stem))
