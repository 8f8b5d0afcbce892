"""n8n executions, from its API or from `n8n execute`.

A node's Retry On Fail leaves no mark, so it cannot be counted. An execution that was retried can.
"""

from collections.abc import Iterator, Mapping

from tracekit.model import MILLISECOND
from tracekit.read.documents import Json
from tracekit.read.formats.format import Format, Record, first_in, item_or_fault
from tracekit.read.items import Item, Skipped, Span
from tracekit.read.projection import Projection
from tracekit.read.times import nanoseconds

_FAILED = ("error", "crashed", "canceled")
_UNENDED = ("new", "running")
# By the kind of connection that a node answers on. Memories, parsers and the like are no steps at any level.
_ROLES = {"main": "node", "ai_tool": "tool", "ai_languageModel": "model"}
_TOKENS = {"promptTokens": "gen_ai.usage.input_tokens", "completionTokens": "gen_ai.usage.output_tokens"}


def _claims(value: Json) -> bool:
    is_page = {"data", "nextCursor"} <= value.members.keys()
    return _is_execution(first_in(value, "data") if is_page else value)


def _is_execution(value: Json) -> bool:
    keys = value.members.keys()
    if {"workflowId", "mode", "startedAt", "finished"} <= keys:
        return True
    execution = Json(bytes(value.members["data"]), 0) if "data" in keys and b'"runData"' in value.data else value
    return "resultData" in execution.members


def _read(value: Json, projection: Projection) -> Iterator[Item]:
    for each in value.each("data") if "nextCursor" in value.members else [value]:
        data = each.value.get("data", each.value)
        if isinstance(data, dict) and "resultData" in data:
            yield from _execution(each.value, data["resultData"], each.line)
        else:
            yield Skipped("execution", "without its nodes' data (ask n8n's API with includeData=true)")


def _execution(record: Record, result: Record, line: int) -> Iterator[Item]:
    tasks = [(name, task) for name, runs in result["runData"].items() for task in runs or () if task is not None]
    # Many nodes start in one millisecond.
    tasks.sort(key=lambda each: (each[1]["startTime"], each[1].get("executionIndex") or 0))
    if not tasks:
        yield Skipped("execution", "in which no node ran")
        return
    root = _root(record, result, [task for _, task in tasks], line)
    yield root
    nodes: dict[str, str] = {}
    for name, task in tasks:
        span = item_or_fault("node", line, _task, name, task, root, nodes)
        if isinstance(span, Span):
            nodes[name] = span.id
        yield span


def _root(record: Record, result: Record, tasks: list[Record], line: int) -> Span:
    start = nanoseconds(record.get("startedAt") or tasks[0]["startTime"] * MILLISECOND)
    # A retry goes on from the node that failed, and repeats what came before it under the same span ids.
    first = record.get("retryOf") or record.get("id")
    status = record.get("status")
    end = nanoseconds(record.get("stoppedAt") or max(map(_end, tasks)))
    return Span(
        trace=f"{record.get('workflowId') or 'execution'}/{first}" if first else f"#{start}",
        id=f"execution {record.get('id')}",
        name=str((record.get("workflowData") or {}).get("name") or "workflow"),
        start=start,
        end=None if status in _UNENDED else end,
        failed=status in _FAILED or bool(result.get("error")),
        attributes={"tracekit.role": "workflow", "tracekit.interrupted": status == "waiting"},
        resource={f"n8n.execution.{key}": record[key] for key in ("id", "mode", "status") if key in record},
        line=line,
    )


def _task(name: str, task: Record, root: Span, nodes: Mapping[str, str]) -> Span:
    # One that failed has no output, but the input of a model or a tool says what it is.
    connection = next(iter(task.get("inputOverride") or task.get("data") or ()), "main")
    result = _first_item(task.get("data"), connection)
    usage = (result.get("tokenUsage") or result.get("tokenUsageEstimate") or {}) if connection != "main" else {}
    served = [source.get("previousNode") for source in task.get("source") or () if source and connection != "main"]
    status = task.get("executionStatus")
    return Span(
        trace=root.trace,
        id=f"{name} {task['startTime']} {task.get('executionIndex', nodes.get(name))}",
        parent=next((nodes[node] for node in served if node in nodes), root.id),
        name=name,
        start=nanoseconds(task["startTime"] * MILLISECOND),
        end=None if status in _UNENDED else _end(task),
        failed=status in _FAILED or bool(task.get("error")),
        attributes={
            "tracekit.role": _ROLES.get(connection),
            "tracekit.interrupted": status == "waiting",
            "tracekit.args": _first_item(task.get("inputOverride"), connection) or None,
            "tracekit.result": result or None,
            **{key: usage[own] for own, key in _TOKENS.items() if own in usage},
        },
        resource=root.resource,
        line=root.line,
    )


def _end(task: Record) -> int:
    return nanoseconds((task["startTime"] + (task.get("executionTime") or 0)) * MILLISECOND)


def _first_item(data: Record | None, connection: str) -> Record:
    items = (item for output in (data or {}).get(connection) or () for item in output or ())
    return next((item["json"] for item in items if item and isinstance(item.get("json"), dict)), {})


FORMAT = Format("n8n executions", _claims, _read)
