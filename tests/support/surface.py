"""All that programs may rely on, a line each. `python -m tests.support.surface` adds new ones to surface.txt."""

import dataclasses
import inspect
import json
import tempfile
import tomllib
from functools import cached_property
from pathlib import Path

import click
from click.testing import CliRunner
from ruamel.yaml import YAML

import tracekit
from tests.support.cases import ROOT, SAMPLES
from tracekit.checks.manual import pages
from tracekit.cli import main
from tracekit.pytest_plugin.recorded import Traces
from tracekit.render.lint import FORMATS
from tracekit.rulefiles.locate import bundled
from tracekit.rulefiles.schema import schema_text
from tracekit.servers.mcp.tasks import TOOLS, input_schema

PINNED = Path(__file__).parents[1] / "surface.txt"
STORED = Path(__file__).parents[1] / "stored"
LOAN, TEAM = SAMPLES / "loan", SAMPLES / "simulated" / "team.jsonl"
TICKETS = [SAMPLES / "simulated" / "tickets.jsonl", "--rules", "ticket-to-pr"]
VIEWS = ("states", "transitions", "paths", "failures", "outliers", "runs", "trials", "contrast", "errors")
VIEWS += ("flaky",)
PROTOCOLS = ("__len__", "__iter__", "__getitem__", "__enter__", "__aenter__")
NAMED_BY_DATA = ("formats", "levels", "data")


def _arguments(name, function):
    """One that begins with an underscore is tracekit's own."""
    given = [each for each in inspect.signature(function).parameters.values() if each.name not in ("self", "cls")]
    for place, each in enumerate(given, 1):
        if not each.name.startswith("_"):
            how = {each.POSITIONAL_ONLY: f"{place}", each.POSITIONAL_OR_KEYWORD: f"{place} or {each.name}"}
            default = "" if each.default is each.empty else f" = {each.default!r}"
            yield f"python {name}({how.get(each.kind, each.name)}{default})"


def _python():
    guard = tracekit.Guard("loan")
    reached = {"Guard.step()": type(guard.step("a")), "traces": Traces}
    for name, thing in ({name: getattr(tracekit, name) for name in tracekit.__all__} | reached).items():
        yield f"python {name}"
        if not inspect.isclass(thing):
            yield from _arguments(name, thing)
            continue
        if name in ("Guard", "FileExporter"):
            yield from _arguments(name, thing)
        if issubclass(thing, Exception):
            yield f"python {name} is an Exception"
        fields = [each.name for each in dataclasses.fields(thing)] if dataclasses.is_dataclass(thing) else []
        for member in {*vars(thing), *fields}:
            if not member.startswith("_") or member in PROTOCOLS:
                value = getattr(thing, member, None)
                is_method = callable(value) and not isinstance(value, cached_property)
                yield f"python {name}.{member}{'()' * is_method}"
                if is_method and member not in PROTOCOLS:
                    yield from _arguments(f"{name}.{member}", value)
    try:
        guard.move("issue_decision")
    except tracekit.Refused as refused:
        yield from (f"python Refused.{name}" for name in vars(refused) if not name.startswith("_"))


def _commands():
    context = click.Context(main)
    for name in main.list_commands(context):
        yield f"command {name}"
        for each in main.get_command(context, name).params:
            is_option = isinstance(each, click.Option)
            takes = " VALUE" * (is_option and not each.is_flag) + "..." * (each.multiple or each.nargs < 0)
            for word in each.opts if is_option else ["ARGUMENT"]:
                yield f"command {name} {word}{takes}{' (required)' * each.required}"
            choices = FORMATS if each.name == "outputs" else getattr(each.type, "choices", ())
            yield from (f"command {name} {each.opts[-1]} {choice}" for choice in choices)


def _printed(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False).stdout


def _keys(path, value):
    if isinstance(value, list):
        for each in value:
            yield from _keys(path + "[]", each)
    elif isinstance(value, dict):
        for key, each in value.items():
            yield f"{path}.{key}"
            if key not in NAMED_BY_DATA:
                yield from _keys(f"{path}.{key}", each)


def _outputs(folder):
    (gated := folder / "gated.yaml").write_text("extends: loan\ngate: {max_rate: {illegal-transition: 1%}}")
    (unsound := folder / "unsound.yaml").write_text("{a: [b], c: [b]}")
    (cut := folder / "cut.jsonl").write_text('{"state": "a"}\n{"sta')
    for line in (
        ["lint", LOAN, "--rules", gated, "--coverage"],
        ["lint", LOAN / "adk-ok.jsonl", "--rules", "agent-loop", "--coverage"],
        ["scan", LOAN.parent / "recommended"],
        ["check", unsound],
        ["inspect", cut],
        ["show", LOAN, "--rules", "loan"],
        ["show", TEAM, "--rules", "agent-team", "--board"],
        ["show", LOAN, "--rules", "loan", "--id", "750a", "--against", "10ff", "--content"],
        ["show", LOAN, "--rules", "loan", "--id", "10ff", "--against", "750a", "--content"],
        ["diff", LOAN, LOAN, "--rules", "loan"],
        ["stats", STORED / "record-1.jsonl"],
        *(["stats", *TICKETS, "--view", view, *by] for view in VIEWS for by in ([], ["--by", "outcome"])),
    ):
        yield from _keys(f"json {line[0]} ", json.loads(_printed(*line, "--format", "json")))
    for view in VIEWS:
        header = _printed("stats", *TICKETS, "--view", view, "--format", "csv").splitlines()[0]
        yield from (f"csv {view} {place} {name}" for place, name in enumerate(header.split(","), 1))
    yield from _keys("json convert ", json.loads(_printed("convert", LOAN).splitlines()[0]))


def _frames():
    runs = tracekit.load(LOAN, "loan")
    frames = {name: getattr(runs, name) for name in ("steps", "findings", "board", "coverage", *VIEWS)}
    frames |= {f"Run.{name}": getattr(next(iter(runs)), name) for name in ("steps", "findings")}
    for name, frame in frames.items():
        yield from (f"frame {name} {column} {kind}" for column, kind in frame.schema.items())


def _rule_keys(path, node, schema):
    if "$ref" in node:
        node = schema["definitions"][node["$ref"].rpartition("/")[2]]
    yield from (f"{path} = {value}" for value in node.get("enum", ()) if ".checks" not in path)
    for key, inner in node.get("properties", {}).items():
        yield f"{path}.{key}"
        yield from _rule_keys(f"{path}.{key}", inner, schema)
    for inner in [
        *node.get("anyOf", ()),
        *node.get("allOf", ()),
        *(node.get(key) for key in ("items", "then", "else")),
    ]:
        if isinstance(inner, dict):
            yield from _rule_keys(path, inner, schema)
    if isinstance(inner := node.get("additionalProperties"), dict):
        yield from _rule_keys(f"{path}.*", inner, schema)


def _names():
    schema = json.loads(schema_text())
    yield from _rule_keys("rules ", schema, schema)
    yield from (f"check {name}" for name in pages())
    yield from (f"bundled {name}" for name in bundled())
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    yield from (f"extra {name}" for name in project["optional-dependencies"])
    yield from (f"entry point {group} {name}" for group, names in project["entry-points"].items() for name in names)
    action = YAML(typ="safe").load(ROOT / "action.yml")
    yield from (f"action {side} {name}" for side in ("inputs", "outputs") for name in action[side])
    yield from (f"hook {hook['id']}" for hook in YAML(typ="safe").load(ROOT / ".pre-commit-hooks.yaml"))


def _mcp():
    for tool, (arguments, _) in TOOLS.items():
        yield f"mcp {tool}"
        schema = input_schema(arguments)
        for name, each in schema["properties"].items():
            yield f"mcp {tool} {name} {each['type']}{' (required)' * (name in schema['required'])}"


def offered():
    with tempfile.TemporaryDirectory() as folder:
        found = {*_python(), *_commands(), *_outputs(Path(folder)), *_frames(), *_names(), *_mcp()}
    # An option that can now be repeated can still be given once.
    return found | ({line.removesuffix("...") for line in found} & pinned())


def pinned():
    return set(PINNED.read_text().splitlines())


if __name__ == "__main__":
    PINNED.write_text("".join(line + "\n" for line in sorted(pinned() | offered())))
