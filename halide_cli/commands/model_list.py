"""What `halide value` and `halide trial` share: any number of models, a data set and a folder."""

import argparse
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from halide_cli.commands.saved_model import add_plugin_option, check_output, import_plugins, path
from halide_cli.errors import InputError

if TYPE_CHECKING:
    from halide_cli.model.fitted import Model


def models_parser(
    command: str, description: str, words: str, example: str
) -> argparse.ArgumentParser:
    """`words` is the help on the models and the settings."""
    parser = argparse.ArgumentParser(
        prog=f"halide {command}", description=description, epilog=f"example: {example}"
    )
    add = parser.add_argument
    add("words", metavar="MODEL | dataset.KEY=VALUE", nargs="*", help=words)
    add("-o", "--output", metavar="DIR", type=path, required=True, help="the folder to write")
    add("--overwrite", action="store_true", help="replace an earlier output")
    add("--config-dir", metavar="DIR", type=path, help="also take presets from DIR/dataset")
    add_plugin_option(parser)
    return parser


def split_words(words: list[str]) -> tuple[list[str], list[str]]:
    """The models, each once, and the settings."""
    # A sweep's folders have = in their names, so a word that is a path is a model.
    settings = [
        word
        for word in words
        if re.match(r"[+~]*dataset[.=]", word) or ("=" in word and not path(word).exists())
    ]
    return list(dict.fromkeys(word for word in words if word not in settings)), settings


def files_of(dataset: Mapping[str, Any]) -> list[str]:
    """The logs and grades that a `dataset` node names.

    >>> files_of({"decisions": ["a.csv", "b.csv"], "students": None})
    ['a.csv', 'b.csv']
    """
    given = [dataset.get(key) for key in ("decisions", "students")]
    files = [file for each in given for file in (each if isinstance(each, list) else [each])]
    return [file for file in files if isinstance(file, str)]


def check_folder(arguments: argparse.Namespace, inputs: list[str]) -> None:
    if arguments.output.is_file():
        raise InputError(f"--output {arguments.output} is a file. Name a folder.")
    check_output(arguments.output, list(map(path, inputs)), overwrite=arguments.overwrite)


def load_models(names: list[str], arguments: argparse.Namespace) -> dict[str, "Model"]:
    from halide_cli.model.storage import load_model

    import_plugins(arguments.plugin)
    return {name: load_model(path(name)) for name in names}
