"""`halide check`: what was read, what was left out, and the folds."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, cast

from omegaconf import DictConfig, OmegaConf

from halide_cli.commands.hydra_app import run_hydra

if TYPE_CHECKING:
    from rich.console import Console

    from halide_cli.data.log import Dataset


def main() -> None:
    run_hydra(_check, writes_output=False)


def _check(settings: DictConfig) -> None:
    # Imported late, so that --help and --cfg load no numerical library.
    from halide_cli.commands.display import plain_console
    from halide_cli.commands.summary import print_report

    print_report(cast(dict[str, Any], OmegaConf.to_container(settings)), plain_console())


def print_summary(dataset: "Dataset", console: "Console", config: Mapping[str, Any]) -> None:
    """The short form of the check. `config` is the resolved root config."""
    from halide_cli.commands.summary import print_overview

    print_overview(dataset, config, console)
