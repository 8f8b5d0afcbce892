"""The same runs give the same findings as events, as a transcript, as spans, in a guard and in the guard's record."""

import json
import os
import random
import re
from collections import Counter

import pytest

import tracekit
from tests.support.cases import ALL
from tests.support.random_runs import (
    as_events,
    as_spans,
    as_transcript,
    play,
    random_rules,
    random_run,
    with_remaining_keys,
)

SEEDS = range(int(os.environ.get("TRACEKIT_TEST_SEEDS", 80 if ALL else 12)))
SHAPES = ["moves", "free", "nested", "turns"] * 8  # The input ends with a run that every format holds.
COLUMNS = ("check", "run", "step", "state", "message")


def formats(rules):
    """Each format's writer, and the shapes of run that it can express."""
    # A policy takes a span inside another for a step of its own.
    nested = {"nested"} if "transitions" in rules else set()
    return {
        "events": (as_events, set(SHAPES)),
        "spans": (as_spans, {"turns", "free", *nested}),
        "transcript": (as_transcript, {"turns"}),
    }


def linted(path, rules):
    # A transcript's run is named by its file and line, and then by its id.
    rows = tracekit.load(path, rules).findings.select(COLUMNS).rows()
    return [(check, run.rpartition("-")[2], *rest) for check, run, *rest in rows]


def respelled(message):
    """A message shows a value as it was recorded, and writers differ in their spaces, their escapes and `7.0`."""
    return re.sub(r"(?<=[:,]) |(?<=\d)\.0\b", "", message).replace("\\u00e9", "é")


def differences(seed, folder):
    """The rules, and each finding that only one of a source and the events has."""
    luck = random.Random(seed)
    written = with_remaining_keys(random_rules(luck, with_results=True), luck, folder)
    rules = tracekit.Rules.load(written)
    runs = [random_run(luck, number, shape, written) for number, shape in enumerate(SHAPES)]
    if "rules" in written and "transitions" not in written:  # To a guard, a call that a named rule is for is a step.
        runs = [run for run in runs if run.shape != "nested"]
    found, held = {}, {}
    for source, (write, shapes) in formats(written).items():
        held[source] = {run.id for run in runs if run.shape in shapes}
        lines = [json.dumps(line) + "\n" for run in runs if run.shape in shapes for line in write(run)]
        (path := folder / f"{source}.jsonl").write_text("".join(lines))
        found[source] = linted(path, rules)
    record = folder / "record.jsonl"
    found["guard"] = [
        tuple(getattr(finding, column) for column in COLUMNS)
        for run in runs
        for finding in play(run, tracekit.Guard(rules, run=run.id, record=record, enforce=False))
    ]
    found["record"] = linted(record, rules)
    assert found["events"], "a comparison of no findings shows nothing"

    found = {source: [(*row[:-1], respelled(row[-1])) for row in rows] for source, rows in found.items()}
    if written["trace"].get("repeats"):  # A guard does not know yet how long a merged step will get.
        found = {
            source: [row[:2] if row[0] == "over-budget" else row for row in rows] for source, rows in found.items()
        }
    # Of steps that overlap and lack a result, a guard names the first to end, and `lint` the first to begin.
    found = {
        source: [row[:2] if "no usable result" in row[-1] else row for row in rows] for source, rows in found.items()
    }
    different = []
    for source, findings in found.items():
        expected = [each for each in found["events"] if each[1] in held.get(source, held["events"])]
        if source == "guard":  # It cannot tell that a run has gone silent.
            expected = [each for each in expected if each[0] != "stalled"]
        different += [(source, "lacks", *each) for each in Counter(expected) - Counter(findings)]
        different += [(source, "adds", *each) for each in Counter(findings) - Counter(expected)]
    return written, different


@pytest.mark.parametrize("seed", SEEDS)
def test_every_source_gives_the_findings_that_events_give(seed, tmp_path):
    rules, different = differences(seed, tmp_path)
    assert not different, "\n".join([*map(str, different), f"rules: {rules}", f"traces: {tmp_path}"])
