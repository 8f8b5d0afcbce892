"""Two orders: `charge` fails twice and then works, or fails all three times.

Run with `PYTHONPATH=.. python record.py`, and `temporal` on the PATH.
"""

import asyncio
import os
import shutil
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

from otlp_file import memory_provider, scrub, write_jsonl
from temporalio import activity, workflow
from temporalio.client import WorkflowFailureError
from temporalio.common import RetryPolicy
from temporalio.contrib.opentelemetry import TracingInterceptor
from temporalio.testing import WorkflowEnvironment
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

HERE = Path(__file__).parent


@activity.defn
async def reserve(failures: int) -> str:
    return "reserved"


@activity.defn
async def charge(failures: int) -> str:
    if activity.info().attempt <= failures:
        raise RuntimeError("the bank is down")
    return "charged"


@activity.defn
async def ship(failures: int) -> str:
    return "shipped"


@workflow.defn
class Order:
    @workflow.run
    async def run(self, failures: int) -> None:
        retry = RetryPolicy(initial_interval=timedelta(milliseconds=50), maximum_attempts=3)
        for step in (reserve, charge, ship):
            await workflow.execute_activity(
                step, failures, start_to_close_timeout=timedelta(seconds=10), retry_policy=retry
            )


async def main():
    os.environ["TEMPORAL_VERSION_CHECK_DISABLED"] = "1"
    provider, exporter = memory_provider("orders")
    server = await WorkflowEnvironment.start_local(
        ip="127.0.0.1",
        identity="recorder",
        interceptors=[TracingInterceptor(provider.get_tracer("orders"))],
        dev_server_existing_path=shutil.which("temporal") or "temporal",
        dev_server_extra_args=["--dynamic-config-value", "frontend.enableServerVersionCheck=false"],
    )
    async with (
        server,
        Worker(
            server.client,
            task_queue="orders",
            workflows=[Order],
            activities=[reserve, charge, ship],
            workflow_runner=UnsandboxedWorkflowRunner(),
        ),
    ):
        for name, failures in (("retried", 2), ("failed", 3)):
            handle = await server.client.start_workflow(Order.run, failures, id=name, task_queue="orders")
            with suppress(WorkflowFailureError):
                await handle.result()
            (HERE / f"{name}.history.json").write_text(scrub((await handle.fetch_history()).to_json()) + "\n")
            write_jsonl(HERE / f"{name}.spans.jsonl", [exporter.get_finished_spans()])
            exporter.clear()


asyncio.run(main())
