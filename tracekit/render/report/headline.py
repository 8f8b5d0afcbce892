"""The few figures at the top of the page. They cover every run."""

from typing import NamedTuple

import polars as pl

from tracekit.wording import count, duration, money, percent


class Headline(NamedTuple):
    label: str
    value: str
    detail: str


def outcomes(runs: pl.DataFrame) -> dict[str, int]:
    counts = dict(runs["outcome"].value_counts().rows())
    return {name: counts[name] for name in ("succeeded", "failed", "paused", "unfinished") if name in counts}


def rates(runs: pl.DataFrame, checked: bool) -> list[Headline]:
    """What the traces do not record is left out, not shown as zero."""
    size = len(runs)
    shown = [Headline("Runs", f"{size:,}", count(int(runs["steps"].sum()), "step"))]
    if not size:
        return shown
    if checked:
        bad = int((runs["errors"] > 0).sum())
        shown.append(Headline("Break the rules", percent(bad / size), count(bad, "run")))
    retried = int((runs["retries"] > 0).sum())
    shown.append(
        Headline("Need a retry", percent(retried / size), count(int(runs["retries"].sum()), "retry", "retries"))
    )
    median, slow = (runs["duration_ms"].quantile(share, "linear") for share in (0.5, 0.95))
    if median is not None and slow is not None:
        shown.append(Headline("Median time", duration(median), f"p95 {duration(slow)}"))
    if known := runs["tokens"].count():
        tokens = int(runs["tokens"].sum())
        shown.append(Headline("Tokens", f"{tokens:,}", f"{tokens / known:,.0f} a run"))
    if known := runs["cost"].count():
        cost = float(runs["cost"].sum())
        shown.append(Headline("Cost", money(cost), f"{money(cost / known)} a run"))
    return shown
