import json
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import httpx2
import pytest

import tracekit
from tests.servers.mcp.conftest import HELLO, RULES, SCRIPTED
from tracekit.servers.mcp.calls import GuardedCalls, result_value

SHARED = "--rules", "rules.json", "--store", "runs.db", "--run-id", "r", "--", *SCRIPTED
OK = {"result": {"content": [{"type": "text", "text": '{"ok": true}'}]}}
FAILS = {"result": {"content": [{"type": "text", "text": "declined"}], "isError": True}}
LIST = {"result": {"tools": [{"name": "pay", "extra": 1}, {"name": "check", "extra": 2}], "nextCursor": "2"}}


def guard():
    return tracekit.Guard(RULES, run="r", store="runs.db")


def response(number, **keys):
    return json.dumps({"jsonrpc": "2.0", "id": number, **keys})


def test_what_is_not_about_tools_passes_through(serve, monkeypatch):
    monkeypatch.setenv("TRACEKIT_TOKEN_LEAD", "secret")
    proxy = serve(*SHARED)
    assert "begin with `initialize`" in proxy.ask("server/discover")["message"]
    params = {"unknown": [None, 1.5, 10**30, "é"]}
    echo = proxy.greet().ask("vendor/thing", **params)
    assert (echo["got"]["params"], echo["tokens"]) == (params, [])
    assert proxy.ask("tools/list", _meta=LIST) == {"tools": [{"name": "check", "extra": 2}], "nextCursor": "2"}
    guard().start("check", id="a")
    guard().end("a", {"ok": True})
    assert proxy.read()["method"] == "notifications/tools/list_changed"  # Another process has moved the run.
    assert proxy.call("pay", FAILS, order=1) == "declined"
    assert proxy.call("pay", order=1) is None
    assert "Done twice" in proxy.call("pay", order=1)

    proxy.ask("tools/call", name="pay", arguments={"order": 2}, task={}, _meta={"result": {"task": {"taskId": "t"}}})
    assert len(guard().running) == 1
    proxy.ask("tasks/result", taskId="t", _meta=FAILS)
    assert (guard().running, proxy.call("pay", order=2)) == ([], None)


def test_a_once_only_call_with_no_result_stays_in_doubt(serve):
    proxy = serve(*SHARED).greet()
    proxy.call("check", OK)
    for order, late, running in [(1, {"result": {"content": []}}, 0), (2, FAILS, 1)]:
        proxy.send("tools/call", name="pay", arguments={"order": order}, _meta={"print": []})
        proxy.notify("cancelled", requestId=proxy.id, _meta={"print": [response(proxy.id, **late)]})
        proxy.ask("ping")
        assert (len(guard().running), "Done twice" in proxy.call("pay", order=order)) == (running, True)
    proxy.send("tools/call", name="check", _meta={"print": []})
    proxy.notify("cancelled", requestId=proxy.id)
    proxy.ask("ping")
    assert len(guard().running) == 1  # Any other call has failed.

    for order, (line, cause) in enumerate(
        [
            ('{"jsonrpc": "2.0", "id": ID, "result": {"cont', "Invalid JSON"),
            ('{"result": {"cont', "Invalid JSON"),
            ('{"jsonrpc": "2.0", "id": ID, "result": 3}', "not one JSON-RPC message"),
            ('{"result": {"text": "LARGE"}, "jsonrpc": "2.0", "id": ID}', "larger than 64 MB"),
            ('{"jsonrpc": "2.0", "id": ID, "error": {"code": -32000, "message": "closed"}}', "closed"),
        ],
        3,
    ):
        text = proxy.call(
            "pay",
            {"print": ['sent {"jsonrpc": "2.0", "result": {}}', line.replace("ID", str(proxy.id + 1))]},
            order=order,
        )
        assert (cause in text, "may have taken effect" in text) == (True, True)
        assert "Done twice" in proxy.call("pay", order=order)

    assert "exited with status 3" in proxy.call("pay", {"exit": 3}, order=9)
    assert proxy.call("check").startswith("Refused, and not run: the upstream server exited with status 3")
    assert len(guard().running) == 7
    assert guard().check("pay", {"order": 9})[0].check == "duplicate-effect"


def test_bad_input_is_refused_and_the_connection_goes_on(serve):
    proxy = serve(*SHARED).greet()
    call = '"method": "tools/call", "params": {"name": "pay", "arguments": {"order": "TEXT"}}'
    for line, number, cause in [
        (f'{{"jsonrpc": "2.0", "id": 70, {call}', 70, "Invalid JSON"),
        (f'{{{call.replace("TEXT", "x" * (65 << 20))}, "jsonrpc": "2.0", "id": "a"}}', "a", "larger than 64 MB"),
        (f'[{{"jsonrpc": "2.0", "id": 71, {call}}}]', None, "not one JSON-RPC message"),
        ("hello", None, "Invalid JSON"),
        (f'{{"jsonrpc": "2.0", {call}}}', None, "needs an id"),
        ('{"jsonrpc": "2.0", "id": 72, "method": "tools/call", "params": {"name": 3}}', 72, "`name` must be text"),
    ]:
        proxy.write(line)
        answer = proxy.read()
        assert (answer["id"], cause in answer["error"]["message"]) == (number, True)
    assert proxy.call("check", OK) is None
    sound = Path("runs.db").read_bytes()
    Path("runs.db").write_bytes(b"damaged" * 100)
    assert "file is not a database" in proxy.call("pay", order=1)
    assert "file is not a database" in proxy.ask("tools/list", _meta=LIST)["message"]
    Path("runs.db").write_bytes(sound)
    assert proxy.call("pay", order=1) is None


def test_an_end_waits_for_a_locked_store(folder, monkeypatch):
    monkeypatch.setattr("tracekit.store.WAIT_SECONDS", 0.01)
    calls = GuardedCalls(guard(), None, True, list)
    step = calls.start("check", {})
    with closing(sqlite3.connect("runs.db")) as other:
        other.execute("BEGIN IMMEDIATE")
        calls.end(step, OK["result"])
        with pytest.raises(tracekit.TracekitError, match="database is locked"):
            calls.start("pay", {"order": 1})
    assert [calls.start("pay", {"order": 1})] == guard().running


def test_observing_refuses_nothing(serve):
    proxy = serve("--rules", "rules.json", "--observe", "--", *SCRIPTED).greet()
    assert (proxy.ask("tools/list", _meta=LIST), proxy.call("pay", order=1)) == (LIST["result"], None)
    proxy.process.stdin.close()
    assert "Missing prerequisite" in proxy.process.stderr.read()


@pytest.mark.parametrize(
    ("text", "structured", "value"),
    [
        ("yes", None, "yes"),
        (None, None, None),
        ("fine", {"ok": True}, {"ok": True}),
        ("yes", {"result": "yes"}, "yes"),
        ('{"result": 5}', {"result": 5}, {"result": 5}),
    ],
)
def test_what_conditions_see_of_a_result(text, structured, value):
    content = [{"type": "image"}, {"type": "text", "text": text}]
    assert result_value({"content": content, "structuredContent": structured}) == value


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["kill", "terminate", "close"])
def test_the_upstream_never_outlives_the_proxy(serve, ending):
    proxy = serve(*SHARED).greet()
    pids = ",".join(map(str, proxy.ask("ping", _meta={"linger": True})["pids"]))
    getattr(proxy.process.stdin if ending == "close" else proxy.process, ending)()
    for _ in range(200):
        states = subprocess.run(["ps", "-o", "stat=", "-p", pids], capture_output=True, text=True).stdout.split()
        if not (alive := [state for state in states if not state.startswith("Z")]):
            break
        time.sleep(0.1)
    assert alive == []


@pytest.mark.parametrize(
    ("arguments", "fix"),
    [
        ("", "pass --store FILE"),
        ("--run-id r -- true", "pass --store FILE too"),
        ("--host ::1 -- true", "pass --port too"),
        ("--actor a --actor b -- true", "pass one --actor"),
        ("--port 0 --actor a-b -- true", "set TRACEKIT_TOKEN_A_B"),
        ("--port 0 --actor same --actor SAME -- true", "no token of its own"),
        ("--port 0 --host 0.0.0.0 -- true", "set TRACEKIT_TOKEN"),
        ("--store no/runs.db", "check its path"),
        ("-- ./missing", "no such program"),
    ],
)
def test_a_wrong_command_line_says_what_to_do(serve, cli, monkeypatch, arguments, fix):
    monkeypatch.setenv("TRACEKIT_TOKEN_SAME", "secret")
    done = cli("mcp", "--rules", "rules.json", *arguments.split())
    assert (done.exit_code, fix in done.stderr) == (2, True)


def test_without_the_extra_it_says_how_to_install_it(serve, cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "mcp", None)
    assert "pip install '.[mcp]'" in cli("mcp", "--rules", "rules.json", "--", "true").stderr


@pytest.mark.slow
def test_over_http_a_cancelled_call_and_a_dead_upstream_end_their_requests(serve):
    url = serve("--port", "0", *SHARED).url()

    def message(method, number=None, **params):
        return {"jsonrpc": "2.0", "method": method, "params": params} | ({"id": number} if number else {})

    with httpx2.Client(headers={"Accept": "application/json, text/event-stream"}, trust_env=False, timeout=60) as http:
        opened = http.post(url, json=message("initialize", 1, **HELLO))
        http.headers["Mcp-Session-Id"] = opened.headers["Mcp-Session-Id"]
        http.post(url, json=message("tools/call", 2, name="check", _meta=OK))
        progress = json.dumps(message("notifications/progress", progressToken=9, progress=1))
        slow = message("tools/call", 3, name="pay", arguments={"order": 1}, _meta={"print": [progress]})
        with http.stream("POST", url, json=slow) as waiting:
            lines = waiting.iter_lines()
            assert any("progressToken" in line for line in lines)
            http.post(url, json=message("notifications/cancelled", requestId=3))
            assert "Request cancelled" in "".join(lines)
        fatal = message("tools/call", 4, name="pay", arguments={"order": 2}, _meta={"exit": 3})
        assert "exited with status 3" in http.post(url, json=fatal).text
    assert len(guard().running) == 2
    guard().settle("pay", succeeded=False)
    assert [len(guard().check("pay", {"order": order})) for order in (1, 2)] == [0, 1]
