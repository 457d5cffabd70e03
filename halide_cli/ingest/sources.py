"""From the `dataset` config node to a checked Dataset."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from halide_cli.data.findings import Findings
from halide_cli.data.log import Dataset
from halide_cli.errors import InputError
from halide_cli.ingest.assembly import assemble
from halide_cli.ingest.oulad import oulad_tables
from halide_cli.ingest.reshaping.pipeline import open_students
from halide_cli.ingest.settings import reading_config, table_settings
from halide_cli.ingest.tables.cohorts import group_columns
from halide_cli.simulation import SOURCES

__all__ = [
    "dataset_from_frames",
    "enough_memory",
    "grade_columns",
    "load_dataset",
    "reading_config",
]


def load_dataset(
    config: Mapping[str, Any],
    *,
    needs_order: bool = True,
    scored: bool = True,
    uses_features: bool = True,
) -> Dataset:
    """Read and check the data set of a resolved `dataset` node. One error lists every problem.

    `scored` is whether its actions will be predicted, and not only its learning gain estimated.
    Otherwise the students who have no grade are kept, since they were drawn too. Without
    `uses_features`, nothing about a feature or an outcome column is asked or refused, and a
    semester without grades is kept too.
    """
    if config.get("source", "table") != "table":
        return dataset_from_frames(*_built_in(config), scored=scored)
    settings = table_settings(config)
    if not settings.decisions:
        raise InputError(
            "dataset.decisions is not set. Give your log, as dataset.decisions=log.csv."
        )
    # Neither a pattern nor decisions.csv, in a folder for each data set, makes a name.
    first = Path(settings.decisions[0]).absolute()
    plain = first.with_suffix("") if first.suffix in (".gz", ".bz2", ".xz", ".zip") else first
    names = (plain.stem, *reversed(first.parent.parts))
    stem = next(name for name in names if name != "decisions" and not set(name) & set("{*?"))
    with enough_memory():
        return assemble(
            settings.decisions,
            settings.students or None,
            settings,
            settings.name or stem,
            needs_order=needs_order,
            scored=scored,
            uses_features=uses_features,
        )


def dataset_from_frames(
    decisions: pd.DataFrame,
    students: pd.DataFrame | None,
    config: Mapping[str, Any],
    *,
    scored: bool = True,
) -> Dataset:
    """As `load_dataset`, for tables that are already in memory."""
    settings = table_settings(config)
    with enough_memory():
        return assemble(decisions, students, settings, settings.name or "table", scored=scored)


def grade_columns(config: Mapping[str, Any], path: Path | None = None) -> pd.DataFrame:
    """`student`, any `semester`, and the groups of the node's grade sheet or the one at `path`."""
    settings = table_settings(config)
    source = path or settings.students or settings.decisions
    students = open_students(source or _built_in(config)[1], settings, Findings())
    return pd.concat([students.keys, group_columns(students, settings)], axis=1).astype("str")


def _built_in(config: Mapping[str, Any]) -> tuple[pd.DataFrame, pd.DataFrame, Mapping[str, Any]]:
    source = config.get("source")
    if source in SOURCES:
        from halide_cli.simulation import catalogue

        return catalogue.tables(config)
    if source != "oulad":
        known = ", ".join(SOURCES)
        raise InputError(f"dataset.source={source!r}: it should be {known}, table or oulad.")
    return *oulad_tables(config), config


@contextmanager
def enough_memory() -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise InputError(
            "The data does not fit in the memory at hand. Reading takes about 20 bytes a cell: "
            "export fewer columns or students, or allow more memory."
        ) from None
