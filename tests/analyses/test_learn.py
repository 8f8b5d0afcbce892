import json
import random
import re
import subprocess
import sys
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from tests.support.cases import ALL, EPOCH, ROOT, calls, events, spans

ODD_NAMES = [
    "on",
    "007",
    "a: b",
    "*",
    "#x",
    "two\nlines",
    "it's *",
    "null",
    "<<",
    "é\xa0\u2028\x85😀",
    '"\\',
    "x" * 2000,
]


def runs(**trails):
    """`a_b_c=3` is three runs of that trail."""
    return many({trail.replace("_", " "): number for trail, number in trails.items()})


def many(trails):
    listed = [trail for trail, number in trails.items() for _ in range(number)]
    return [record for run, trail in enumerate(listed) for record in events(trail, f"r{run}")]


@pytest.fixture
def learn(folder, cli):
    def run(records, *flags):
        done = cli("learn", folder("t.jsonl", records), *flags)
        assert done.exit_code == 0, done.output
        folder("learnt.yaml", done.stdout)
        return YAML(typ="safe", pure=True).load(done.stdout)

    return run


@pytest.fixture
def lint(cli):
    def run():
        done = cli("lint", "t.jsonl", "-r", "learnt.yaml", "--format", "json")
        assert done.exit_code < 2, done.output
        return [each for each in json.loads(done.stdout)["findings"] if each["severity"] == "error"]

    return run


def test_the_loan_process_is_recovered_and_only_the_planted_runs_are_flagged(folder, cli, lint):
    command = [sys.executable, ROOT / "benchmarks" / "make_corpus.py", "otlp", "t.jsonl", "--runs", "400"]
    truth = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert cli("learn", "t.jsonl", "-o", "learnt.yaml").exit_code == 0
    rules = YAML(typ="safe").load(Path("learnt.yaml"))
    flow = ["verify_identity", "pull_credit", "check_income", "run_risk_rules", "issue_decision"]
    assert list(rules["transitions"].items()) == [(state, flow[at + 1 : at + 2]) for at, state in enumerate(flow)]
    assert rules["trace"] == {"level": "tools"}
    assert [(each["from"], each["state"]) for each in lint()] == [(flow[1], flow[3])] * truth["illegal_transitions"]


@pytest.mark.parametrize(("at_once", "group"), [(True, "Parallel"), (False, "AnyOrder")])
def test_a_branch_a_loop_and_a_group_are_recovered(learn, lint, cli, at_once, group):
    rng, records = random.Random(1), []
    for run in range(200):
        stages = [["read"], ["search" if rng.random() < 0.7 else "ask"]]
        while len(stages) == 2 or rng.random() < 0.3:
            checks = rng.sample(["lint", "test", "types"], 3)
            stages += [["write"], *([checks] if at_once else [[each] for each in checks]), ["review"]]
        for at, stage in enumerate([*stages, ["ship"]]):
            for state in stage:
                start = EPOCH + at * 10 + rng.random()
                records.append({"run_id": run, "state": state, "ts": start, "duration_ms": rng.randint(2000, 8000)})
    rules = learn(records)
    assert list(rules["transitions"].items()) == [
        ("read", ["search", "ask"]),
        ("search", ["write"]),
        ("ask", ["write"]),
        ("write", [group]),
        (group, ["review"]),
        ("review", ["ship", "write"]),
        ("ship", []),
    ]
    assert rules["states"] == {group: {"all_of": ["lint", "test", "types"]}}
    assert lint() == []
    assert cli("check", "learnt.yaml").exit_code == 0


@pytest.mark.parametrize(
    ("trails", "flagged"),
    [
        ({"a b c d": 48, "a c d": 2}, 2),
        ({"a b c d": 48, "a c b d": 2}, 2),
        ({"a b c d": 20, "a b c b c d": 20}, 0),
        ({"a b c": 48, "a b c c": 2}, 2),
        ({"a b c": 48, "b c": 1, "a b": 1}, 2),
        ({"a b c": 48, "a b! c": 1, "a x y b c": 1}, 2),
        ({"a " + "b c " * 20 + "d": 3}, 0),
        ({"a b c": 5, "a x!": 5, "a y?": 5}, 0),
        ({"a b c": 9, "a c": 1}, 0),
    ],
)
def test_what_is_rare_is_flagged_and_makes_no_group(learn, lint, cli, trails, flagged):
    assert "_of" not in str(learn(many(trails)))
    assert len({each["run"] for each in lint()}) == flagged
    assert cli("check", "learnt.yaml").exit_code == 0


def test_a_member_that_is_rarely_skipped_is_still_owed(learn, lint):
    learn(runs(a_b_c_d=24, a_c_b_d=24, a_b_d=2))
    assert [each["check"] for each in lint()] == ["missing-prerequisite"] * 2


def test_retries_and_fallbacks_are_learnt(learn):
    rules = learn(many({"a b c": 5, "a b! b! b c": 1, "a b! x c": 3}))
    assert rules["states"] == {"b": {"on_error": ["x"], "max_retries": 2}}


def test_a_policy_has_the_nearest_prerequisites(learn, lint):
    rules = learn(runs(a_x_b_c=24, x_a_b_c=12, a_b_c=12, a_c=2), "--policy")
    assert "transitions" not in rules
    assert rules["states"] == {"b": {"requires": ["a"]}, "c": {"requires": ["b"]}}
    assert len(lint()) == 2


@pytest.mark.parametrize(("number", "is_noted"), [(2, True), (3, False)])
def test_a_policy_from_too_few_runs_says_that_a_skip_will_pass(folder, cli, number, is_noted):
    done = cli("learn", folder("t.jsonl", runs(a_b=number)), "--policy")
    assert ("too few runs have b" in done.stderr) == is_noted


def test_an_agent_with_one_tool_is_told_how_to_require_it(folder, cli):
    done = cli("learn", folder("t.jsonl", calls("a 0-10")))
    assert (done.exit_code, "list it under `final`" in done.stderr) == (2, True)


def test_each_comment_can_be_taken_in(learn, lint, folder):
    learn(many({"a b c": 60, "a c": 1, "a b c c": 1, "a b! c": 1, "b c": 1, "a x! x c": 1, "a b": 1}))
    text = Path("learnt.yaml").read_text()
    for comment in re.finditer(r"^ +(# )- ", text, re.MULTILINE):
        YAML(typ="safe", pure=True).load(text[: comment.start(1)] + text[comment.end(1) :])
    folder("learnt.yaml", re.sub(r"(?m)^( +)# ", r"\1", text))
    assert lint() == []


@pytest.mark.parametrize("flags", [(), ("--policy",)])
def test_any_name_survives(learn, lint, cli, flags):
    trails = [ODD_NAMES] * 30 + [["on", name + "\nrare: x", *ODD_NAMES[1:]] for name in ODD_NAMES[:2]]
    records = [{"run_id": run, "state": state} for run, trail in enumerate(trails) for state in trail]
    learn(records, *flags)
    assert len(lint()) == (0 if flags else 2)
    assert "checks" not in learn(records, "--min-share", "0", *flags)
    assert lint() == []
    assert cli("check", "learnt.yaml").exit_code == 0


def random_runs(rng):
    records, states = [], [*"abcde"[: rng.randint(2, 5)], "Failed"]
    spread = rng.choice([0, 0.1, 0.6])
    for run in range(rng.randint(1, 12)):
        trail = rng.choices(states, k=rng.randint(1, 7)) if rng.random() < 0.5 else rng.sample(states[:-1], 2)
        for at, state in enumerate(trail):
            length = rng.choice([0, 1, 2, 3.5]) if rng.random() < spread else 0.5
            status = rng.choices(["ok", "error", "interrupted"], [15, 4, 1])[0]
            start = EPOCH + at - (rng.random() < spread)
            records.append({"run_id": run, "state": state, "ts": start, "duration_ms": length * 1000, "status": status})
    return records


def random_traces(rng):
    lines = ["agent main 0-900", "  tool a 1-2"]
    for _ in range(rng.randint(1, 10)):
        lines.append("agent main 0-900" + " error" * (rng.random() < 0.2))
        for _ in range(rng.randint(0, 6)):
            start = rng.randrange(1, 20) * 10
            times = f"{start}-{start + rng.choice([5, 5, 10, 40])}"
            lines.append(f"  tool {rng.choice('abcd')} {times}" + " error" * (rng.random() < 0.2))
            if rng.random() < 0.15:
                lines.append(f"    tool {rng.choice('xy')} {start + 1}-{start + 3}")
    return spans("\n".join(lines))


@pytest.mark.parametrize("flags", [(), ("--policy",)], ids=["table", "policy"])
@pytest.mark.parametrize("make", [random_runs, random_traces])
@pytest.mark.parametrize("seed", range(15 if ALL else 5))
def test_with_no_least_share_the_input_passes(learn, cli, seed, make, flags):
    rules = learn(make(random.Random(seed)), "--min-share", "0", *flags)
    assert cli("lint", "t.jsonl", "-r", "learnt.yaml").exit_code == 0
    # It must pass by its moves, and not because the checks on them were lowered.
    assert set(rules.get("checks", ())) <= {"failed-run", "unfinished-run"}
    assert cli("check", "learnt.yaml").exit_code == 0


@pytest.mark.parametrize("seed", range(10))
def test_a_pruned_table_is_sound(learn, cli, seed):
    learn(random_runs(random.Random(seed)), "--min-share", "30%")
    assert cli("check", "learnt.yaml").exit_code == 0


def test_only_the_trace_keys_of_other_rules_apply_and_they_are_written_down(learn, lint, folder):
    folder(
        "tracekit.yaml",
        "transitions: {x: [c]}\nfailure: c\nstates: {x: {match: name = name}}\ntrace: {ignore: 'log*', level: tools}",
    )
    flags = ["--rename", "b=on", "--edge", "90s", "--repeats", "merge", "--error-when", "name = 'z'"]
    rules = learn(calls("a 0-1, log1 2-3, b 4-5, c 6-7"), *flags)
    assert rules["transitions"] == {"a": ["on"], "on": ["c"], "c": []}
    assert rules["version"] == 1
    assert rules["trace"] == {
        "level": "tools",
        "ignore": ["log*"],
        "rename": {"b": "on"},
        "edge": "90s",
        "repeats": "merge",
        "error_when": "name = 'z'",
    }
    assert lint() == []


def test_a_pipe_is_read_while_the_shell_holds_an_empty_rule_file(folder, cli):
    folder("tracekit.yaml", "")
    done = cli("learn", "-", stdin="\n".join(map(json.dumps, events("a b"))))
    assert done.exit_code == 0
    assert "- b" in done.stdout


@pytest.mark.parametrize(
    ("records", "flags", "said"),
    [
        (events("a b"), ["-o", "mine.yaml"], "mine.yaml is already here"),
        (events("a b"), ["--min-share", "10"], "is no share"),
        (events(" ".join(f"s{number}" for number in range(501))), [], "501 states"),
        (spans("agent main 0-9"), ["--level", "tools"], "nothing to learn"),
    ],
)
def test_bad_input_is_refused(folder, cli, records, flags, said):
    folder("mine.yaml", "{a: [b]}")
    done = cli("learn", folder("t.jsonl", records), *flags)
    assert done.exit_code == 2
    assert said in done.stderr
    assert Path("mine.yaml").read_text() == "{a: [b]}"


@pytest.mark.parametrize("flags", [(), ("--policy",)])
def test_a_loop_that_runs_on_is_found_though_each_move_is_legal(learn, lint, folder, flags):
    learn(runs(draft_check_send=5, draft_check_draft_check_send=3), *flags)
    folder("t.jsonl", many({"draft check " * 4 + "send": 1, "draft check " * 9 + "send": 1}))
    assert [(each["check"], each["run"]) for each in lint()] == [("over-budget", "r1")]
