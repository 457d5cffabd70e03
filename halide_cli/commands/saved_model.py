"""What `halide predict` and `halide explain` share: a saved model, and a log to apply it to."""

import argparse
import importlib
import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from halide_cli.errors import InputError

if TYPE_CHECKING:
    from halide_cli.data.log import Log
    from halide_cli.model.fitted import Model


def model_parser(
    command: str, description: str, *, output: str, about: str
) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog=f"halide {command}", description=description)
    add = parser.add_argument
    add("model", metavar="MODEL", type=path, help="from `halide fit`, or a run's models/SEMESTER")
    add("decisions", metavar="DECISIONS", type=path, help="a log, or a quoted pattern of several")
    add(
        "settings",
        metavar="dataset.KEY=VALUE",
        nargs="*",
        default=[],
        help="where this log differs from training, such as dataset.columns.student=id, or "
        "dataset=course.yaml",
    )
    add("--config-dir", metavar="DIR", type=path, help="also take presets from DIR/dataset")
    add("-o", "--output", metavar=output, type=path, required=True, help=about)
    add("--overwrite", action="store_true", help="replace an earlier output")
    add_plugin_option(parser)
    return parser


def add_plugin_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--plugin",
        metavar="MODULE",
        action="append",
        default=[],
        help="import the module that defines your own method; may be repeated",
    )


def path(text: str) -> Path:
    return Path(text).expanduser()


def dataset_overrides(
    arguments: argparse.Namespace, model: "Model | None" = None
) -> dict[str, Any]:
    """What the command line and its file really set, by dotted key. The rest is the model's."""
    words = arguments.settings
    if not words:
        return {}
    from halide_cli.commands.hydra.app import dataset_node
    from halide_cli.commands.hydra.dataset_file import is_dataset_file, read_arguments
    from halide_cli.commands.hydra.mappings import dataset_leaves, edited, mapping_of, settings_in
    from halide_cli.model.storage import load_model
    from halide_cli.settings import read_preset

    node = dict(dataset_leaves(dataset_node(words, config_dir=arguments.config_dir)))
    overrides = {}
    if any(word.startswith("dataset=") and not is_dataset_file(word) for word in words):
        table = dict(dataset_leaves(read_preset("dataset", "table")))
        overrides = {key: value for key, value in node.items() if value != table.get(key)}
    for setting, *_ in read_arguments(words):
        if name := mapping_of(setting.key):
            model = model or load_model(arguments.model)
            stored = dict(dataset_leaves(model.reading))
            mapping = dict((stored | overrides).get(name) or {})  # a model may store it as pairs
            overrides[name] = edited(mapping, setting.key, setting.value)
        else:
            keys = dict(settings_in({setting.name: setting.value}))
            overrides |= {key: node[key] for key in keys if key in node}
    return {key.removeprefix("dataset."): value for key, value in overrides.items()}


def import_plugins(modules: Iterable[str]) -> None:
    for module in modules:
        try:
            importlib.import_module(module)
        except (ImportError, ValueError, TypeError) as error:
            raise InputError(
                f"--plugin {module}: {error}. Name a module that is installed or on PYTHONPATH."
            ) from None


def open_inputs(arguments: argparse.Namespace) -> tuple["Model", "Log"]:
    """Load the model and the log, and print what the user should know of the log."""
    from halide_cli.ingest.prediction_input import read_decisions
    from halide_cli.model.storage import load_model

    if files := [word for word in arguments.settings if os.path.isfile(word)]:  # noqa: PTH113
        raise InputError(
            f"{arguments.decisions} is followed by another file, {files[0]}. To read several, give "
            "one pattern and quote it, so that the shell leaves it alone: 'logs/*.csv'."
        )
    import_plugins(arguments.plugin)
    model = load_model(arguments.model)
    log, findings = read_decisions(model, arguments.decisions, dataset_overrides(arguments, model))
    for finding in findings:
        print(f"{finding.level}: {finding.message}", file=sys.stderr)
    return model, log


def check_output(output: Path, inputs: list[Path | None], *, overwrite: bool) -> None:
    """Refuse before any work. Even --overwrite never touches an input."""
    from halide_cli.ingest.formats.paths import find_files
    from halide_cli.model.storage import ARRAYS, DESCRIPTION

    if output.name in (DESCRIPTION, ARRAYS) and output.exists():
        raise InputError(f"--output {output} would replace part of a model. Choose another path.")
    for source in find_files(list(filter(None, inputs))):
        if source.resolve().is_relative_to(output.resolve()):
            raise InputError(f"--output {output} would replace {source}. Choose another path.")
    if not overwrite and (output.is_file() or (output.is_dir() and any(output.iterdir()))):
        raise InputError(f"{output} already exists. Choose another path, or add --overwrite.")
