"""The report's diagram, in a browser."""

import re

import pytest

from tests.render.test_diagram import AWKWARD
from tests.render.test_diagram_detail import RULES, TAU, TRAILS, records
from tests.support.browsers import assert_accessible
from tests.support.cases import load
from tracekit import load as load_files

pytestmark = pytest.mark.external

SVG = "#diagram .picture svg"
# For each link: its words, its address, and how many runs are listed after a click.
FOLLOW_ALL = """links => links.map(link => {
    link.dispatchEvent(new MouseEvent("click", {bubbles: true, cancelable: true}));
    const words = link.querySelector(link.matches(".fault") ? "text" : "title").textContent;
    return [words, link.getAttribute("href"), listedRuns().length];
})"""


@pytest.fixture(scope="module")
def tangle(tmp_path_factory):
    path = tmp_path_factory.mktemp("picture") / "report.html"
    load(records([*TRAILS, "b c", "a b! c", "a b!", "a b"]), RULES).report(path)
    return path


def shown(page):
    return [float(each) for each in page.get_attribute(SVG, "viewBox").split()]


def middle(page):
    page.locator(SVG).evaluate("svg => svg.scrollIntoView({block: 'center'})")
    box = page.locator(SVG).bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def assert_marks_lead_to_their_runs(page):
    followed = page.locator(f"{SVG} a").evaluate_all(FOLLOW_ALL)
    assert len(followed) > 5
    assert [each for each in followed if int(re.findall(r"(\d+) runs?", each[0])[-1]) != each[2]] == []


def test_every_mark_lists_as_many_runs_as_it_says(opened, tangle):
    assert_marks_lead_to_their_runs(opened(tangle, "#detail=all"))


def test_awkward_names_stay_text_and_lead_to_their_runs(opened):
    steps = [{"run_id": f"r{number % 2}", "state": name, "status": "error"} for number, name in enumerate(AWKWARD)]
    page = opened(load(steps), "#detail=all")
    assert "<script>" in page.locator(f"{SVG} text").all_text_contents()
    assert_marks_lead_to_their_runs(page)


@pytest.mark.skipif(not TAU.exists(), reason="no public traces")
@pytest.mark.parametrize(("folder", "rules"), [("", "recommended"), ("retail", "tau-retail")])
def test_a_real_agent_is_readable_at_first_and_its_marks_are_exact(opened, folder, rules):
    page = opened(load_files(TAU / folder, rules))
    # Captions are 12 units high.
    assert page.locator(SVG).evaluate("svg => svg.getScreenCTM().a") * 12 >= 9
    assert_marks_lead_to_their_runs(page)


def test_a_click_on_a_faults_count_lists_only_its_runs(opened, tangle):
    page = opened(tangle)
    page.get_by_role("link", name="illegal in 1 run at b → c").click()
    assert page.locator("#run-rows a").all_text_contents() == [f"r{len(TRAILS) + 1}"]


def test_the_level_is_in_the_address(opened, tangle):
    page = opened(tangle, "#detail=nonsense")
    main = page.locator(f"{SVG} .move").count()
    assert "Left out" in page.inner_text("#diagram-note")
    page.get_by_role("button", name="Everything").click()
    page.reload()
    assert page.locator(f"{SVG} .move").count() > main
    assert page.get_by_role("button", pressed=True).inner_text() == "Everything"
    page.go_back()
    page.get_by_role("button", name="Main paths", pressed=True).wait_for()
    assert page.locator(f"{SVG} .move").count() == main


def test_buttons_and_keys_zoom_and_pan(opened, tangle):
    page = opened(tangle)
    fitted = shown(page)
    page.click("#diagram [aria-label='Zoom in']")
    page.keyboard.press("+")
    zoomed = shown(page)
    assert zoomed[2] == pytest.approx(fitted[2] / 1.4**2)
    page.keyboard.press("ArrowRight")
    assert shown(page)[0] > zoomed[0]
    page.keyboard.press("0")
    assert shown(page) == pytest.approx(fitted)
    page.keyboard.press("Escape")
    assert page.evaluate("document.activeElement.id") == "diagram-help"


def test_the_wheel_scrolls_the_page_unless_ctrl_is_held_and_a_drag_is_no_click(opened, tangle):
    page = opened(tangle)
    fitted = shown(page)
    page.mouse.move(*middle(page))
    top = page.evaluate("scrollY")
    page.mouse.wheel(0, 50)
    page.wait_for_function("top => scrollY > top", arg=top)
    assert shown(page) == fitted
    page.keyboard.down("Control")
    page.mouse.wheel(0, -100)
    page.keyboard.up("Control")
    page.wait_for_selector(f"{SVG}.zoomed")
    state = page.get_by_role("link", name=re.compile("^a \\d"))
    state.focus()
    state.hover()
    before = state.bounding_box()
    page.mouse.down()
    page.mouse.move(before["x"] + before["width"] / 2 + 60, before["y"] + before["height"] / 2, steps=4)
    page.mouse.up()
    assert state.bounding_box()["x"] == pytest.approx(before["x"] + 60, abs=2)
    assert "state=" not in page.url


def test_two_fingers_zoom_on_a_phone(opened, tangle):
    page = opened(tangle)
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    fitted, (x, y) = shown(page), middle(page)
    device = page.context.new_cdp_session(page)
    for kind, gap in [("touchStart", 20), ("touchMove", 40), ("touchMove", 60), ("touchEnd", None)]:
        fingers = [{"x": x + side * gap, "y": y, "id": side + 1} for side in (-1, 1)] if gap else []
        device.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
    assert shown(page)[2] == pytest.approx(fitted[2] / 3, rel=0.05)


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_it_is_accessible(opened, tangle, scheme):
    page = opened(tangle)
    page.emulate_media(color_scheme=scheme)
    assert_accessible(page)


def test_a_runs_path_is_lit_on_a_copy_with_no_ids(opened, tangle):
    page = opened(tangle)
    page.evaluate("id => document.body.append(runDiagram(findRun(id)))", f"r{TRAILS.index('a tool7 tool3 c')}")
    lit = page.locator(".run-diagram .state.lit text:first-of-type").all_text_contents()
    assert sorted(lit) == ["a", "c", "tool3", "tool7"]
    assert page.locator(".run-diagram .move.lit").count() == 5
    assert page.locator(".run-diagram [id], .run-diagram .note").count() == 0


def test_a_runs_diagram_names_the_moves_that_it_lacks(opened):
    page = opened(load(" ".join(f"s{number}" for number in range(210))))
    assert "Not drawn: " in page.evaluate("runDiagram(allRuns[0]).textContent")
