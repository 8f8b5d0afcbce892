import json
import os

import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, settings

from tests.support.cases import ALL
from tracekit.cli import main

os.environ["TRACEKIT_DEBUG"] = "1"  # A fault in tracekit must fail a test, and not pass for an exit 2.
os.environ["TRACEKIT_HOOK_WORKER"] = "off"  # A worker would outlive the tests, in the real home folder.
settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=40, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_runtest_setup(item):
    if not ALL and (item.get_closest_marker("external") or item.get_closest_marker("slow")):
        pytest.skip("set TRACEKIT_TEST_ALL=1, as .ci/run does")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty working folder, and a way to write files in it."""
    monkeypatch.chdir(tmp_path)

    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, list):
            content = "".join(json.dumps(record) + "\n" for record in content)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return name

    return write


@pytest.fixture
def cli():
    def run(*arguments, stdin=None):
        return CliRunner().invoke(main, list(map(str, arguments)), input=stdin, catch_exceptions=False)

    return run
