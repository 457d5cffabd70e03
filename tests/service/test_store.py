import asyncio
import random
import sqlite3
import sys
from contextlib import closing
from functools import partial

import pytest

from halide_cli.errors import InputError
from halide_cli.service import access
from halide_cli.service.erasure import Eraser
from halide_cli.service.group_commit import GroupCommit
from halide_cli.service.records import Served, Step
from halide_cli.service.store import Store
from tests.model.course import ACTIONS
from tests.service.conftest import FEATURES, address, ok, on_disk, serving

SERVED = Served("0123", "bc", [], [], [], {"model": "0123"}, {"model": 1.0})


def test_a_full_disk_gives_503_and_the_store_stays_whole(tutor):
    run = tutor.store.connection.execute
    tutor.step("ada", time=0)
    run(f"PRAGMA max_page_count = {run('PRAGMA page_count').fetchone()[0]}")
    for number in range(50):
        before = tutor.contents()
        answer = tutor.post(f"s{number}", "choice", {"features": FEATURES}, key="k")
        if answer.status_code != 200:
            break
    assert answer.status_code == 503 and "full" in answer.text
    assert tutor.contents() == before
    assert tutor.health()["students"] == 1 + number
    run("PRAGMA max_page_count = 100000")
    tutor.step(f"s{number}", key="k")
    assert run("PRAGMA integrity_check").fetchone() == ("ok",)


def test_an_outcome_that_was_not_written_leaves_the_student_as_they_were(tutor, monkeypatch):
    def fail(*_):
        raise sqlite3.OperationalError("disk I/O error")

    for student in ("ada", "bob"):
        tutor.choose(student, FEATURES | {"pace": None}, time=3)
    with monkeypatch.context() as patch:
        patch.setattr(tutor.store, "put_state", fail)
        assert tutor.post("ada", "outcome", {"action": ACTIONS[0]}).status_code == 503
    for student in ("ada", "bob"):
        assert tutor.report(student, ACTIONS[1]) == {"steps": 1}
    assert tutor.store.state("ada") == tutor.store.state("bob")


def together(store, *failures):
    """One job for each of `failures`, which writes a student and then raises it, if it is one."""

    def job(name, failure):
        store.put_state(name, "state")
        if failure:
            raise failure
        return name

    async def run():
        commits = GroupCommit(store)
        jobs = (partial(job, str(n), failure) for n, failure in enumerate(failures))
        return await asyncio.gather(*map(commits.submit, jobs), return_exceptions=True)

    return asyncio.run(run())


def test_jobs_share_a_commit_but_not_a_refusal(tmp_path):
    refusal, statements = ValueError(), []
    with Store.for_serving(tmp_path / "tutor.db", SERVED, ACTIONS) as store:
        store.connection.set_trace_callback(statements.append)
        assert together(store, None, refusal, None) == ["0", refusal, "2"]
        with Store.snapshot(tmp_path / "tutor.db") as reader:
            assert [reader.state(name) for name in "012"] == ["state", None, "state"]
    assert statements.count("COMMIT") == 1


def test_no_job_is_answered_where_their_shared_write_fails(tmp_path):
    full = sqlite3.OperationalError("database or disk is full")
    with Store.for_serving(tmp_path / "tutor.db", SERVED, ACTIONS) as store:
        assert together(store, None, full) == [full, full]
        assert store.count_students() == 0


def test_a_store_is_private_durable_and_versioned(tutor, tmp_path):
    wanted = {"journal_mode": "wal", "synchronous": 2, "fullfsync": 1, "user_version": 2}
    run = tutor.store.connection.execute
    assert {name: run(f"PRAGMA {name}").fetchone()[0] for name in wanted} == wanted
    assert (tmp_path / "tutor.db").stat().st_mode & 0o077 == 0


def test_no_page_keeps_a_deleted_id_after_a_stop(tmp_path):
    rng, path = random.Random(0), tmp_path / "tutor.db"
    ids = [f"erased-{rng.getrandbits(64):x}" for _ in range(1500)]
    with Store.for_serving(path, SERVED, ACTIONS) as store, store.transaction():
        for student in ids:
            for name in (student, student.replace("erased-", "") + "-kept"):
                store.put_state(name[::-1], "x" * rng.randrange(400))
        for student in ids:
            store.delete(student[::-1])
    assert b"-desare" not in on_disk(path) and b"tpek-" in on_disk(path)


def test_an_erasure_that_a_reader_holds_up_is_pending_until_the_server_completes_it(
    tutor, tmp_path
):
    async def serve_briefly():
        async with Eraser(tutor.store).running(None):
            await asyncio.sleep(0)

    path = tmp_path / "tutor.db"
    for student in ("Lovelace", "bob"):
        tutor.step(student)
    with Store.snapshot(path) as reader:
        assert ok(tutor.client.delete(address("Lovelace"))) == {"steps": 1, "erasure": "pending"}
        asyncio.run(serve_briefly())
        assert [step.student for step in reader.steps()] == ["Lovelace", "bob"]
    assert tutor.health()["erasure_pending"] and b"Lovelace" in on_disk(path)
    asyncio.run(serve_briefly())
    assert not tutor.health()["erasure_pending"] and b"Lovelace" not in on_disk(path)


def other_tutor(path, _):
    with Store.for_serving(path, SERVED, ["nap"]) as store:
        store.add_step(Step("ada", 0, "step", 0, "[]", "nap", 1, "", ""))


def newer(path, model):
    with serving(model, path) as tutor:
        tutor.store.connection.execute("PRAGMA user_version = 3")


def foreign(path, _):
    with closing(sqlite3.connect(path)) as database:
        database.execute("CREATE TABLE grades (score)")


def text(path, _):
    path.write_text("student,action\n" * 50)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (other_tutor, "was served by model 0123"),
        (newer, "format version 3"),
        (foreign, "is not a store"),
        (text, "not a database"),
    ],
)
def test_a_store_that_does_not_fit_is_refused_untouched(halide, model, tmp_path, make, cause):
    path = tmp_path / "tutor.db"
    make(path, model)
    before = path.read_bytes()
    status, said = halide("serve", model, "--store", path, "--port", 0)
    assert status == 2 and cause in said
    assert path.read_bytes() == before


@pytest.fixture
def never_listening(monkeypatch):
    monkeypatch.setattr(access, "listen", lambda *_: pytest.fail("it went on to listen"))
    monkeypatch.delenv("HALIDE_TOKEN", raising=False)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--host", "0.0.0.0"], "needs a token"),
        (["--host", ""], "needs a token"),
        (["--host", "localhost.test"], "needs a token"),
        (["--explore", "nan"], "from 0 to 1"),
        (["--port", "70000"], "65535"),
    ],
)
def test_bad_options_are_refused(halide, model, tmp_path, never_listening, words, cause):
    status, said = halide("serve", model, "--store", tmp_path / "tutor.db", *words)
    assert status == 2 and cause in said
    assert not list(tmp_path.iterdir())


def test_a_token_opens_other_hosts_unless_it_is_weak():
    access.check_token("0.0.0.0", "s" * 16)
    access.check_token("::1", None)
    with pytest.raises(InputError, match="at least 16"):
        access.check_token("0.0.0.0", "secret")


def test_without_the_extra_it_says_how_to_get_it(halide, model, monkeypatch, never_listening):
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    status, said = halide("serve", model, "--store", "tutor.db")
    assert status == 2 and "needs uvicorn" in said and "[serve]" in said


def test_a_port_in_use_is_refused(halide, model, tmp_path):
    with access.listen("127.0.0.1", 0) as taken:
        port = taken.getsockname()[1]
        status, said = halide("serve", model, "--store", tmp_path / "tutor.db", "--port", port)
    assert status == 2 and "another --port" in said


def test_a_cancelled_offer_is_kept_with_its_exclusions_until_its_student_is_deleted(tutor):
    ignored = tutor.choose("ada", exclude=["=1+1"])
    tutor.post("ada", "cancel")
    followed = tutor.step("ada")
    offers = [(step.drawn, step.action, step.excluded) for step in tutor.store.offers()]
    assert offers == [(ignored["action"], None, '["=1+1"]'), (*[followed["action"]] * 2, None)]
    tutor.client.delete("/v1/students/ada")
    assert not list(tutor.store.offers())
