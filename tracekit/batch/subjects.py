"""The steps that an entry of `states` is about, and the clocks that tell before from after."""

from collections.abc import Iterable, Sequence

import polars as pl

from tracekit.rules.machine import Machine
from tracekit.steps.activities import before, per_name, run_code
from tracekit.steps.data import value_at

SUCCEEDED = (pl.col("status") == "ok") & ~pl.col("incomplete").fill_null(False)


def with_clocks(steps: pl.DataFrame) -> pl.DataFrame:
    """`began` and `ended` number all beginnings and ends in order, run after run, so no two are equal."""
    position = pl.col("position").cast(pl.Int64)
    if not steps.select((pl.col("t0") < before(pl.col("t1"))).any()).item():
        return steps.with_columns(began=position * 2, ended=position * 2 + 1)
    marks = pl.concat([steps.select(run_code, "position", time=time) for time in ("t0", "t1")]).with_row_index("mark")
    order = marks.sort("run", "time", "position", "mark")["mark"].arg_sort().cast(pl.Int64)
    return steps.with_columns(began=order[: len(steps)], ended=order[len(steps) :])


def fitting(states: pl.Series, rules: Machine, names: Iterable[str]) -> pl.Series:
    wanted = tuple(names)
    return per_name(states, lambda state: rules.is_any(state, wanted), pl.Boolean).fill_null(False)


def values(paths: Sequence[str]) -> pl.Expr:
    """A step's values for some fields, as a list."""
    return pl.concat_list(map(value_at, paths)) if paths else pl.lit([], pl.List(pl.String))


class Subjects:
    def __init__(self, steps: pl.DataFrame, other_sources: pl.DataFrame, rules: Machine) -> None:
        self.steps = steps
        self._others = other_sources
        self._rules = rules
        self._stays: dict[str, pl.DataFrame] = {}

    def among(self, names: Iterable[str]) -> pl.DataFrame:
        return self.steps.filter(fitting(self.steps["state"], self._rules, names))

    def of(self, name: str) -> pl.DataFrame:
        """With `visit`, which the steps of one stay in a group share, and `enters` on the first of them."""
        if name in self._rules.groups:
            return self.stays(name).filter("member")
        return self.among([name]).with_columns(visit="position", enters=True)

    def stays(self, group: str) -> pl.DataFrame:
        """The group's steps, and those that leave it. A step on another branch does not end a stay."""
        if group not in self._stays:
            steps, rules = self.steps, self._rules
            joins = self._others.filter(fitting(self._others["from"], rules, [group]))["position"]
            member = fitting(steps["state"], rules, [group])
            leaves = fitting(steps["from"], rules, [group]) | steps["position"].is_in(joins.implode())
            rows = steps.with_columns(member=member).filter(member | leaves)
            rows = rows.with_columns(enters=pl.col("member") & ~before(pl.col("member")).fill_null(False))
            self._stays[group] = rows.with_columns(visit=pl.when("enters").then("position").forward_fill().over("run"))
        return self._stays[group]
