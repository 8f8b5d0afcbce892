"""The view of one run, and of two side by side, in a real browser."""

import json
import random
import shlex
from pathlib import Path

import pytest

from tests.support.browsers import assert_accessible
from tests.support.cases import ABC, events, load, spans
from tests.support.chats import REFUND, chat, load_chats
from tracekit.analyses.divergence import aligned_steps, closest_passed

pytestmark = pytest.mark.external
SMALL = {"rules": {"small": {"for": "refund", "must": "args.amount < 100"}}}
GRADED = {"score": "reward", "task": "task_id"}
FAULTY = [*events("a c " + "b c " * 30 + "a", "first"), *events("a c", "second"), *events("a b c", "third")]


def texts(page, selector):
    return page.locator(f"#run {selector}").all_inner_texts()


def shown(opened, runs, **options):
    page = opened(runs, **options)
    page.click("#run-rows a")
    return page


def in_sight(page, selector):
    box, frame = page.locator(selector).first.bounding_box(), page.locator("#run-panes").bounding_box()
    return frame["y"] <= box["y"] < frame["y"] + frame["height"]


@pytest.fixture
def trials(folder):
    fine = chat("user: Refund.", ("", "find", {"order": 7}, "{}"), ("", "refund", {"amount": 9, "order": 7}, "ok"))
    far = chat("user: Refund.", ("", "other", {}, "ok"))
    graded = [(REFUND, "bad", 0), (fine, "good", 1), (far, "far", 1)]
    chats = [each | {"id": name, "reward": score, "task_id": "t"} for each, name, score in graded]
    return load_chats(folder, *chats, rules=SMALL, **GRADED)


def test_a_run_is_told_in_order_and_opens_at_its_finding(opened, trials):
    page = shown(opened, trials, content=True)
    told = ["Instructions", "User", "Agent", "find", "Agent", "User", "refund", "Agent"]
    assert texts(page, ":is(.speaker, .call-name)") == told
    assert "12345678901234567890123" in page.inner_text(".call")
    assert "{" not in page.inner_text(".call")
    assert all(word in page.inner_text(".call:focus .run-finding") for word in ("args.amount < 100", "900", "Help"))
    assert in_sight(page, ".run-finding")
    assert page.locator("#run-picture .state.lit").count() == 2


def test_without_content_a_run_has_its_calls_and_no_private_text(opened, trials):
    page = shown(opened, trials)
    assert texts(page, ":is(.speaker, .call-name, .call-value)") == ["find", "refund"]
    assert "Refund order" not in page.content()


def test_a_search_opens_folds_and_is_in_the_address(opened, trials):
    page = shown(opened, trials, content=True)
    assert "Never guess" not in page.inner_text("#run-body")
    page.keyboard.type("/guess.")
    page.reload()
    assert (texts(page, "mark"), page.inner_text("#run-hits")) == (["guess."], "1 of 1")
    assert in_sight(page, "#run mark")
    page.fill("#run-find", "order")
    page.press("#run-find", "Shift+Enter")
    assert page.inner_text("#run-hits") == "3 of 3"
    assert "Never guess" not in page.inner_text("#run-body")
    page.click(".by-instructions .fold")
    assert "Never guess" in page.inner_text("#run-body")


def test_keys_go_through_findings_and_runs(opened):
    page = shown(opened, load(FAULTY, {"a": ["b"], "b": ["c"], "c": ["b"]}))
    for key, step in [("n", "63"), ("n", "2"), ("p", "63")]:
        page.keyboard.press(key)
        assert page.inner_text(".call:focus .call-number") == step
        assert in_sight(page, ".call.current")
    page.reload()
    assert page.inner_text("#stop-place") == "Finding 2 of 2"
    page.press("#run-bars [aria-current]", "ArrowUp")
    assert page.inner_text(".call.current .call-number") == "62"
    listed = page.locator("#run-rows a").all_inner_texts()
    for key in "jjk":
        page.keyboard.press(key)
    assert page.inner_text("#run-title") == f"Run {listed[1]}"
    page.keyboard.press("Escape")
    assert (page.is_visible("#run"), "run=" in page.url, page.inner_text(":focus")) == (False, False, listed[1])


def test_a_nested_step_stands_under_the_step_around_it(opened):
    page = shown(opened, load(spans("agent main 0-90\n  tool ask 0-50\n    tool grep 20-30\n  tool note 10-15")))
    assert texts(page, ".bar-name") == ["ask", "grep", "note"]
    page.click("#run-bars >> text=grep")
    assert "in step 1" in page.inner_text(".call.current")


def test_one_click_compares_with_the_closest_passed_run(opened, trials):
    page = shown(opened, trials, content=True)
    page.click("#run-closest")
    page.reload()
    assert page.input_value("#run-against").endswith("good")
    parting = "The runs part at step 2, after 1 equal step: refund has other arguments."
    assert texts(page, ".current .difference") == [parting]
    assert [text.split() for text in texts(page, ".differs")] == [["amount", "900"], ["amount", "9"]]
    page.go_back()
    assert page.is_visible("#run-closest")


def test_the_page_aligns_runs_as_show_does(opened):
    chance = random.Random(1)
    records = [
        event | {"args": {"k": chance.randrange(2)}, "reward": run % 3 > 0, "task_id": run % 2}
        | {"end": event["ts"] + chance.choice([0.5, 0.5, 1.5])}
        for run in range(40)
        for event in events(" ".join(chance.choices(["a", "b", "c", "a!"], k=chance.randint(1, 12))), f"r{run}")
    ]  # fmt: skip
    runs = load(records, content=True, **GRADED)
    page = opened(runs, content=True)
    for run in runs.runs["run"][:20]:
        other = closest_passed(runs._results, run, content=True)
        pairs = [[step and step.step for step in pair] for pair in aligned_steps(runs._results, run, other, True)]
        script = """id => {
            const story = storyOf(findRun(id)), other = closestPassed(story);
            const pairs = alignedTurns(turnsOf(story).turns, turnsOf(storyOf(other)).turns);
            return [other.run, pairs.map(pair => pair.map(turn => turn?.call.step ?? null))];
        }"""
        assert page.evaluate(script, run) == [other, pairs]


def test_markup_stays_text(opened, folder):
    text = "</script><img src=x onerror=alert(1)> **bold** [a](http://example.com)"
    page = shown(
        opened, load_chats(folder, chat(f"user: {text}\u202e", (text, text, {text: text}, text))), content=True
    )
    assert page.inner_text("#run-body").count(text) == 6
    assert "\\u202e" in page.inner_text(".by-user")
    assert page.locator("#run-body :is(img, a, script)").count() == 0


@pytest.mark.parametrize(
    ("records", "kept", "hidden"),
    [
        (
            lambda: [
                chat(("", "a", {}, json.dumps({"log": "x " * 1_250_000 + "hidden " + "y " * 1_250_000, "z": "kept"})))
            ],
            "kept",
            "hidden",
        ),
        (lambda: [chat(("", "a", {}, json.dumps([{"n": n} for n in range(5000)] + ["hidden"])))], "result", "hidden"),
        (lambda: events("a b " * 2500 + "hidden " + "a b " * 2500 + "kept"), "kept", "hidden"),
        (
            lambda: [chat(*["user: a", "assistant: b"] * 600, "user: hidden", *["assistant: b", "user: kept"] * 200)],
            "kept",
            "hidden",
        ),
    ],
    ids=["long text", "many fields", "many steps", "many messages"],
)
def test_what_is_cut_is_said_with_a_command_that_shows_it(opened, folder, cli, records, kept, hidden):
    cli("report", folder("my traces.jsonl", records()), "--content", "-o", "report.html")
    page = shown(opened, Path("report.html").resolve())
    for words, is_found in [(kept, True), (hidden, False)]:
        page.fill("#run-find", words)
        assert (page.inner_text("#run-hits") != "No match") == is_found
    assert hidden in cli(*shlex.split(page.inner_text(".cut code"))[1:]).stdout


def test_a_long_run_keeps_the_steps_around_its_finding(opened):
    page = shown(opened, load("a b " * 200 + "b " + "a b " * 200 + "c", {"a": ["b"], "b": ["a", "c"]}))
    assert list(map(int, texts(page, ".call-number"))) == [*range(1, 301), *range(399, 404), *range(703, 803)]


def test_an_unknown_id_is_told(opened):
    assert "does not list" in opened(load("a b c", ABC), "#run=nope").inner_text("#run-body")


@pytest.mark.parametrize(("width", "scheme"), [(1280, "light"), (390, "dark")])
def test_the_view_is_accessible(opened, trials, width, scheme):
    page = opened(trials, content=True)
    page.set_viewport_size({"width": width, "height": 1400})
    page.emulate_media(color_scheme=scheme)
    page.click("#run-rows a")
    for control in ("#run-find", "#run-closest"):
        page.click(control)
        assert_accessible(page)
        assert page.evaluate(
            "['run', 'run-panes', 'run-body'].every(id => byId(id).scrollWidth <= byId(id).clientWidth)"
        )


def test_the_view_works_in_firefox(opened_in_firefox, trials):
    driver = opened_in_firefox(trials, content=True)
    driver.find_element("css selector", "#run-rows a").click()
    driver.find_element("css selector", ".call:focus").send_keys("/guess")
    assert driver.find_element("css selector", "#run mark").text == "guess"
    driver.find_element("id", "run-closest").click()
    assert "part at step 2" in driver.find_element("css selector", ".current .difference").text
    driver.find_element("id", "close").click()
    assert driver.find_element("css selector", "#run-rows a:focus").text.endswith("bad")
