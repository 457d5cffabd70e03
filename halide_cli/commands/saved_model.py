"""What `halide predict` and `halide explain` share: a saved model, and a log to apply it to."""

import argparse
import importlib
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from halide_cli.errors import InputError

if TYPE_CHECKING:
    from halide_cli.data.log import Log
    from halide_cli.methods.model import Model


def model_parser(
    command: str, description: str, *, output: str, about: str
) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog=f"halide {command}", description=description)
    add = parser.add_argument
    add("model", metavar="MODEL", type=path, help="from `halide fit`, or a run's models/SEMESTER")
    add("decisions", metavar="DECISIONS", type=path, help="a log in the training format")
    add(
        "settings",
        metavar="dataset.KEY=VALUE",
        nargs="*",
        default=[],
        help="where this log differs from training, such as dataset.columns.student=id",
    )
    add("-o", "--output", metavar=output, type=path, required=True, help=about)
    add("--overwrite", action="store_true", help="replace an earlier output")
    add(
        "--plugin",
        metavar="MODULE",
        action="append",
        default=[],
        help="import the module that defines your own method; may be repeated",
    )
    return parser


def path(text: str) -> Path:
    return Path(text).expanduser()


def dataset_overrides(arguments: argparse.Namespace) -> dict[str, Any]:
    for setting in arguments.settings:
        if not (setting.startswith("dataset.") and "=" in setting):
            raise InputError(
                f"Unexpected argument {setting!r}. Give one model and one log; settings look like "
                "dataset.columns.student=id. Quote a path that has spaces."
            )
    try:
        settings: Any = OmegaConf.to_container(OmegaConf.from_dotlist(arguments.settings))
    except (YAMLError, OmegaConfBaseException):
        raise InputError(
            f"Cannot read {' '.join(arguments.settings)}. Quote any value with brackets or colons."
        ) from None
    return dict(settings.get("dataset", {}))


def open_inputs(arguments: argparse.Namespace) -> tuple["Model", "Log"]:
    """Load the model and the log, and print what the user should know of the log."""
    from halide_cli.methods.reading import read_decisions
    from halide_cli.methods.storage import load_model

    overrides = dataset_overrides(arguments)
    for module in arguments.plugin:
        try:
            importlib.import_module(module)
        except (ImportError, ValueError, TypeError) as error:
            raise InputError(
                f"--plugin {module}: {error}. Name a module that is installed or on PYTHONPATH."
            ) from None
    model = load_model(arguments.model)
    log, findings = read_decisions(model, arguments.decisions, overrides)
    for finding in findings:
        print(f"{finding.level.capitalize()}: {finding.message}", file=sys.stderr)
    return model, log


def check_output(output: Path, inputs: list[Path | None], *, overwrite: bool) -> None:
    """Refuse before any work. Even --overwrite never touches an input."""
    from halide_cli.methods.storage import ARRAYS, DESCRIPTION

    if output.name in (DESCRIPTION, ARRAYS) and output.exists():
        raise InputError(f"--output {output} would replace part of a model. Choose another path.")
    for source in filter(None, inputs):
        if source.resolve().is_relative_to(output.resolve()):
            raise InputError(f"--output {output} would replace {source}. Choose another path.")
    if not overwrite and (output.is_file() or (output.is_dir() and any(output.iterdir()))):
        raise InputError(f"{output} already exists. Choose another path, or add --overwrite.")
