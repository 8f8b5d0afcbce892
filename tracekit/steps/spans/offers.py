"""The tools that each model call was offered, and so the schema of each tool call."""

from contextlib import suppress

import msgspec
import polars as pl

from tracekit.conditions.names import SCHEMA
from tracekit.frames import has_any, left_join
from tracekit.read.formats.format import SHAPE_ERRORS
from tracekit.steps.activities import DATA, NAME
from tracekit.steps.columns import column
from tracekit.steps.dialects import declared
from tracekit.steps.spans.history import unflattened
from tracekit.steps.spans.lost import agent_of
from tracekit.tool_definitions import Offer, offer_of
from tracekit.values import as_text, parsed, value_at, well_formed

_ENTRIES: dict[str, pl.DataType] = {
    "offer": pl.UInt32(),
    "label": NAME,
    "schema": pl.String(),
    "is_whole": pl.Boolean(),
}


def offers(rows: pl.DataFrame) -> pl.Series:
    """For each model span, its `Offer` as JSON. Each distinct one is decoded and held once."""
    found = pl.repeat(None, len(rows), dtype=pl.String, eager=True)
    for key in declared("offered"):
        if "@" + key in rows.columns:
            written = rows.select(pl.when(pl.col("role") == "model", found.is_null()).then(column(key))).to_series()
            distinct, places = _distinct(written)
            texts = well_formed([_offer(text, is_flat=key.endswith(".*")) for text in distinct])
            found = found.fill_null(pl.Series(texts, dtype=pl.String).gather(places))
    return found


def _distinct(texts: pl.Series) -> tuple[pl.Series, pl.Series]:
    """The distinct texts, and the place of each row's among them."""
    distinct = texts.drop_nulls().unique().to_frame("text").with_row_index("place")
    return distinct["text"], left_join(texts.to_frame("text"), distinct, "text")["place"]


def _offer(text: str, is_flat: bool) -> str | None:
    with suppress(*SHAPE_ERRORS):
        definitions = parsed(text)
        if is_flat and isinstance(definitions, dict) and isinstance(listed := unflattened(definitions), list):
            definitions = [value_at(each, ["tool", "json_schema"]) or each for each in listed]
        schemas, is_whole = offer_of(definitions)
        # A limit on the number of attributes cuts a flattened list without a sign.
        return as_text([schemas, is_whole and not is_flat]) if schemas else None
    return None


def with_schemas(spans: pl.DataFrame) -> pl.DataFrame:
    if not has_any(spans, "offer"):
        return spans
    distinct, places = _distinct(spans["offer"])
    decoded = [Offer(*msgspec.json.decode(text)) for text in distinct]
    entries = [(at, *tool, offer.is_whole) for at, offer in enumerate(decoded) for tool in offer.schemas.items()]
    tools = pl.DataFrame(entries, _ENTRIES, orient="row").with_row_index("entry")
    rows = spans.select("role", "label", "asked", "t0", agent=agent_of(spans), offer=places)
    rows = rows.with_row_index("row").sort("t0", maintain_order=True)
    calls = rows.filter(role="tool").select("row", "agent", "label", "t0")
    models = rows.filter(role="model").select("agent", "t0", "asked", "offer")
    changes = models.filter(pl.col("offer").ne_missing(pl.col("offer").shift().over("agent")))
    named = changes.join(tools.select("offer", "label", "entry"), on="offer", maintain_order="left")
    named = named.select("agent", "label", "t0", "entry", naming="offer")
    calls = calls.join_asof(named, on="t0", by=["agent", "label"], check_sortedness=False)
    calls = calls.join_asof(models, on="t0", by="agent", check_sortedness=False)
    # A program may call tools too, so only one that the model is known to have asked for can be absent.
    is_absent = pl.col("offer").is_in(tools.filter("is_whole")["offer"].implode())
    is_absent &= pl.col("offer").ne_missing(pl.col("naming")) & (pl.col("asked") == pl.col("label").cast(pl.String))
    entry = calls.select(pl.when(is_absent).then(len(tools)).otherwise("entry").cast(pl.UInt32)).to_series()
    schemas = tools["schema"].append(pl.Series(["absent"])).gather(entry.clear(len(spans)).scatter(calls["row"], entry))
    return spans.with_columns(pl.col(DATA + SCHEMA).fill_null(schemas))
