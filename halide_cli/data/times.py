"""The time column: numbers, or dates and times however they are spelled.

01/02/2024 is never guessed at: another cell of the column or an option must settle it.
"""

import warnings

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.tseries.api import guess_datetime_format

from halide_cli.data.findings import Findings
from halide_cli.data.labels import read_labels
from halide_cli.data.numbers import NumberReader
from halide_cli.data.sheet import Column, as_text, flags
from halide_cli.trajectories import Array

_THREE_NUMBERS = r"^(\d{1,4})[-./] ?(\d{1,2})[-./] ?(\d{1,4})\.?(?:[ ,T]+(.*))?$"
_DAY_MONTH_YEAR = r"(?i)^(?:\d{1,2}[- ./]*[a-z]{3,9}|[a-z]{3,9}\.? \d{1,2},?)[- ./]+\d\d(?: |,|$)"
_MONTH_AND_YEAR = r"(?i)[a-z]{3}.*\b\d{4}\b|\b\d{4}\b.*[a-z]{3}"
_DAY = r"(?i)(?:^|[^\d:+])\d\d?(?:[^\d:]|$)"  # a short number that is no part of a clock time
_CLOCK = r"(?i)^\d{1,2}:\d\d(:\d\d(\.\d+)?)? ?([ap]m)?$"
_ZONE = r":\d\d(?:\.\d+)? ?(?:[AaPp][Mm] ?)?(?:Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)\b"
_NAMED_ZONE = r" (?:[A-FH-Z][A-Z]{1,3}T)$"  # EST and CEST, but not GMT
_RESPELLINGS = {
    r"(:\d\d),(\d)": r"\1.\2",  # a decimal comma in the seconds
    r"^(\d\d?)([A-Za-z]{3})(\d{4}):? ?": r"\1 \2 \3 ",  # 01feb2024, from Stata and SAS
    r"(\d) (\d\d?)\.(\d\d)\.(\d\d)\b": r"\1 \2:\3:\4",  # 15.04.00, from Oracle
    r"(\d) (\d\d?)\.(\d\d)$": r"\1 \2:\3",
}
_COMPACT = {8: "%Y%m%d", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
_FORMATS_TRIED = 8
_ONE_BY_ONE = 20_000  # cells; dateutil takes about 0.1 ms for each
_STAMP = "datetime64[us]"

# The whole of a cell, for telling a column of dates from one of categories.
DATE_LIKE = r"^(\d{4}[-./]\d\d?[-./]\d\d?|\d\d?[-./]\d\d?[-./]\d{4})([ ,T]+\d\d?:\d\d.*)?$"


def read_times(column: Column, reader: NumberReader) -> Array:
    """float64 or datetime64 values, NaN or NaT where a cell is empty or refused. [row]"""
    kind = column.cells.type
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        return np.asarray(column.cells.cast(pa.timestamp("us"), safe=False))
    sample = column.cells.drop_null()[:1000]
    probe = reader.parse(sample)
    # 10:01:30 is a number of seconds, but beside 9:58 it is a time of day.
    clocks = flags(pc.match_substring_regex(as_text(sample), _CLOCK))
    if probe.words.sum() <= np.isfinite(probe.values[~clocks]).sum():
        return _compact_dates(reader.read(column).values)
    labels = read_labels(column, reader.missing)
    dates = _Dates(column, labels, reader.findings)
    stamps = dates.parse(reader.settings.date_order)
    return np.append(stamps, np.datetime64("NaT", "us"))[labels.codes]


def seconds_and_labels(times: Array) -> tuple[Array, Array]:
    """Times as numbers, and in the one spelling that predictions.csv uses."""
    if times.dtype.kind == "M":
        microseconds = times.astype(np.int64)
        fine = (microseconds % 1_000_000).any()
        labels = np.datetime_as_string(times, unit="us" if fine else "s").astype(object)
        return microseconds / 1e6, labels
    whole = (times == np.round(times)).all() and (np.abs(times) < 2**53).all()
    return times, times.astype(np.int64) if whole else times


def _compact_dates(values: Array) -> Array:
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


class _Dates:
    """Parses each distinct spelling of a column once."""

    def __init__(self, column: Column, labels: pd.Categorical, findings: Findings) -> None:
        self.column, self.codes, self.findings = column, labels.codes, findings
        text = pd.Series(labels.categories, dtype="str")
        text = text.str.replace("[\\s\u00a0\u202f]+", " ", regex=True).str.lstrip("'")
        for pattern, usual in _RESPELLINGS.items():
            text = text.str.replace(pattern, usual, regex=True)
        self.text = text.str.strip()

    def _at(self, spellings: pd.Index) -> str:
        return self.column.at(np.isin(self.codes, spellings))

    def parse(self, order: str | None) -> Array:
        text = self.text
        if text.str.match(_CLOCK).all():
            self.findings.note(f"{self.column.place}: times of day, all taken to be on one day.")
            text = "1970-01-01 " + text
        # One named zone shifts every time alike. Several would need offsets, and CST has three.
        named = text.str.contains(_NAMED_ZONE) & text.str.contains(":")
        if named.all() and text.str.split().str[-1].nunique() == 1:
            text = text.str.replace(_NAMED_ZONE, "", regex=True)
        numeric = text.str.match(_THREE_NUMBERS) & ~text.str.match(r"\d{4}-\d\d-\d\d")
        if numeric.any():
            text = text.mask(numeric, self._year_first(text[numeric], order))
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

    def _year_first(self, text: pd.Series, option: str | None) -> pd.Series:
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
        order = self._choose(days, option, dotted=bool(text.str.match(r"\d+\.").all()))
        return (readings[order] + " " + clock).str.strip()

    def _choose(self, days: dict[str, pd.Series], option: str | None, *, dotted: bool) -> str:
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
        if option in orders:
            return option
        if dotted and orders == ["dmy", "mdy"]:
            self.findings.note(
                f"{self.column.place}: dates with points were read as day.month.year. "
                "dataset.date_order=mdy reads the month first."
            )
        else:
            options = " or ".join(f"dataset.date_order={order}" for order in orders)
            self.findings.refuse(
                f"{self._at(chosen.index[open_cells])}: the order of day, month and year is "
                f"ambiguous, and no other cell settles it. Set {options}."
            )
        return orders[0]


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
