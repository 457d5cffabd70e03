"""Collects what is wrong with the input, so that all of it is reported at once."""

import re
import shlex
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import islice

from halide_cli.data.log import Finding
from halide_cli.errors import InputError

EXAMPLES = 5  # how many rows or names a message lists
_LONGEST_VALUE = 60
_PLAIN = re.compile(r"(?!(?i:null|true|false|inf|nan)$)[A-Za-z_]\w*", re.ASCII)


def quoted(value: object) -> str:
    text = str(value)
    return repr(text if len(text) <= _LONGEST_VALUE else text[:_LONGEST_VALUE] + "...")


def listing(items: Iterable[str], total: int | None = None, most: int = EXAMPLES) -> str:
    """The first few items, and how many more there are. Give `total` to leave the rest unread."""
    every = list(items if total is None else islice(items, most))
    more = (len(every) if total is None else total) - most
    return ", ".join(every[:most]) + (f" and {more:,} more" if more > 0 else "")


def counted(count: int, noun: str) -> str:
    """
    >>> counted(1, "fold"), counted(2440, "decision")
    ('1 fold', '2,440 decisions')
    """
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def setting(key: str, names: Iterable[str]) -> str:
    """A list for the command line, which any shell passes on as it stands.

    >>> print(setting("dataset.exclude", ["kind", "Duration (sec)"]))
    "dataset.exclude=[kind,'Duration (sec)']"
    """
    items = [name if _PLAIN.fullmatch(name) else _in_quotes(name) for name in names]
    line = f"{key}=[{','.join(items)}]"
    # Within double quotes, a shell still acts on these.
    return shlex.quote(line) if re.search(r'["$`!\\]', line) else f'"{line}"'


def naming(key: str, column: str) -> str:
    """As `setting`, for one column.

    >>> naming("dataset.columns.cluster", "school")
    'dataset.columns.cluster=school'
    """
    plain = re.fullmatch(r"[A-Za-z_]\w*", column, re.A)
    return f"{key}={column}" if plain else setting(key, [column])


def _in_quotes(name: str) -> str:
    mark = '"' if "'" in name else "'"
    return mark + name.replace(mark, f"\\{mark}").replace("${", "\\${") + mark


class Findings:
    def __init__(self) -> None:
        self.all: list[Finding] = []

    def note(self, message: str, rows_left_out: int = 0, summary: str = "") -> None:
        """The one right thing was done."""
        self._add(Finding("note", message, rows_left_out, summary))

    def warn(self, message: str, rows_left_out: int = 0, summary: str = "") -> None:
        """The result is true, yet the user should know."""
        self._add(Finding("warning", message, rows_left_out, summary))

    def ask(self, question: str, answers: Mapping[str, str]) -> None:
        """The result may be untrue, and only the user knows. Each answer has a line to paste."""
        lines = (f"\n    {answer}:\n      {line}" for answer, line in answers.items())
        self._add(Finding("question", question + "".join(lines)))

    def refuse(self, message: str) -> None:
        self._add(Finding("error", message))

    def _add(self, finding: Finding) -> None:
        if finding not in self.all:
            self.all.append(finding)

    @property
    def errors(self) -> list[str]:
        return [finding.message for finding in self.all if finding.level == "error"]

    @property
    def questions(self) -> list[str]:
        return [finding.message for finding in self.all if finding.level == "question"]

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
        if questions := self.questions:
            count = f"{len(questions)} questions" if len(questions) > 1 else "A question"
            ask = f"{count} that only you can answer. Add the line that is true, and run again."
            lines = [*lines, ask, *(f"\n- {question}" for question in questions)]
        if not errors:
            return InputError("\n".join(lines))
        # A warning often explains an error, as blank ids explain an empty log.
        warnings = [f"- {finding.message}" for finding in self.all if finding.level == "warning"]
        return InputError("\n".join([*lines, *(["Also:", *warnings] if warnings else [])]))
