"""Guard and lint share one meaning, on random rules and random runs with overlap."""

import json
import os
import random

import pytest

import tracekit
from tests.support.cases import ALL

SEEDS = range(int(os.environ.get("TRACEKIT_TEST_SEEDS", 60 if ALL else 20)))
STATES = ["a", "b", "c1", "c2", "d", "failed"]
AT_THE_END = ("unfinished-run", "failed-run", "missing-follow-up", "timeout", "duplicate-effect")


def random_rules(luck, with_results):
    names = [*STATES, "c*", *(["G"] if luck.random() < 0.5 else [])]
    paths = ["args.k", "actor", "note", *(["result.k"] * with_results)]
    conditions = ["args.k < 2", "note = 1", "a.result.k >= 1", "args.k is null or b.args.k = args.k", "actor = 'x'"]
    conditions += ["result.k > 0"] * with_results

    def related(**more):
        given = {"state": luck.sample(names, luck.choice([1, 1, 2]))}
        return given | {
            key: value for key, value in {"same": luck.choice(paths), **more}.items() if luck.random() < 0.4
        }

    def some(options, chance):
        return {key: make() for key, make in options.items() if luck.random() < chance}

    terms = {"by": lambda: luck.choice("xy"), "when": lambda: luck.choice(conditions)}
    keys = terms | {
        "max_retries": lambda: luck.randrange(2),
        "max_visits": lambda: luck.randrange(3),
        "on_error": lambda: luck.choice(STATES),
        "requires": lambda: [related(since=luck.choice(names)) for _ in range(luck.choice([1, 1, 2]))],
        "followed_by": related,
        "never_after": related,
        "independent_of": lambda: luck.choice(names),
        "fields": lambda: luck.sample(paths, 2),
        "once_per": lambda: luck.choice(paths),
        "exclusive": lambda: True,
    }
    density = luck.choice([0.04, 0.12])
    states = {name: some(keys, density) for name in names}
    if "G" in names:
        states["G"][luck.choice(["any_of", "all_of"])] = luck.sample(["b", "c1", "c2", "d"], 2)
    rules = {"states": states, "limits": some({"steps": lambda: 6, "retries": lambda: 1, "tokens": lambda: 25}, 0.15)}
    if luck.random() < 0.75:
        # A move that waits for a result is counted as its step ends, which lint's order differs from under overlap.
        move = terms | {
            "when": lambda: luck.choice(conditions[:4]),
            "on": lambda: "go",
            "max": lambda: luck.randrange(2),
        }
        rules["transitions"] = {
            source: [{"to": target, **some(move, density)} for target in luck.sample(names, luck.randint(2, 4))]
            for source in names
            if source in ("a", "G") or luck.random() < 0.8
        } | {"*": ["failed", *luck.sample(STATES, luck.randrange(2))]}
        rules["transitions"]["unreached"] = names
    rules["checks"] = some({"illegal-transition": lambda: "warning", "unknown-state": lambda: "off"}, 0.2)
    rules["trace"] = some(
        {"ignore": lambda: "log", "rename": lambda: {"z": "d"}, "error_when": lambda: "result.k = 0"}, 0.3
    )
    return rules


def act(guard, luck, attempted=None):
    """Mostly allowed steps, some of them side by side, some failing, and a few with values left out."""
    running = []

    def maybe(value):
        return value if luck.random() < 0.93 else None

    def end():
        step = running.pop(luck.randrange(len(running)))
        step.result, step.tokens = maybe({"k": luck.randrange(3)}), maybe(luck.randrange(10))
        step.__exit__(ValueError if luck.random() < 0.2 else None, None, None)

    overlap = luck.choice([0, 0.5])
    for _ in range(luck.randrange(12)):
        while running and luck.random() >= overlap:
            end()
        allowed = [state for state in guard.allowed() if state in STATES]
        strays = [] if running else ["log", "z"]  # In another step's body, these would be its tool calls.
        name = luck.choice(allowed if allowed and luck.random() < 0.7 else STATES + strays)
        given = {
            "args": maybe({"k": luck.randrange(3)}),
            "actor": maybe(luck.choice("xy")),
            "event": maybe(luck.choice(["go", "go", "stop"])),
            "data": {"note": luck.randrange(2)} if luck.random() < 0.6 else None,
        }
        is_move, refused = luck.random() < 0.25, None
        try:
            guard.move(name, **given) if is_move else running.append(guard.step(name, **given).__enter__())
        except tracekit.Refused as error:
            refused = error
        if attempted:
            attempted(name, given, is_move, refused)
            assert refused or name not in STATES or name in allowed or given["data"], (name, given, allowed)
    while running:
        end()


def gist(findings, has_groups):
    """Where one finding stands for several steps or rules, the guard names those that it learns of first."""
    kept = {
        "not-recorded": (),
        "over-budget": ("rule",),
        "overlap": ("step",),
        "missing-prerequisite": ("step",),
    }
    kept |= dict.fromkeys(["wrong-actor", "missing-field"] if has_groups else [], ())
    usual = ("step", "state", "message", "rule", "severity")
    return {(each["check"], *(each[key] for key in kept.get(each["check"], usual))) for each in findings}


def linted(path, rules):
    by_run = {}
    for finding in tracekit.load(path, rules).findings.rows(named=True):
        by_run.setdefault(finding["run"], []).append(finding)
    return by_run


@pytest.mark.parametrize("seed", SEEDS)
def test_a_guard_that_only_reports_finds_what_lint_finds(seed, tmp_path):
    luck = random.Random(seed)
    rules, record, reported = random_rules(luck, with_results=True), tmp_path / "runs.jsonl", {}
    loaded = tracekit.Rules.load(rules)
    for run in map(str, range(25)):
        guard = tracekit.Guard(loaded, run=run, record=record, enforce=False)
        act(guard, luck)
        reported[run] = [vars(finding) for finding in guard.finish()]
    found, has_groups = linted(record, rules), "G" in rules["states"]

    for run, findings in reported.items():
        assert gist(findings, has_groups) == gist(found.get(run, []), has_groups), run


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
            continue  # tests/test_guard.py has the cases of `once_per`, where the guard cannot wait for the end.
        assert refused.finding.check in flagged if refused else not flagged, (number, name, refused)
