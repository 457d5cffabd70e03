"""`halide check`: what was read, what was left out, and the folds."""

from collections.abc import Mapping
from typing import Any

from rich.console import Console

from halide_cli.data.log import Dataset


def print_summary(
    dataset: Dataset, console: Console, config: Mapping[str, Any] | None = None
) -> None:
    """The short form. `config`, the resolved root config, adds the warnings on settings."""
    console.print(f"Semester order: {', '.join(dataset.semesters)}", markup=False)
