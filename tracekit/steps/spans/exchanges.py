"""For each model span of a batch, what its messages say about tool calls. `calls` makes steps of that."""

import re
import zlib
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
import polars as pl

from tracekit.frames import hashed
from tracekit.read.items import EVENT_BODY
from tracekit.steps.columns import column
from tracekit.steps.dialects import declared
from tracekit.steps.spans.history import Said
from tracekit.steps.spans.messages import messages_in, messages_of_event
from tracekit.values import as_text, well_formed

EXCHANGE_KEYS = (EVENT_BODY, *declared("inputs", "outputs", "output_text"))
ANSWERS = ("result", "failure")
IS_CALL = pl.col("role").is_in(["tool", "handoff", "plumbing"])
_REDACTED = declared("redacted")
# OpenAI's messages have no mark for a failure, so agents write one of these in place of the result.
_ERROR_TEXT = re.compile(
    r'\s*(?:error(?::| (?:executing|calling|running) )|\{\s*"error"\s*:\s*(?:true|"[^"]|\{\s*"))', re.I
)


class SpanMessage(msgspec.Struct, array_like=True, frozen=True, gc=False):
    role: str
    digest: int
    """Of its text, to tell whether one history continues another."""
    call: str | None
    name: str | None
    value: str | None
    """A call's arguments or result, if the rules read those."""

    @property
    def key(self) -> str:
        """Some providers give a call no id, and name the tool in its result."""
        return self.call or self.name or ""


decode_exchange = msgspec.json.Decoder(tuple[list[SpanMessage], list[SpanMessage]]).decode


def exchange_columns(rows: pl.DataFrame, payloads: Sequence[str]) -> dict[str, pl.Series]:
    """`exchange` is the messages sent and the reply, as JSON. `call_keys` has the calls that either mentions."""
    keys = [key for key in EXCHANGE_KEYS if "@" + key in rows.columns]
    is_event = column(EVENT_BODY).is_not_null() if EVENT_BODY in keys else False
    has_tools = IS_CALL.any().over("file", "trace")
    spans = rows.with_row_index("row").filter((pl.col("role") == "model") | is_event, ~has_tools)
    exchanges: list[str | None] = [None] * len(rows)
    mentioned: list[str | None] = [None] * len(rows)
    for row, name, *values in spans.select("row", "name", *map(column, keys)).iter_rows():
        attributes = dict(zip(keys, values, strict=True))
        body = attributes.get(EVENT_BODY)
        both = messages_of_event(name, body) if body else (_fullest(attributes, "inputs"), _fullest(attributes))
        sent, reply = ([_message(each, payloads) for each in side if each.text not in _REDACTED] for side in both)
        exchanges[row] = as_text([[msgspec.structs.astuple(each) for each in side] for side in (sent, reply)])
        mentioned[row] = as_text(list({each.key for each in (*sent, *reply) if each.role in ("call", *ANSWERS)}))
    listed = pl.Series(well_formed(mentioned), dtype=pl.String).str.json_decode(pl.List(pl.String))
    return {
        "exchange": pl.Series(well_formed(exchanges), dtype=pl.String),
        "call_keys": listed.list.eval(hashed(pl.element())),
    }


def _fullest(attributes: Mapping[str, Any], field: str = "outputs") -> list[Said]:
    """A flattened copy may be cut short by the limit on attributes, and often lacks the mark of an error."""
    return max(
        messages_in(attributes, field, "user" if field == "inputs" else "assistant"),
        key=lambda found: (
            sum(each.role in ("call", *ANSWERS) for each in found),
            sum(each.role == "failure" for each in found),
            bool(found),
        ),
        default=[],
    )


def _message(said: Said, payloads: Sequence[str]) -> SpanMessage:
    payload, value = ("args", said.arguments) if said.role == "call" else ("result", said.text)
    is_read = payload in payloads and said.role in ("call", *ANSWERS)
    digest = zlib.crc32(said.text.encode(errors="replace"))
    role = "failure" if said.role == "result" and _ERROR_TEXT.match(said.text) else said.role
    return SpanMessage(role, digest, well_formed(said.call), well_formed(said.author), value if is_read else None)
