import subprocess
import sys
import zipfile
from importlib.metadata import requires

from hatchling.builders.wheel import WheelBuilder
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.support.cases import ROOT, SAMPLES


def test_the_wheel_carries_the_bundled_rules(tmp_path):
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path / "site")
    assert (tmp_path / "site/tracekit/py.typed").exists()
    command = [sys.executable, "-m", "tracekit", "lint", SAMPLES / "loan", "--rules", "agent-loop"]
    done = subprocess.run(command, cwd=tmp_path / "site", capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (
        0,
        "Checked 6 runs against agent-loop (level loop): 0 with errors (0.0%)\n",
    )


def test_a_plain_install_needs_no_server_cluster_or_notebook():
    needed, waiting = set(), ["agent-tracekit"]
    while waiting:
        needed.add(name := waiting.pop())
        for each in map(Requirement, requires(name) or ()):
            if not each.marker or each.marker.evaluate({"extra": ""}):
                waiting += {canonicalize_name(each.name)} - needed
    assert "polars" in needed
    assert not needed & {"aiohttp", "uvicorn", "ray", "s3fs", "ipython", "ipykernel", "nbformat", "jupyter-core"}
