"""The rules for dates and times, however they are spelled.

01/02/2024 is never guessed at: another cell, an option or the training log must settle it.
"""

import warnings
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from halide_cli.data.date_words import in_english, with_am_and_pm, with_offsets
from halide_cli.data.findings import Findings
from halide_cli.trajectories import Array

_THREE_NUMBERS = r"^(\d{1,4})[-./] ?(\d{1,2})[-./] ?(\d{1,4})\.?(?:[ ,T]+(.*))?$"
_DAY_MONTH_YEAR = r"(?i)^(?:\d{1,2}[- ./]*[a-z]{3,9}|[a-z]{3,9}\.? \d{1,2},?)[- ./]+\d\d(?: |,|$)"
_MONTH_AND_YEAR = r"(?i)[a-z]{3}.*\b\d{4}\b|\b\d{4}\b.*[a-z]{3}"
_DAY = r"(?i)(?:^|[^\d:+])\d\d?(?:[^\d:]|$)"  # a short number that is no part of a clock time
TIME_OF_DAY = r"(?i)^\d{1,2}:\d\d(:\d\d(\.\d+)?)? ?([ap]m)?$"
_ZONE = r":\d\d(?:\.\d+)? ?(?:[AaPp][Mm] ?)?(?:Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)\b"
_NO_YEAR = r"(?i)^(\d\d? [a-z]{3,9}|[a-z]{3,9} \d\d?),? (\d\d?:\d\d.*)$"
_RESPELLINGS = {
    r"(\d) \([^()]+\)$": r"\1",  # GMT+0200 (Central European Summer Time), from JavaScript
    r"^(.* \d\d:\d\d:\d\d) ([A-Z]{3,4}) (\d{4})$": r"\3 \1 \2",  # the year last, from Java
    r"^(\d\d) ?([年년])": r"20\1\2",  # as Moodle writes Japanese
    r"^(\d{4}) ?[年년] ?(\d\d?) ?[月월] ?(\d\d?) ?[日일],? ?": r"\1/\2/\3 ",
    r"(:\d\d),(\d)": r"\1.\2",  # a decimal comma in the seconds
    r"^(\d\d?)([A-Za-z]{3})(\d{4}):? ?": r"\1 \2 \3 ",  # 01feb2024, from Stata and SAS
    r"(\d,?) (\d\d?)\.(\d\d)\.(\d\d)\b": r"\1 \2:\3:\4",  # 15.04.00, from Oracle
    r"(\d,?) (\d\d?)\.(\d\d)$": r"\1 \2:\3",
    r" (\d\d?) ?h ?(\d\d)$": r" \1:\2",  # 15 h 04, in French
    "(\\d{4}) ?[\u0433\u0440r]\\.": r"\1",  # the word for year, in Slavic languages
    "[\u200e\u200f\u060c]": "",  # marks of direction, and the Arabic comma
}
_COMPACT = {8: "%Y%m%d", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
_FORMATS_TRIED = 8
_ONE_BY_ONE = 20_000  # cells; dateutil takes about 0.1 ms for each
_STAMP = "datetime64[us]"

# The whole of a cell, for telling a column of dates from one of categories.
DATE_LIKE = r"^(\d{4}[-./]\d\d?[-./]\d\d?|\d\d?[-./]\d\d?[-./]\d{4})([ ,T]+\d\d?:\d\d.*)?$"


def compact_dates(values: Array) -> Array:
    """20240131 is followed by 20240201, one day later and not seventy."""
    given = values[~np.isnan(values)]
    digits = len(f"{given[0]:.0f}") if len(given) else 0
    if digits not in _COMPACT or (given % 1).any():
        return values
    years = given // 10 ** (digits - 4)
    if years.min() < 1970 or years.max() > 2100:
        return values
    text = pd.Series(values).astype("Int64").astype("str")
    stamps = pd.to_datetime(text, format=_COMPACT[digits], errors="coerce")
    return stamps.to_numpy(_STAMP) if stamps.count() == len(given) else values


class Dates:
    """Parses distinct spellings. `at` says where some of them stand, for a message."""

    def __init__(self, spellings: Iterable[str], at: Callable[[Any], str], findings: Findings):
        self._at, self.findings = at, findings
        self.order: Any = None  # of day, month and year, once it is known
        text = pd.Series(spellings, dtype="str")
        text = text.str.replace("[\\s\u00a0\u202f]+", " ", regex=True).str.lstrip("'")
        for pattern, plain in _RESPELLINGS.items():
            text = text.str.replace(pattern, plain, regex=True)
        self.text = in_english(with_am_and_pm(text.str.strip()))

    def parse(self, option: str | None, usual: str | None = None) -> Array:
        """[spelling]. The `usual` order counts only where the cells and the option are silent."""
        text = self.text
        if text.str.match(TIME_OF_DAY).all():
            self.findings.note(f"{self._at(None)}: times of day, all taken to be on one day.")
            text = "1970-01-01 " + text
        if len(text) and text.str.match(_NO_YEAR).all():
            self.findings.note(f"{self._at(None)}: no years, so all count as within one year.")
            text = _in_one_year(text)
        text = with_offsets(text)
        numeric = text.str.match(_THREE_NUMBERS) & ~text.str.match(r"\d{4}-\d\d-\d\d")
        if numeric.any():
            self._refuse_half_swapped(text[numeric], text[~numeric])
            text = text.mask(numeric, self._year_first(text[numeric], option, usual))
        # dateutil would fill in a missing year or day from today's date.
        dated = text.str.match(r"\d{4}-\d\d?-\d|\d{8}[T ]\d") | text.str.match(_DAY_MONTH_YEAR)
        dated |= text.str.contains(_MONTH_AND_YEAR) & text.str.contains(_DAY)
        stamps = _parse(text[dated]).reindex(text.index)
        if stamps.isna().any():
            self.findings.refuse(
                f"{self._at(text.index[stamps.isna()])}: not a date and time. Write it as "
                "2024-01-31 14:05:00, with a time zone as +01:00 if you need one."
            )
        zoned = text.str.contains(_ZONE)
        if zoned.any() and not zoned.all():
            self.findings.warn(
                f"{self._at(text.index[~zoned])}: no time zone, though other cells have one. "
                "Taken as UTC."
            )
        return stamps.to_numpy(_STAMP)

    def _refuse_half_swapped(self, typed: pd.Series, others: pd.Series) -> None:
        """A spreadsheet that expects the other order makes wrong dates of the days up to 12, and
        leaves the rest as text."""
        parts = typed.str.extract(r"^(\d\d?)\D+(\d\d?)\D").dropna().astype(int)
        made = others.str.extract(r"^\d{4}-(\d\d)-(\d\d)").dropna().astype(int)
        if len(parts) < len(typed) or made.empty or made[1].max() > 12:
            return
        months = set(parts.min(axis=1))
        if parts.max(axis=1).min() > 12 and made[1].isin(months).sum() > made[0].isin(months).sum():
            self.findings.refuse(
                f"{self._at(made.index)}: a spreadsheet has made dates of the days up to 12, with "
                "day and month swapped, and left the others as text. Use the original export, or "
                "import it again with this column as text."
            )

    def _year_first(self, text: pd.Series, option: str | None, usual: str | None) -> pd.Series:
        """Three numbers and a clock time, respelled as year-month-day."""
        first, middle, last, clock = (
            text.str.replace(_THREE_NUMBERS, rf"\{group}", regex=True) for group in range(1, 5)
        )

        def respelled(order: str) -> pd.Series:
            parts = dict(zip(order, (first, middle, last), strict=True))
            year = parts["y"]
            century = pd.Series(np.where(year >= "69", "19", "20"), year.index)
            year = year.mask(year.str.len() == 2, century + year)
            dates = year + "-" + parts["m"].str.zfill(2) + "-" + parts["d"].str.zfill(2)
            plain = first + "-" + middle.str.zfill(2) + "-" + last.str.zfill(2)
            return dates.mask(first.str.len() == 4, plain)

        readings = {order: respelled(order) for order in ("dmy", "mdy", "ymd")}
        days = {
            order: pd.to_datetime(dates, format="%Y-%m-%d", errors="coerce")
            for order, dates in readings.items()
        }
        self.order = self._choose(days, option, usual, bool(text.str.match(r"\d+\.").all()))
        return (readings[self.order] + " " + clock).str.strip()

    def _choose(
        self, days: dict[str, pd.Series], option: str | None, usual: str | None, dotted: bool
    ) -> str:
        """The order that reads most cells; where several do, the option."""
        if option and days[option].notna().all():
            return option
        # 13/02/24 could be in 2013, but then the days of one term would span decades.
        spans = {order: dates.max() - dates.min() for order, dates in days.items()}
        most = max(dates.count() for dates in days.values())
        orders = [order for order, dates in days.items() if dates.count() == most]
        if "ymd" in orders[1:] and not spans["ymd"] < min(spans[other] for other in orders[:-1]):
            orders.remove("ymd")
        chosen = days[orders[0]]
        open_cells = chosen.notna() & (chosen != days[orders[-1]])
        if not open_cells.any():
            return orders[0]
        if known := [order for order in (option, usual) if order in orders]:
            return known[0]
        if dotted and orders == ["dmy", "mdy"]:
            self.findings.note(
                f"{self._at(None)}: dates with points were read as day.month.year. "
                "dataset.date_order=mdy reads the month first."
            )
        else:
            options = " or ".join(f"dataset.date_order={order}" for order in orders)
            self.findings.refuse(
                f"{self._at(chosen.index[open_cells])}: the order of day, month and year is "
                f"ambiguous, and no other cell settles it. Set {options}."
            )
        return orders[0]


def _in_one_year(text: pd.Series) -> pd.Series:
    """Dates such as `11 May, 09:44`, in the twelve months that follow their longest pause.

    Those lie before 1970, so that nothing takes them for a semester's dates.
    """
    day, clock = (text.str.replace(_NO_YEAR, rf"\{group}", regex=True) for group in (1, 2))
    distinct = day.drop_duplicates()
    place = pd.Series(_parse(distinct + " 1968").dt.day_of_year.to_numpy(), distinct).dropna()
    if place.empty:
        return text
    days = np.sort(place.to_numpy())
    first = days[np.diff(days, prepend=days[-1] - 366).argmax()]
    leap_day = 60
    year = (1968 if leap_day in days else 1966) - (first > leap_day) + (day.map(place) < first)
    return day + " " + year.astype("str") + " " + clock


def _parse(text: pd.Series) -> pd.Series:
    """UTC times. Whole formats go first, since parsing cell by cell is a hundred times slower."""
    stamps = pd.Series(pd.NaT, text.index, dtype=_STAMP)

    def attempt(cells: pd.Series, form: str) -> pd.Series:
        parsed = pd.to_datetime(cells, format=form, utc=True, errors="coerce").dropna()
        stamps[parsed.index] = parsed.dt.tz_localize(None).astype(_STAMP)
        return cells.drop(parsed.index)

    with warnings.catch_warnings(action="ignore"):
        # dateutil reads GMT+1 as one hour behind, as POSIX does and no export means.
        text = text.str.replace(r"(?:GMT|UTC)([+-]\d)", r"\1", regex=True)
        rest = attempt(text, "ISO8601")
        for example in rest.sample(min(len(rest), _FORMATS_TRIED), random_state=0):
            form = guess_datetime_format(example)
            if len(rest) and form and "%d" in form and ("%p" in form) == ("%I" in form):
                rest = attempt(rest, form)
        for start in range(0, len(rest), _ONE_BY_ONE):
            if len(attempt(rest.iloc[start : start + _ONE_BY_ONE], "mixed")):
                break  # the column is refused anyway
    return stamps
