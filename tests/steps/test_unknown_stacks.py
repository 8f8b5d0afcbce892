"""Steps are found where the declared states are, and what cannot be seen is never passed or learnt."""

import json
import re
import shlex
from pathlib import Path

import pytest

import tracekit
from tests.support.cases import ABC, ROOT, calls, found, load, spans, trail

SHARED = ROOT.parent / "shared" / "traces"


def flow(names, span="{}"):
    """A root with one span for each name. No dialect knows them."""
    steps = (f"  other {span.format(name, at=f'{at * 10 + 1}-{at * 10 + 9}')}" for at, name in enumerate(names.split()))
    return spans("other root 0-900\n" + "\n".join(steps))


def in_trace(number, requests):
    return json.loads(json.dumps(requests).replace(f"{1:032x}", f"{number:032x}"))


@pytest.mark.parametrize(
    ("span", "options", "note"),
    [
        ("Flow.{} {at}", {}, "parts of span names"),
        ("'step {}' {at}", {}, "parts of span names"),
        ("call {at} acme.stage={}", {}, "--level attribute:acme.stage"),
        ("""call {at} 'acme.stage="{}"'""", {}, "--level attribute:acme.stage"),
        ("flow-{} {at}", {"rename": {"flow-*": "*"}}, ""),
    ],
)
def test_the_declared_states_show_where_the_steps_are(span, options, note):
    runs = load(flow("a c", span), ABC, **options)
    assert (trail(runs), found(runs)) == ("a c", ["illegal-transition a>c"])
    assert note in " ".join(runs.notes)


@pytest.mark.parametrize("span", ["{} {at}", "Flow.{} {at}", "call {at} acme.stage={}"])
def test_a_run_is_checked_where_its_states_are_whatever_lies_beside_it(span):
    runs = load([*calls("a 0-5, b 10-15, c 20-25"), *in_trace(2, flow("a c", span))], ABC)
    assert (len(runs.runs), found(runs)) == (2, ["illegal-transition a>c"])


def test_a_policy_does_not_pass_when_no_call_is_in_sight():
    rules = {"states": {"pay": {"requires": "verify"}}}
    with pytest.raises(tracekit.TracekitError, match="no state of rules appears"):
        load(spans("other root 0-90; " + "  model m 1-5;   other work 10-20"), rules)
    assert found(load(calls("search 0-5"), rules)) == []


@pytest.mark.parametrize(
    ("status", "options", "expected"),
    [
        ("denied", {}, ["missing-prerequisite pay", "forbidden-after pay"]),
        ("Acked", {"ok_status": "acked"}, ["forbidden-after pay"]),
        (204, {}, ["forbidden-after pay"]),
    ],
)
def test_an_unclear_status_meets_no_prerequisite(status, options, expected):
    rules = {"states": {"pay": {"requires": "verify", "never_after": "verify"}}}
    runs = load([{"state": "verify", "status": status}, {"state": "pay"}], rules, **options)
    assert found(runs) == expected
    assert ("ok_status: [denied]" in runs.findings["help"][0]) == (status == "denied")


def test_an_unclear_status_is_no_follow_up():
    runs = load([{"state": "a"}, {"state": "b", "status": "pending"}], {"states": {"a": {"followed_by": "b"}}})
    assert runs.findings["message"].to_list() == [
        "Missing follow-up: no successful b came after a (its status was pending)"
    ]


@pytest.mark.parametrize(
    ("event", "rules", "expected"),
    [
        ({"ts": "2026-03-02T09:05:00Z", "end": "2026-03-02T09:00:00Z"}, {}, ["unreadable-record"]),
        ({"cost": {"total": 50}}, {"limits": {"cost": 1}}, ["not-recorded b"]),
        ({"cost": "high"}, {}, []),
    ],
)
def test_an_amount_that_makes_no_sense_is_no_pass(event, rules, expected):
    assert (
        found(load([{"state": "a", "cost": 0.1}, {"state": "b", **event}], {"states": {"a": {}}} | rules)) == expected
    )


def test_a_state_may_begin_with_a_bracket():
    assert trail(load([{"state": "[admin] delete"}, {"state": {"a": 1}}, {"state": "{x}"}])) == "[admin] delete {x}"


def learnt_and_linted(cli, sound, skipped, *flags):
    learnt = cli("learn", str(sound), "-o", "learnt.yaml", *flags)
    return learnt, cli("lint", str(skipped), "--rules", "learnt.yaml") if learnt.exit_code == 0 else None


@pytest.mark.parametrize(
    ("sound", "span", "says"),
    [
        ("a b c d", "{} {at}", "the span names a, b, c, d"),
        ("m a m b m c m d m", "{} {at}", "--ignore root --ignore m"),
        ("a b c d", "call {at} acme.node={}", "the attribute acme.node"),
    ],
)
def test_learn_refuses_a_root_and_names_flags_that_work(sound, span, says, cli, folder):
    for name, names in (("sound", sound), ("skipped", re.sub("c (m )?", "", sound))):
        Path(f"{name}.jsonl").write_text("".join(json.dumps(each) + "\n" for each in flow(names, span)))
    refusal, _ = learnt_and_linted(cli, "sound.jsonl", "skipped.jsonl")
    assert (refusal.exit_code, says in refusal.stderr) == (2, True)
    flags = shlex.split(re.search("use (--level .*)", refusal.stderr)[1])
    assert learnt_and_linted(cli, "sound.jsonl", "skipped.jsonl", *flags)[1].exit_code == 1


@pytest.mark.parametrize(
    "sound",
    [
        each
        for each in sorted(SHARED.glob("*/ok.*"))
        if each.with_name(each.name.replace("ok.", "skipped.", 1)).exists()
    ],
    ids=lambda path: f"{path.parent.name}/{path.name}",
)
def test_rules_learnt_from_a_sound_run_fail_its_skipped_run_or_learn_refuses(sound, cli, folder):
    learnt, linted = learnt_and_linted(cli, sound, sound.with_name(sound.name.replace("ok.", "skipped.", 1)))
    assert linted.exit_code == 1 if linted else (learnt.exit_code == 2 and "internal" not in learnt.stderr)
