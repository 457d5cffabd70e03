"""Collects what is wrong with the input, so that all of it is reported at once."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice

from halide_cli.data.log import Finding
from halide_cli.errors import InputError

EXAMPLES = 5  # how many rows or names a message lists
_LONGEST_VALUE = 60


def quoted(value: object) -> str:
    text = str(value)
    return repr(text if len(text) <= _LONGEST_VALUE else text[:_LONGEST_VALUE] + "...")


def listing(items: Iterable[str], total: int | None = None, most: int = EXAMPLES) -> str:
    """The first few items, and how many more there are. Give `total` to leave the rest unread."""
    every = list(items if total is None else islice(items, most))
    more = (len(every) if total is None else total) - most
    return ", ".join(every[:most]) + (f" and {more:,} more" if more > 0 else "")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


class Findings:
    def __init__(self) -> None:
        self.all: list[Finding] = []

    def note(self, message: str, rows_left_out: int = 0) -> None:
        self._add(Finding("note", message, rows_left_out))

    def warn(self, message: str, rows_left_out: int = 0) -> None:
        self._add(Finding("warning", message, rows_left_out))

    def refuse(self, message: str) -> None:
        self._add(Finding("error", message))

    def _add(self, finding: Finding) -> None:
        if finding not in self.all:
            self.all.append(finding)

    @property
    def errors(self) -> list[str]:
        return [finding.message for finding in self.all if finding.level == "error"]

    @contextmanager
    def gathering(self) -> Iterator[None]:
        """Record an InputError that ends one step, and go on to the next."""
        try:
            yield
        except InputError as error:
            self.refuse(str(error))

    def refusal(self) -> InputError:
        """One error that lists them all."""
        lines = errors = self.errors
        if len(errors) > 1:
            lines = [f"The input has {len(errors)} problems:", *(f"- {error}" for error in errors)]
        # A warning often explains an error, as blank ids explain an empty log.
        warnings = [f"- {finding.message}" for finding in self.all if finding.level == "warning"]
        return InputError("\n".join([*lines, *(["Also:", *warnings] if warnings else [])]))
