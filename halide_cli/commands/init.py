"""`halide init`: a commented YAML file that describes a raw export."""

import argparse
import re
import shlex
import sys
from collections.abc import Iterable
from functools import reduce
from pathlib import Path
from typing import Any

from halide_cli.errors import InputError
from halide_cli.files import atomic, require_free

_SETTING = re.compile(r"dataset(\.[\w.]+)?=")
_HINT = re.compile(r"columns\.\w+|format\.\w+\.\w+|step_columns")


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="halide init",
        description="Look at a platform's raw export, and write the settings that read it.",
        epilog="example: halide init logs/*.csv --students grades/*.xlsx --output course.yaml. "
        "Add what you know, as in dataset=moodle or dataset.columns.student=id.",
    )
    parser.add_argument("logs", metavar="LOG", nargs="+", help="the log's files, or a pattern")
    parser.add_argument(
        "--students",
        metavar="GRADES",
        nargs="+",
        action="extend",
        default=[],
        help="the grade sheets, or a pattern",
    )
    parser.add_argument(
        "--output",
        metavar="FILE",
        type=Path,
        default=Path("course.yaml"),
        help="the file to write (default: %(default)s)",
    )
    words = [word for word in sys.argv[1:] if _SETTING.match(word)]
    arguments = parser.parse_args([word for word in sys.argv[1:] if word not in words])
    output = arguments.output.expanduser()
    if output.suffix.lower() not in (".yaml", ".yml"):
        raise InputError(f"--output {output}: give a name that ends in .yaml, as course.yaml.")
    require_free(output)

    # Imported late, so that --help loads no numerical library.
    from halide_cli.ingest.drafting.draft import draft
    from halide_cli.ingest.drafting.understanding import examine

    export = examine(arguments.logs, arguments.students, *_hints(words))
    page = draft(export, output.absolute().parent)
    with atomic(output) as scratch:
        scratch.write_text(page.text, encoding="utf-8")
    print(f"Wrote {output}")
    _print_list("Guessed:", page.guesses)
    _print_list("For you to decide:", (text[0].upper() + text[1:] for text in page.questions))
    _try_out(output)


def _hints(words: list[str]) -> tuple[dict[str, Any], str | None]:
    """The values of the dotted keys that the user gave, and their preset."""
    from halide_cli.commands.hydra.app import dataset_node

    presets = [word.removeprefix("dataset=") for word in words if word.startswith("dataset=")]
    words = [word for word in words if not word.startswith("dataset=")]
    keys = [word.partition("=")[0].removeprefix("dataset.") for word in words]
    if others := [key for key in keys if not _HINT.fullmatch(key)]:
        raise InputError(
            f"dataset.{others[0]} belongs in the draft, once it is written. Here, give only "
            "dataset=PRESET, dataset.columns.*, dataset.format.* and dataset.step_columns."
        )
    node = dataset_node(words) if words else {}
    hints = {key: reduce(dict.__getitem__, key.split("."), node) for key in keys}
    return hints, presets[-1] if presets else None


def _print_list(heading: str, items: Iterable[str]) -> None:
    print(f"\n{heading}", *(f"- {item}" for item in items), sep="\n")


def _try_out(output: Path) -> None:
    """Read the export by the draft. A draft that needs mending is still worth having."""
    from halide_cli.commands.hydra.app import dataset_node
    from halide_cli.data.findings import counted
    from halide_cli.ingest.sources import load_dataset

    setting, folds = shlex.quote(f"dataset={output}"), ""
    try:
        dataset = load_dataset(dataset_node([f"dataset={output}"]))
    except InputError as error:
        print(f"\nThe draft cannot be read yet. Edit it, writing keys without `dataset.`:\n{error}")
    else:
        print(
            f"\nAs drafted: {counted(len(dataset.grades), 'student')}, "
            f"{counted(dataset.log.n_rows, 'decision')}, "
            f"{counted(len(dataset.semesters), 'semester')} ({', '.join(dataset.semesters)})."
        )
        for finding in dataset.findings:
            if finding.level == "warning":
                print(f"warning: {finding.message}")
        folds = " folds=students" if len(dataset.semesters) == 1 else ""
    print(f"\nEdit the file, then:\n  halide check {setting}{folds}")
    print(f"  halide run {setting}{folds} method=logistic")
