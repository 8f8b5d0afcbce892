"""Activities to steps: pick those of a level, give them their tokens, and put them in order."""

import polars as pl
from msgspec import Struct

from tracekit.conditions.names import ARGS_GAP
from tracekit.frames import has_any, left_join, total
from tracekit.read.batches import Kind
from tracekit.read.diagnostics import ReadDiagnostics
from tracekit.rules.machine import Machine
from tracekit.rules.paths import ATTRIBUTE
from tracekit.steps.activities import DATA, USAGE, per_name
from tracekit.steps.conversation import with_heard
from tracekit.steps.levels import MATCH_COLUMNS, NAME_PARTS, labels_at, named_states
from tracekit.steps.loop import with_loop
from tracekit.steps.order import in_order
from tracekit.steps.tree import holding, marked, nearest, nearest_or_self


class Steps(Struct, frozen=True):
    steps: pl.DataFrame
    """The columns of activities, with `state`, `step`, `declared`, and the activity's position as `row`."""
    runs: pl.DataFrame
    activities: pl.DataFrame
    kind: Kind
    merged: pl.DataFrame
    records: pl.DataFrame
    """Both as in `Ordered`."""
    doubtful_matches: pl.DataFrame
    """The calls for which a `match` may have been unknown. Each has its name as `state`."""
    messages: pl.DataFrame
    """The `run`, `role`, `text` and `actor` of what was said, in each run's order. Empty unless `HEARD` was read."""


def select_steps(
    activities: pl.DataFrame,
    kind: Kind,
    level: str,
    rules: Machine,
    diagnostics: ReadDiagnostics,
    has_roles: bool = False,
) -> Steps:
    """With `has_roles`, some span of the whole input is known to a dialect."""
    if level == "loop":
        activities, derived = with_loop(activities)
        activities = activities.with_columns(role=pl.when(derived | (pl.col("role") != "state")).then("role"))
    activities, messages = with_heard(activities, kind)
    states = named_states(activities, kind, level, rules)
    activities = activities.drop(MATCH_COLUMNS, strict=False) if rules.matches else activities
    declared = per_name(states, lambda state: rules.profile(state).declared, pl.Boolean).fill_null(False)
    if kind == "events" and rules.inner:
        activities = activities.with_columns(parent=_inside_machines(activities, states, declared, rules))
    chosen = _outermost(activities["parent"], states.is_not_null(), declared, level, rules)
    if level == "tools" and (is_alias := chosen & activities["role"].eq_missing("plumbing")).any():
        # The rules know this call by its inner name, so the span with its other name is no second step.
        around = nearest(activities["parent"], activities["role"].is_not_null())
        chosen &= declared | ~marked(around.filter(is_alias), len(chosen))
    frame = activities.with_columns(state=states, declared=declared, chosen=chosen).with_row_index("row")
    if kind == "spans":
        frame = frame.with_columns(run=pl.when(_is_in_run(frame, level, rules, diagnostics, has_roles)).then("run"))
    runs = _runs(frame.drop_nulls("run"))
    if has_any(frame, "parent") or not chosen.all():
        frame = _with_usage(frame)
    is_step = chosen & frame["run"].is_not_null()
    steps = frame if is_step.all() else frame.filter(is_step)
    holds = holding(frame["parent"], is_step).filter(is_step) if rules.is_policy and has_any(steps, "parent") else None
    steps, merged, records = in_order(steps.drop("chosen"), kind, rules, holds)
    doubtful = pl.DataFrame()
    reads_calls = any(condition.reads_a_call for condition in rules.matches.values())
    if reads_calls or (rules.matches and has_any(frame, DATA + ARGS_GAP)):
        doubtful = frame.with_columns(label=labels_at(activities, kind, level))
        doubtful = doubtful.drop_nulls(["run", "label", *([] if reads_calls else [DATA + ARGS_GAP])])
        doubtful = left_join(doubtful, steps.select("row", "step"), "row")
        doubtful = doubtful.with_columns(state="label").sort("t0", "row")
    return Steps(steps, runs, activities, kind, merged, records, doubtful, messages)


def _inside_machines(activities: pl.DataFrame, states: pl.Series, declared: pl.Series, rules: Machine) -> pl.Series:
    """Events do not say what they are inside. An undeclared one belongs to a state with a machine just before it."""
    has_machine = per_name(states, lambda state: rules.is_any(state, rules.inner), pl.Boolean)
    frame = activities.select("run", "parent", "role", declared=declared, has_machine=has_machine).with_row_index("row")
    frame = frame.with_columns(latest=pl.when("declared").then("row").forward_fill().over("run"))
    inside = pl.col("has_machine").gather("latest") & ~pl.col("declared") & pl.col("role").is_in(["state", "node"])
    return frame.select(pl.when(inside).then("latest").otherwise("parent")).to_series()


def _outermost(parent: pl.Series, candidate: pl.Series, declared: pl.Series, level: str, rules: Machine) -> pl.Series:
    if parent.null_count() == len(parent):
        return candidate
    kept = declared | (candidate & ~holding(parent, declared))
    outermost = kept & nearest(parent, kept).is_null()
    if not rules.is_policy:
        return outermost
    if level == "tools":  # The call that starts a sub-agent is a step, whatever that agent calls.
        return candidate
    # A node's time includes that of the nodes inside it, while a sub-agent's calls are work of their own.
    return outermost | declared if level == "nodes" else kept


def _is_in_run(
    frame: pl.DataFrame, level: str, rules: Machine, diagnostics: ReadDiagnostics, has_roles: bool
) -> pl.Series:
    """Health checks and the like are no runs, and nor is what lacks the field that makes a run."""
    diagnostics.skip(frame["run"].filter(frame["chosen"]).null_count(), "step", f"with no `{rules.trace.run}`")
    is_sign = pl.col("role").is_not_null()
    level = "spans" if level == NAME_PARTS else level
    if level != "spans" or rules.states or rules.trace.level is not None or not has_roles:
        is_sign |= pl.col("declared" if level == "spans" and rules.states else "chosen")
    kept = frame.select(is_sign.any().over("run") & pl.col("run").is_not_null()).to_series()
    lacks = f"`{level.removeprefix(ATTRIBUTE)}`" if level.startswith(ATTRIBUTE) else "model, agent, tool or step"
    diagnostics.skip(frame["run"].filter(~kept).drop_nulls().n_unique(), "trace", f"with no {lacks}")
    return kept


def _runs(frame: pl.DataFrame) -> pl.DataFrame:
    last_sign = pl.max_horizontal("start", "end") if has_any(frame, "end") else pl.col("start")
    present = [name for name in (*USAGE, "run_status") if has_any(frame, name)]
    # Rows that stand together are grouped without a hash table.
    codes = frame["run"].to_physical().alias("code")
    runs = frame.group_by(codes.set_sorted() if codes.is_sorted() else codes).agg(
        pl.col("run").first(),
        pl.col("start").min(),
        pl.col("file", "line").first(),
        *(pl.col(name).min() if name == "run_status" else total(name) for name in present),
        end=last_sign.max(),
        unpriced=pl.col("unpriced").any() if has_any(frame, "unpriced") else False,
    )
    return runs.drop("code").with_columns(
        pl.lit(None, frame.schema[name]).alias(name) for name in (*USAGE, "run_status") if name not in present
    )


def _with_usage(frame: pl.DataFrame) -> pl.DataFrame:
    """A call's tokens belong to the step around it, and else to the step after it."""
    counted = [name for name in USAGE if has_any(frame, name)]
    if not counted:
        return frame
    payers = frame.select("run", "t0", "role", *counted, owner=nearest_or_self(frame["parent"], frame["chosen"]))
    payers = payers.filter(pl.any_horizontal(pl.col(counted).is_not_null()))
    loose = payers.filter(pl.col("owner").is_null(), pl.col("role") == "model").drop("owner").sort("t0")
    following = frame.filter("chosen").select("run", "t0", owner="row").sort("t0", maintain_order=True)
    loose = loose.join_asof(following, on="t0", by="run", strategy="forward", check_sortedness=False)
    sums = pl.concat([payers, loose]).drop_nulls("owner").group_by(row="owner").agg(map(total, counted))
    return left_join(frame.drop(counted), sums, "row")
