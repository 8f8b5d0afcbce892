"""Cost for the model calls that recorded none, from the price list of `genai-prices`."""

import re
from datetime import UTC, datetime, timedelta

import polars as pl

from tracekit.frames import has_any
from tracekit.model import SECOND
from tracekit.steps.activities import TOKEN_KINDS
from tracekit.steps.tree import marked, nearest_or_self

_DAY = 86_400 * SECOND
# Prices are linear in tokens, but for steps at round input sizes. Calls between two such sizes share their rates.
_TIER = 8000
# Without a provider, the list finds a model only by how its name begins, which misses Bedrock's ids and embeddings.
_EMBEDDING_PROVIDERS = ("openai", "google", "cohere", "mistral", "voyageai")
_BEDROCK_ID = re.compile(r"(?:[a-z-]+\.)?[a-z][a-z0-9]+\.[a-z]")


def priced(activities: pl.DataFrame) -> tuple[pl.DataFrame, dict[str, int]]:
    """The activities with their cost, and the number of calls to each model that has no price."""
    if not has_any(activities, "model") or not has_any(activities, "input_tokens"):
        return activities, {}
    recorded = nearest_or_self(activities["parent"], activities["cost"].is_not_null()).is_not_null()
    calls = (
        activities.with_row_index("row")
        .filter(~recorded, pl.col("model").is_not_null(), pl.col("input_tokens").is_not_null())
        .select("row", "model", pl.col(TOKEN_KINDS).fill_null(0), day=(pl.col("start") // _DAY).fill_null(-1))
        .with_columns(tier=(pl.col("input_tokens") - 1).clip(0) // _TIER)
    )
    if calls.is_empty():
        return activities, {}
    kinds = calls.select("model", "day", "tier").unique()
    columns = dict.fromkeys(("fixed", *(f"per_{name}" for name in TOKEN_KINDS)), pl.Float64)
    rates = pl.DataFrame([_rates(*kind) for kind in kinds.rows()], columns, orient="row")
    calls = calls.join(kinds.hstack(rates), on=["model", "day", "tier"])
    cost = sum((pl.col(name) * pl.col(f"per_{name}") for name in TOKEN_KINDS), start=pl.col("fixed")).clip(0)
    costs = activities["cost"].clone().scatter(calls["row"], calls.select(cost).to_series())
    unpriced = calls.filter(pl.col("fixed").is_null())
    activities = activities.with_columns(costs, unpriced=marked(unpriced["row"], len(activities)))
    return activities, dict(unpriced["model"].value_counts().rows())


def _rates(model: str, day: int, tier: int) -> tuple[float | None, ...]:
    import genai_prices

    when = datetime(1970, 1, 1, 12, tzinfo=UTC) + timedelta(days=day) if day >= 0 else None
    size, step = tier * _TIER + _TIER // 2, 1000

    def price(name: str, provider: str | None, **more: int) -> float:
        usage = genai_prices.Usage(**{"input_tokens": size, "output_tokens": 0, **more})
        return float(
            genai_prices.calc_price(usage, name, provider_id=provider, genai_request_timestamp=when).total_price
        )

    names = dict.fromkeys([model, model.rpartition("/")[2], model.rpartition(":")[2], model.partition(":")[2]])
    for name, provider in ((each, provider) for each in names for provider in _providers(each)):
        try:
            base = price(name, provider)
        except (LookupError, ValueError):
            continue
        more = dict.fromkeys(TOKEN_KINDS, step) | {"input_tokens": size + step}
        rates = [(price(name, provider, **{kind: more[kind]}) - base) / step for kind in TOKEN_KINDS[:-1]]
        # One-hour writes are among the cache writes, so their rate is what they cost beyond those.
        for_an_hour = price(name, provider, cache_write_tokens=step, cache_write_1h_tokens=step)
        rates.append((for_an_hour - base) / step - rates[-1])
        return base - rates[0] * size, *rates
    return (None,) * (1 + len(TOKEN_KINDS))


def _providers(name: str) -> tuple[str | None, ...]:
    if _BEDROCK_ID.match(name):
        return None, "aws"
    return (None, *_EMBEDDING_PROVIDERS) if "embed" in name or "voyage" in name else (None,)
