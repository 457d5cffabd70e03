"""The terminal that every command prints to."""

from collections.abc import Sequence

from rich.console import Console


def plain_console(*, stderr: bool = False) -> Console:
    """A console that reads no markup in what it prints, and never breaks a path across lines."""
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, soft_wrap=True)


def print_warnings(warnings: Sequence[str], console: Console) -> None:
    for warning in warnings:
        console.print(f"warning: {warning}", style="yellow")
