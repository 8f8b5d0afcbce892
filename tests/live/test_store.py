"""A guard that processes share."""

import multiprocessing
import os
import pickle
import random
import signal
import sqlite3
import subprocess
import sys
import threading
import zlib
from contextlib import closing, suppress
from pathlib import Path

import pytest

import tracekit
from tests.support.cases import ALL, found, trail
from tests.support.random_runs import play, random_rules, random_run, with_remaining_keys
from tracekit import Guard, Refused, TracekitError
from tracekit.live import shared

ONCE = {"states": {"pay": {"once_per": "args.order"}}}
pytestmark = pytest.mark.usefixtures("folder")


def opened(rules=ONCE, run="r", **options):
    return Guard(rules, run=run, store="s.db", **options)


def changed(statement, *values):
    with closing(sqlite3.connect("s.db")) as database, database:
        return database.execute(statement, values).fetchall()


@pytest.mark.parametrize("seed", range(30 if ALL else 4))
def test_a_guard_that_forgets_all_between_calls_finds_the_same(seed, tmp_path, monkeypatch):
    luck = random.Random(seed)
    rules = with_remaining_keys(random_rules(luck, with_results=True), luck, tmp_path)
    catch_up, restore, restored = shared.SharedSession._catch_up, shared.SharedSession._restore, []
    monkeypatch.setattr(shared, "_LINES_PER_SNAPSHOT", 3)
    monkeypatch.setattr(shared.SharedSession, "_catch_up", lambda self, db: self._forget() or catch_up(self, db))
    monkeypatch.setattr(shared.SharedSession, "_restore", lambda *all: restored.append(restore(*all)) or restored[-1])
    for number, shape in enumerate(["moves", "free", "nested", "turns"]):
        run = random_run(luck, number, shape, rules)
        expected = play(run, Guard(rules, run=run.id, enforce=False))
        assert play(run, opened(rules, run.id, enforce=False)) == expected
        assert opened(rules, run.id).findings == expected
        assert bool(restored[-1]) == bool(changed("SELECT 1 FROM snapshots JOIN runs ON run = id AND name = ?", run.id))


LATEST = {"states": {"pay": {"requires": {"state": "get_order_details", "latest": True}}}}


@pytest.mark.parametrize("rules", ["coding-agent", "tau-retail", "recommended", LATEST])
def test_opening_a_long_run_replays_only_its_end(rules, monkeypatch):
    guard = opened(rules, enforce=False)
    for number in range(70):
        guard.message("user", "go on")
        guard.start("get_order_details", {"order_id": number}, id=number)
        guard.end(number, {"order_id": number, "total": 1.5})
    applied, apply = [], shared.apply
    monkeypatch.setattr(shared, "apply", lambda *given: applied.append(apply(*given)))
    assert opened(rules).findings == guard.findings
    assert len(applied) < 64


@pytest.mark.parametrize("state", [b"junk", zlib.compress(pickle.dumps(os.getpid))])
def test_a_snapshot_that_is_damaged_or_names_other_code_is_passed_over(state, monkeypatch):
    monkeypatch.setattr(shared, "_LINES_PER_SNAPSHOT", 1)
    opened().move("pay", {"order": 1})
    changed("UPDATE snapshots SET state = ?", state)
    assert opened().check("pay", {"order": 1})[0].check == "duplicate-effect"


def test_parallel_steps_are_told_apart_by_their_ids(cli):
    rules = {"states": {"ship": {"requires": {"state": "pay", "same": "args.order"}}}}
    for order in (1, 2):
        opened(rules).start("pay", {"order": order}, id=f"call {order}")
    opened(rules).end("call 2")
    opened(rules).end("call 1", succeeded=False)
    opened(rules).move("ship", {"order": 2})
    with pytest.raises(Refused):
        opened(rules).move("ship", {"order": 1})
    with pytest.raises(TracekitError, match="no step with the id `call 1` is running"):
        opened(rules).end("call 1")
    runs = tracekit.load(".", rules)
    assert (runs.steps["status"].to_list(), found(runs)) == (["error", "ok", "ok"], [])
    assert "1 refused" in cli("stats", "s.db").stdout


def test_what_is_owed_does_not_end_the_run():
    guard = opened({"states": {"a": {"followed_by": "b"}}})
    guard.move("a")
    assert [each.check for each in guard.owed()] == ["missing-follow-up"]
    guard.move("b")
    assert guard.owed() == guard.finish() == []
    with pytest.raises(TracekitError, match="has finished"):
        opened().move("a")


def race(barrier, number):
    guard = opened()
    barrier.wait(60)
    if number == 3:  # At any point, perhaps inside a transaction.
        threading.Timer(0.01, os.kill, (os.getpid(), signal.SIGKILL)).start()
    for order in range(25):
        with suppress(Refused), guard.step("pay", {"order": order}):
            with open("paid", "a") as file:
                file.write(f"{order}\n")
            if number < 3:
                os.kill(os.getpid(), signal.SIGKILL)


def test_of_eight_processes_exactly_one_takes_each_once_only_step_though_some_are_killed():
    context = multiprocessing.get_context("spawn")
    barrier = context.Barrier(8)
    processes = [context.Process(target=race, args=(barrier, number)) for number in range(8)]
    for each in processes:
        each.start()
    for each in processes:
        each.join()
    paid = Path("paid").read_text().split()
    assert len(paid) == len(set(paid)) >= 24
    assert trail(tracekit.load("s.db", ONCE)).split() == ["pay"] * 25


@pytest.mark.parametrize(
    ("damage", "said"),
    [
        (lambda: Path("s.db").write_bytes(b"no database" * 99), "file is not a database"),
        (lambda: changed("UPDATE lines SET line = '{'"), "line 1 is damaged"),
        (lambda: changed("PRAGMA user_version = 2"), "format 2"),
        (lambda: changed("PRAGMA application_id = 0"), "no guard made"),
    ],
)
def test_a_store_that_cannot_be_used_refuses_with_the_cause(damage, said):
    opened().move("pay", {"order": 1})
    damage()
    before = Path("s.db").read_bytes()
    with pytest.raises(Refused, match=said):
        opened().move("pay", {"order": 2})
    assert Path("s.db").read_bytes() == before


@pytest.mark.parametrize("lock", ["BEGIN IMMEDIATE", "BEGIN; SELECT * FROM lines"], ids=["writer", "reader"])
def test_a_locked_store_refuses_and_the_step_has_not_happened(lock, monkeypatch):
    monkeypatch.setattr("tracekit.store.WAIT_SECONDS", 0.01)
    (guard := opened()).move("pay", {"order": 1})
    with closing(sqlite3.connect("s.db", isolation_level=None)) as other:
        other.executescript(lock)
        with pytest.raises(Refused, match="database is locked"):
            guard.move("pay", {"order": 2})
    guard.move("pay", {"order": 2})
    assert trail(tracekit.load("s.db")) == "pay pay"


def test_old_runs_are_pruned_whole(cli, monkeypatch):
    with monkeypatch.context() as past:
        past.setattr("tracekit.live.session.time_ns", lambda: 10**18)
        (old := opened(run="old")).move("pay", {"order": "private"})
    opened(run="new").move("pay", {"order": 1})
    assert cli("prune", "s.db", "--older-than", "1d").stdout == "Deleted 1 run from s.db, and kept 1\n"
    assert b"private" not in Path("s.db").read_bytes()
    assert old.check("pay", {"order": "private"}) == []


def test_a_second_process_may_not_open_a_live_run_of_a_record():
    def elsewhere(call):
        return subprocess.run([sys.executable, "-c", f"from tracekit import Guard; {call}"], capture_output=True).stderr

    resume = f"Guard.resume({ONCE}, 'r.jsonl', run='r')"
    (guard := Guard(ONCE, run="r", record="r.jsonl")).move("pay", {"order": 1})
    assert b"another process is guarding the run `r`" in elsewhere(resume)
    assert elsewhere(f"Guard({ONCE}, run='other', record='r.jsonl').move('x')") == b""
    del guard
    assert elsewhere(resume) == b""
