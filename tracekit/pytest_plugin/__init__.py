"""The pytest plugin. Every pytest run imports this module, so the rest is imported by the first test that needs it."""

from collections.abc import Generator
from typing import TYPE_CHECKING

import pytest

from tracekit.errors import TracekitError
from tracekit.wording import escape_ci_commands

if TYPE_CHECKING:
    from tracekit.pytest_plugin.recorded import Observer, Traces

_OBSERVER = pytest.StashKey["Observer"]()


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "tracekit(rules, **options): fail the test if its agent's runs break the rules. "
        "The options are those of tracekit.load.",
    )


@pytest.fixture
def traces(request: pytest.FixtureRequest) -> "Traces":
    """The runs that the test's agent has emitted so far, as `tracekit.load` gives them."""
    return _observer_for(request.node).traces


def pytest_runtest_setup(item: pytest.Item) -> None:
    if item.get_closest_marker("tracekit") or _asks_for_traces(item):
        _observer_for(item)


@pytest.hookimpl(wrapper=True)
def pytest_fixture_setup(
    fixturedef: "pytest.FixtureDef[object]", request: pytest.FixtureRequest
) -> Generator[None, object, object]:
    observer = request.config.stash.get(_OBSERVER, None)
    if observer is None or fixturedef.scope == "function":
        return (yield)
    # A shared fixture's spans would count against whichever test happened to come first.
    paused, observer.capture.paused = observer.capture.paused, True
    try:
        return (yield)
    finally:
        observer.capture.paused = paused


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, None, None]:
    __tracebackhide__ = True
    observer = item.config.stash.get(_OBSERVER, None)
    if observer is None or not item.get_closest_marker("tracekit"):
        return (yield)
    from_fixtures = len(observer.capture.started)
    yield
    if warning := observer.unfinished_warning(from_fixtures):
        item.warn(pytest.PytestWarning(escape_ci_commands(warning)))
    if message := observer.failure_message():
        observer.has_failed_test = True
        __tracebackhide__ = False  # With every frame hidden, pytest would add a remark on that.
        pytest.fail(escape_ci_commands(message), pytrace=False)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    observer = item.config.stash.get(_OBSERVER, None)
    if observer and report.when == "call" and report.failed and not observer.has_failed_test:
        try:
            text = observer.describe_runs()
        except Exception as error:  # Raised here, it would end the whole pytest run.
            text = f"tracekit itself failed ({type(error).__name__}: {error})"
        if text:
            report.sections.append(("tracekit", escape_ci_commands(text)))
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


def _observer_for(item: pytest.Item) -> "Observer":
    stash = item.config.stash
    if _OBSERVER not in stash:
        from tracekit.pytest_plugin.recorded import Observer

        try:
            stash[_OBSERVER] = Observer(item)
        except TracekitError as error:
            raise pytest.fail.Exception(escape_ci_commands(f"tracekit: {error}"), pytrace=False) from None
        stash[_OBSERVER].capture.start()
    return stash[_OBSERVER]


def _stop(config: pytest.Config) -> None:
    if observer := config.stash.get(_OBSERVER, None):
        del config.stash[_OBSERVER]
        observer.capture.stop()
