"""Row order, file splits and repeated delivery change no result."""

import json
import tempfile
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

import tracekit
from tests.support.cases import ALL, EPOCH, calls

RULES = {"transitions": {"a": ["b", "c"], "b": ["d", "a"], "c": ["d"]}, "states": {"b": {"max_retries": 1}}}
STEPS = st.lists(st.tuples(st.sampled_from("abcdx"), st.booleans(), st.integers(1, 40)), min_size=1, max_size=10)


def result(*files):
    with tempfile.TemporaryDirectory() as folder:
        for number, records in enumerate(files):
            Path(folder, f"{number}.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
        runs = tracekit.load(folder, RULES)
    return [
        frame.drop("file", "line", strict=False).rows()
        for frame in (runs.findings, runs.steps, runs.states, runs.transitions)
    ]


def scattered(records, random):
    shuffled = random.sample(records, len(records))
    cut = random.randrange(len(records))
    return shuffled[:cut], shuffled[cut:]


@settings(max_examples=40 if ALL else 12)
@given(STEPS, st.randoms(use_true_random=False))
def test_events(steps, random):
    records = [
        {"run_id": length % 2, "state": state, "ts": EPOCH + second, "status": "error" if failed else "ok"}
        for second, (state, failed, length) in enumerate([("a", False, 0), *steps])
    ]
    assert result(*scattered(records, random)) == result(records)


@settings(max_examples=40 if ALL else 12)
@given(STEPS, st.randoms(use_true_random=False))
def test_spans(steps, random):
    listed = (
        f"{state} {index // 2 * 20}-{index // 2 * 20 + length}{' error' * failed}"
        for index, (state, failed, length) in enumerate([("a", False, 5), *steps], 1)
    )
    records = calls(", ".join(listed))
    assert result(*scattered(records + random.sample(records, 2), random)) == result(records)
