"""Time a server with three arms beside another checkout's with one model. Linux only.

The servers take short turns under the same clients, so that a change in the machine's speed meets
all alike. Each student takes five steps. The other checkout fits the model, so both can read it.
"""

import asyncio
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from benchmark_serve import drive, usage
from benchmarks.server import Server, fit_default, load_parser, simulated_features

from halide_cli.model.storage import load_model

STEPS = 5


def main() -> None:
    parser = load_parser(__doc__)
    parser.add_argument("checkout", type=Path, help="of an earlier release")
    parser.add_argument("--turns", type=int, default=15)
    parser.add_argument("--students", type=int, default=500, help="in one turn")
    parser.add_argument("--folder", default=".", help="on the disk to measure, for passing stores")
    arguments = parser.parse_args()
    features, other = simulated_features(1000), arguments.checkout.resolve()
    with tempfile.TemporaryDirectory(dir=arguments.folder) as name, ExitStack() as stack:
        scratch = Path(name).resolve()
        model = (arguments.model or fit_default(scratch, arguments.method, other)).resolve()
        fixed = ["--arm=b=uniform", f"--arm=c=always:{load_model(model).actions[0]}"]
        setups = {
            f"{other.name}, one model": ([model], other),
            "a model, `uniform` and `always:`": ([f"--arm=a={model}", *fixed], None),
            "three model arms": ([f"--arm={arm}={model}" for arm in "abc"], None),
        }
        servers = [
            stack.enter_context(Server(*words, "--store", scratch / f"{n}.db", cwd=checkout))
            for n, (words, checkout) in enumerate(setups.values())
        ]
        spent = np.zeros((len(servers), 2))  # wall and processor seconds
        for turn in range(arguments.turns):
            cohort, step = divmod(turn, STEPS)
            for server, total in zip(servers, spent, strict=True):
                work = ((f"student {cohort} {n}", step) for n in range(arguments.students))
                total -= time.perf_counter(), usage(server)[0]
                asyncio.run(drive(server.port, work, arguments.clients, features))
                total += time.perf_counter(), usage(server)[0]
    rates = arguments.turns * arguments.students / spent
    print("| server | choices a second | choices a processor second |\n|---|---|---|")
    for name, own in zip(setups, rates, strict=True):
        cells = (f"{a:,.0f} ({a / b:.0%})" for a, b in zip(own, rates[0], strict=True))
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
