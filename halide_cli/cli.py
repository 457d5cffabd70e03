"""The `halide` command: its first word picks a module of `halide_cli.commands`."""

import atexit
import gc
import importlib
import io
import os
import sys

from halide_cli.errors import InputError

COMMANDS = {
    "init": "describe a platform's raw export in a YAML file, for you to edit",
    "run": "cross-validate a method by semester; with -m or experiment=, a sweep",
    "check": "read a data set and show its problems, its semesters and the folds",
    "describe": "write a page of what students do, and what goes with success",
    "fit": "train one model on all semesters",
    "predict": "apply a saved model to a log",
    "explain": "write a page that shows what a model has learned",
    "report": "tables, diagrams and tests from finished runs",
    "value": "estimate from a log how much each policy would teach",
    "trial": "measure how much each policy teaches fresh simulated students",
    "serve": "offer a saved model to a tutor over HTTP, and store what happens",
    "log": "write what a server has stored as a log",
    "simulate": "write the simulated tutor's data as example input files",
}
USAGE = "\n".join(
    [
        "usage: halide COMMAND [ARGUMENT ...]\n",
        "Offline apprenticeship learning from students' logs: HALIDE, THEMES and baselines.\n",
        *(f"  {name:<10}{purpose}" for name, purpose in COMMANDS.items()),
        "\nexamples:",
        "  halide run method=halide data=e_plus_i",
        "  halide run dataset=table dataset.decisions=log.csv dataset.students=grades.xlsx",
        "  halide run -m method=themes,halide method.Q=4,6,8 seed=0,1,2",
        "  halide run experiment=halide_table1",
        "\n`halide COMMAND --help` says more. `halide --version` prints the version.",
    ]
)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a terminal that lacks a letter is no error
        sys.stdout.reconfigure(errors="backslashreplace")
    # The libraries leave a million lasting objects. Walking them often, and again at exit, is slow.
    # Only a command that goes on and on makes garbage that is worth looking for sooner.
    gc.set_threshold(50_000 if {"run", "serve"} & set(sys.argv[1:2]) else 500_000)
    atexit.register(gc.freeze)
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")  # it would search every package for one
    try:
        _dispatch(sys.argv[1:])
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        sys.exit(130)
    except BrokenPipeError:
        # The reader, such as `head`, has left. Python would try to flush to it again on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)


def _dispatch(words: list[str]) -> None:
    first = words[0] if words else "--help"
    if first in ("-h", "--help", "help"):
        print(USAGE)
    elif first == "--version":
        from importlib.metadata import version

        print(f"halide {version('halide-cli')}")
    elif first in ("-sc", "--shell-completion"):
        # Hydra's completion scripts call the program without its subcommand.
        from halide_cli.commands.completion import complete

        complete(words, list(COMMANDS))
    elif first in COMMANDS:
        del sys.argv[1]
        importlib.import_module(f"halide_cli.commands.{first}").main()
    else:
        hint = " Settings follow a command, as in `halide run seed=1`." if "=" in first else ""
        raise InputError(f"{first!r} is not a command. Choose from {', '.join(COMMANDS)}.{hint}")
