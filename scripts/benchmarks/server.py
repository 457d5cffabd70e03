"""A real `halide serve` on loopback, and clients light enough to share a small machine with it."""

import argparse
import asyncio
import json
import subprocess
import sys
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

HOST = "127.0.0.1"
HALIDE = (sys.executable, "-m", "halide_cli")


def halide(*words: object, checkout: Path | None = None) -> None:
    """`python -m` prefers the code in its working folder, so a `checkout` runs its own."""
    subprocess.run([*HALIDE, *map(str, words)], check=True, stdout=subprocess.DEVNULL, cwd=checkout)


class Server:
    """Runs from its creation until it is killed, which leaving its `with` block also does."""

    def __init__(self, *options: object, **process: Any) -> None:
        words = ["serve", *options, "--host", HOST, "--port", 0]
        self.process = subprocess.Popen(
            [*HALIDE, *map(str, words)], stdout=subprocess.PIPE, text=True, **process
        )
        for line in self.process.stdout:
            if line.startswith("Serving on"):
                self.port = int(line.rpartition(":")[2])
                return
        raise SystemExit(f"`halide serve` ended with status {self.process.wait()}.")

    def kill(self) -> None:
        self.process.kill()
        self.process.communicate()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self.process.returncode is None:
            self.kill()


class Client:
    """One connection that is kept alive. A server that dies raises ConnectionError."""

    def __init__(self, port: int) -> None:
        self._port = port

    async def __aenter__(self) -> Self:
        self._reader, self._writer = await asyncio.open_connection(HOST, self._port)
        return self

    async def __aexit__(self, *_: object) -> None:
        self._writer.close()

    async def post(self, student: str, route: str, body: str, key: str) -> Any:
        """The answer to a body in ASCII JSON. Any status but 200 is an error."""
        self._writer.write(
            f"POST /v1/students/{quote(student, safe='')}/{route} HTTP/1.1\r\nHost: {HOST}\r\n"
            f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n"
            f"Idempotency-Key: {key}\r\n\r\n{body}".encode()
        )
        try:
            head = (await self._reader.readuntil(b"\r\n\r\n")).lower()
            length = int(head.partition(b"content-length:")[2].split()[0])
            answer = await self._reader.readexactly(length)
        except asyncio.IncompleteReadError as error:
            raise ConnectionError from error
        if head.split()[1] != b"200":
            raise RuntimeError(f"{student}/{route}: {head.split()[1].decode()} {answer.decode()}")
        return json.loads(answer)


def load_parser(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--method", default="halide", help="to fit on the simulated tutor")
    parser.add_argument("--model", type=Path, help="or a model that is already fitted on it")
    parser.add_argument("--clients", type=int, default=50)
    return parser


def fit_default(folder: Path, method: str, checkout: Path | None = None) -> Path:
    """A model of the simulated tutor, which has the papers' 130 features."""
    output = f"hydra.run.dir={folder / 'fitted'}"
    halide("fit", f"method={method}", "workers=1", output, checkout=checkout)
    return folder / "fitted" / "model"


def simulated_features(count: int) -> list[str]:
    """The features of the simulated tutor's first decisions, each as JSON."""
    from halide_cli.settings import read_preset
    from halide_cli.simulation.catalogue import simulation

    decisions = simulation(read_preset("dataset", "simulated")).decisions[:count]
    features = decisions.drop(columns=["student", "semester", "time", "action"])
    return features.to_json(orient="records", lines=True).splitlines()
