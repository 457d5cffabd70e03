"""The time column: numbers, or dates and times."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from halide_cli.data.cells import text_of
from halide_cli.data.dates import TIME_OF_DAY, Dates, compact_dates
from halide_cli.data.findings import Findings
from halide_cli.ingest.cells.labels import read_labels
from halide_cli.ingest.cells.numbers import NumberReader
from halide_cli.ingest.formats.sheet import Column, as_text, flags
from halide_cli.trajectories import Array

_DAY = 86400  # seconds
_UNIX = {"s": 1, "ms": 1000}  # units of the time since 1970, in a second


def read_times(column: Column, reader: NumberReader) -> Array:
    """float64 or datetime64 values, NaN or NaT where a cell is empty or refused. [row]

    Files that spell their times alike settle each other's open cells, and the rest are read apart.
    """
    sheet, findings = column.sheet, reader.findings
    if not sheet.files or not len(sheet.rows):
        return _read_alike(column, reader)

    def read(groups: Array) -> tuple[list[tuple[Array, Array]], Findings]:
        parts, found = [], Findings()
        for rows in (groups == group for group in np.unique(groups)):
            own = NumberReader(sheet.keep(rows), reader.settings, found)
            own.rules = usual
            part = own.sheet.column(column.index)
            times = _read_alike(part, own)
            parts.append((rows, seconds_of_day(times) if is_time_of_day(part) else times))
            if own.rules.date_order != usual.date_order:
                reader.rules = own.rules
        return parts, found

    usual, files = reader.rules, sheet.file_of
    cells = pd.Series(column.text, dtype="str").groupby(files)
    shapes = cells.agg(lambda own: str(sorted({*map(_shape, own.dropna()[:: len(own) // 50 + 1])})))
    parts, found = read(pd.Series(shapes.factorize()[0], shapes.index)[files].to_numpy())
    if found.errors and not (apart := read(files))[1].errors:
        parts, found = apart  # as where one file has the day first, and another the month
    findings.all += [finding for finding in found.all if finding not in findings.all]
    return _joined(parts, column, findings)


def _shape(cell: str) -> str:
    """How a cell spells its date, or the unit in which it counts the time since 1970."""
    if re.fullmatch(r"-?[\d.,]+", cell) and cell.count(".") < 2:
        digits = len(re.split("[.,]", cell)[0])
        return str(digits) if digits in (8, 10, 12, 13, 14) else "number"
    return re.sub(r"\d\d?", "9", re.sub(r"[^\W\d]+", "a", re.split(r"[ T,]+\d\d?:", cell)[0]))


def _joined(parts: list[tuple[Array, Array]], column: Column, findings: Findings) -> Array:
    """One clock from each group of files' own. Unix times join date-times, whatever their unit."""
    filled = [(rows, values) for rows, values in parts if not np.isnan(values).all()] or parts
    units = [_unit(values) for _, values in filled]
    dated = "date" in units or {"s", "ms"} <= set(units)
    joined = np.full(len(column.cells), np.datetime64("NaT", "us") if dated else np.nan)
    for (rows, values), unit in zip(filled, units, strict=True):
        if dated and unit is None:
            findings.refuse(f"{column.at(rows)}: not a date and time, as in the other files.")
        elif dated and unit != "date":
            joined[rows] = pd.to_datetime(values, unit=unit).to_numpy("datetime64[us]")
        else:
            joined[rows] = values
    return joined


def _unit(values: Array) -> str | None:
    if values.dtype.kind == "M":
        return "date"
    given = values[~np.isnan(values)]
    fitting = (u for u, per in _UNIX.items() if ((given / per > 9e8) & (given / per < 4e9)).all())
    return next(fitting, None) if len(given) else None


def _read_alike(column: Column, reader: NumberReader) -> Array:
    kind = column.cells.type
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        return np.asarray(column.cells.cast(pa.timestamp("us"), safe=False))
    sample = column.cells.drop_null()[:1000]
    probe = reader.parse(sample)
    # 10:01:30 is a number of seconds, but beside 9:58 it is a time of day.
    clocks = flags(pc.match_substring_regex(as_text(sample), TIME_OF_DAY))
    if probe.words.sum() <= np.isfinite(probe.values[~clocks]).sum():
        return compact_dates(reader.read(column).values)
    empty, label = reader.rules.no_number, reader.rules.label
    labels = read_labels(column, lambda c: None if text_of(c).lower() in empty else label(c))

    def at(spellings: Any) -> str:
        return column.place if spellings is None else column.at(np.isin(labels.codes, spellings))

    dates = Dates(labels.categories, at, reader.findings)
    stamps = dates.parse(reader.settings.date_order, reader.rules.date_order)
    reader.rules = replace(reader.rules, date_order=dates.order or reader.rules.date_order)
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


def is_time_of_day(column: Column) -> bool:
    sample = as_text(column.cells.drop_null()[:1000])
    clocks = flags(pc.match_substring_regex(sample, TIME_OF_DAY))
    return bool(clocks.any() and clocks.mean() > 0.5)


def seconds_of_day(times: Array) -> Array:
    if times.dtype.kind != "M":
        return times
    return (times - times.astype("datetime64[D]")) / np.timedelta64(1, "s")


def add_time_of_day(days: Array, times: Array, column: Column, reader: NumberReader) -> Array:
    """Date-times or, from day numbers, seconds. `times` were read from `column`. [row]"""
    if times.dtype.kind == "M" or is_time_of_day(column):
        seconds = seconds_of_day(times)
    else:
        seconds = times * _DAY  # a spreadsheet's share of a day
        if (times > 1).any():
            reader.findings.refuse(
                f"{column.at(times > 1)}: not a time of day, which dataset.columns.day needs. "
                "Write it as 14:05:00."
            )
    if days.dtype.kind != "M":
        return days * _DAY + seconds
    return days.astype("datetime64[D]") + np.round(seconds * 1e6).astype("timedelta64[us]")
