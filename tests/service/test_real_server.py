"""`halide serve` as its own process, on loopback."""

import json
import re
import runpy
import shlex
import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import httpx
import numpy as np
import pytest

from tests.model.course import ACTIONS, course, fit_small, probabilities
from tests.service.conftest import Tutor, address, ok

ROOT = Path(__file__).resolve().parents[2]
Server = runpy.run_path(str(ROOT / "scripts" / "benchmarks" / "server.py"))["Server"]
FEATURES = {"mastery": 0.4, "topic": "algebra"}


@pytest.fixture(scope="module")
def manual(tmp_path_factory):
    """The model that the manual describes, its folder and its log."""
    decisions, grades = course()
    decisions = decisions.drop(columns="pace").rename(columns={"KC(Default)": "mastery"})
    names = dict(zip(ACTIONS, ["example", "hint", "practice"], strict=True))
    decisions["action"] = decisions["action"].map(names)
    policy = fit_small("halide", decisions, grades)
    folder = tmp_path_factory.mktemp("manual") / "model"
    policy.save(folder)
    return policy, folder, decisions


@pytest.fixture(scope="module")
def server(manual):
    store = manual[1].with_name("tutor.db")
    with (
        store.with_name("stderr").open("w") as errors,
        Server(manual[1], "--store", store, "--explore", 0.3, stderr=errors) as server,
    ):
        yield server


def connect(server):
    return httpx.Client(base_url=f"http://127.0.0.1:{server.port}", trust_env=False, timeout=120)


def agrees(shown, real):
    """The manual's "..." stands for any text, and its probabilities for another model's."""
    if isinstance(shown, dict):
        free = shown.keys() & {"probabilities"}
        return shown.keys() == real.keys() and all(
            agrees(shown[k], real[k]) for k in shown.keys() - free
        )
    if isinstance(shown, list):
        return len(shown) == len(real) and all(map(agrees, shown, real))
    return shown in ("...", real)


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")
def test_the_manual_s_examples_answer_as_shown(server):
    page = (ROOT / "docs" / "serving.md").read_text(encoding="utf-8")
    examples = re.findall(r"```sh\n(curl [^`]*)```\n```json\n([^`]*)```", page)
    assert len(examples) == page.count("\ncurl ") > 0
    for command, shown in examples:
        words = shlex.split(command.replace("\\\n", "").replace(":8000/", f":{server.port}/"))
        answer = subprocess.run([*words, "--noproxy", "*"], capture_output=True, check=True).stdout
        assert agrees(json.loads(shown), json.loads(answer)), answer


def test_a_request_that_offers_http_2_keeps_its_body(server, manual):
    """As Java's standard client and `curl --http2` send it."""
    upgrade = {"Connection": "Upgrade, HTTP2-Settings", "Upgrade": "h2c", "HTTP2-Settings": "AAMA"}
    with connect(server) as client:
        tutor = Tutor(client, None)
        tutor.step("java", FEATURES)
        client.headers.update(upgrade)
        assert [tutor.step("java", FEATURES)["step"] for _ in range(2)] == [2, 3]
        chunks = iter([b'{"features": ', json.dumps(FEATURES).encode(), b"}"])
        assert ok(client.post(f"{address('java')}/choice", content=chunks))["step"] == 4
        assert ok(client.delete(address("java"))) == {"steps": 3}
    assert not manual[1].with_name("stderr").read_text()


def test_requests_that_race_count_once(server):
    with connect(server) as client, ThreadPoolExecutor(8) as pool:
        tutor = Tutor(client, None)
        offers = list(pool.map(lambda _: tutor.choose("racer", FEATURES, time=0), range(8)))
        assert all(offer == offers[0] for offer in offers)
        answers = pool.map(lambda _: tutor.post("racer", "outcome", {"action": "hint"}), range(8))
        assert sorted(answer.status_code for answer in answers) == [200] + [409] * 7
        assert ok(client.delete(address("racer"))) == {"steps": 1}


@pytest.mark.skipif(sys.platform != "linux", reason="it limits another process's files")
def test_a_full_disk_and_a_kill_change_no_probability(manual, tmp_path):
    import resource

    policy, folder, decisions = manual
    rows = decisions.query("student == 'pupil002'")
    steps = json.loads(rows.to_json(orient="records"))
    store, served = tmp_path / "tutor.db", []

    def choose(tutor, step):
        features = {name: step[name] for name in FEATURES}
        return tutor.choose("ada", features, key=str(step["time"]), time=step["time"])

    def take(tutor, step):
        served.append(choose(tutor, step))
        return tutor.report("ada", step["action"], correct=step["correct"])

    with Server(folder, "--store", store) as server, connect(server) as client:
        tutor = Tutor(client, None)
        for step in steps[:4]:
            take(tutor, step)
        limit = resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE)
        room = store.with_name("tutor.db-wal").stat().st_size + 5000  # it runs out mid-write
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (room, limit[1]))
        assert tutor.post("ada", "choice", {"features": FEATURES}).status_code == 503
        assert tutor.health()["choices"] == 4
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, limit)
        waiting = choose(tutor, steps[4])
        server.kill()
    with Server(folder, "--store", store) as server, connect(server) as client:
        progress = [take(Tutor(client, None), step) for step in steps[4:]]
        server.process.terminate()
        server.process.communicate()
    assert server.process.returncode == 0 and list(tmp_path.iterdir()) == [store]
    assert served[4] == waiting and progress[-1] == {"steps": len(steps)}
    served = [list(offer["probabilities"].values()) for offer in served]
    np.testing.assert_allclose(served, probabilities(policy.predict(rows)), atol=1e-5)
    with closing(sqlite3.connect(store)) as database:
        assert database.execute("PRAGMA integrity_check").fetchone() == ("ok",)
