"""Fixtures that open a report in Chromium and in Firefox, and a check of its accessibility."""

import shutil
from pathlib import Path

import pytest

AXE = Path(__file__).parents[2] / "node_modules/axe-core/axe.min.js"


def _program(name):
    return shutil.which(name) or pytest.skip(f"no {name} on PATH; .ci/run installs it")


# Not for the whole session: Playwright's event loop would stand in the way of the asyncio tests.
@pytest.fixture(scope="module")
def chromium():
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=_program("chromium"))


@pytest.fixture
def address_of(tmp_path):
    """The address of a report, given `Runs` and the arguments of `report`, or the path of a written one."""

    def address(source, fragment="", **options):
        if not isinstance(source, Path):
            source.report(tmp_path / "report.html", **options)
            source = tmp_path / "report.html"
        return source.as_uri() + fragment

    return address


@pytest.fixture
def opened(chromium, address_of):
    """Open a report as a Playwright page. A console error, or a request for anything else, fails the test."""
    page, trouble = chromium.new_page(), []
    page.set_default_timeout(10_000)
    page.on("console", lambda message: message.type == "error" and trouble.append(message.text))
    page.on("pageerror", lambda error: trouble.append(error.stack))
    page.on("request", lambda request: request.is_navigation_request() or trouble.append(request.url))

    def open_report(source, fragment="", **options):
        page.goto("about:blank")
        page.goto(address_of(source, fragment, **options))
        return page

    yield open_report
    page.close()
    assert trouble == []


@pytest.fixture(scope="module")
def firefox():
    webdriver = pytest.importorskip("selenium.webdriver")
    options = webdriver.FirefoxOptions()
    options.binary_location = _program("firefox-esr")
    options.add_argument("-headless")
    with webdriver.Firefox(options, webdriver.FirefoxService(_program("geckodriver"))) as driver:
        driver.implicitly_wait(10)
        yield driver


@pytest.fixture
def opened_in_firefox(firefox, address_of):
    """Like `opened`, but gives a Selenium driver, since Playwright cannot drive Debian's Firefox."""

    def open_report(source, fragment="", **options):
        firefox.get("about:blank")
        firefox.get(address_of(source, fragment, **options))
        return firefox

    return open_report


def assert_accessible(page):
    """axe-core finds nothing serious in what the page shows now."""
    if not AXE.exists():
        pytest.skip("no axe-core; `make browser-tools` installs it")
    page.evaluate(AXE.read_text(encoding="utf-8"))
    found = page.evaluate("axe.run({resultTypes: ['violations']})")["violations"]
    serious = [each for each in found if each["impact"] in ("serious", "critical")]
    faults = [(each["id"], node["html"], node["failureSummary"]) for each in serious for node in each["nodes"][:3]]
    assert not faults, faults
