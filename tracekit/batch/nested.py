"""How steps inside other steps are shown. A step leads to those inside it, and is not parallel to them."""

import polars as pl

from tracekit.batch.links import Linked, link
from tracekit.frames import has_any, places_of, positions
from tracekit.rules.machine import Machine
from tracekit.steps.activities import before
from tracekit.steps.select import Steps
from tracekit.steps.tree import marked, nearest

NESTING = {
    "opens_wave": pl.Boolean,  # It is not parallel to the steps before it. Null leaves that to the times.
    "recurs_in": pl.UInt32,  # The closest step around it that has the same state.
}


def as_shown(steps: pl.DataFrame, other_sources: pl.DataFrame, selected: Steps, rules: Machine, moves: bool) -> Linked:
    """Linked steps, once they are judged, with the columns of `NESTING`. Only a policy sees steps at any depth.

    Without `moves`, no output shows where a policy's step came from, so that is left as it was judged, and none
    shows how many of a state run at once.
    """
    holder = _holders(steps, selected) if rules.is_policy and has_any(selected.steps, "parent") else None
    if holder is None or not holder.count():
        return Linked(
            steps.with_columns(pl.lit(None, kind).alias(name) for name, kind in NESTING.items()), other_sources
        )
    # For its place in the order, a step ends where the first one inside it begins.
    inner_starts = steps.select("t0", position=holder).drop_nulls().group_by("position").agg(until=pl.col("t0").min())
    until = inner_starts["until"][places_of(inner_starts["position"], len(steps))]
    cut = selected.steps.with_columns(t1=pl.coalesce(until, "t1").clip(pl.col("t0")))
    relinked, other_sources = link(cut, rules) if moves else (steps, other_sources)
    steps = steps.with_columns(
        relinked["from"],
        opens_wave=_wave_starts(cut, holder),
        recurs_in=steps["step"].gather(_same_state(holder, steps["state"])) if moves else pl.lit(None, pl.UInt32),
    )
    return Linked(steps, other_sources)


def _holders(steps: pl.DataFrame, selected: Steps) -> pl.Series:
    """For each step, the position of the closest step around it."""
    parent = selected.activities["parent"]
    position = parent.clear(len(parent)).scatter(steps["row"], positions(len(steps)))
    holder = position.gather(nearest(parent, position.is_not_null()).gather(steps["row"]))
    return holder.set((steps["run"].gather(holder) != steps["run"]).fill_null(False), None)


def _wave_starts(steps: pl.DataFrame, holder: pl.Series) -> pl.Series:
    opens = steps.select((pl.col("t0") >= before(pl.col("t1").cum_max().over("run"))).fill_null(True)).to_series()
    pairs = pl.DataFrame({"inner": positions(len(steps)), "outer": holder}).drop_nulls()
    pairs = pairs.select(first=pl.min_horizontal(pl.all()), last=pl.max_horizontal(pl.all()))
    # A third step may tie the two into one wave. One split often parts several such pairs, so it is tried first.
    for splits in (pl.col("last").min().over("wave"), pl.col("last")):
        wave = opens.cum_sum()
        tied = pairs.with_columns(wave=wave.gather(pairs["last"])).filter(wave.gather(pairs["first"]) == pl.col("wave"))
        opens |= marked(tied.select(splits).to_series(), len(steps))
    return opens


def _same_state(holder: pl.Series, states: pl.Series) -> pl.Series:
    around, open_rows = holder.clone(), holder.is_not_null().arg_true()
    while len(open_rows := open_rows.filter(states.gather(around.gather(open_rows)) != states.gather(open_rows))):
        around.scatter(open_rows, holder.gather(around.gather(open_rows)))
    return around
