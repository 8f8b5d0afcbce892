"""Spans to activities: what depends on a span's place in its trace."""

import polars as pl

from tracekit.frames import changed_where, has_any, left_join
from tracekit.read.diagnostics import ReadDiagnostics
from tracekit.rules.keys import Trace
from tracekit.steps.activities import ERROR, RUN, TOKEN_KINDS, completed
from tracekit.steps.events.record import count_refusals
from tracekit.steps.spans.arguments import with_argument_gaps, with_requested_arguments
from tracekit.steps.spans.attempts import with_earlier_attempts
from tracekit.steps.spans.calls import with_calls
from tracekit.steps.spans.continuations import with_continuations
from tracekit.steps.spans.duplicates import without_duplicate_calls
from tracekit.steps.spans.journals import with_journal_steps
from tracekit.steps.spans.limits import with_limits
from tracekit.steps.spans.lost import with_lost_results
from tracekit.steps.spans.nodes import with_nodes, with_nodes_around_calls
from tracekit.steps.spans.offers import with_schemas
from tracekit.steps.spans.replays import in_trace_order, without_replays
from tracekit.steps.spans.replies import with_replies, with_shared_user_text
from tracekit.steps.spans.resumptions import resumed, with_runs
from tracekit.steps.tree import holding, marked, nearest, nearest_or_self, without_cycles

_ROLE = pl.col("role")


def span_activities(spans: pl.DataFrame, trace: Trace, diagnostics: ReadDiagnostics) -> pl.DataFrame:
    spans = _deduplicated(spans, diagnostics)
    diagnostics.partial_traces += _partial_traces(spans)
    spans = without_replays(with_continuations(spans, diagnostics), diagnostics)
    spans = with_calls(spans, trace, diagnostics)
    spans = with_requested_arguments(with_earlier_attempts(with_journal_steps(spans), diagnostics))
    spans = _with_parents(with_nodes_around_calls(spans))
    spans = without_duplicate_calls(with_nodes(spans))
    spans = resumed(with_runs(_without_refused(spans, diagnostics), trace))
    spans = with_argument_gaps(_with_actors(_after_handoffs(spans)))
    spans = with_replies(with_shared_user_text(spans))
    spans = with_schemas(with_lost_results(with_limits(_with_run_status(_with_cohorts(spans)))))
    return completed(_with_innermost_usage(spans))


def _deduplicated(spans: pl.DataFrame, diagnostics: ReadDiagnostics) -> pl.DataFrame:
    """The spans in an order that does not depend on the files, without those that were delivered again."""
    files = pl.Series(diagnostics.files, dtype=pl.String)
    own = pl.col("trace")
    if spans.select((own.is_null() | own.str.starts_with("#")).any()).item():
        file = files.gather(spans["file"])
        own = pl.when(own.str.starts_with("#")).then(pl.lit(file) + own).otherwise(own.fill_null(file))
    spans = spans.with_columns(trace=own.cast(RUN))
    key = _in_trace("id")
    if spans.select(key.drop_nulls().n_unique()).item() < spans["id"].count():
        # A span may be sent when it starts and again when it ends, so the copy that knows most is kept.
        ranked = spans.with_row_index("row").sort(
            "end", pl.col("status") != "ok", "tokens", descending=True, nulls_last=True, maintain_order=True
        )
        duplicate = marked(ranked.filter(key.is_not_null() & ~key.is_first_distinct())["row"], len(spans))
        diagnostics.skip(int(duplicate.sum()), "span", "delivered again")
        spans = spans.filter(~duplicate)
    length = pl.col("end") - pl.col("start")
    spans = spans.with_columns(t0="start", t1=pl.coalesce("end", "start"), duration=length, incomplete=length.is_null())
    if not spans["timed"].all():
        spans = spans.with_columns(pl.when("timed").then(pl.col("start", "end", "duration")))
    # Spans of no length at one instant keep the order of their file.
    return in_trace_order(spans, -pl.col("t1"), pl.when(pl.col("duration") > 0).then("id"))


def _in_trace(ids: str) -> pl.Expr:
    """An id means something only with its trace. One number for both is faster to compare."""
    return (pl.col(ids) ^ pl.col("trace").to_physical().hash()).alias("key")


def _partial_traces(spans: pl.DataFrame) -> int:
    """One span without its parent is usual: the caller may be a service that is traced elsewhere."""
    orphans = spans["trace"].filter(spans.select(~_in_trace("parent").is_in(_in_trace("id").implode())).to_series())
    return orphans.filter(orphans.is_duplicated()).n_unique() if len(orphans) > 1 else 0


def _with_parents(spans: pl.DataFrame) -> pl.DataFrame:
    known = spans.select(_in_trace("id")).with_row_index("row")
    found = left_join(spans.select(_in_trace("parent")), known, "key")
    return spans.with_columns(is_root=pl.col("parent").is_null(), parent=without_cycles(found["row"]))


def _without_refused(spans: pl.DataFrame, diagnostics: ReadDiagnostics) -> pl.DataFrame:
    """A framework opens a tool's span before a guard can refuse the call."""
    if not has_any(spans, "refused"):
        return spans
    count_refusals(spans.drop_nulls("refused"), "refused", diagnostics)
    around = nearest(spans["parent"], spans["role"].is_not_null())
    is_own = (_ROLE.gather(around) == "tool") & (pl.col("label").gather(around) == pl.col("refused"))
    never_ran = marked(around.filter(spans.select(is_own).to_series()), len(spans))
    return spans.with_columns(pl.when(~never_ran).then(pl.col("role", "name")))


def _after_handoffs(spans: pl.DataFrame) -> pl.DataFrame:
    """Some frameworks run the agent that takes over inside the one that handed over, whose turn has ended."""
    if not (spans["role"] == "handoff").any():
        return spans
    is_agent = spans["role"] == "agent"
    sender = nearest(spans["parent"], is_agent | (spans["role"] == "tool"))
    handed_at = pl.when(_ROLE == "handoff").then("t0").min().over(pl.lit(sender))
    takes_over = is_agent & is_agent.gather(sender) & spans.select(pl.col("t0") >= handed_at).to_series()
    takes_over = takes_over.fill_null(False)
    if not takes_over.any():
        return spans
    first_sender = nearest(spans["parent"], is_agent & ~takes_over)
    turns = spans.select(sender=sender, at="t0").filter(takes_over).group_by("sender").agg(pl.col("at").min())
    ends_at = spans["t1"].clone().scatter(turns["sender"], turns["at"])
    return spans.with_columns(
        *changed_where(takes_over, parent=pl.col("parent").gather(first_sender)),
        *changed_where(marked(turns["sender"], len(spans)), end=ends_at, duration=ends_at - pl.col("t0")),
        t1=ends_at,
    )


def _with_actors(spans: pl.DataFrame) -> pl.DataFrame:
    agent = nearest_or_self(spans["parent"], spans["role"] == "agent")
    return spans.with_columns(actor=pl.coalesce("actor", pl.col("label").gather(agent), "agent"))


def _with_cohorts(spans: pl.DataFrame) -> pl.DataFrame:
    """The nodes of one superstep overlap whatever the clock says, and so does what they call."""
    batch = pl.when(pl.col("batch").is_not_null()).then(pl.struct("trace", "batch").hash())
    if not has_any(spans, "round"):
        return spans.with_columns(cohort=batch, lane="last_attempt") if has_any(spans, "batch") else spans
    node = nearest_or_self(spans["parent"], spans["round"].is_not_null() & spans["role"].is_not_null())
    graph = pl.struct("trace", "parent", "round").hash()
    return spans.with_columns(
        cohort=pl.coalesce(batch, graph.gather(node)), lane=pl.coalesce(pl.col("visit").gather(node), "last_attempt")
    )


def _with_run_status(spans: pl.DataFrame) -> pl.DataFrame:
    """A run fails with the root or outermost agent of its latest trace, or at a limit. An interrupt pauses it."""
    status = pl.col("status")
    if not ((spans["status"] != "ok") | spans["gave_up"]).any():
        return spans
    is_agent_or_workflow = spans["role"].is_in(["agent", "workflow"]).fill_null(False)
    may_fail_it = (status == "error") & (is_agent_or_workflow | pl.col("is_root"))
    if not spans.select((may_fail_it | (status == "interrupted") | pl.col("gave_up")).any()).item():
        return spans
    spans = spans.with_columns(
        outermost=is_agent_or_workflow & nearest(spans["parent"], spans["role"].is_not_null()).is_null()
    )
    outermost = pl.col("outermost")
    # A call that is a trace of its own is one step, and says nothing of the others.
    is_root = pl.col("is_root") & (is_agent_or_workflow | (_ROLE.is_null() & pl.col("name").is_not_null()))
    last_outermost = outermost & (pl.col("t1") == pl.when(outermost).then("t1").max().over("run"))
    last_root = is_root & (pl.col("t0") == pl.when("is_root").then("t0").max().over("run"))
    in_last_trace = pl.col("t1") >= pl.col("t0").min().over("trace").max().over("run")
    failed = (status == "error") & (last_root | last_outermost)
    paused = (status == "interrupted") & _ROLE.is_not_null() & in_last_trace
    # A sub-agent's limit is a failure of the tool that it ran in, at most.
    gave_up = pl.col("gave_up") & in_last_trace & nearest_or_self(spans["parent"], spans["role"] == "tool").is_null()
    gave_up &= pl.col("t1") >= pl.when(_ROLE.is_in(["tool", "model"])).then("t0").max().over("run").fill_null(0)
    return spans.with_columns(
        run_status=pl.when(gave_up).then(ERROR).when(failed | paused).then(status), gave_up=gave_up
    )


def _with_lost_parents(spans: pl.DataFrame) -> pl.Series:
    """A span whose parent never arrived still lies inside its trace's root."""
    is_lost = pl.col("parent").is_null() & ~pl.col("is_root")
    if not spans.select(is_lost.any()).item():
        return spans["parent"]
    rows = spans.select("trace", "parent", "is_root", "role", "t0", "t1").with_row_index("row")
    # An agent's total is the one that repeats, so the last agent to begin around the span is the better guess.
    is_around = (pl.col("is_root") | (pl.col("role") == "agent")) & (pl.col("role").ne_missing("model"))
    is_attached = rows["is_root"].gather(nearest_or_self(rows["parent"], rows["parent"].is_null()))
    around = rows.filter(is_around, is_attached).select("trace", "t0", outer="row", until="t1").sort("t0", "outer")
    lost = rows.filter(is_lost).sort("t0").join_asof(around, on="t0", by="trace", check_sortedness=False)
    root = around.group_by("trace").agg(root=pl.col("outer").first())
    outer = pl.when(pl.col("t0") <= pl.col("until")).then("outer").otherwise("root")
    lost = lost.join(root, on="trace").select("row", outer)
    return spans["parent"].clone().scatter(lost["row"], lost["outer"])


def _with_innermost_usage(spans: pl.DataFrame) -> pl.DataFrame:
    """Tokens and cost stay on the innermost spans that report them."""
    parent = _with_lost_parents(spans)
    if has_any(spans, "tokens"):
        counts = pl.when(~holding(parent, spans["tokens"] > 0)).then(pl.col("tokens", *TOKEN_KINDS))
        named = nearest_or_self(parent, spans["model"].is_not_null())
        spans = spans.with_columns(counts, pl.col("model").gather(named))
    if has_any(spans, "cost"):
        spans = spans.with_columns(cost=pl.when(~holding(parent, spans["cost"] > 0)).then("cost"))
    return spans
