"""What each model span of a batch was sent and what it said, without the history that an earlier one has too."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from typing import Any

import polars as pl

from tracekit.conditions.names import HEARD, RESULTS
from tracekit.frames import hashed
from tracekit.read.formats.format import SHAPE_ERRORS
from tracekit.read.items import EVENT_BODY
from tracekit.rules.paths import field_of
from tracekit.steps.columns import column, first_text
from tracekit.steps.conversation import USER_TEXT, needs_conversation
from tracekit.steps.dialects import declared
from tracekit.steps.spans.attributes import Attributes
from tracekit.steps.spans.history import Said, said_in, unflattened
from tracekit.values import as_text, parsed, well_formed

# A transcript's reader has each message once, and says outright which spans belong together.
_SENT, _SAID, _REPLY, _PROMPT = "tracekit.messages", "tracekit.said", "tracekit.reply", "tracekit.prompt"
LAST_USER_TEXT = "tracekit.last_user_text"
_EVENTS = dict(declared("message_events"))
_SOURCES = {field: declared(field) for field in ("instructions", "inputs", "outputs", "output_text")}
_REDACTED = declared("redacted")


def message_events(data: Collection[str], calls: bool = False) -> frozenset[str]:
    return frozenset(_EVENTS if calls or needs_conversation(data) or any(map(is_user_text, data)) else ())


def is_user_text(path: str) -> bool:
    return f"{field_of(path)}.".startswith(USER_TEXT + ".")


def message_keys(data: Collection[str]) -> list[str]:
    keys = [_PROMPT, EVENT_BODY, *declared("inputs")] if any(map(is_user_text, data)) else []
    keys += [_SAID, _REPLY, EVENT_BODY, *declared("outputs", "output_text")] if needs_conversation(data) else []
    return keys + ([_SENT, *declared("instructions", "inputs")] if HEARD in data else [])


def message_columns(rows: pl.DataFrame, data: Collection[str], parses: bool) -> list[pl.Expr]:
    """`sent` and `calls` are JSON lists. `reply` and `prompt` are the ids of other spans.

    Unless it `parses`, what instrumentors recorded counts as not there.
    """

    def own(key: str) -> pl.Expr:
        return first_text([column(key) if "@" + key in rows.columns else None])

    columns = [hashed(own(_PROMPT)).alias("prompt")] if _PROMPT in message_keys(data) else []
    if not needs_conversation(data):
        return columns
    found = _from_attributes(rows, data, parses)
    return [
        *columns,
        pl.coalesce(own(_SENT), found["sent"]).alias("sent"),
        pl.coalesce(own(_SAID), found["said"]).alias("said"),
        pl.lit(found["calls"]),
        hashed(own(_REPLY)).alias("reply"),
    ]


def has_messages(rows: pl.DataFrame) -> bool:
    keys = [key for key in (EVENT_BODY, *declared(*_SOURCES)) if "@" + key in rows.columns]
    recorded = pl.any_horizontal(False, *(column(key).is_not_null() for key in keys))
    return bool(rows.select((recorded & ((pl.col("role") == "model") | pl.col("role").is_null())).any()).item())


def last_user_texts(rows: pl.DataFrame, among: pl.Expr) -> pl.Series:
    """For some model spans and their events, the last message that was sent, if it is the user's."""
    keys = [key for key in (EVENT_BODY, *_SOURCES["inputs"]) if "@" + key in rows.columns]
    is_event = column(EVENT_BODY).is_not_null() if EVENT_BODY in keys else False
    is_wanted = ((pl.col("role") == "model") | is_event) & pl.any_horizontal(
        False, *(column(key).is_not_null() for key in keys)
    )
    spans = rows.with_row_index("row").filter(among, is_wanted).select("row", "name", *map(column, keys))
    texts: list[str | None] = [None] * len(rows)
    for row, name, *values in spans.iter_rows():
        attributes = dict(zip(keys, values, strict=True))
        sent = (
            messages_of_event(name, body)[0]
            if (body := attributes.get(EVENT_BODY))
            else _first(attributes, "inputs", "user")
        )
        if sent and sent[-1].role == "user" and sent[-1].text not in _REDACTED:
            texts[row] = sent[-1].text
    return pl.Series(well_formed(texts), dtype=pl.String)


def _from_attributes(rows: pl.DataFrame, data: Collection[str], parses: bool) -> dict[str, pl.Series]:
    keys = [key for key in (EVENT_BODY, *declared(*_SOURCES)) if "@" + key in rows.columns]
    is_event = column(EVENT_BODY).is_not_null() if EVENT_BODY in keys else False
    is_around = pl.col("role").is_null() & Attributes(rows).marked("around_model")
    is_wanted = ((pl.col("role") == "model") | is_event | is_around) & pl.any_horizontal(
        False, *(column(key).is_not_null() for key in keys)
    )
    spans = rows.with_row_index("row").filter(is_wanted, parses).sort("start", maintain_order=True)
    spans = spans.select("row", "file", "trace", "name", "start", *map(column, keys))
    found: dict[str, list[str | None]] = {name: [None] * len(rows) for name in ("sent", "said", "calls")}
    unwanted = ("call", "failure") if RESULTS in data else ("call", "failure", "result")
    first_sent: dict[object, int] = {}
    for row, file, trace, name, start, *values in spans.iter_rows():
        attributes = dict(zip(keys, values, strict=True))
        sent, reply = messages_of_event(name, body) if (body := attributes.get(EVENT_BODY)) else _of_span(attributes)
        if any(each.role == "assistant" for each in reply) and not any(each.text in _REDACTED for each in reply):
            texts = (each.text for each in reply if each.role == "assistant" and each.text)
            found["said"][row] = well_formed("\n".join(texts))
            found["calls"][row] = as_text([each.call for each in reply if each.role == "call"])
        if HEARD not in data:
            continue
        times, kept = dict[tuple[str, str], int](), []
        for each in sent:
            if not each.text or each.text in _REDACTED or each.role in unwanted:
                continue
            key = each.role, each.text.strip()
            times[key] = times.get(key, 0) + 1
            is_last = each is sent[-1] and each.role == "user" and not _EVENTS.get(name)
            # An event has one message, so it cannot tell the second "yes" from the first.
            nth = 0 if _EVENTS.get(name) else times[key]
            if first_sent.setdefault((file, trace, *key, nth), start) == start or is_last or not nth:
                kept.append({**each._asdict(), "nth": nth, "is_last": is_last})
        found["sent"][row] = as_text(kept) if sent else None
    return {name: pl.Series(name, values, pl.String) for name, values in found.items()}


def _of_span(attributes: Mapping[str, Any]) -> tuple[list[Said], list[Said]]:
    sent = [*_first(attributes, "instructions", "instructions"), *_first(attributes, "inputs", "user")]
    texts = [Said("assistant", text) for key in _SOURCES["output_text"] if (text := attributes.get(key)) is not None]
    return sent, [*texts[:1], *_first(attributes, "outputs", "assistant")]


def messages_of_event(name: str, text: str) -> tuple[list[Said], list[Said]]:
    if not isinstance(body := parsed(text), dict):
        return [], []
    if not (role := _EVENTS.get(name)):
        return _of_span(body)
    body = parsed(body.get("gen_ai.event.content", body))
    if role != "output":
        return _read({"role": role, **body} if isinstance(body, dict) else body, "user"), []
    return [], [] if isinstance(body, dict) and body.get("index") else _read(body, "assistant")


def _first(attributes: Mapping[str, Any], field: str, role: str) -> list[Said]:
    return next(filter(None, messages_in(attributes, field, role)), [])


def messages_in(attributes: Mapping[str, Any], field: str, role: str) -> Iterator[list[Said]]:
    """What each source of a field of the dialects holds."""
    return (_read(value, role, key.endswith(".*")) for key in _SOURCES[field] if (value := attributes.get(key)))


def _read(value: Any, role: str, flat: bool = False) -> list[Said]:
    """What is cut off or has no known shape counts as not recorded."""
    with suppress(*SHAPE_ERRORS):
        decoded: Any = parsed(value)
        if value and not (isinstance(decoded, str) and value.lstrip().startswith(('{"', "[{", "[["))):
            return list(said_in(unflattened(decoded) if flat else decoded, role))
    return []
