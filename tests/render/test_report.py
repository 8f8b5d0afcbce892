"""The HTML report, as text and in a real browser."""

import json
import re
import shutil

import polars as pl
import pytest
from click.testing import CliRunner

import tracekit
from tests.support.cases import ABC, SAMPLES, calls, events, load
from tracekit.cli import main
from tracekit.render.report import timelines

AWKWARD = ["<script>alert(1)</script>", "</script><!--", "a b", "a-b", "'\"\\", "检查🙂", "\x1b[31mred"]
ODD_ID = "a&b=c #1+%/é"
MIXED = [*events("a b c", "good"), *events("a c", "skips"), *events("a b! b", ODD_ID)]


@pytest.fixture
def written(tmp_path):
    def write(runs):
        runs.report(tmp_path / "report.html")
        return (tmp_path / "report.html").read_text(encoding="utf-8")

    return write


def listed(html):
    return json.loads(re.search(r'id="run-data">(.*?)</script>', html, re.DOTALL)[1])


def command(tmp_path, records, *options):
    trace, report = tmp_path / "trace.jsonl", tmp_path / "report.html"
    trace.write_text("".join(json.dumps(record) + "\n" for record in records))
    done = CliRunner().invoke(main, ["report", str(trace), "-o", str(report), *options])
    assert done.exit_code == 0, done.output
    return report.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("trail", "rules", "verdict"), [("a b c", ABC, "Passed"), ("a c", ABC, "Failed"), ("a c", None, "No rules")]
)
def test_the_verdict_needs_rules(written, trail, rules, verdict):
    assert re.findall(r"<strong>\W*(Passed|Failed|No rules)", written(load(trail, rules))) == [verdict]


@pytest.mark.parametrize(
    ("trails", "gate", "code", "why"),
    [
        (["a b c", "a c"], {"max_rate": {"illegal-transition": "50%"}}, 0, "Accepted by the gate"),
        (["a b c", "a c"], {"max_rate": {"illegal-transition": "10%"}}, 1, "the gate allows 10%"),
        (["a b c", "a c"], {"max_rate": {"illegal-transition": "40%"}, "confidence": "95%"}, 0, "may be chance"),
        (["a b c"], {"max_rate": {"b": "10%"}}, 1, "100.0% of runs (1) visit b"),
        (["a b c"], {"min_coverage": "100%"}, 1, "no run took: b -&gt; a"),
        (["a b c"], {"min_runs": 2}, 2, "the gate needs 2 runs"),
    ],
)
def test_the_verdict_is_that_of_lint(tmp_path, trails, gate, code, why):
    (rules := tmp_path / "rules.json").write_text(
        json.dumps({"transitions": {"a": "b", "b": ["a", "c"]}, "gate": gate})
    )
    records = [event for trail in trails for event in events(trail, trail)]
    html = command(tmp_path, records, "--rules", str(rules))
    assert CliRunner().invoke(main, ["lint", str(tmp_path / "trace.jsonl"), "--rules", str(rules)]).exit_code == code
    assert re.findall(r"<strong>\W*(Passed|Failed|Too few)", html) == [("Passed", "Failed", "Too few")[code]]
    assert why in html


def test_names_are_text_and_never_markup(written):
    html = written(load([{"run_id": name, "state": state} for name in AWKWARD for state in AWKWARD], {"a b": ["a-b"]}))
    assert html.count("<script") == html.count("</script") == 3
    assert "\x1b" not in html
    assert {run["run"] for run in listed(html)} == set(AWKWARD)


@pytest.mark.parametrize(
    "records",
    [calls("a 0-10 args=s3cret result=s3cret"), [{"state": "a", "prompt": "s3cret"}]],
    ids=["spans", "events"],
)
def test_content_is_shown_only_when_asked_for(tmp_path, records):
    assert "s3cret" not in command(tmp_path, records)
    assert "s3cret" in command(tmp_path, records, "--content")


def test_analyses_are_split_by_a_field(tmp_path):
    records = [{**event, "model": f"model-{run}"} for run in "xy" for event in events("a b!", run)]
    split, whole = command(tmp_path, records, "--by", "model"), command(tmp_path, records)
    assert "<caption>model-y</caption>" in split
    assert "The totals of the runs, by model." in split
    assert re.findall("<svg.*</svg>", split, re.DOTALL) == re.findall("<svg.*</svg>", whole, re.DOTALL) != []


def test_runs_with_no_times_get_counts_and_no_zeros(written):
    html = written(load([{"state": "a"}, {"state": "b"}]))
    assert "Median time" not in html
    assert "0 ms" not in html


def test_the_rounds_of_a_path_are_folded(written):
    assert "a &gt; [b &gt; c] x3 &gt; ad &gt; d<" in written(load("a b c b c b c ad d"))


def test_what_was_skipped_is_told(written):
    assert "Note: skipped" in written(load([*events("a b c"), {"message": "hello"}], ABC))


def test_a_rare_fault_is_not_crowded_out(written, monkeypatch):
    monkeypatch.setattr(timelines, "_MAX_RUNS", 20)
    common = [event for run in range(50) for event in events("a c", f"common-{run}")]
    html = written(load([*common, *events("b c", "rare")], ABC))
    assert "rare" in [run["run"] for run in listed(html)]
    assert "20 of the 51 with errors" in html


def test_a_long_run_keeps_the_steps_around_its_finding(written):
    [run] = listed(written(load("a b " * 200 + "b " + "a b " * 200 + "c", {"a": ["b"], "b": ["a", "c"]})))
    shown = [step["n"] for step in run["timeline"]]
    assert shown == [*range(1, 101), *range(399, 404), *range(753, 803)]


def test_long_bad_runs_stay_within_the_size(written):
    row = pl.int_range(600_000)
    frame = pl.select(run_id=(row // 200).cast(pl.String), state=pl.lit("a" * 40), ts=row + 1_800_000_000)
    html = written(tracekit.load(frame, {"a" * 40: ["b"]}))
    assert timelines._MAX_BYTES * 0.9 < len(html.encode()) < 15_000_000


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or pytest.skip("no chromium on PATH, so the report was not tried in a browser")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def opened(browser, tmp_path):
    """Open a report. Any console error, or any request but for the file itself, fails the test."""
    report, page, trouble = tmp_path / "report.html", browser.new_page(), []
    page.on("console", lambda message: message.type == "error" and trouble.append(message.text))
    page.on("pageerror", trouble.append)
    page.on("request", lambda request: request.url.startswith(report.as_uri()) or trouble.append(request.url))

    def open_report(runs):
        runs.report(report)
        page.goto(report.as_uri())
        return page

    yield open_report
    page.close()
    assert trouble == []


def ids(page):
    return page.locator("#run-rows a").all_inner_texts()


@pytest.mark.external
@pytest.mark.parametrize(
    ("target", "runs"),
    [
        ('.picture [aria-label="state b"]', {"good", ODD_ID}),
        ('.picture [aria-label="move a → c"] text >> nth=0', {"skips"}),
        (".finding:has-text('illegal-transition') button", {"skips"}),
        (".legend .unfinished button", {ODD_ID}),
        ("#analyses td.to button:has-text('b') >> nth=0", {"good", ODD_ID}),
    ],
)
def test_a_click_filters_the_runs(opened, target, runs):
    page = opened(load(MIXED, ABC))
    page.click(target)
    assert set(ids(page)) == runs
    page.click("#clear")
    assert ids(page)[2:] == ["good"]


@pytest.mark.external
def test_a_run_has_its_own_link(opened):
    page = opened(load(MIXED, ABC))
    page.locator("#run-rows").get_by_text(ODD_ID).click()
    page.wait_for_selector("dialog[open]")
    page.reload()
    assert page.inner_text("dialog[open] h2") == f"Run {ODD_ID}"
    assert all(word in page.inner_text("#run-body") for word in ("retry", "unfinished-run", "1.0 s"))


@pytest.mark.external
def test_the_keyboard_is_enough(opened):
    page = opened(load(MIXED, ABC))
    page.press('.picture [aria-label="state c"]', "Enter")
    assert ids(page) == ["skips", "good"]
    page.keyboard.type("/goo")
    assert ids(page) == ["good"]
    for key in ("Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    assert page.inner_text("dialog[open] h2") == "Run good"
    page.keyboard.press("Escape")
    page.wait_for_url(re.compile(r"report\.html$"))
    assert page.inner_text(":focus") == "good"


@pytest.mark.external
def test_awkward_names_are_shown_and_filter(opened):
    page = opened(load([{"run_id": f"r{index}", "state": name} for index, name in enumerate(AWKWARD)]))
    for index, name in enumerate(AWKWARD):
        shown = name.replace("\x1b", "\\x1b")
        for control in (
            page.get_by_label(f"state {shown}", exact=True),
            page.get_by_role("button", name=shown, exact=True),
        ):
            control.click()
            assert ids(page) == [f"r{index}"]


@pytest.mark.external
def test_a_narrow_dark_screen_does_not_scroll_sideways(opened):
    page = opened(tracekit.load(SAMPLES / "loan", "loan"))
    page.set_viewport_size({"width": 360, "height": 700})
    page.emulate_media(color_scheme="dark")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
