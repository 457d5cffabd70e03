"""The measurements of scripts/benchmark.py."""

from collections.abc import Iterator
from typing import TypeAlias

# The work, what was measured, the target, and whether it was met.
Rows: TypeAlias = Iterator[tuple[str, str, str, bool]]
