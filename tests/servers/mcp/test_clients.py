"""The official clients, through the proxy and at the state machine."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import httpx2
import pytest
from mcp import Client, StdioServerParameters, types
from mcp.client.streamable_http import streamable_http_client

from tests.servers.mcp.conftest import HELLO, SHOP, TRACEKIT

NODE = Path(__file__).parents[2] / "mcp_client"
PROXY = ["--rules", "rules.json", "--store", "runs.db", "--", *SHOP]


@pytest.mark.asyncio
@pytest.mark.filterwarnings("ignore:.*deprecated")
@pytest.mark.slow
@pytest.mark.parametrize("transport", ["stdio", "http"])
async def test_the_python_client_goes_through_the_proxy(serve, cli, transport):
    heard = []

    async def hear(*message):
        heard.append(getattr(message[0], "method", message[0]))

    async def sample(*_):
        return types.CreateMessageResult(role="assistant", content=types.TextContent(type="text", text="42"), model="m")

    async def elicit(*_):
        return types.ElicitResult(action="accept", content={"ok": True})

    async def names():
        return [tool.name for tool in (await client.list_tools()).tools]

    if transport == "http":
        server = serve("--port", "0", *PROXY)
        address = server.url()
    else:
        address = StdioServerParameters(command=TRACEKIT[0], args=TRACEKIT[1:] + PROXY, env=dict(os.environ))
    async with Client(address, message_handler=hear, sampling_callback=sample, elicitation_callback=elicit) as client:
        assert (client.instructions, client.server_capabilities.tools.list_changed) == ("Check, then pay.", True)
        assert await names() == ["check", "ask"]
        refusal = await client.call_tool("pay", {"order": 7})
        assert (refusal.is_error, "Allowed now: check" in refusal.content[0].text) == (True, True)
        await client.call_tool("check", {"order": 0})
        assert (await names(), heard) == (["check", "ask"], [])
        await client.call_tool("check", {"order": 7})
        assert (await names(), heard) == (["check", "pay", "ask"], ["notifications/tools/list_changed"])
        assert [(await client.call_tool("pay", {"order": 7})).is_error for _ in range(2)] == [False, True]
        assert (await client.call_tool("ask", progress_callback=hear)).content[0].text == "42 True"
        assert {1, "notifications/message"} <= set(heard)
        assert (await client.read_resource("shop://hours")).contents[0].text == "9 to 5"
        assert (await client.get_prompt("greet")).messages[0].content.text == "Hello"
    if transport == "http":
        async with Client(address) as client:  # Another connection is another run.
            assert await names() == ["check", "ask"]
        server.process.terminate()
        assert server.process.wait() == 0
    done = cli("lint", "runs.db", "--rules", "rules.json", "--format", "json")
    summary = json.loads(done.stdout)["summary"]
    assert (done.exit_code, summary["runs"], summary["steps"]) == (0, 1, 4)


@pytest.mark.asyncio
async def test_over_http_a_token_says_who_is_calling(serve, cli, monkeypatch):
    monkeypatch.setenv("TRACEKIT_TOKEN_LEAD", "one")
    monkeypatch.setenv("TRACEKIT_TOKEN_RESEARCHER", "two")
    actors = "--actor", "lead", "--actor", "researcher"
    url = serve("--rules", "agent-team", "--store", "team.db", "--port", "0", *actors).url()

    async def call(token, tool, **arguments):
        http = httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}, trust_env=False)
        async with http, Client(streamable_http_client(url, http_client=http)) as client:
            result = await client.call_tool(tool, {"task_id": "t1", **arguments})
            return result.content[0].text if result.is_error else result.structured_content

    assert "Clarify" in await call("two", "request_move", to="Clarify")
    assert "unknown field `actor`" in await call("two", "request_move", to="Clarify", actor="lead")
    assert "who you are" in await call("two", "request_move", to="Clarify", data={"actor": "lead"})
    assert "no tool `claim_task`" in await call("one", "claim_task")
    assert (await call("one", "request_move", to="Clarify"))["allowed"] == ["Escalated"]
    state = {"task_id": "t1", "state": "Clarify", "owner": "lead", "allowed": ["Research", "Escalated"]}
    assert await call("two", "get_state") == state
    await call("two", "request_move", to="Research", data={"topic": "prices"})
    board = cli("show", "team.db", "--rules", "agent-team", "--board").stdout
    assert board.splitlines()[1].split()[:4] == ["t1", "unfinished", "Research", "researcher"]

    hello = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": HELLO}
    lead = {"Authorization": "Bearer one", "Accept": "application/json, text/event-stream"}
    with httpx2.Client(headers=lead, trust_env=False) as http:
        session = {"Mcp-Session-Id": http.post(url, json=hello).headers["Mcp-Session-Id"]}
        for headers, body, status in [
            ({"Authorization": "Bearer three"}, json.dumps(hello), 401),
            ({"Host": "example.com"}, json.dumps(hello), 403),
            ({"Origin": "http://example.com"}, json.dumps(hello), 403),
            ({"Authorization": "Bearer two", **session}, json.dumps(hello), 404),
            ({"Accept": "text/html"}, json.dumps(hello), 406),
            ({}, "{", 400),
            (session, "{", 400),
            (session, "x" * (65 << 20), 413),
        ]:
            answer = http.post(url, content=body, headers={"Content-Type": "application/json", **headers})
            assert answer.status_code == status


@pytest.mark.external
@pytest.mark.skipif(
    not (shutil.which("node") and (NODE / "node_modules").is_dir()), reason="no MCP client; run `make browser-tools`"
)
@pytest.mark.parametrize("transport", ["stdio", "http"])
@pytest.mark.parametrize(
    ("arguments", "calls", "printed"),
    [
        (
            PROXY,
            [[name, {"order": 7}] for name in ("pay", "check", "pay", "pay")] + [["ask", {}]],
            "check,ask pay:refused changed check:ok pay:ok pay:refused progress sampled elicited ask:ok check,pay,ask",
        ),
        (
            ["--rules", "task-queue", "--store", "team.db"],
            [["claim_task", {"task_id": "t1"}]] * 2,
            "TOOLS claim_task:ok claim_task:refused TOOLS",
        ),
    ],
    ids=["proxy", "alone"],
)
def test_the_typescript_client(serve, transport, arguments, calls, printed):
    server = [serve("--port", "0", *arguments).url()] if transport == "http" else TRACEKIT + arguments
    done = subprocess.run(["node", NODE / "client.js", json.dumps(calls), *server], capture_output=True, text=True)
    expected = printed.replace("TOOLS", "get_state,request_move,claim_task,complete_task")
    assert (done.stdout.split(), done.returncode) == (expected.split(), 0), done.stderr
