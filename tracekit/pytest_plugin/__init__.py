"""The pytest plugin. Every pytest run imports this module, so the rest is imported by the first test that needs it."""

from collections.abc import Generator
from typing import TYPE_CHECKING

import pytest

from tracekit.errors import TracekitError
from tracekit.wording import inert

if TYPE_CHECKING:
    from tracekit.pytest_plugin.observer import Observer
    from tracekit.pytest_plugin.recorded import Traces

_WATCH = pytest.StashKey["Observer"]()


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "tracekit(rules, **options): fail the test if its agent's runs break the rules. "
        "The options are those of tracekit.load.",
    )


@pytest.fixture
def traces(request: pytest.FixtureRequest) -> "Traces":
    """The runs that the test's agent has emitted so far, as `tracekit.load` gives them."""
    return _watch(request.node).traces


def pytest_runtest_setup(item: pytest.Item) -> None:
    if item.get_closest_marker("tracekit") or _asks_for_traces(item):
        _watch(item)


@pytest.hookimpl(wrapper=True)
def pytest_fixture_setup(
    fixturedef: "pytest.FixtureDef[object]", request: pytest.FixtureRequest
) -> Generator[None, object, object]:
    watch = request.config.stash.get(_WATCH, None)
    if watch is None or fixturedef.scope == "function":
        return (yield)
    # A shared fixture's spans would count against whichever test happened to come first.
    paused, watch.capture.paused = watch.capture.paused, True
    try:
        return (yield)
    finally:
        watch.capture.paused = paused


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, None, None]:
    __tracebackhide__ = True
    watch = item.config.stash.get(_WATCH, None)
    if watch is None or not item.get_closest_marker("tracekit"):
        return (yield)
    from_fixtures = len(watch.capture.begun)
    yield
    if left_open := watch.left_open(from_fixtures):
        item.warn(pytest.PytestWarning(inert(left_open)))
    if complaint := watch.complaint():
        watch.complained = True
        __tracebackhide__ = False  # With every frame hidden, pytest would add a remark on that.
        pytest.fail(inert(complaint), pytrace=False)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    watch = item.config.stash.get(_WATCH, None)
    if watch and report.when == "call" and report.failed and not watch.complained:
        try:
            account = watch.account()
        except Exception as error:  # Raised here, it would end the whole pytest run.
            account = f"tracekit itself failed ({type(error).__name__}: {error})"
        if account:
            report.sections.append(("tracekit", inert(account)))
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_teardown(item: pytest.Item) -> Generator[None, None, None]:
    __tracebackhide__ = True
    try:
        return (yield)
    finally:
        _stop(item.config)


def pytest_unconfigure(config: pytest.Config) -> None:
    _stop(config)  # An interrupted test has no teardown.


def _asks_for_traces(item: pytest.Item) -> bool:
    """A project's own fixture of that name does not count."""
    fixtures = getattr(getattr(item, "_fixtureinfo", None), "name2fixturedefs", {}).get("traces", ())
    return any(each.func.__module__ == __name__ for each in fixtures[-1:])


def _watch(item: pytest.Item) -> "Observer":
    stash = item.config.stash
    if _WATCH not in stash:
        from tracekit.pytest_plugin.observer import Observer

        try:
            stash[_WATCH] = Observer(item)
        except TracekitError as error:
            raise pytest.fail.Exception(inert(f"tracekit: {error}"), pytrace=False) from None
        stash[_WATCH].capture.start()
    return stash[_WATCH]


def _stop(config: pytest.Config) -> None:
    if watch := config.stash.get(_WATCH, None):
        del config.stash[_WATCH]
        watch.capture.stop()
