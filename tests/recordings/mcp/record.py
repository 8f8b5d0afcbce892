"""An agent calls `reserve`, `charge`, which fails, `charge` again and `ship` on a server, over standard streams.

It does so twice: with a tool span of its own around each call, and without. Run with `PYTHONPATH=.. python record.py`.
"""

import asyncio
import os
import sys
from contextlib import nullcontext
from pathlib import Path

from mcp import Client, StdioServerParameters
from mcp.server import MCPServer
from opentelemetry import trace
from otlp_file import memory_provider, write_jsonl

HERE = Path(__file__).parent
provider, exporter = memory_provider("shop" if sys.argv[1:] else "agent")
trace.set_tracer_provider(provider)


def serve(name):
    server, charges = MCPServer("shop"), []

    @server.tool()
    def reserve() -> str:
        return "reserved"

    @server.tool()
    def charge() -> str:
        charges.append(1)
        if len(charges) == 1:
            raise RuntimeError("the bank is down")
        return "charged"

    @server.tool()
    def ship() -> str:
        return "shipped"

    server.run()
    write_jsonl(HERE / f"{name}.server.jsonl", [exporter.get_finished_spans()])


def span(operation, name):
    return provider.get_tracer("agent").start_as_current_span(
        f"{operation} {name}", attributes={"gen_ai.operation.name": operation}
    )


async def call(name):
    environment = {"PYTHONPATH": os.environ["PYTHONPATH"]}
    server = StdioServerParameters(command=sys.executable, args=[__file__, name], env=environment)
    with span("invoke_agent", "clerk"):
        async with Client(server) as client:
            for tool in ("reserve", "charge", "charge", "ship"):
                with span("execute_tool", tool) if name == "wrapped" else nullcontext():
                    await client.call_tool(tool, {})
    write_jsonl(HERE / f"{name}.client.jsonl", [exporter.get_finished_spans()])
    exporter.clear()


if sys.argv[1:]:
    serve(sys.argv[1])
else:
    asyncio.run(call("wrapped"))
    asyncio.run(call("bare"))
