"""halide serve: offer a saved model's choices to a tutor over HTTP, and store them."""

import argparse
import gc
import os
import signal
import sys
from importlib.util import find_spec

from halide_cli.commands.saved_model import add_plugin_option, import_plugins, path
from halide_cli.errors import InputError
from halide_cli.service import access

_EXTRA = ("fastapi", "uvicorn")
_KEEP_ALIVE_SECONDS = 75  # longer than most clients and proxies keep an idle connection


def main() -> None:
    arguments = _parser().parse_args()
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

    from halide_cli.model.storage import load_model
    from halide_cli.service.endpoints import create_app
    from halide_cli.service.server import PolicyServer, describe
    from halide_cli.service.store import Store
    from halide_cli.threads import one_thread

    import_plugins(arguments.plugin)
    model = load_model(arguments.model)
    with (
        access.listen(arguments.host, arguments.port) as listener,
        Store.for_serving(arguments.store, describe(model)) as store,
        one_thread(),
    ):
        config = uvicorn.Config(
            create_app(PolicyServer(model, store, arguments.explore, arguments.seed), token),
            http="h11",  # httptools drops the body of a request that offers an upgrade to HTTP/2
            ws="none",
            log_level="warning",  # a log of requests would list the students' ids
            proxy_headers=False,
            timeout_keep_alive=_KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=5,
        )
        # uvicorn passes the signal on once it has stopped. Closing the store leaves it one file.
        signal.signal(signal.SIGTERM, lambda *_: sys.exit())
        print(f"Model:   {model.provenance.method}, id {model.id}")
        print(f"Store:   {arguments.store}, with {store.count_students():,} students")
        print(f"Explore: {arguments.explore:g}")
        print(f"Serving on {access.address(listener)}", flush=True)
        gc.freeze()  # or each full collection would walk every imported module, mid-request
        uvicorn.Server(config).run([listener])


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="halide serve",
        description="Draw a model's actions for a tutor over HTTP, and store every step with its "
        "propensity. `halide log` writes the store as a log.",
    )
    add = parser.add_argument
    add("model", metavar="MODEL", type=path, help="from `halide fit`, or a run's models/SEMESTER")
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
        help="the share of choices that are drawn uniformly; default: %(default)s",
    )
    add("--seed", type=int, help="make the draws repeatable, for tests")
    add_plugin_option(parser)
    return parser
