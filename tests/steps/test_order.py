"""Which step comes first, which are one, and which follows which, where clocks and logs leave it close."""

import json

import pytest

import tracekit
from tests.support.cases import ABC, EPOCH, calls, found, load, spans, trail

MERGE = {"trace": {"repeats": "merge"}}


def logged(listed):
    """Events from `a ts=1 seq=2, b end=3`, with times in seconds."""
    records = []
    for each in listed.split(", "):
        state, *fields = each.split()
        record = {"run_id": "r", "state": state} | dict(field.split("=") for field in fields)
        records.append(record | {key: EPOCH + float(record[key]) for key in ("ts", "end") if key in record})
    return records


def links(runs):
    return " ".join(f"{source or ''}>{state}" for source, state in runs.steps.select("from", "state").rows())


@pytest.mark.parametrize(
    ("listed", "expected"),
    [
        ("b ts=1 seq=2, a ts=1 seq=1, c ts=2 seq=0", "a b c"),
        ("c seq=3, a seq=1, b seq=2", "a b c"),
        ("b seq=2, c, a seq=1", "a b c"),
        ("b seq=2, c seq=3, x run_id=s, y seq=1 run_id=s", "b c x y"),
        ("c ts=3, d, a ts=1, b", "a b c d"),
        ("b, c ts=3, a ts=1", "a b c"),
        ("a ts=1 end=5, c, b ts=3", "a b c"),
        ("a, b ts=1, c ts=9, x run_id=s, y ts=2 run_id=s, z ts=9 run_id=s", "a b c x y z"),
        ("b end=5 duration_s=3, c ts=3, a ts=1", "a b c"),
        ("b end=5, a ts=3, c ts=6", "a b c"),
    ],
)
def test_events_go_by_time_then_seq_then_the_file(listed, expected):
    assert trail(load(logged(listed))) == expected


def test_events_with_no_time_go_file_by_file(folder):
    assert trail(tracekit.load([folder("1.jsonl", logged("a, b")), folder("2.jsonl", logged("c"))])) == "a b c"


@pytest.mark.parametrize(
    ("listed", "seconds"),
    [
        ("a ts=1, b ts=1, c ts=4", [0, 3, None]),
        ("a ts=1.0002, b ts=1 end=2", [0, 1]),
        ("a ts=1 end=2, b ts=4, c ts=6", [1, 2, None]),
        ("a ts=1 end=1, b ts=4", [0, None]),
        ("a ts=5 end=3 duration_s=9", [9]),
        ("a ts=5 end=3, b ts=6", [1, None]),
    ],
)
def test_an_event_lasts_until_its_end_or_else_the_next(listed, seconds):
    assert (load(logged(listed)).steps["duration_ms"] / 1000).to_list() == seconds


@pytest.mark.parametrize(
    ("listed", "tokens"),
    [
        ("a input_tokens=1 output_tokens=2, b input_tokens=4, c output_tokens=5", [3, 4, 5]),
        ("a input_tokens=1 tokens=7, b input_tokens=4", [7, 4]),
        ("a output_tokens=2", [2]),
    ],
)
def test_tokens_are_the_total_given_or_the_sum_of_the_parts(listed, tokens):
    assert load(logged(listed)).steps["tokens"].to_list() == tokens


@pytest.mark.parametrize(
    ("records", "expected"),
    [
        (calls("a 0-21, b 20-40"), ">a a>b"),
        (calls("a 0-21.001, b 20-40"), ">a >b"),
        (calls("a 0-1, b 0.5-1.5"), ">a a>b"),
        (calls("a 0-1, b 0.499-1.499"), ">a >b"),
        (calls("a 0-21, b 20-40, c 50-50"), ">a a>b b>c"),
        (calls("a 0-21, b 20-40, b 25-45"), ">a a>b a>b"),
        (calls("b 5-9, a 5-5"), ">a a>b"),
        (logged("a ts=1 end=3, b ts=2 end=4"), ">a >b"),
        (logged("a ts=1 end=2, b ts=2 end=4"), ">a a>b"),
    ],
)
def test_an_overlap_that_rounding_explains_is_none(records, expected):
    assert links(load(records)) == expected


def test_steps_are_ordered_and_numbered_within_their_run():
    tree = "agent m 0-99;   tool a 0-10;   tool b 40-50; agent m 5-99;   tool x 20-30;   tool y 60-70"
    rows = load(spans(tree)).steps.select("step", "from", "state").rows()
    assert rows == [(1, None, "a"), (2, "a", "b"), (1, None, "x"), (2, "x", "y")]


def test_the_traces_of_a_conversation_come_together():
    turns = zip("xyx", "abc", (0, 100, 200), strict=True)
    tree = "; ".join(f"tool {tool} {at}-{at + 9} gen_ai.conversation.id={chat}" for chat, tool, at in turns)
    assert links(load(spans(tree), run="conversation")) == ">a a>c >b"


def test_with_no_times_the_order_of_starts_and_ends_shows_overlap():
    phases = "a lifecycle=start, b lifecycle=start, a lifecycle=end, b lifecycle=end"
    timed = [logged(f"x ts=1 run_id={run}") for run in "qs"]
    assert ">a >b" in links(load([*timed[0], *logged(phases), *timed[1]]))


def test_converted_steps_are_not_shortened_again(folder, cli):
    cli("convert", folder("t.jsonl", calls("a 0-21.5, b 20-40")), "-o", "steps.csv")
    assert links(tracekit.load("steps.csv")) == ">a >b"


def node(name, times, superstep):
    metadata = json.dumps({"langgraph_node": name, "langgraph_step": superstep, "langgraph_checkpoint_ns": name})
    return f"  span {name} {times} openinference.span.kind=CHAIN metadata='{metadata}'"


def graph(*lines):
    return spans("\n".join(["span LangGraph 0-900 openinference.span.kind=CHAIN", *lines]))


@pytest.mark.parametrize(
    ("records", "level", "expected"),
    [
        (calls("a 0-5, b 10-20 tracekit.batch=1, c 30-40 tracekit.batch=1, d 50-60"), None, ">a a>b a>c c>d"),
        (calls("b 10-10 tracekit.batch=1, c 10-10 tracekit.batch=1"), None, ">b >c"),
        (calls("b 10-20 tracekit.batch=1, x 25-28, c 30-40 tracekit.batch=1"), None, ">b >c >x"),
        (calls("b 10-20 tracekit.batch=1, c 30-40 tracekit.batch=2"), None, ">b b>c"),
        (calls("a 10-10 tracekit.batch=1, b 10-10, c 10-10"), None, ">a a>b b>c"),
        (calls("b 10-20 tracekit.batch=1 tracekit.attempt=2, c 30-40 tracekit.batch=1"), None, ">b >c b>b"),
        (graph(node("x", "0-9", 1), "    tool a 5-5", "    tool b 5-5", node("y", "10-20", 2)), "tools", ">a a>b"),
        (graph(node("a", "0-5", 1), node("b", "10-20", 2), node("c", "30-40", 2)), None, ">a a>b a>c"),
        (
            graph(
                node("x", "10-40", 1),
                "    tool a 11-20",
                "    tool b 25-35",
                node("y", "50-90", 1),
                "    tool c 51-60",
                "    tool d 65-85",
            ),
            "tools",
            ">a >c a>b c>d",
        ),
    ],
)
def test_steps_that_were_launched_together_overlap_whatever_the_clock_says(records, level, expected):
    assert links(load(records, level and {"a": ["b"], "c": ["d"]}, level=level)) == expected


@pytest.mark.parametrize(
    ("rules", "listed", "expected"),
    [
        (None, "a ts=1 status=paused, a ts=2, a ts=3", "a a"),
        (None, "a ts=1 end=3 status=paused, a ts=3 end=4", "a"),
        (None, "a ts=1 end=3 status=paused, a ts=2 end=4", "a a"),
        (None, "a ts=1 status=paused, a ts=1 status=paused", "a"),
        (None, "a status=paused, b", "a b"),
        (None, "a status=paused, a run_id=s", "a a"),
        (None, "a tracekit.snapshot=true, a tracekit.snapshot=true, b, b", "a b b"),
        (MERGE, "a, a status=error, a, a", "a a"),
    ],
)
def test_a_repeat_goes_on_with_a_paused_step_or_a_heartbeat(rules, listed, expected):
    assert trail(load(logged(listed), rules)) == expected


def test_a_merged_step_has_all_the_tokens_and_hides_no_value():
    rules = MERGE | {"states": {"a": {"when": "n = 2"}}}
    runs = load(logged("a ts=1 tokens=1 n=1, a ts=2 tokens=2 n=2, a ts=3, b ts=5"), rules)
    assert (runs.steps.select("step", "tokens", "duration_ms").rows(), found(runs)) == (
        [(1, 3, 4000), (2, None, None)],
        ["guard-failed a"],
    )


def test_a_heartbeat_keeps_the_value_before_and_a_call_has_only_its_own():
    rules = MERGE | {"states": {"a": {"when": "args.n = 1"}}}
    assert found(load([{"state": "a"}, {"state": "a", "args": {"n": 1}}, {"state": "a"}], rules)) == []
    assert found(load(calls("""a 0-5 args='{"n": 1}', a 10-15"""), rules)) == ["not-recorded a"]


def test_what_lies_inside_a_repeat_belongs_to_the_merged_step():
    tree = "agent m 0-99;   tool d 0-10;   tool d 20-40;     tool write 25-30;   tool e 50-60"
    rules = MERGE | {"transitions": {"d": ["e"]}, "states": {"d": {"tools": "read"}}}
    assert found(load(spans(tree), rules)) == ["forbidden-tool d"]


def moved(listed):
    """Events from `a>b b>c!`, a second apart; c failed, and `|` begins another run."""
    return [
        {"run_id": run, "from": word[0].strip(">") or None, "to": word.rstrip("!")[-1], "ts": EPOCH + second}
        | ({"status": "error"} if word.endswith("!") else {})
        for run, words in enumerate(listed.split(" | "))
        for second, word in enumerate(words.split())
    ]


@pytest.mark.parametrize(
    ("rules", "listed", "steps", "expected"),
    [
        (ABC, "a>b b>c | a>b b>c", ">a a>b b>c >a a>b b>c", []),
        (ABC, ">a a>b >c", ">a a>b b>c", []),
        (ABC, ">a b>c", ">a b>c", ["broken-chain c"]),
        (ABC, ">a x>b b>c", ">a a>b b>c", ["broken-chain b"]),
        (ABC, ">a! x>b b>c", ">a a>b b>c", ["ignored-failure a>b", "broken-chain b"]),
        ({"states": {"a": {}}}, ">a x>b", ">a x>b", ["broken-chain b"]),
        ({"transitions": ABC, "trace": {"rename": {"x": "b"}}}, "a>b x>c", ">a a>b b>c", []),
    ],
)
def test_a_step_comes_from_where_its_event_says_if_that_is_a_state(rules, listed, steps, expected):
    runs = load(moved(listed), rules)
    assert (links(runs), found(runs)) == (steps, expected)


def test_a_chain_is_followed_in_time_order_and_past_tool_calls():
    first, second, third = moved("a>b b>c x>d")
    call = {"run_id": "0", "event": "tool.called", "tool": "t"}
    runs = load([third, first, call, second, call], {"a": ["b"], "b": ["c"], "c": ["d"]})
    assert (trail(runs), found(runs)) == ("a b c d", ["broken-chain d"])


def test_a_tool_call_before_the_first_move_does_not_hide_where_it_came_from():
    called = [{"run_id": run, "event": "tool.called", "tool": "t", "ts": EPOCH - 1} for run in (0, 1)]
    assert trail(load([*called, *moved("a>b b>c | a>b b>c")], ABC)) == "a b c a b c"


FORK = "{f: [x, y], x: [j], y: [j]}"


@pytest.mark.parametrize(
    ("rules", "listed", "expected"),
    [
        # Of several predecessors that fit no better, the last to end is blamed.
        (
            "{f: [x, y], x: [j], y: [j], j: [z]}",
            "f 0-5, x 10-20, y 11-30, x 12-40, z 50-60",
            ["illegal-transition x>z"],
        ),
        (FORK, "f 0-5, x 10-30, y 11-20", ["unfinished-run x"]),
        (FORK, "f 0-5, x 10-30, y 11-30", ["unfinished-run y"]),
    ],
)
def test_each_branch_is_followed_to_its_end(rules, listed, expected):
    assert found(load(calls(listed), rules)) == expected


@pytest.mark.parametrize(
    ("listed", "hints"),
    [
        ("a 0-10, a 1-11, b 20-30, a 40-50, c 60-70", {"b must succeed before c (step 5)"}),
        ("a 0-10, a 1-11, c 20-30, b 40-50", {"c and b ran in the wrong order", "the run should have ended at c"}),
        ("a 0-10, a 1-90, c 20-30", {"b was skipped"}),
        ("a 0-10, c 20-90, c 21-50", {"b was skipped"}),
        ("a 0-90, b 20-30", {"b ran at the same time as a"}),
    ],
)
def test_only_a_step_that_was_running_and_should_have_come_first_is_named(listed, hints):
    rows = load(calls(listed), {"a": ["b"], "b": ["a", "c"]}).findings.select("check", "help").rows()
    assert {hint.split(";")[0] for check, hint in rows if check.startswith("illegal")} == hints


@pytest.mark.parametrize(
    ("rules", "listed", "moves"),
    [
        (FORK, "f 0-5, x 10-20, y 11-30, j 40-50", {"f>x": 1, "f>y": 1, "x>j": 1, "y>j": 1}),
        (FORK, "f 0-5, x 10-20, y 11-30, f 40-50", {"f>x": 1, "f>y": 1, "y>f": 1}),
        (FORK, "f 0-5, x 10-20 error, x 11-30, j 40-50", {"f>x": 2, "x>j": 1}),
    ],
)
def test_only_a_legal_join_counts_a_move_from_each_state(rules, listed, moves):
    rows = load(calls(listed), rules).transitions.select("from", "to", "count").rows()
    assert {f"{source}>{to}": count for source, to, count in rows if count} == moves
