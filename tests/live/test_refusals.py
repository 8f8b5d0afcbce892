"""An enforcing guard refuses exactly the steps whose start lint would flag."""

import json
import os
import random

import pytest

import tracekit
from tests.support.cases import ALL
from tests.support.random_runs import act, random_rules

SEEDS = range(int(os.environ.get("TRACEKIT_TEST_SEEDS", 60 if ALL else 20)))
AT_THE_END = ("unfinished-run", "failed-run", "missing-follow-up", "timeout", "duplicate-effect")


def linted(path, rules):
    by_run = {}
    for finding in tracekit.load(path, rules).findings.rows(named=True):
        by_run.setdefault(finding["run"], []).append(finding)
    return by_run


@pytest.mark.parametrize("seed", SEEDS)
def test_a_step_is_refused_exactly_when_lint_would_flag_its_start(seed, tmp_path):
    luck = random.Random(f"enforced {seed}")
    rules, attempts, lines = tracekit.Rules.load(random_rules(luck, with_results=False)), [], []
    for run in range(12):
        record = tmp_path / f"{run}.jsonl"
        record.touch()

        def attempted(name, given, is_move, refused, record=record):
            *before, last = map(json.loads, record.read_text().splitlines())
            taken = last | given | {"type": "state.entered" if is_move else "node.started", "step_id": 999}
            lines.extend(line | {"run_id": f"before {len(attempts)}"} for line in before)
            lines.extend(line | {"run_id": f"after {len(attempts)}"} for line in [*before, taken])
            attempts.append((name, refused))

        act(tracekit.Guard(rules, record=record), luck, attempted)
    (trials := tmp_path / "trials.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    found = linted(trials, rules)

    def at_starts(run):
        return {
            (each["check"], each["step"], each["rule"])
            for each in found.get(run, [])
            if each["severity"] == "error"
            and each["check"] not in AT_THE_END
            and not any(key in each["rule"] for key in ("token", "`followed_by`", "`once_per`"))
        }

    for number, (name, refused) in enumerate(attempts):
        flagged = {check for check, *_ in at_starts(f"after {number}") - at_starts(f"before {number}")}
        if refused and "once" in refused.finding.rule:
            continue  # test_guard.py has the cases of `once_per`, where the guard cannot wait for the end.
        assert refused.finding.check in flagged if refused else not flagged, (number, name, refused)
