"""Shell completion: the command's name first, then Hydra's keys and presets."""

import os

from halide_cli.commands.hydra.session import open_app

TAKE_SETTINGS = ("run", "fit", "check")


def complete(arguments: list[str], commands: list[str]) -> None:
    if any(argument.startswith("query=") for argument in arguments):
        program, _, rest = os.environ.get("COMP_LINE", "").partition(" ")
        command, space, settings = rest.lstrip().partition(" ")
        if not space:
            print("\n".join(name for name in commands if name.startswith(command)))
        if not space or command not in TAKE_SETTINGS:
            return
        os.environ["COMP_LINE"] = f"{program} {settings}"
    with open_app(arguments):
        pass
