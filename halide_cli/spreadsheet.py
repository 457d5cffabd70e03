"""CSV files in which a spreadsheet takes users' text as text, never as a formula."""

import re
from collections.abc import Callable, Collection
from pathlib import Path

import pandas as pd

from halide_cli.files import atomic

# Text that already starts with apostrophes gets one more, so that the inverse is exact. A signed
# number, such as the action -1, is no formula.
_FORMULA = re.compile(r"'*(?![+-]\d+(\.\d+)?([eE][+-]?\d+)?\Z)\s*[=+\-@]")
# pandas 3.0 loses a float's last digit unless asked; later versions keep it, and drop the option.
_EXACT = {"float_precision": "round_trip"} if pd.__version__.startswith("3.0.") else {}


def protect(text: str) -> str:
    """`text`, behind an apostrophe if a spreadsheet would evaluate it."""
    return f"'{text}" if _FORMULA.match(text) else text


def restore(text: str) -> str:
    """The inverse of `protect`."""
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def write_csv(
    frame: pd.DataFrame, path: Path, *, replace: bool = False, private: bool = False
) -> None:
    """Write atomically, in UTF-8 and at full precision, with headers and text cells protected."""
    with atomic(path, replace=replace, private=private) as scratch:
        _protected(frame).to_csv(scratch, index=False, lineterminator="\n")


def csv_text(frame: pd.DataFrame) -> str:
    """What `write_csv` would write."""
    return _protected(frame).to_csv(index=False, lineterminator="\n")


def _protected(frame: pd.DataFrame) -> pd.DataFrame:
    text_columns = frame.select_dtypes(include=["object", "string", "category"]).columns
    return _map_text(frame, text_columns, protect).rename(columns=lambda name: protect(str(name)))


def read_csv(path: Path, *, text: Collection[str] = ()) -> pd.DataFrame:
    """Read what `write_csv` wrote. The `text` columns stay text, so `007` and `NA` survive.

    Only an empty cell is missing.
    """
    frame = pd.read_csv(
        path,
        dtype={protect(name): "str" for name in text},
        keep_default_na=False,
        na_values=[""],
        **_EXACT,
    ).rename(columns=restore)
    return _map_text(frame, frame.select_dtypes(include=["string"]).columns, restore)


def _map_text(
    frame: pd.DataFrame, columns: Collection[str], change: Callable[[str], str]
) -> pd.DataFrame:
    """Apply `change` once to each distinct text in `columns`."""
    frame = frame.copy(deep=False)
    for name in columns:
        distinct = (value for value in frame[name].unique() if isinstance(value, str))
        changes = {value: new for value in distinct if (new := change(value)) != value}
        if changes:
            cells = frame[name].astype(object)
            frame[name] = cells.map(changes).where(cells.isin(list(changes)), cells).infer_objects()
    return frame
