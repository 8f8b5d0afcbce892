"""Three orders: `charge` fails twice and then works, or fails all three times, or the process dies before `ship`.

Run with `PYTHONPATH=.. python record.py`.
"""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from dbos import DBOS, SetWorkflowID
from opentelemetry import trace
from otlp_file import memory_provider, write_jsonl

HERE = Path(__file__).parent
provider, exporter = memory_provider("orders")
trace.set_tracer_provider(provider)


def save(name):
    write_jsonl(HERE / f"{name}.jsonl", [exporter.get_finished_spans()])
    exporter.clear()


@DBOS.step()
def reserve():
    time.sleep(0.02)


@DBOS.step(retries_allowed=True, max_attempts=3, interval_seconds=0.05)
def charge(failures):
    time.sleep(0.02)
    if DBOS.step_status.current_attempt < failures:
        raise RuntimeError("the bank is down")


@DBOS.step()
def ship():
    time.sleep(0.02)


@DBOS.workflow()
def order(failures):
    reserve()
    charge(failures)
    if sys.argv[1:2] == ["crash"]:
        save("crashed")
        os._exit(0)
    ship()


def launch(folder):
    DBOS(config={"name": "orders", "system_database_url": f"sqlite:///{folder}/dbos.sqlite", "enable_otlp": True})
    DBOS.launch()


if sys.argv[1:2] == ["crash"]:
    launch(sys.argv[2])
    with SetWorkflowID("recovered"):
        order(1)

with tempfile.TemporaryDirectory() as folder:
    subprocess.run([sys.executable, __file__, "crash", folder], check=True)
    launch(folder)
    DBOS.retrieve_workflow("recovered").get_result()
    time.sleep(0.3)
    save("recovered")
    for name, failures in (("retried", 2), ("failed", 3)):
        with SetWorkflowID(name), suppress(Exception):
            order(failures)
        save(name)
    DBOS.destroy()
