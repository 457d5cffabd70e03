"""Puts semesters in time order, where their labels say how."""

import calendar
import re
from collections.abc import Callable, Collection, Sequence
from typing import Any

from halide_cli.data.findings import listing, quoted
from halide_cli.data.labels import spelling
from halide_cli.data.sheet import loose
from halide_cli.errors import InputError

# Each season stands at a month within it. Winter may open its year or close it.
_SEASONS = {
    **dict.fromkeys(["spring", "spr", "sp", "s"], 3),
    **dict.fromkeys(["summer", "sum", "su", "sm", "u", "sose", "ss", "sommer"], 6),
    **dict.fromkeys(["fall", "fa", "f", "autumn", "aut", "au"], 9),
}
_WINTER = {"winter", "win", "wi", "w", "ws", "wise"}
_MONTHS = {
    name.lower(): month
    for month in range(1, 13)
    for name in (calendar.month_name[month], calendar.month_abbr[month])
} | {"sept": 9}
_YEAR = r"(?:19|20)\d\d"

Keys = list[Any] | None


def order_semesters(labels: Collection[str]) -> tuple[str, ...] | None:
    """The labels in time order, or None where they do not say it."""
    labels = sorted(labels)
    if len(labels) <= 1:
        return tuple(labels)
    tokens = [re.findall(r"[^\W\d_]+|\d+", label.casefold()) for label in labels]
    schemes: tuple[Callable[[list[list[str]]], Keys], ...] = (_seasons, _counted, _lettered)
    for scheme in schemes:
        keys = scheme(tokens)
        if keys is not None and len(set(keys)) == len(keys):
            return tuple(label for _, label in sorted(zip(keys, labels, strict=True)))
    return None


def require_order(
    labels: Collection[str], given: Sequence[str] | None, place: str
) -> tuple[str, ...]:
    """The semesters to use, in time order: those of `given`, or else all."""
    found = listing(map(quoted, sorted(labels)), most=30)
    if given is None:
        ordered = order_semesters(labels)
        if ordered is None:
            raise InputError(
                f"{place}: the semesters {found} do not say which came first. List them in time "
                'order, as in "dataset.semesters=[first,second]".'
            )
        return ordered
    chosen = [_match(name, labels) for name in given]
    unknown = [quoted(name) for name, label in zip(given, chosen, strict=True) if label is None]
    if unknown or not given:
        raise InputError(
            f"{place}: dataset.semesters names {listing(unknown) or 'nothing'}, but the semesters "
            f"are {found}. Correct the list; a label such as '01' needs its quotes."
        )
    if len(set(chosen)) < len(chosen):
        raise InputError("dataset.semesters names a semester twice. List each one once.")
    return tuple(label for label in chosen if label is not None)


def _match(name: str, labels: Collection[str]) -> str | None:
    for simplify in (spelling, loose):
        matches = [label for label in labels if simplify(label) == simplify(name)]
        if len(matches) == 1:
            return matches[0]
    return None


def _year(digits: str) -> int | None:
    if len(digits) == 2:
        return int(digits) + (1900 if digits >= "69" else 2000)
    return int(digits) if re.fullmatch(_YEAR, digits) else None


def _seasons(labels: list[list[str]]) -> Keys:
    """S21, Fall 2024, 2021 Spring, Jan 2021, WS 2021/22."""
    keys, winters = [], []
    for tokens in labels:
        words = [token for token in tokens if token.isalpha() and token not in ("term", "semester")]
        years = [_year(token) for token in tokens if not token.isalpha()]
        if len(words) != 1 or not years or years[0] is None:
            return None
        word, year, spans_two = (
            words[0].removesuffix("semester"),
            years[0],
            years[1:] == [years[0] + 1],
        )
        month = 12 if word in _WINTER else _SEASONS.get(word) or _MONTHS.get(word)
        if month is None or (len(years) > 1 and not spans_two):
            return None
        if word in _WINTER and not spans_two:
            winters.append(year)
        keys.append((year + (spans_two and month < 8), month))  # the spring of 2021/22 is in 2022
    if any(year in winters and month != 12 for year, month in keys):
        return None
    return keys


def _counted(labels: list[list[str]]) -> Keys:
    """One wording around numbers, with any year taken first: 3, Term 10, 2017-W11, Q1 2021."""
    shapes = {tuple(token if token.isalpha() else "" for token in tokens) for tokens in labels}
    if len(shapes) != 1:
        return None
    numbers = [[token for token in tokens if not token.isalpha()] for tokens in labels]
    varying = [column for column in zip(*numbers, strict=True) if len(set(column)) > 1]
    columns = list(zip(*numbers, strict=True))
    years = [column for column in columns if all(re.fullmatch(_YEAR, cell) for cell in column)]
    if len(varying) > 1:
        # Neither 1-21 and 2-20 nor 01/02/2021 and 02/01/2021 say which number counts most.
        if not years or (
            columns[0] not in years and len([c for c in varying if c not in years]) > 1
        ):
            return None
        varying = [years[0], *varying]
    return [tuple(map(int, key)) for key in zip(*varying, strict=True)] or None


def _lettered(labels: list[list[str]]) -> Keys:
    """2013B, 2013J: a year and a letter of the alphabet. Also any words, in different years."""
    years = [[token for token in tokens if re.fullmatch(_YEAR, token)] for tokens in labels]
    if not all(years):
        return None
    if len({found[0] for found in years}) == len(labels):
        return [found[0] for found in years]
    if not all(re.fullmatch(rf"{_YEAR} [a-l]", " ".join(tokens)) for tokens in labels):
        return None  # later letters stand for seasons, in one language or another
    return [tuple(tokens) for tokens in labels]
