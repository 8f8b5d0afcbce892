"""Back, Forward, reload and pasted links, in both browsers."""

from urllib.parse import quote

import pytest

from tests.support.cases import ABC, events, load

pytestmark = pytest.mark.external

ODD_ID = "a&b=c #1+%/é"
HEX_ID = "4bf92f3577b34da6a3ce929d0e0e4736"
LISTED = "[...document.querySelectorAll('#run-rows a')].map((link) => link.textContent).sort().join()"
OPEN = "Boolean(document.querySelector('dialog[open]'))"
AT_LIST = "Math.abs(document.getElementById('runs').getBoundingClientRect().top) < 150"
EVERY_RUN = f"4bf92f,{ODD_ID},skips"


class InChromium:
    def __init__(self, page):
        self.click, self.back, self.forward, self.reload = page.click, page.go_back, page.go_forward, page.reload
        self.page = page

    def escape(self):
        self.page.keyboard.press("Escape")

    def value(self, expression):
        return self.page.evaluate(expression)


class InFirefox:
    def __init__(self, driver):
        self.back, self.forward, self.reload = driver.back, driver.forward, driver.refresh
        self.driver = driver

    def click(self, selector):
        self.driver.find_element("css selector", selector).click()

    def escape(self):
        self.driver.switch_to.active_element.send_keys("\ue00c")

    def value(self, expression):
        return self.driver.execute_script(f"return {expression}")


def expect(tab, expression, wanted):
    """The history moves in its own time, so this asks again for a while."""
    for _ in range(100):
        if tab.value(expression) == wanted:
            return
        tab.value("new Promise((done) => setTimeout(done, 50))")
    assert tab.value(expression) == wanted


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    path = tmp_path_factory.mktemp("history") / "report.html"
    load([*events("a b c", HEX_ID), *events("a c", "skips"), *events("a b! b", ODD_ID)], ABC).report(path)
    return path


@pytest.fixture(params=[("opened", InChromium), ("opened_in_firefox", InFirefox)], ids=["chromium", "firefox"])
def visit(request, report):
    fixture, wrap = request.param
    return lambda fragment="": wrap(request.getfixturevalue(fixture)(report, fragment))


def test_back_forward_and_reload_keep_the_view(visit):
    tab = visit()
    tab.click("#share-rules li.good a")
    expect(tab, AT_LIST, True)
    tab.click("#run-rows a")
    tab.reload()
    expect(tab, OPEN, True)
    tab.back()
    expect(tab, f"[{OPEN}, {LISTED}]", [False, "4bf92f"])
    tab.back()
    expect(tab, f"[{LISTED}, scrollY]", [EVERY_RUN, 0])
    tab.forward()
    expect(tab, f"[{LISTED}, {AT_LIST}]", ["4bf92f", True])
    tab.forward()
    expect(tab, OPEN, True)


def test_back_always_does_something_after_runs_were_closed(visit):
    tab = visit()
    tab.click("#share-rules li.good a")
    for _ in range(2):
        tab.click("#run-rows a")
        expect(tab, OPEN, True)
        tab.escape()
        expect(tab, f"[{OPEN}, location.hash.includes('run=')]", [False, False])
    tab.back()
    expect(tab, f"{OPEN} || {LISTED} !== '4bf92f'", True)


@pytest.mark.parametrize(
    ("name", "words"),
    [(HEX_ID, "3 steps"), ("4bf92f", "3 steps"), (HEX_ID[:12], "3 steps"), (ODD_ID, "unfinished-run")],
)
def test_a_link_opens_its_run(visit, name, words):
    tab = visit("#run=" + quote(name, safe=""))
    expect(tab, f"document.querySelector('dialog[open]')?.textContent.includes('{words}')", True)


def test_a_pasted_filter_shows_the_list(visit):
    tab = visit("#illegal=1")
    expect(tab, f"[{LISTED}, {AT_LIST}]", ["skips", True])
    tab.value("(scrollTo(0, 0), location.hash = '#failed=1')")
    expect(tab, f"[{LISTED}, {AT_LIST}]", [ODD_ID, True])
