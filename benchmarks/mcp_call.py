"""Call a trivial tool with the official client over stdio, and print as JSON the median time of a call."""

import argparse
import asyncio
import json
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

from mcp import Client, StdioServerParameters
from mcp.server.mcpserver import MCPServer

CALLS = 1000
RULES = "states: {add: {requires: begin, once_per: args.a}}"


def serve() -> None:
    server = MCPServer("trivial")

    @server.tool()
    async def begin() -> None: ...

    @server.tool()
    async def add(a: int, b: int) -> int:
        return a + b

    server.run()


async def measure(command: list[str]) -> None:
    times, wrong = [], 0
    server = StdioServerParameters(command=command[0], args=command[1:], env=dict(os.environ))
    async with Client(server, mode="legacy") as client:  # The same protocol with and without the proxy.
        await client.list_tools()
        await client.call_tool("begin")
        for number in range(CALLS):
            began = time.perf_counter()
            result = await client.call_tool("add", {"a": number, "b": 1})
            times.append(time.perf_counter() - began)
            wrong += result.structured_content != {"result": number + 1}
    print(json.dumps({"seconds": statistics.median(times), "wrong": wrong}))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("way", choices=["direct", "proxy", "store", "serve"])
    if (way := parser.parse_args().way) == "serve":
        serve()
        return
    with tempfile.TemporaryDirectory() as folder:
        (rules := Path(folder, "rules.yaml")).write_text(RULES)
        proxy = [sys.executable, "-m", "tracekit", "mcp", "--rules", str(rules)]
        before = {"direct": [], "proxy": [*proxy, "--"], "store": [*proxy, "--store", f"{folder}/runs.db", "--"]}
        asyncio.run(measure([*before[way], sys.executable, __file__, "serve"]))


if __name__ == "__main__":
    main()
