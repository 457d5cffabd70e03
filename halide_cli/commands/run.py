"""`halide run`: cross-validation of one job, a sweep or an experiment."""

import sys

from halide_cli.commands.hydra.app import use_one_thread
from halide_cli.commands.hydra.session import open_app


def main() -> None:
    use_one_thread()
    with open_app(sys.argv[1:]) as app:
        if app is None:
            return
        # Imported late, so that --help and --cfg load no numerical library.
        from halide_cli.commands.execution import run_one, run_sweep

        succeeded = run_sweep(app) if app.plan.is_sweep else run_one(app)
    if not succeeded:
        sys.exit(1)
