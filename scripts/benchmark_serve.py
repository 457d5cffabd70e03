"""Time `halide serve` for a lone client, then under load. Linux only, as it reads /proc.

Each client takes a student, asks for a choice and reports its outcome, with idempotency keys.
The clients never pause, and run on the server's machine.
"""

import asyncio
import json
import os
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from benchmarks.server import Client, Server, fit_default, load_parser, simulated_features

Work = Iterator[tuple[str, int]]  # students, each with the number of their step


def usage(server: Server) -> tuple[float, float]:
    """The server's processor seconds so far, and its resident megabytes."""
    fields = Path(f"/proc/{server.process.pid}/stat").read_text().rpartition(")")[2].split()
    seconds = (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
    return seconds, int(fields[21]) * os.sysconf("SC_PAGE_SIZE") / 1e6


async def drive(port: int, work: Work, clients: int, features: list[str]) -> list[float]:
    """Do the work, and give the seconds that each choice took."""
    latencies: list[float] = []

    async def client() -> None:
        async with Client(port) as connection:
            for student, step in work:
                row = features[len(latencies) % len(features)]
                body = f'{{"features":{row},"time":{60 * step}}}'
                started = time.perf_counter()
                offer = await connection.post(student, "choice", body, str(step))
                latencies.append(time.perf_counter() - started)
                taken = json.dumps({"action": offer["action"]})
                progress = await connection.post(student, "outcome", taken, str(step))
                assert progress["steps"] == step + 1

    await asyncio.gather(*(client() for _ in range(clients)))
    return latencies


def measure(server: Server, name: str, work: Work, clients: int, features: list[str]) -> None:
    busy, started = usage(server)[0], time.perf_counter()
    latencies = asyncio.run(drive(server.port, work, clients, features))
    elapsed, (seconds, megabytes) = time.perf_counter() - started, usage(server)
    median, p99 = 1000 * np.percentile(latencies, [50, 99])
    print(
        f"| {name} | {clients} | {len(latencies) / elapsed:,.0f} | {median:.1f} | {p99:.1f} "
        f"| {1000 * (seconds - busy) / len(latencies):.2f} | {megabytes:.0f} |",
        flush=True,
    )


def main() -> None:
    parser = load_parser(__doc__)
    parser.add_argument("--students", type=int, default=10_000)
    parser.add_argument("--folder", default=".", help="on the disk to measure, for a passing store")
    arguments = parser.parse_args()
    features = simulated_features(1000)
    with tempfile.TemporaryDirectory(dir=arguments.folder) as scratch:
        model = arguments.model or fit_default(Path(scratch), arguments.method)
        with Server(model, "--store", Path(scratch, "tutor.db")) as server:
            print(
                "| work | clients | choices a second | median, ms | p99, ms "
                "| processor ms a step | memory, MB |\n|---|---|---|---|---|---|---|"
            )
            alone = ((f"alone {index // 10}", index % 10) for index in range(500))
            measure(server, "a lone client", alone, 1, features)
            half = arguments.students // 2
            for name, first, step in [
                (f"{half:,} new students", 0, 0),
                (f"{half:,} more", half, 0),
                (f"the first {half:,} return", 0, 1),
            ]:
                work = ((f"student {first + index}", step) for index in range(half))
                measure(server, name, work, arguments.clients, features)


if __name__ == "__main__":
    main()
