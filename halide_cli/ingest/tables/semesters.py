"""Puts semesters in time order, by their dates or else by their labels."""

import calendar
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import combinations, pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from halide_cli.data.cells import loose, spelling
from halide_cli.data.findings import Findings, listing, quoted, setting
from halide_cli.errors import InputError
from halide_cli.trajectories import Array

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

_CALENDAR = (0.6e9, 4.2e9)  # 1989 to 2103, in seconds since 1970

Keys = list[Any] | None


class Span(NamedTuple):
    """When the middle half of a semester's decisions were made, in seconds since 1970."""

    start: float
    end: float

    def __str__(self) -> str:
        return " to ".join(str(np.datetime64(int(end), "s"))[:10] for end in self)


def semester_dates(labels: pd.Series, times: Array | None) -> dict[str, Span]:
    """Each semester's span, given each row's label and time. Empty unless the times are dates.

    Numbers count as dates where they look like seconds or milliseconds since 1970.
    """
    if times is None:
        return {}
    dated = times.dtype.kind == "M"
    seconds = times.astype("datetime64[s]").astype(float) if dated else times
    quartiles = pd.Series(seconds).groupby(labels.array, observed=True).quantile([0.25, 0.75])
    for unit in (1,) if dated else (1, 1000):
        if (quartiles / unit).between(*_CALENDAR).all():
            spans = (quartiles / unit).unstack().iterrows()
            return {str(label): Span(*span) for label, span in spans}
    return {}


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
    labels: Collection[str],
    given: Sequence[str] | None,
    place: str,
    dates: Mapping[str, Span] | None = None,
    findings: Findings | None = None,
    *,
    needs_order: bool = True,
) -> tuple[str, ...]:
    """The semesters to use, in time order: those of `given`, or else all.

    Unless the caller `needs_order`, those that have none go by the alphabet.
    """
    dates, findings = dates or {}, findings or Findings()
    if given is None:
        ordered = _by_dates_or_labels(labels, dates, place, findings, needs_order)
    else:
        ordered = _as_given(labels, given, place)
        if needs_order and (reversal := _reversal(ordered, dates)):
            by_date = sorted(ordered, key=lambda label: dates.get(label, Span(0, 0)))
            findings.ask(
                f"{place}: dataset.semesters is not in the order of the dates: {reversal}. A fold "
                "would train on the future. Which is right?",
                {
                    "The dates": setting("dataset.semesters", by_date),
                    "The list": "dataset.checks.times=keep",
                },
            )
    for earlier, later in pairwise(label for label in ordered if label in dates):
        if dates[later].start <= dates[earlier].end and dates[earlier].start <= dates[later].end:
            findings.note(
                f"{place}: {quoted(earlier)} ({dates[earlier]}) and {quoted(later)} "
                f"({dates[later]}) overlap in time."
            )
            break
    return ordered


def _by_dates_or_labels(
    labels: Collection[str],
    dates: Mapping[str, Span],
    place: str,
    findings: Findings,
    needs_order: bool,
) -> tuple[str, ...]:
    by_label = order_semesters(labels)
    reversal = _reversal(by_label or (), dates)
    if by_label is not None and not reversal:
        return by_label
    if dates.keys() >= set(labels):
        by_date = tuple(sorted(labels, key=dates.__getitem__))
        if all(dates[earlier].end < dates[later].start for earlier, later in pairwise(by_date)):
            findings.note(
                f"{place}: the semesters are in the order of their dates"
                + (f", not of their labels: {reversal}." if reversal else ".")
                + " dataset.semesters sets another."
            )
            return by_date
    if not needs_order:
        findings.note(f"{place}: the semesters give no time order, so they go by the alphabet.")
        return tuple(sorted(labels))
    orders = [_by_closing_year([[label] for label in labels]), by_label, sorted(labels)]
    orders.insert(0, sorted(labels, key=dates.__getitem__) if dates.keys() >= set(labels) else None)
    likeliest = setting("dataset.semesters", next(order for order in orders if order))
    findings.ask(
        f"{place}: the semesters {_found(labels)} do not say which came first"
        f"{f', as {reversal}' if reversal else ''}. In what order did they run?",
        {"In this one, once you have put it right": likeliest, "Side by side": "folds=students"},
    )
    return tuple(sorted(labels))


def _reversal(ordered: Sequence[str], dates: Mapping[str, Span]) -> str | None:
    """Two semesters whose dates are the other way round, in words."""
    for first, second in combinations([label for label in ordered if label in dates], 2):
        if dates[second].end < dates[first].start:
            return (
                f"{quoted(second)} ({dates[second]}) came before {quoted(first)} ({dates[first]})"
            )
    return None


def _found(labels: Collection[str]) -> str:
    return listing(map(quoted, sorted(labels)), most=30)


def _as_given(labels: Collection[str], given: Sequence[str], place: str) -> tuple[str, ...]:
    chosen = [_match(name, labels) for name in given]
    unknown = [quoted(name) for name, label in zip(given, chosen, strict=True) if label is None]
    if unknown or not given:
        raise InputError(
            f"{place}: dataset.semesters names {listing(unknown) or 'nothing'}, but the semesters "
            f"are {_found(labels)}. Correct the list; a label such as '01' needs its quotes."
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


def _by_closing_year(labels: list[list[str]]) -> list[str] | None:
    """The order of 12022, 22022, 12023 or of 122, 222, 123, if it is not that of the numbers."""
    texts = ["".join(tokens) for tokens in labels]
    parts = [re.fullmatch(rf"(?!{_YEAR})(\d\d?)({_YEAR})|(\d)([123]\d)", text) for text in texts]
    keys = [[int(x) for x in part.groups() if x][::-1] for part in parts if part]
    if len(keys) < len(texts) or any(len(tokens) > 1 for tokens in labels):
        return None
    by_year = [text for _, text in sorted(zip(keys, texts, strict=True))]
    return None if by_year == sorted(texts, key=int) else by_year


def _counted(labels: list[list[str]]) -> Keys:
    """One wording around numbers, with any year taken first: 3, Term 10, 2017-W11, Q1 2021."""
    shapes = {tuple(token if token.isalpha() else "" for token in tokens) for tokens in labels}
    if len(shapes) != 1 or _by_closing_year(labels):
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
