"""`halide check`: what was read, what was left out, and the folds."""

from typing import Any

from halide_cli.commands.hydra.app import run_hydra


def main() -> None:
    run_hydra(_check, writes_output=False)


def _check(config: dict[str, Any]) -> None:
    # Imported late, so that --help and --cfg load no numerical library.
    from halide_cli.commands.display import plain_console
    from halide_cli.commands.overview import print_report

    print_report(config, plain_console())
