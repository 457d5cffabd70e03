"""halide serve: offer a saved model's choices to a tutor over HTTP, and store them."""

import argparse
import gc
import logging
import os
import signal
import sys
from collections.abc import Iterator
from importlib.util import find_spec
from typing import TYPE_CHECKING

from halide_cli.commands.saved_model import add_plugin_option, import_plugins, path
from halide_cli.errors import InputError
from halide_cli.service import access

if TYPE_CHECKING:
    from halide_cli.service.store import Store

_EXTRA = ("fastapi", "uvicorn")
_OF_UPGRADES = ("Unsupported upgrade", "No supported WebSocket")
_KEEP_ALIVE_SECONDS = 75  # longer than most clients and proxies keep an idle connection


def main() -> None:
    arguments = _parser().parse_args()
    if bool(arguments.model) == bool(arguments.arm) or (arguments.model and arguments.weights):
        raise InputError(
            "Give either one MODEL, or arms and any --weights, as in --arm new=fitted/model "
            "--arm usual=uniform"
        )
    if not 0 <= arguments.explore <= 1:
        raise InputError(f"--explore {arguments.explore:g}: give a share from 0 to 1, such as 0.1.")
    if not 0 <= arguments.port <= 65535:
        raise InputError(f"--port {arguments.port}: give a port from 0 to 65535.")
    token = os.environ.get(access.TOKEN_VARIABLE) or None
    access.check_token(arguments.host, token)
    if missing := [name for name in _EXTRA if find_spec(name) is None]:
        raise InputError(
            f"`halide serve` needs {', '.join(missing)}. Run scripts/setup.sh, or "
            "`pip install '.[serve]'`, in halide's folder."
        )

    import uvicorn

    from halide_cli.service.arms import Arms
    from halide_cli.service.endpoints import create_app
    from halide_cli.service.records import ONLY_ARM
    from halide_cli.service.server import PolicyServer
    from halide_cli.service.store import Store
    from halide_cli.threads import one_thread

    import_plugins(arguments.plugin)
    named = arguments.arm or [f"{ONLY_ARM}={arguments.model.absolute()}"]
    arms = Arms.parse(named, arguments.weights, arguments.explore)
    with (
        access.listen(arguments.host, arguments.port) as listener,
        Store.for_serving(arguments.store, arms.served, arms.lead.actions) as store,
        one_thread(),
    ):
        config = uvicorn.Config(
            create_app(PolicyServer(arms, store, arguments.seed), token),
            http="h11",  # httptools drops the body of a request that offers an upgrade to HTTP/2
            ws="none",
            log_level="warning",  # a log of requests would list the students' ids
            proxy_headers=False,
            timeout_keep_alive=_KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=5,
        )
        # Java offers HTTP/2 with every request, and uvicorn would warn twice of each.
        logging.getLogger("uvicorn.error").addFilter(
            lambda record: not str(record.msg).startswith(_OF_UPGRADES)
        )
        # uvicorn passes the signal on once it has stopped. Closing the store leaves it one file.
        signal.signal(signal.SIGTERM, lambda *_: sys.exit())
        for line in _changes(store):
            print(f"warning: {line}", file=sys.stderr)
        for name, arm in arms.by_name.items():
            policy = f"{arm.model.provenance.method}, id {arm.policy}" if arm.model else arm.policy
            print(
                f"Arm:     {name}, chance {arm.weight:.3g}: {policy}"
                if arguments.arm
                else f"Model:   {policy}"
            )
        print(f"Store:   {arguments.store}, with {store.count_students():,} students")
        print(f"Explore: {arguments.explore:g}")
        print(f"Serving on {access.address(listener)}", flush=True)
        gc.freeze()  # or each full collection would walk every imported module, mid-request
        uvicorn.Server(config).run([listener])


def _changes(store: "Store") -> Iterator[str]:
    """What becomes of the students who are in the store, where this start changes it."""
    now = store.served.policies
    held = {draw.arm for draw, _ in store.count_draws()}
    for name, policy in store.before.policies.items() if store.before else ():
        if name in held and name not in now:
            yield (
                f"the arm {name!r} is retired, and its students are drawn into another when they "
                f"return. To let them finish, serve it again, with {name}=0 in --weights."
            )
        elif name in held and now[name] != policy:
            yield f"the students of {name!r} go on under {now[name]}, in place of {policy}."


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="halide serve",
        description="Draw a model's actions for a tutor over HTTP, and store every step with its "
        "propensity. `halide log` writes the store as a log.",
    )
    add = parser.add_argument
    add(
        "model",
        metavar="MODEL",
        type=path,
        nargs="?",
        help="from `halide fit`, or a run's models/SEMESTER",
    )
    add(
        "--arm",
        metavar="NAME=POLICY",
        action="append",
        help="in place of MODEL, once for each arm of a trial: a model, uniform or always:ACTION",
    )
    add(
        "--weights",
        metavar="NAME=SHARE",
        nargs="+",
        action="extend",
        default=[],
        help="the arms' chances for new students; default: equal",
    )
    add("--store", metavar="FILE", type=path, required=True, help="an SQLite file, made if need be")
    add("--port", type=int, default=8000, help="default: %(default)s; 0 takes any free one")
    add(
        "--host",
        default="127.0.0.1",
        help=f"default: %(default)s; any but loopback needs a token in ${access.TOKEN_VARIABLE}",
    )
    add(
        "--explore",
        metavar="SHARE",
        type=float,
        default=0.1,
        help="the share of a model's choices that are drawn uniformly; default: %(default)s",
    )
    add("--seed", type=int, help="make the draws repeatable, for tests")
    add_plugin_option(parser)
    return parser
