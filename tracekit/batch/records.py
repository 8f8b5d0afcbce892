"""The steps as rules judge them: a row for each record, so that a merged step has several."""

from collections.abc import Iterable
from functools import cached_property

import polars as pl

from tracekit.frames import places_of
from tracekit.rules.machine import Machine
from tracekit.rules.transitions import TransitionKind
from tracekit.steps.activities import before, in_time_order, per_name

SUCCEEDED = (pl.col("status") == "ok") & ~pl.col("incomplete").fill_null(False)
SURELY_SUCCEEDED = SUCCEEDED & pl.col("unclear").is_null()
OVERLAPS = (pl.col("t0") < before(pl.col("t1"))).fill_null(False)


def fitting(states: pl.Series, machine: Machine, names: Iterable[str]) -> pl.Series:
    wanted = tuple(names)
    return per_name(states, lambda state: machine.is_any(state, wanted), pl.Boolean).fill_null(False)


class Records:
    """`position` is that of the step, and `index` that of the record. `repeats` is true from a step's second record."""

    def __init__(self, steps: pl.DataFrame, other_sources: pl.DataFrame, parts: pl.DataFrame, machine: Machine) -> None:
        self.machine, self._other_sources, self.is_merged = machine, other_sources, not parts.is_empty()
        self._group_rows: dict[str, pl.DataFrame] = {}
        if self.is_merged:
            shared = steps.drop(set(parts.columns) - {"row"}, strict=False)
            steps = shared.join(parts, on="row", maintain_order="left_right").with_row_index("index")
            self.rows = steps.with_columns(repeats=~pl.col("position").is_first_distinct())
        else:
            self.rows = steps.with_columns(index="position", repeats=False)

    @cached_property
    def misplaced(self) -> pl.DataFrame:
        kind, was = pl.col("transition_kind"), pl.col("was") if "was" in self.rows.columns else pl.lit(None)
        is_faulty = (kind == TransitionKind.ILLEGAL.value) | (kind == TransitionKind.PAST_FAILURE.value)
        return self.rows.filter(is_faulty | was.is_not_null()).filter(~pl.col("repeats"))

    @cached_property
    def has_overlaps(self) -> bool:
        return bool(self.rows.select(OVERLAPS.any()).item())

    @cached_property
    def _clocks(self) -> pl.DataFrame:
        rows, index = self.rows, pl.col("index").cast(pl.Int64)
        if self.has_overlaps:
            order = places_of(in_time_order(rows), 2 * len(rows)).cast(pl.Int64)
            clocks = pl.DataFrame({"opened": order[: len(rows)], "ended": order[len(rows) :]})
        else:
            clocks = rows.select(opened=index * 2, ended=index * 2 + 1)
        return clocks.with_columns(began=pl.when(~rows["repeats"]).then("opened").forward_fill())

    def with_clocks(self, rows: pl.DataFrame) -> pl.DataFrame:
        """`opened` and `ended` number the records' beginnings and ends, run after run. `began` is that of the step."""
        return rows.with_columns(self._clocks[rows["index"]])

    def among(self, names: Iterable[str]) -> pl.DataFrame:
        return self.rows if "*" in names else self.rows.filter(fitting(self.rows["state"], self.machine, names))

    def visits(self, rows: pl.DataFrame, group: str | None) -> pl.Series:
        """The position of the step that began each row's visit to the group, or else its own."""
        if group not in self.machine.groups:
            return rows["position"]
        members = self.group_rows(str(group)).filter("member").select("index", "visit")
        found = rows.select("index").join(members, on="index", how="left", maintain_order="left")
        return found["visit"].fill_null(rows["position"])

    def group_rows(self, group: str) -> pl.DataFrame:
        """The group's steps and those that leave it, with `visit`. A step on another branch does not end a visit."""
        if group not in self._group_rows:
            rows, machine, others = self.rows, self.machine, self._other_sources
            joins = others.filter(fitting(others["from"], machine, [group]))["position"]
            member = fitting(rows["state"], machine, [group])
            leaves = fitting(rows["from"], machine, [group]) | rows["position"].is_in(joins.implode())
            enters = pl.col("member") & ~before(pl.col("member")).fill_null(False)
            rows = self.with_clocks(rows.with_columns(member=member).filter(member | leaves))
            self._group_rows[group] = rows.with_columns(
                visit=pl.when(enters).then("position").forward_fill().over("run")
            )
        return self._group_rows[group]

    def update(self, changes: pl.DataFrame) -> None:
        """Set columns of some steps, by `position`."""
        self.rows = self.rows.update(changes, on="position")
        self._group_rows.clear()
