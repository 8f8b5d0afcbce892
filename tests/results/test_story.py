import json

import polars as pl
import pytest

import tracekit
from tests.support.cases import SAMPLES, load, spans
from tests.support.chats import ORDER, REFUND, chat, load_chats
from tracekit.results.story import StoryCall, StoryMessage, outline, stories

TOLD = ["instructions", "user", "assistant", "find", "assistant", "user", "refund", "assistant"]


def story(runs, **options):
    return next(stories(runs._results, runs.runs["run"], **options))[1]


def words(entries):
    return [
        each.role if isinstance(each, StoryMessage) else each.name if isinstance(each, StoryCall) else each.steps
        for each in entries
    ]


@pytest.mark.parametrize("rules", [None, "recommended", {"rules": {"a": {"must": "not seen('x')"}}}])
@pytest.mark.parametrize("memory", [None, "1KB"])
def test_a_story_has_every_message_and_call_in_order(folder, rules, memory):
    told = story(load_chats(folder, REFUND, rules=rules, memory=memory))
    assert words(told) == TOLD
    assert [told[1].text, told[-1].text] == ["Refund order 7.", "Sorry, I cannot."]
    assert set(told[3].values) == {"args", "result"}


def test_a_converted_table_tells_the_same_story(folder, cli):
    cli("convert", folder("t.jsonl", [REFUND]), "--content", "-o", "t.parquet")
    assert words(story(tracekit.load("t.parquet", content=True))) == TOLD


def test_a_run_with_no_call_has_a_story(folder):
    runs = load_chats(folder, chat("user: Hi", "assistant: Hello", "user: Bye"), REFUND | {"id": "s"})
    assert [words(told) for _, told in stories(runs._results, runs.runs["run"])] == [
        ["user", "assistant", "user"],
        TOLD,
    ]


@pytest.mark.parametrize(("content", "private"), [(False, True), (True, False)])
def test_a_story_without_content_has_the_calls_alone(folder, content, private):
    told = story(load_chats(folder, REFUND, content=content), private=private)
    assert words(told) == ["find", "refund"]
    assert "900" not in repr([each.values for each in told])


def test_steps_that_are_left_out_are_counted():
    kept = pl.DataFrame({"run": "r", "step": pl.Series([1, 4], dtype=pl.UInt32)})
    assert words(story(load("a b c d"), kept=kept)) == ["a", 2, "d"]


@pytest.mark.parametrize(
    ("level", "nesting"),
    [
        ("tools", [(1, "ask", 0, None), (2, "note", 0, None), (3, "grep", 1, 1)]),
        ("agents", [(1, "main", 0, None), (None, "ask", 1, None), (None, "note", 1, None), (None, "grep", 2, None)]),
    ],
)
def test_calls_nest(level, nesting):
    tree = spans("agent main 0-90\n  tool ask 0-50\n    tool grep 20-30\n  tool note 10-15")
    assert [(each.step, each.name, each.depth, each.within) for each in story(load(tree, level=level))] == nesting


@pytest.mark.parametrize("level", ["tools", "agents", "loop"])
def test_spans_begin_with_the_request_and_end_with_the_answer(level):
    told = story(tracekit.load(SAMPLES / "loan/pydantic-ai-skipped.jsonl", content=True, level=level))
    spoken = [each for each in words(told) if each in ("user", "assistant", "verify_identity", "issue_decision")]
    assert spoken == ["user", "verify_identity", "issue_decision", "assistant"]


@pytest.mark.parametrize(
    ("text", "fields"),
    [
        ("plain", [(0, "v", "plain")]),
        ('{"cut": "of', [(0, "v", '{"cut": "of')]),
        (
            '{"a": [1, "x"], "b": {}, "c": null}',
            [(0, "v", None), (1, "a", '[1,"x"]'), (1, "b", "{}"), (1, "c", "null")],
        ),
        (
            ORDER,
            [
                *[(0, "v", None), (1, "id", "12345678901234567890123"), (1, "note", None), (2, "gift", "true")],
                *[(1, "items", None), (2, "0", None), (3, "n", "1")],
            ],
        ),
    ],
)
def test_json_becomes_labelled_fields(text, fields):
    assert list(outline("v", text)) == fields


def test_show_tells_the_story_and_folds_it_unless_one_run_is_named(folder, cli):
    def show(*flags):
        return cli("show", folder("t.jsonl", [REFUND]), "--content", "--error-when", "result ~ '^Error'", *flags).stdout

    assert show().splitlines()[1:] == [
        "      │ (instructions) Be kind.",
        "      │ ... 31 more lines; --id shows them",
        " user │ Refund order 7.",
        "agent │ Let me look.",
        "  1   find",
        "        args.order = 7",
        "        result:",
        "          id = 12345678901234567890123",
        "          note:",
        "            gift = true",
        "          items:",
        "            0:",
        "              n = 1",
        "agent │ Shall I?",
        " user │ yes",
        "  2   refund  failed",
        "        args.order = 7, args.amount = 900, result = Error: too much",
        "agent │ Sorry, I cannot.",
    ]
    [run] = json.loads(show("--format", "json"))["runs"]
    assert [each["name"] or each["kind"] for each in run["story"]] == TOLD
    assert "Never guess." in show("--id", run["run"])


def test_a_notebook_folds_long_text_and_keeps_it_text(folder):
    [run] = load_chats(folder, chat("user: <b>hi</b>\x1b[31m", ("", "a", {}, "<i>\n" * 9000)))
    html = run._repr_html_()
    assert ("<b>" in html, "<i>" in html, "\x1b" in html, html.count("<details>")) == (False, False, False, 1)
    assert "print(run.timeline())" in html
    assert run.timeline().count("<i>") == 9000


def test_the_state_of_a_node_is_folded_since_it_repeats_the_messages(cli):
    trace = next(SAMPLES.glob("loan/langgraph*"))
    lines = cli("show", str(trace), "--level", "nodes", "--content").stdout.splitlines()
    assert [line.split()[0] for line in lines[1:5]] == ["user", "1", "args:", "..."]
