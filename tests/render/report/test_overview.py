"""The summary, the tables, the list and the address, in a browser."""

import json
import re

import pytest
from click.testing import CliRunner

import tracekit
from tests.support.browsers import assert_accessible
from tests.support.cases import ABC, SAMPLES, calls, events, load
from tracekit.cli import main
from tracekit.render.report import listing

pytestmark = pytest.mark.external

ODD_ID = "a&b=c #1+%/é"
HEX_ID = "4bf92f3577b34da6a3ce929d0e0e4736"
AWKWARD = ["<script>alert(1)</script>", "</script><!--", "a b", "a-b", "'\"\\", "检查🙂", "\x1b[31mred"]
ALL = ["skips", ODD_ID, "4bf92f", "good"]


def scored(trail, run, score, cost):
    *steps, last = events(trail, run)
    return [*steps, last | {"score": score, "cost": cost, "task": "one", "model": f"m{score}"}]


MIXED = [
    *scored("a b c", "good", 1, 0.5),
    *scored("a c", "skips", 1, 0.1),
    *scored("a b! b", ODD_ID, 0, 2),
    *scored("a b! b! b c", HEX_ID, 0, 10),
]


def write_report(folder, records, rules, *options):
    (folder / "trace.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    (folder / "rules.json").write_text(json.dumps(rules))
    paths = [folder / "trace.jsonl", "-r", folder / "rules.json", "-o", folder / "report.html"]
    options += ("--score", "score", "--task", "task") if "score" in records[-1] else ()
    done = CliRunner().invoke(main, ["report", *map(str, paths), *options])
    assert done.exit_code == 0, done.output
    return folder / "report.html"


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    return write_report(tmp_path_factory.mktemp("mixed"), MIXED, {"transitions": ABC})


def ids(page):
    return page.locator("#run-rows a").all_inner_texts()


ADDRESSES = [
    ("state=c", {"good", "skips", "4bf92f"}),
    ("state=b&failed=1", {ODD_ID, "4bf92f"}),
    ("state=a&failed=1", set()),
    ("state=c&rule=illegal-transition", {"skips"}),
    ("state=a&rule=illegal-transition", set()),
    ("from=&to=a", set(ALL)),
    ("from=b&to=", {ODD_ID}),
    ("from=b&to=&outcome=succeeded", set()),
    ("from=b&to=b&failed=1", {"4bf92f"}),
    ("illegal=1", {"skips"}),
    ("retried=1", {ODD_ID, "4bf92f"}),
    ("rules=kept&score=failed", {"4bf92f"}),
    ("task=one&min-cost=2", {ODD_ID, "4bf92f"}),
    ("min-time=3", {"4bf92f"}),
    ("search=ILLEGAL+ski", {"skips"}),
    ("state=nowhere", set()),
    ("sort=constructor&rows=x&constructor=1&section=%22", set(ALL)),
]


def test_the_address_filters_the_list(opened, mixed):
    page = opened(mixed)
    for address, runs in ADDRESSES:
        page.evaluate("(hash) => new Promise((done) => { onhashchange = () => done(); location.hash = hash })", address)
        assert set(ids(page)) == runs, address


def test_the_controls_filter_the_list_and_follow_the_address(opened, mixed):
    page = opened(mixed)
    page.select_option("[name=score]", "failed")
    page.select_option("[name=error]", index=1)
    page.fill("[name=min-cost]", "3")
    page.reload()
    assert (ids(page), page.input_value("[name=score]")) == (["4bf92f"], "failed")
    page.get_by_label("Clear all filters").click()
    assert (set(ids(page)), page.input_value("[name=min-cost]")) == (set(ALL), "")


_FOLLOW_LINKS = """links => links.map((link) => {
    link.dispatchEvent(new MouseEvent("click", {bubbles: true, cancelable: true}));
    const column = link.closest("td")?.closest("table").rows[0].cells[link.closest("td").cellIndex].textContent;
    const words = link.getAttribute("aria-label") ?? link.textContent;
    return [words, column === "runs" || Boolean(link.closest(".share, .matrix")), listedRuns().length];
})"""


def assert_numbers_lead_to_their_runs(page):
    checked = 0
    links = page.locator("main :is([data-runs]:not(.rates *), svg a)")
    for words, counts_runs, listed in links.evaluate_all(_FOLLOW_LINKS):
        assert listed, words
        if said := re.search(r"^([\d,]+)" if counts_runs else r"([\d,]+) runs?\b", words):
            assert listed == int(said[1].replace(",", "")), words
            checked += 1
    assert checked > 10


@pytest.mark.parametrize("by", [(), ("--by", "model")])
def test_every_number_leads_to_its_runs(opened, tmp_path, by):
    trails = ["a b c", "a c", "a b! b c", "a x b c", "b c", "a b!", "a b"]
    records = [e for n in range(42) for e in scored(trails[n % 7], f"r{n}", int(n % 7 < 3), 1)]
    records = [record | {"task": record["run_id"]} for record in records]
    rules = {"transitions": ABC, "gate": {"max_rate": {"illegal-transition": "90%", "b": "100%"}}}
    assert_numbers_lead_to_their_runs(opened(write_report(tmp_path, records, rules, *by)))


def test_every_number_of_a_policy_leads_to_its_runs(opened):
    if not (retail := SAMPLES.parent.parent / "shared/public/tau-runs/retail").exists():
        pytest.skip("the public runs are absent")
    page = opened(tracekit.load(retail, "tau-retail"), "#detail=all")
    assert_numbers_lead_to_their_runs(page)


def test_a_list_that_lacks_runs_says_so(opened, monkeypatch):
    monkeypatch.setattr(listing, "_MAX_RUNS", 20)
    page = opened(load([event for run in range(50) for event in events("a c", f"r{run}")], ABC))
    page.click("#worst [data-runs]")
    assert page.inner_text("#count") == "50 runs in all, of which this page lists 20"
    page.fill("#search", "r")
    assert page.inner_text("#count") == "20 of the 20 listed runs; others may fit too"


def test_the_first_screen_names_the_worst_finding_and_opens_it(opened, mixed):
    page = opened(mixed)
    assert page.locator("#share-outcome").bounding_box()["y"] < 500
    assert "3 ended normally" in page.inner_text("#share-outcome")
    page.locator("#worst li", has_text="illegal-transition").get_by_text("Open example").click()
    assert "skips" in page.inner_text("dialog[open]")


def test_without_rules_the_first_screen_names_the_errors(opened):
    page = opened(load(MIXED))
    page.click("#worst [data-runs]")
    assert set(ids(page)) == {ODD_ID, "4bf92f"}


def test_an_accepted_finding_is_not_red(opened, tmp_path):
    rules = {"transitions": ABC, "gate": {"max_rate": {"illegal-transition": "100%"}}}
    page = opened(write_report(tmp_path, events("a c"), rules))
    assert page.inner_text("#run-rows .accepted") == "illegal-transition"
    assert page.locator(":is(#summary, #findings, #runs) .error").count() == 0


def test_findings_of_one_repair_are_one_fault(opened):
    runs = load("a c b d", {"a": ["b"], "b": ["c"], "c": ["d"]})
    page = opened(runs)
    assert (len(runs.findings), page.locator("#findings .finding").count()) == (3, 1)
    assert "Repair:" in page.inner_text("#findings")


def test_the_shares_of_the_states_add_up(opened):
    page = opened(load(calls("a 0-10, b 90-100")))
    rows = page.locator("[data-sort=sort-states] tbody tr")
    assert "(in no step)" in rows.last.inner_text()
    shares = re.findall(r"([\d.]+)%", " ".join(rows.all_inner_texts()))
    assert sum(map(float, shares)) == pytest.approx(100, abs=0.2)


def test_tables_sort_by_value_and_come_back(opened, mixed):
    page = opened(mixed)
    first, states = ids(page), page.locator("[data-sort=sort-states] tbody .state")
    page.click("#run-heads >> text=cost")
    page.click("[data-sort=sort-states] th >> text=visits")
    page.reload()
    assert ids(page) == ["4bf92f", ODD_ID, "good", "skips"]
    assert states.all_inner_texts()[:3] == ["b", "a", "c"]
    page.click("#run-heads >> text=cost")
    assert ids(page) == ["skips", "good", ODD_ID, "4bf92f"]
    page.click("#run-heads >> text=cost")
    assert ids(page) == first


def test_a_long_list_shows_more_on_request(opened):
    page = opened(load([event for run in range(60) for event in events("a", f"r{run}")]))
    assert len(ids(page)) == 50
    page.click("#more")
    assert (len(ids(page)), page.inner_text(":focus")) == (60, ids(page)[50])


def test_awkward_names_are_shown_and_filter(opened):
    page = opened(load([{"run_id": f"r{index}", "state": name} for index, name in enumerate(AWKWARD)]))
    for index, name in enumerate(AWKWARD):
        page.locator("#analyses").get_by_role("link", name=name.replace("\x1b", "\\x1b"), exact=True).click()
        assert ids(page) == [f"r{index}"]


def test_the_keyboard_is_enough(opened, mixed):
    page = opened(mixed)
    page.press("#share-score li.good a", "Enter")
    assert set(ids(page)) == {"good", "skips"}
    page.keyboard.type("/goo")
    page.press("#run-rows a", "Enter")
    assert "good" in page.inner_text("dialog[open]")
    page.keyboard.press("Escape")
    page.wait_for_url(re.compile(r"search=goo$"))
    assert page.inner_text(":focus") == "good"


@pytest.mark.parametrize(("width", "scheme"), [(1280, "light"), (390, "dark")])
def test_the_page_fits_and_is_accessible(opened, width, scheme):
    records = [*MIXED, *events("a " + "long" * 60, "long-id/" * 40)]
    page = opened(load(records, ABC), "#state=a")
    page.set_viewport_size({"width": width, "height": 800})
    page.emulate_media(color_scheme=scheme)
    assert page.evaluate("document.documentElement.scrollWidth") == width
    assert page.locator("#run-rows .id").first.bounding_box()["width"] < width / 2
    assert_accessible(page)
