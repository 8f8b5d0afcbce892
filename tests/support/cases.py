"""Short ways to write a trace, and to read what was found in it."""

import json
import os
import shlex
import tempfile
from pathlib import Path

import pytest
from ruamel.yaml import YAML

import tracekit

ROOT = Path(__file__).parents[2]
SAMPLES = ROOT / "sample_traces"
RECORDINGS = ROOT / "tests" / "recordings"
PUBLIC = ROOT.parent / "shared" / "public"
needs_public = pytest.mark.skipif(not PUBLIC.is_dir(), reason="the public files are not beside the checkout")

ALL = bool(os.environ.get("TRACEKIT_TEST_ALL"))
"""Run the slow and the external tests too, and more seeds."""

EPOCH = 1_800_000_000
ABC = {"a": ["b"], "b": ["c"]}
_OPERATIONS = {
    "agent": ("invoke_agent", "gen_ai.agent.name"),
    "model": ("chat", "gen_ai.request.model"),
    "tool": ("execute_tool", "gen_ai.tool.name"),
}
_SHORT = {
    "in": "gen_ai.usage.input_tokens",
    "out": "gen_ai.usage.output_tokens",
    "args": "gen_ai.tool.call.arguments",
    "result": "gen_ai.tool.call.result",
}


def events(trail, run="r"):
    """`a b! c?` is three events a second apart; b failed, and c is interrupted."""
    marks = {"!": {"status": "error"}, "?": {"status": "interrupted"}}
    return [
        {"run_id": run, "state": word.rstrip("!?"), "ts": EPOCH + second, **marks.get(word[-1], {})}
        for second, word in enumerate(trail.split())
    ]


def spans(tree):
    """OTLP requests for indented lines of `KIND NAME START-END [error] [key=value]`, in milliseconds."""
    lines = [line for line in tree.replace("; ", "\n").splitlines() if line.strip()]
    margin = min(len(line) - len(line.lstrip()) for line in lines)
    requests, path, trace = [], [], 0
    for number, line in enumerate(lines, 1):
        depth = (len(line) - len(line.lstrip()) - margin) // 2
        kind, name, times, *needs = shlex.split(line)
        trace += depth == 0
        path[depth:] = [f"{number:016x}"]
        attributes = {
            _SHORT.get(key, key): value for key, equals, value in (each.partition("=") for each in needs) if equals
        }
        if kind in _OPERATIONS:
            attributes |= {"gen_ai.operation.name": _OPERATIONS[kind][0], _OPERATIONS[kind][1]: name}
            name = f"{_OPERATIONS[kind][0]} {name}"
        start, end = (str(EPOCH * 10**9 + round(float(time) * 10**6)) for time in times.split("-"))
        span = {
            "traceId": f"{trace:032x}",
            "spanId": path[-1],
            "parentSpanId": path[-2] if depth else "",
            "name": name,
            "startTimeUnixNano": start,
            "endTimeUnixNano": end,
            "attributes": [{"key": key, "value": {"stringValue": value}} for key, value in attributes.items()],
            "status": {"code": 2 if "error" in needs else 0},
        }
        requests.append({"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]})
    return requests


def calls(listed):
    """One agent's trace with the tool calls of `a 0-10, b 20-30 error`."""
    return spans("agent main 0-9000\n" + "\n".join(f"  tool {each}" for each in listed.split(", ")))


def load(records, rules=None, **options):
    """Check a trail or records through a file, against rules as a mapping, YAML text or a name."""
    records = events(records) if isinstance(records, str) else records
    if isinstance(rules, str) and ":" in rules:
        rules = YAML(typ="safe", pure=True).load(rules)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "trace.jsonl")
        path.write_text("".join(json.dumps(record) + "\n" for record in records))
        return tracekit.load(path, rules, **options)


def found(runs):
    """`check from>state` for findings about a move, and `check state` for the rest."""
    moves = ("illegal-transition", "ignored-failure")
    rows = runs.findings.select("check", "from", "state").rows()
    return [
        f"{check} {source}>{state}" if check in moves else f"{check} {state or ''}".strip()
        for check, source, state in rows
    ]


def trail(runs):
    return " ".join(runs.steps["state"])


def figures(runs, column):
    return dict(runs.states.select("state", column).rows())
