import pytest

from tests.support.cases import ABC, EPOCH, calls, events, figures, found, load, spans

FALLBACK = "{transitions: {card: [ship], bank: [ship], '*': [human]}, states: {card: {on_error: bank, max_retries: 1}}}"
RECOVERY = (
    "{transitions: {work: [done, failed], failed: [work, tidy], tidy: [done]}, states: {failed: {max_retries: 1}}}"
)


@pytest.mark.parametrize(
    ("rules", "trail", "expected"),
    [
        (ABC, "a b c", []),
        (ABC, "a c", ["illegal-transition a>c"]),
        (ABC, "b c", ["illegal-start b"]),
        (ABC, "a b", ["unfinished-run b"]),
        (ABC, "a b?", []),
        (ABC, "a b? b c", []),
        (ABC, "a b b c", ["illegal-transition b>b"]),
        (ABC, "a b! b! b c", []),
        (ABC, "a b! c", ["ignored-failure b>c"]),
        (ABC, "a! c", ["illegal-transition a>c"]),
        (ABC, "a b c!", ["failed-run c"]),
        (ABC, "a x b c", ["unknown-state x"]),
        (ABC, "a x c", ["unknown-state x", "illegal-transition a>c"]),
        (ABC, "a b c x", ["unknown-state x"]),
        (FALLBACK, "card! bank ship", []),
        (FALLBACK, "card bank ship", ["illegal-transition card>bank"]),
        (FALLBACK, "card! human", []),
        (FALLBACK, "human", []),
        (FALLBACK, "card ship human", ["illegal-transition ship>human"]),
        (FALLBACK, "card! card ship", []),
        (FALLBACK, "card! card! card! card ship", ["retry-limit card"]),
        (RECOVERY, "work! failed work done", []),
        (RECOVERY, "work failed! work failed tidy done", []),
        (RECOVERY, "work failed work failed work done", ["retry-limit work"]),
        (RECOVERY, "work failed", ["failed-run failed"]),
        ("{transitions: {a: [b, bad]}, failure: bad}", "a bad", ["failed-run bad"]),
        ("{transitions: {a: [error]}, final: error}", "a error", []),
        ("{transitions: {a: [b], b: [c]}, initial: [a, b], final: b}", "b", []),
        ("{ping: [pong], pong: [ping]}", "ping pong ping", []),
        ("{transitions: {a: [b], b: [c]}, trace: {repeats: merge}}", "a a b b! b c", []),
        ("{transitions: {a: [b], b: [c]}, trace: {ignore: 'log*', rename: {two: b}}}", "log1 a two log2 c", []),
        ("{transitions: {a: [b], b: [c]}, checks: {illegal-transition: off}}", "a c", []),
    ],
)
def test_a_table_is_followed(rules, trail, expected):
    assert found(load(trail, rules)) == expected


FORK = "{f: [b1, c1], b1: [b2], b2: [join], c1: [join]}"


@pytest.mark.parametrize(
    ("rules", "listed", "expected"),
    [
        (ABC, "a 0-10, b 20-90, c 21-50", ["illegal-transition a>c"]),
        (ABC, "a 0-10, c 20-90, b 21-50", ["illegal-transition a>c"]),
        (ABC, "a 0-10, b 20-90, b 21-50, c 100-110", []),
        (ABC, "a 0-10, b 20-90, b 21-50 error, c 100-110", ["ignored-failure b>c"]),
        (ABC, "a 0-10, b 20-90, b 21-50 error, b 60-80, c 100-110", []),
        (ABC, "a 0-20.9, b 20-40.9, c 40-60", []),
        (ABC, "a 0-21.1, b 20-40, c 40-60", ["illegal-start b"]),
        (ABC, "a 5-5, b 5-5, c 5-5", []),
        (FORK, "f 0-10, b1 20-30, c1 21-400, b2 40-50, join 410-420", []),
        (FORK, "f 0-10, b1 20-90, c1 21-30 error, b2 100-110, join 410-420", ["ignored-failure c1>join"]),
        (FORK, "f 0-10, b1 20-90, c1 21-30, b1 100-110, b2 120-130, join 140-150", ["illegal-transition b1>b1"]),
        ("{a: [x, y]}", "a 0-10, x 20-30 error, y 21-90", ["failed-run x"]),
    ],
)
def test_steps_that_overlap_are_not_each_others_predecessors(rules, listed, expected):
    assert found(load(calls(listed), rules)) == expected


def test_a_join_counts_a_move_from_each_branch():
    runs = load(calls("f 0-10, b1 20-30, c1 21-400, b2 40-50, join 410-420"), FORK)
    moves = {(source, to): count for source, to, count in runs.transitions.select("from", "to", "count").rows()}
    assert moves == dict.fromkeys([("f", "b1"), ("f", "c1"), ("b1", "b2"), ("b2", "join"), ("c1", "join")], 1)


@pytest.mark.parametrize(
    ("records", "hint"),
    [
        (events("a c"), "b was skipped"),
        (events("c"), "a and b were skipped"),
        (events("a b b c"), "repeats: merge"),
        (events("a b c a b c"), "should have ended at c"),
        (calls("a 0-10, b 20-90, c 21-50"), "c ran at the same time as b"),
        (calls("a 0-10, c 20-90, b 21-50"), "c ran at the same time as b"),
        (events("a B b c"), "rename: {B: b}"),
    ],
)
def test_the_hint_names_the_cause(records, hint):
    assert hint in load(records, ABC).findings["help"][0]


def test_a_retry_counts_for_the_state_that_failed_or_for_the_failure_state():
    runs = load("work! work failed work failed tidy done", RECOVERY)
    assert figures(runs, "retries") == {"work": 1, "failed": 1, "tidy": 0, "done": 0}


def test_a_lost_event_is_one_finding_and_the_move_after_it_is_judged():
    table = "{a: [b], b: [c], c: [d], d: [e]}"
    moves = [{"from": "a", "to": "b", "ts": 1}, {"from": "d", "to": "e", "ts": 2}]
    assert found(load(moves, table)) == ["broken-chain e"]
    moves[1]["from"] = "c"
    assert found(load(moves, table)) == ["illegal-transition c>e", "broken-chain e"]


def test_only_runs_at_the_edge_of_an_export_are_excused():
    late = [event | {"ts": event["ts"] + 1000} for event in events("b", "middle")]
    last = [{"run_id": "tail", "state": "a", "ts": EPOCH + 2000}]
    runs = load([*events("b c", "head"), *late, *last], ABC, edge="1m")
    assert runs.findings.select("run", "check").rows() == [("middle", "illegal-start"), ("middle", "unfinished-run")]
    assert len([note for note in runs.notes if "edge of the input" in note]) == 2


def test_a_run_with_no_step_is_unfinished_and_a_crashed_one_failed():
    tree = """
    agent main 0-90 error
      tool a 0-10
      tool b 20-30
      tool c 40-50
    agent main 100-190
      model m 100-190
    span GET 200-201
    """
    runs = load(spans(tree), ABC)
    assert found(runs) == ["failed-run c", "unfinished-run"]
    assert runs.notes == ["skipped 1 trace with no model, agent, tool or step"]


def test_a_reply_that_was_recorded_without_its_prompt():
    reply = '[{"role": "assistant", "parts": [{"type": "tool_call", "id": "c1", "name": "t"}]}]'
    trace = spans(f"agent a 0-900\n  model m 5-100 'gen_ai.output.messages={reply}'\n  model m 210-300")
    assert found(load(trace, "agent-loop")) == ["illegal-transition Action>Reasoning"]
