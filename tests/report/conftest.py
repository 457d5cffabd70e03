import pytest

from halide_cli.pages.bundle import Bundle
from halide_cli.pages.document import Picture
from tests.running import exit_status


@pytest.fixture
def halide_report(capsys):
    def run(*arguments):
        status = exit_status("report", *arguments)
        printed = capsys.readouterr()
        return status, " ".join((printed.out + printed.err).split())

    return run


@pytest.fixture
def no_figures(monkeypatch):
    """Saving them takes most of a report's time."""
    for adder in ("add_figure", "add_sketch"):
        monkeypatch.setattr(Bundle, adder, lambda _, stem, figure, alt: Picture(alt, "", stem))
