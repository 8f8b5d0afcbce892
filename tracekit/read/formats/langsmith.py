"""LangSmith's runs, flat or nested. Each is a span, with the attributes that LangSmith's own OTLP export gives it."""

import re
from collections.abc import Collection, Container, Iterator
from typing import Any

from tracekit.read.documents import Json
from tracekit.read.formats.cells import list_in, mapping_in, structure, time_in
from tracekit.read.formats.format import Format, Record, RowFormat, any_of, has_no_state, item_or_fault
from tracekit.read.items import ExportPage, Item, Span
from tracekit.read.projection import Projection

_OPERATIONS = {"llm": "chat", "tool": "execute_tool", "embedding": "embeddings"}
_CHILD_IDS = ("child_run_ids", "direct_child_run_ids")
_ID_LENGTH = 36
_NEVER_READ = ("serialized", "events")  # The component's definition, and a record for each streamed token.


def _claims_columns(names: Collection[str]) -> bool:
    return all(map(names.__contains__, ("run_type", "id", "name", "start_time"))) and has_no_state(names)


def _read(value: Json, projection: Projection) -> Iterator[Item]:
    unread = _NEVER_READ if "gen_ai.prompt" in projection.span_keys else (*_NEVER_READ, "inputs")
    return _read_row(value.without(*unread), value.line, projection)


def _read_row(run: Record, line: int, projection: Projection) -> Iterator[Item]:
    return _tree(run, None, line, projection.span_keys)


def _tree(run: Record, outer: Span | None, line: int, wanted: Container[str]) -> Iterator[Item]:
    yield (span := item_or_fault("run", line, _span, run, outer, line, wanted))
    if not isinstance(span, Span):
        return
    # A query for root runs alone is the usual way to lose the steps.
    if span.parent:
        yield ExportPage(("LangSmith", span.trace))
    elif _has_children(run, span):
        yield ExportPage(("LangSmith", span.trace), "this LangSmith run was exported without its child runs", line)
    for child in list_in(run.get("child_runs")):
        yield from _tree(child, span, line, wanted)


def _has_children(run: Record, span: Span) -> bool:
    """The ids of the children are often left out. Tokens that are not the run's own show them too."""
    is_model_call = span.attributes["langsmith.span.kind"] in ("llm", "embedding")
    has_own_tokens = is_model_call or "usage_metadata" in span.resource
    has_tokens = bool(re.search("[1-9]", str(run.get("total_tokens"))))  # A CSV gives it as text.
    return any(list_in(run.get(key)) for key in _CHILD_IDS) or (has_tokens and not has_own_tokens)


def _span(run: Record, outer: Span | None, line: int, wanted: Container[str]) -> Span:
    extra, kind = mapping_in(run.get("extra")), str(run["run_type"]).lower()
    metadata = mapping_in(extra.get("metadata") or run.get("metadata"))
    outputs = structure(run.get("outputs"))
    attributes = {
        "langsmith.span.kind": kind,
        "langsmith.trace.name": run["name"],
        "gen_ai.operation.name": _OPERATIONS.get(kind, kind),
        "gen_ai.tool.name": run["name"] if kind == "tool" else None,
        "gen_ai.tool.call.id": extra.get("tool_call_id"),
        "gen_ai.prompt": structure(run.get("inputs")),
        "gen_ai.completion": outputs,
        "exception.type": _exception(str(run.get("error") or "")),
        **{own: metadata[key] for key in metadata if (own := f"langsmith.metadata.{key}") in wanted},
        # Other runs repeat the sums of those inside them.
        **(_model_call(run, metadata, outputs) if kind in ("llm", "embedding") else {}),
    }
    parent = run.get("parent_run_id") or (outer and outer.id)
    # The order begins with the root's time and id.
    root = str(run.get("dotted_order") or "").partition(".")[0][-_ID_LENGTH:]
    return Span(
        trace=str(run.get("trace_id") or root or (outer and outer.trace) or ("" if parent else run["id"])),
        id=str(run["id"]),
        parent=str(parent or ""),
        name=str(run["name"]),
        start=time_in(run["start_time"]),
        end=time_in(run.get("end_time") or 0),
        failed=bool(run.get("error")) or run.get("status") == "error",
        attributes={key: value for key, value in attributes.items() if value is not None},
        resource=metadata,
        line=line,
    )


def _exception(error: str) -> str | None:
    """An error begins with the exception as Python prints it."""
    name = error.partition("(")[0]
    return name if name.isidentifier() else None


def _model_call(run: Record, metadata: Record, outputs: Any) -> dict[str, Any]:
    """The server adds the counts to a run. One that never reached it has only what the model reported."""
    usage = metadata.get("usage_metadata") or (isinstance(outputs, dict) and outputs.get("usage_metadata")) or {}
    details = mapping_in(run.get("prompt_token_details") or usage.get("input_token_details"))
    amounts = {
        "input_tokens": run.get("prompt_tokens") or usage.get("input_tokens"),
        "output_tokens": run.get("completion_tokens") or usage.get("output_tokens"),
        "total_tokens": run.get("total_tokens") or usage.get("total_tokens"),
        "cache_read.input_tokens": details.get("cache_read"),
        "cache_creation.input_tokens": details.get("cache_creation"),
        "cost": run.get("total_cost"),
    }
    named = {"gen_ai.request.model": any_of(metadata, "ls_model_name", "model")}
    return named | {f"gen_ai.usage.{key}": amount for key, amount in amounts.items() if amount}


FORMAT = Format("LangSmith", lambda value: _claims_columns(value.members), _read)
ROWS = RowFormat(FORMAT.name, _claims_columns, _read_row)
