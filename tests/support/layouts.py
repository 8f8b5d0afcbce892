"""What must not depend on where the work is done, and inputs that try to make it."""

import json
import random

import polars as pl
from polars.testing import assert_frame_equal

import tracekit
from tests.support.cases import EPOCH, spans
from tests.support.random_runs import STATES, act, random_rules

TABLES = ("findings", "runs", "steps", "states", "transitions", "paths", "failures", "outliers", "board", "coverage")


def told(traces, rules=None, **options):
    """All that a user can get, or the error in its place."""
    try:
        runs = tracekit.load(traces, rules, **options)
    except tracekit.TracekitError as error:
        return {"error": str(error)}
    results = runs._results
    return {"summary": results.summary, "notes": results.reading_notes} | {name: getattr(runs, name) for name in TABLES}


def assert_same(found, expected):
    assert found.get("error") == expected.get("error"), (found.get("error"), expected.get("error"))
    for name, wanted in expected.items():
        if isinstance(wanted, pl.DataFrame):
            # A sum of costs depends on the order of its terms, in its last digit.
            costs = pl.selectors.contains("cost")
            assert_frame_equal(found[name].drop(costs), wanted.drop(costs), check_exact=True)
            assert_frame_equal(found[name].select(costs), wanted.select(costs), rel_tol=1e-12, abs_tol=0)
        else:
            assert found[name] == wanted, name


def scattered(records, folder, luck, files=4):
    """Each record goes to any of some files, with a cut line here and there."""
    folder.mkdir(exist_ok=True)
    lines = [[] for _ in range(files)]
    for record in records:
        luck.choice(lines).extend([json.dumps(record), *[json.dumps(record)[:30]] * (luck.random() < 0.01)])
    for number, own in enumerate(lines):
        (folder / f"{number}.jsonl").write_text("".join(line + "\n" for line in own))
    return folder


def random_events(seed, folder):
    """The traces, rules and options for runs that a guard recorded."""
    luck = random.Random(seed)
    rules, record = random_rules(luck, with_results=True), folder / "record.jsonl"
    loaded = tracekit.Rules.load(rules)
    for run in map(str, range(20)):
        guard = tracekit.Guard(loaded, run=run, record=record, enforce=False)
        act(guard, luck)
        if luck.random() < 0.9:
            guard.finish()
    return scattered(map(json.loads, record.read_text().splitlines()), folder / "traces", luck), rules, {}


def random_spans(seed, folder):
    """The same for traces that share conversations and customers. Some come twice, and some have events beside."""
    luck = random.Random(seed)
    rules, lines, beside = random_rules(luck, with_results=True), [], []
    for trace in range(1, 25):
        now, chat = trace * luck.choice([50, 1000]), f"chat{luck.randrange(8)}"
        shared = [f"gen_ai.conversation.id={chat}", f"customer=c{luck.randrange(8)}"]
        status = ["error"] * (luck.random() < 0.1)
        lines.append(" ".join([f"agent main {now}-{now + 900}", *status, *luck.sample(shared, luck.choice([1, 2, 2]))]))
        for _ in range(luck.randrange(6)):
            now += luck.choice([0, 20, 100])
            what = luck.choice([f"tool {luck.choice(STATES)}"] * 4 + ["model gpt-4o", "span a", "agent b"])
            data = f"""args='{{"k": {luck.randrange(3)}}}' result='{{"k": {luck.randrange(3)}}}'"""
            more = f"in={luck.randrange(99)} out=3" if what.startswith("model") else data
            lines.append(f"  {what} {now}-{now + luck.randrange(1, 60)} {more}" + " error" * (luck.random() < 0.2))
        if luck.random() < 0.15:
            run = luck.choice([f"{trace:032x}", chat, f"own{trace}"])
            beside += [{"run_id": run, "state": luck.choice(STATES), "ts": EPOCH + at} for at in range(3)]
    records = spans("\n".join(lines))
    records += luck.sample(records, 3)
    luck.shuffle(records)
    traces = scattered(records, folder / "traces", luck)
    if beside:
        (traces / "events.jsonl").write_text("".join(json.dumps(each) + "\n" for each in beside))
    options = {"run": luck.choice([None, "trace", "conversation", "customer"]), "edge": luck.choice([None, "1s"])}
    return traces, rules, options
