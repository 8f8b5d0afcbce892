"""What `tracekit stats` prints, in each format."""

from tracekit.analyses.metrics import group_totals, refusals
from tracekit.analyses.views import analyse, overview
from tracekit.render.csv_output import csv_text
from tracekit.render.json_output import document, with_iso_times
from tracekit.render.stats_text import refusals_text, stats_text
from tracekit.render.style import Style
from tracekit.results.results import Results


def stats_output(results: Results, view: str | None, by: str | None, form: str, paint: Style) -> str:
    if form == "csv":
        return csv_text(with_iso_times(analyse(results, view or "states", by)))
    summary, views = overview(results, view, by)
    refused = refusals(results.main)
    if form == "json":
        return document(
            summary=summary, **{name: with_iso_times(each) for name, each in views.items()}, refusals=refused
        )
    text = stats_text(summary, views, group_totals(results).rows(named=True) if by else [], by, paint)
    return text if view or refused.is_empty() else f"{text}\n\n{refusals_text(refused, paint)}"
