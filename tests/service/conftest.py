import asyncio
import csv
from contextlib import contextmanager
from urllib.parse import quote

import httpx
import pytest

from halide_cli.service.arms import Arms
from halide_cli.service.endpoints import create_app
from halide_cli.service.server import PolicyServer
from halide_cli.service.store import Store
from tests.model.conftest import decisions, grades, halide, policy  # noqa: F401

FEATURES = {"KC(Default)": 0.25, "pace": 48, "topic": "algebra"}


class Tutor:
    """A client of the server, with its store where it runs in this process."""

    def __init__(self, client, store):
        self.client, self.store = client, store

    def post(self, student, route, body=None, key=None):
        headers = {} if key is None else {"Idempotency-Key": key}
        return self.client.post(f"{address(student)}/{route}", json=body, headers=headers)

    def choose(self, student, features=FEATURES, key=None, **others):
        return ok(self.post(student, "choice", {"features": features, **others}, key))

    def report(self, student, action, key=None, **outcomes):
        return ok(self.post(student, "outcome", {"action": action, "outcomes": outcomes}, key))

    def step(self, student, features=FEATURES, **others):
        offer = self.choose(student, features, **others)
        self.report(student, offer["action"], correct=1)
        return offer

    def health(self):
        return ok(self.client.get("/v1/health"))

    def contents(self):
        return list(self.store.connection.iterdump())


def address(student):
    return f"/v1/students/{quote(student, safe='').replace('.', '%2E')}"


def ok(response):
    assert response.status_code == 200, response.text
    return response.json()


def on_disk(path):
    return b"".join(file.read_bytes() for file in path.parent.glob(f"{path.name}*"))


def cells(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


@contextmanager
def serving(folder, path, *, explore=0.3, token=None, weights=(), seed=0):
    """`folder` is a model's, or the policies by arm."""
    named = folder if isinstance(folder, dict) else {"model": folder}
    arms = Arms.parse([f"{name}={each}" for name, each in named.items()], weights, explore)
    with (
        Store.for_serving(path, arms.served, arms.lead.actions) as store,
        asyncio.Runner() as runner,
    ):
        app = httpx.ASGITransport(create_app(PolicyServer(arms, store, seed), token))

        async def answer(request):
            response = await app.handle_async_request(request)
            return httpx.Response(response.status_code, content=await response.aread())

        transport = httpx.MockTransport(lambda request: runner.run(answer(request)))
        yield Tutor(httpx.Client(base_url="http://127.0.0.1", transport=transport), store)


@pytest.fixture(scope="session")
def model(policy, tmp_path_factory):  # noqa: F811
    """The folder of a HALIDE model with times, a category, an outcome and awkward names."""
    folder = tmp_path_factory.mktemp("served") / "model"
    policy.save(folder)
    return folder


@pytest.fixture
def tutor(model, tmp_path):
    with serving(model, tmp_path / "tutor.db") as tutor:
        yield tutor
