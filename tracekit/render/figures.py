"""Each analysis as a Plotly figure."""

import html
from collections.abc import Callable
from functools import partial

import plotly.graph_objects as go
import polars as pl
from plotly.subplots import make_subplots

from tracekit.analyses.views import analyse, remarks
from tracekit.render.formatting import SCORE_HEADS, cell, commonest, main_failures, main_states, path_lines
from tracekit.render.style import short_id
from tracekit.results.results import Results
from tracekit.wording import clipped, count, percent, visible

# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00")
_MAX_ROWS = 15
_COUNT_SUFFIX = " known"
"""Ends the name of a column that tells how many runs a mean is of."""
# For each view, the column and the title of each panel.
_PANELS = {
    "states": {"visits": "visits", "total_ms": "total time", "p50_ms": "p50", "p95_ms": "p95", "retries": "retries"}
    | {"errors": "errors", "tokens": "tokens", "cost": "cost", "peak_concurrency": "peak at once"},
    "transitions": {"count": "count", "illegal": "illegal", "errors": "errors", "total_ms": "time"},
    "paths": {"share": "share of runs", "p50_ms": "p50", "failure_rate": "failed"},
    "trials": SCORE_HEADS,
    "flaky": {"passes": "passes", "trials": "trials"},
    "contrast": {"passed_share": "of passed runs", "failed_share": "of failed runs"},
    "errors": {"count": "count", "runs": "runs"},
    "runs": {"steps": "steps", "retries": "retries", "errors": "error findings", "duration_ms": "time"}
    | {"tokens": "tokens", "cost": "cost"},
}
_MEAN_FORMATS = {"retries": ",.2f", "errors": ",.2f", "tokens": ",.0f"}


def figure(results: Results, view: str, by: str | None = None) -> go.Figure:
    frame, groups = analyse(results, view), {"": ""}
    if by:
        # A legend has the size of each group, without which their counts do not compare.
        sizes = results.main.runs["group"].value_counts().sort("count", "group", descending=[True, False])
        groups = {name: f"{name} ({count(runs, 'run')})" for name, runs in sizes.rows() if name in frame["group"]}
    kept = dict(sorted(list(groups.items())[: len(_COLOURS)]))
    label = pl.col("group").replace_strict(kept, default=None, return_dtype=pl.String) if by else pl.lit("")
    frame = frame.with_columns(group=label).drop_nulls("group")
    title, draw = _VIEWS[view]
    drawn, cut = draw(frame, list(kept.values())) if len(frame) else (_empty_figure(view), "")
    said = [] if by else remarks(results, view, frame)[: 2 if view == "contrast" else 1]
    subtitle = "; ".join(filter(None, [*map(_escape, said), cut, _top_note(len(kept), len(groups), "groups")]))
    title += f", by {_escape(by)}" if by else ""
    return drawn.update_layout(
        template="plotly_white",
        title={"text": title, "subtitle": {"text": subtitle}, "x": 0.01, "y": 1, "pad": {"t": 30}},
        margin={"t": 100, "b": 40, "r": 20},
        showlegend=bool(by) and view != "failures",
        legend={"orientation": "h", "y": 0, "yanchor": "top"},
    )


def _escape(text: str) -> str:
    """Plotly reads tags in any text, and TeX between dollar signs."""
    return html.escape(visible(text), quote=False).replace("$", "&#36;")


def _top_note(shown: int, of: int, noun: str) -> str:
    return f"the top {shown} of {of:,} {noun}" if shown < of else ""


def _empty_figure(view: str) -> go.Figure:
    drawn = go.Figure(layout={"height": 200, "xaxis": {"visible": False}, "yaxis": {"visible": False}})
    return drawn.add_annotation(text=f"no {view}", showarrow=False, font={"size": 16})


def _states(frame: pl.DataFrame, groups: list[str]) -> tuple[go.Figure, str]:
    keys = commonest(main_states(frame, _MAX_ROWS), "state", "total_ms" if frame["total_ms"].sum() else "visits")
    panels = {k: title for k, title in _PANELS["states"].items() if k != "peak_concurrency" or (frame[k] > 1).any()}
    labels = {key: _escape(clipped(key, 40)) for key in keys}
    return _bars(frame, "state", labels, panels, groups), _top_note(len(labels), frame["state"].n_unique(), "states")


def _moves(frame: pl.DataFrame, groups: list[str]) -> tuple[go.Figure, str]:
    frame = frame.with_columns(move=pl.col("from") + " \u2192 " + pl.col("to"))
    keys = commonest(frame, "move", "count")
    labels = {key: _escape(clipped(key, 70)) for key in keys[:_MAX_ROWS]}
    return _bars(frame, "move", labels, _PANELS["transitions"], groups), _top_note(len(labels), len(keys), "moves")


def _paths(frame: pl.DataFrame, groups: list[str]) -> tuple[go.Figure, str]:
    # Groups take turns, so that the paths of one do not fill the figure.
    keys = frame.sort(pl.int_range(pl.len()).over("group"), "group")["path"].unique(maintain_order=True).to_list()
    labels = {key: "<br>".join(map(_escape, path_lines(key, 70, 3))) for key in keys[:10]}
    return _bars(frame, "path", labels, _PANELS["paths"], groups), _top_note(len(labels), len(keys), "paths")


def _runs(frame: pl.DataFrame, groups: list[str]) -> tuple[go.Figure, str]:
    measures = pl.col(list(_PANELS["runs"]))
    known = pl.when(measures.count().is_between(1, pl.len() - 1)).then(measures.count())
    means = frame.group_by("group").agg(measures.mean(), known.name.suffix(_COUNT_SUFFIX), row=pl.lit(""))
    if not means.select(pl.sum_horizontal(measures).sum()).item():
        return _empty_figure("steps"), ""
    is_partial = means.select(pl.sum_horizontal(f"^.*{_COUNT_SUFFIX}$").sum()).item()
    note = "in brackets, the runs that have the figure, where not all do" if is_partial else ""
    return _bars(means, "row", {"": ""}, _PANELS["runs"], groups), note


def _listed(view: str, label: pl.Expr, frame: pl.DataFrame, groups: list[str]) -> tuple[go.Figure, str]:
    """The first rows of a view, with all panels on one scale."""
    frame, panels = frame.with_columns(row=label), _PANELS[view]
    keys = frame.sort(pl.int_range(pl.len()).over("group"), "group")["row"].unique(maintain_order=True).to_list()
    labels = {key: _escape(clipped(key, 80)) for key in keys[:_MAX_ROWS]}
    longest = frame.select(pl.max_horizontal(list(panels)).max()).item()
    if not longest:
        return _empty_figure("run passed"), ""
    drawn = _bars(frame, "row", labels, panels, groups).update_xaxes(range=[0, longest * 1.4])
    return drawn, _top_note(len(labels), len(keys), "rows")


def _bars(
    frame: pl.DataFrame, key: str, labels: dict[str, str], panels: dict[str, str], groups: list[str]
) -> go.Figure:
    """A row for each label, and a panel for each column that has anything to show."""
    frame = frame.filter(pl.col(key).is_in(list(labels)))
    panels = {name: title for name, title in panels.items() if frame[name].sum()}
    drawn = make_subplots(1, len(panels), True, True, horizontal_spacing=0.01, subplot_titles=[*panels.values()])
    # Rows go by number, since Plotly would merge labels that are clipped alike, and read some as dates.
    places = {name: place for place, name in enumerate(labels)}
    for column, name in enumerate(panels, 1):
        for group, colour in zip(groups, _COLOURS, strict=False):
            own = frame.filter(pl.col("group") == group)
            known = own.get_column(name + _COUNT_SUFFIX, default=pl.Series([None] * len(own)))
            words = [_bar_label(name, value, runs) for value, runs in zip(own[name], known, strict=True)]
            bar = _bar(own[name].to_list(), [places[each] for each in own[key]], words, group, colour)
            drawn.add_trace(bar.update(showlegend=column == 1), 1, column)
        drawn.update_xaxes(range=[0, frame[name].max() * (1.2 + 0.14 * len(panels))], col=column)  # type: ignore[operator]
    lines = max(label.count("<br>") + 1 for label in labels.values())
    _as_rows(drawn, list(labels.values()), max(12 + 17 * lines, 8 + 18 * len(groups)))
    for title, axis in zip(drawn.layout.annotations, drawn.select_xaxes(), strict=True):
        title.update(x=axis.domain[0], xanchor="left", font_size=13)
    return drawn


def _bar_label(column: str, value: float | None, runs: int | None) -> str:
    spec = _MEAN_FORMATS.get(column) if isinstance(value, float) else None
    text = "" if not value else format(value, spec) if spec else cell(column, value)
    return _escape(text if runs is None else f"{text} ({runs:,})")


def _bar(values: list[float], places: list[int], words: list[str], group: str, colour: str) -> go.Bar:
    return go.Bar(
        x=values,
        y=places,
        orientation="h",
        text=words,
        textposition="outside",
        constraintext="none",
        cliponaxis=False,
        hoverinfo="text+name",
        hovertext=words,
        name=_escape(group),
        legendgroup=group,
        offsetgroup=group,
        marker_color=colour,
    )


def _as_rows(drawn: go.Figure, labels: list[str], height: int) -> None:
    rows = {"tickvals": list(range(len(labels))), "ticktext": labels, "range": [len(labels) - 0.5, -0.5]}
    drawn.update_yaxes(**rows, showgrid=False, zeroline=False, automargin=True, ticklabelstandoff=8)
    drawn.update_xaxes(visible=False).update_layout(width=1000, height=150 + height * len(labels))


def _failures(frame: pl.DataFrame, groups: list[str]) -> tuple[go.Figure, str]:
    goods, failings, shown = main_failures(frame, _MAX_ROWS, max(4, 12 // len(groups)))
    drawn = make_subplots(1, len(groups), shared_yaxes=True, subplot_titles=list(map(_escape, groups)))
    for column, group in enumerate(groups, 1):
        own = {(row["last_good"], row["first_failing"]): row for row in shown.filter(group=group).rows(named=True)}
        cells = [[own.get((good, failing)) for failing in failings] for good in goods]
        # Shaded by share, so that groups of different sizes compare.
        shares = [[each["share"] if each else 0 for each in row] for row in cells]
        words = [
            [f"{each['runs']:,}<br>{_escape(percent(each['share']))}" if each else "" for each in row] for row in cells
        ]
        heatmap = go.Heatmap(z=shares, text=words, texttemplate="%{text}", textfont={"size": 12}, hoverinfo="text")
        drawn.add_trace(heatmap.update(coloraxis="coloraxis", xgap=3, ygap=3), 1, column)
    _as_rows(drawn, [_escape(clipped(good, 40)) for good in goods], 46)
    names = [_escape(clipped(failing, 30)) for failing in failings]
    drawn.update_xaxes(visible=True, tickvals=list(range(len(names))), ticktext=names, title="first failing state")
    drawn.update_xaxes(showgrid=False, zeroline=False, automargin=True).update_yaxes(title="last good state", col=1)
    shades = {"colorscale": ["#f6f6f6", "#f4a582", "#b2182b"], "cmin": 0, "showscale": False}
    drawn.update_layout(coloraxis=shades, height=drawn.layout.height + 60)
    return drawn, _top_note(len(shown), len(frame), "pairs")


def _outliers(frame: pl.DataFrame, groups: list[str]) -> tuple[go.Figure, str]:
    value, typical = pl.col("value"), pl.col("typical")
    # Measures have different units, so a bar is the factor by which the run is off, either way.
    factor = (pl.max_horizontal(value, typical) / pl.min_horizontal(value, typical)).replace(float("inf"), None)
    ranked = frame.with_columns(factor=factor).sort("factor", "run", descending=[True, False], nulls_last=True)
    each = _MAX_ROWS // frame["measure"].n_unique()
    shown = ranked.filter(pl.int_range(pl.len()).over("measure") < each).sort("measure", maintain_order=True)
    shown = shown.with_columns(length=pl.col("factor").log().pipe(lambda log: log / log.max()).fill_null(1))
    drawn = go.Figure(layout={"barmode": "overlay"})
    for group, colour in zip(groups, _COLOURS, strict=False):
        own = shown.with_row_index().filter(group=group)
        words = list(map(_escape, own["reason"]))
        drawn.add_trace(_bar(own["length"].to_list(), own["index"].to_list(), words, group, colour))
    _as_rows(drawn, [_escape(clipped(short_id(run), 40)) for run in shown["run"]], 28)
    notes = ["bars show the factor from the typical run, on a log scale", _top_note(len(shown), len(frame), "outliers")]
    return drawn.update_xaxes(range=[0, 2.6]), "; ".join(filter(None, notes))


_VIEWS: dict[str, tuple[str, Callable[[pl.DataFrame, list[str]], tuple[go.Figure, str]]]] = {
    "states": ("Time and cost by state", _states),
    "transitions": ("Moves between states", _moves),
    "paths": ("The commonest paths", _paths),
    "failures": ("Where runs go wrong", _failures),
    "outliers": ("Runs far from the rest", _outliers),
    "runs": ("The mean run", _runs),
    "trials": ("The chance that all, or any, of k trials pass", partial(_listed, "trials", pl.format("k = {}", "k"))),
    "flaky": ("Tasks that pass only sometimes", partial(_listed, "flaky", pl.col("task"))),
    "contrast": ("What goes with failure", partial(_listed, "contrast", pl.col("feature"))),
    "errors": ("The commonest errors", partial(_listed, "errors", pl.format("{}: {}", "state", "message"))),
}
