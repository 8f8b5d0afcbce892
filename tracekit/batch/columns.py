"""The commonest queries, answered for many steps at once. Each must agree with its `answer` in `facts`."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import polars as pl

from tracekit.batch.records import OVERLAPS, SUCCEEDED, SURELY_SUCCEEDED, Records
from tracekit.facts.amounts import CountExceeds, Lasted, Silence, Spent
from tracekit.facts.conditions import Evaluated, Holds, ValueFor
from tracekit.facts.own import Attribute, Enters, IsEmpty, ListOf, Matches, ValueAt
from tracekit.facts.query import Computed, Query
from tracekit.facts.related import Next, Previous, PreviousValue, UnclearStatus
from tracekit.frames import has_any, per_distinct, row_code
from tracekit.steps.activities import place_in_run, run_code
from tracekit.steps.data import value_at, value_for
from tracekit.values import ALREADY_CANONICAL, as_text, canonical

_FOUND = pl.Enum(["found", "none", "stale", "unknown"])
_ATTRIBUTES = {
    "source": pl.col("from"),
    "source_failed": pl.col("from_failed"),
    "failed": pl.col("status") == "error",
    "is_retry": pl.col("retried").is_not_null(),
    "trial": pl.lit(False),
    "overlaps": OVERLAPS,
}


class Columns:
    def __init__(self, records: Records, runs: pl.DataFrame, input_end: int | None) -> None:
        self.records, self.runs, self.input_end = records, runs, input_end
        self._latest_successes: tuple[object, pl.DataFrame] = None, pl.DataFrame()
        """Neighbouring rules often ask about the same states."""

    def of(self, query: Query[Any], rows: pl.DataFrame) -> pl.Series:
        """The answer for each row. The rows are in order, and are all that the rule judges."""
        if isinstance(query, Holds) and _kept(query) in rows.columns:
            return rows[_kept(query)].alias("answer")
        found = _ANSWERS[type(query)](self, query, rows)
        if isinstance(found, pl.Expr) and found.meta.is_column():  # This spares a query.
            return rows[found.meta.output_name()].alias("answer")
        return found if isinstance(found, pl.Series) else rows.with_columns(answer=found)["answer"]

    def where(self, query: Query[bool], rows: pl.DataFrame) -> pl.DataFrame:
        """The rows for which it is true. They keep the verdicts of its conditions, which the rule may ask for again."""
        rows = rows.hstack([self.of(part, rows).alias(_kept(part)) for part in query.parts if isinstance(part, Holds)])
        return rows.filter(self.of(query, rows))

    def frame(self, queries: Sequence[Query[Any]], rows: pl.DataFrame) -> pl.DataFrame:
        return pl.DataFrame([self.of(query, rows).alias(str(at)) for at, query in enumerate(queries)])

    def _attribute(self, query: Attribute[Any], rows: pl.DataFrame) -> pl.Expr:
        return _ATTRIBUTES.get(
            query.name, pl.col(query.name) if query.name in rows.columns else pl.lit(None, pl.Boolean)
        )

    def _is_empty(self, query: IsEmpty, rows: pl.DataFrame) -> pl.Expr:
        is_blank = value_at(query.path).str.strip_chars().fill_null("").is_in(query.BLANKS)
        return pl.when(is_blank).then(pl.lit(str(query.path)))

    def _list(self, query: ListOf[Any], rows: pl.DataFrame) -> pl.Expr:
        return pl.concat_list(self.frame(query.parts, rows)) if query.parts else pl.lit([], pl.List(pl.String))

    def _computed(self, query: Computed[Any] | Holds, rows: pl.DataFrame) -> pl.Expr | pl.Series:
        parts = self.frame(query.parts, rows)
        return (
            per_distinct(parts, query.function, pl.Boolean, *parts.columns) if query.parts else pl.lit(query.function())
        )

    def _evaluated(self, query: Evaluated, rows: pl.DataFrame) -> pl.Series:
        parts = self.frame(query.parts, rows)
        return per_distinct(parts, lambda *values: as_text(query.function(*values)), pl.String, *parts.columns)

    def _count(self, query: CountExceeds, rows: pl.DataFrame) -> pl.Series:
        keys = _keys(rows, query.same).with_columns(rows.select(filter(None, [query.per])))
        if query.group:
            keys = keys.with_columns(visit=self.records.visits(rows, query.group))
        if keys.width == 1:
            return keys.select(place_in_run >= query.most).to_series()
        if query.most == 1:
            return keys.select(~pl.struct(keys.columns).is_first_distinct()).to_series()
        return keys.select(pl.int_range(pl.len()).over(keys.columns) >= query.most).to_series()

    def _lasted(self, query: Lasted, rows: pl.DataFrame) -> pl.Series:
        lasted, rows = pl.col("duration"), rows.with_columns(visit=self.records.visits(rows, query.group))
        if query.group:
            lasted = pl.coalesce(pl.col("end") - pl.col("start").min().over("visit"), lasted.cum_sum().over("visit"))
        # A last step that has a start has not ended yet, as far as anyone knows.
        is_timed = pl.col("duration").is_not_null() | pl.col("start").is_not_null()
        return rows.select(pl.when(is_timed).then(_beyond(lasted.fill_null(0), query.most))).to_series()

    def _spent(self, query: Spent, rows: pl.DataFrame) -> pl.Expr:
        is_time, is_run = query.measure == "duration", "outcome" in rows.columns
        if is_run and is_time:
            steps = self.records.rows.filter(~pl.col("repeats")).drop_nulls("duration")
            own = _looked_up(rows, steps.group_by("run").agg(pl.col("duration").sum()), "duration")
            return _beyond(pl.coalesce(pl.col("end") - pl.col("start"), own), query.most)
        if is_run:
            used = _beyond(pl.col(query.measure), query.most)
            return pl.when(~pl.col("unpriced") | (used > 0)).then(used) if query.measure == "cost" else used
        used = pl.col(query.measure).cum_sum().over("run")
        if is_time:
            used = pl.coalesce(pl.coalesce("end", "start") - _looked_up(rows, self.runs, "start"), used)
        return _beyond(used, query.most)

    def _silence(self, query: Silence, rows: pl.DataFrame) -> pl.Expr:
        return _beyond(pl.lit(self.input_end, pl.Int64) - pl.col("end"), query.most)

    def _successes(self, states: Iterable[str], surely: bool = False) -> pl.DataFrame:
        if (key := (tuple(states), surely)) != self._latest_successes[0]:
            rows = self.records.among(key[0]).filter(SURELY_SUCCEEDED if surely else SUCCEEDED)
            rows = self.records.with_clocks(rows)
            self._latest_successes = key, rows if rows["ended"].is_sorted() else rows.sort("ended")
        return self._latest_successes[1]

    def _unclear(self, query: UnclearStatus, rows: pl.DataFrame) -> pl.Expr | pl.Series:
        if not has_any(self.records.rows, "unclear"):
            return pl.lit(None, pl.String)
        unclear = self._successes(query.follows).drop_nulls("unclear").cast({"unclear": pl.String})
        if query.ever:
            return _looked_up(rows, unclear.unique("run", keep="last"), "unclear")
        return self._latest(rows, unclear, pl.col("unclear"))

    def _latest(self, rows: pl.DataFrame, earlier: pl.DataFrame, fact: pl.Expr, same: Sequence[str] = ()) -> pl.Series:
        """A fact of the last of the `earlier` steps to end before each row began, among those with the same key."""
        known = _key_codes(earlier, same).hstack(earlier.select("began", "ended", value=fact)).drop_nulls("key")
        # It is of all that have ended, and where steps overlap, the last to end may not be the last to begin.
        if fact.meta.output_name() == "began" and not known["value"].is_sorted():
            known = known.with_columns(value=pl.col("value").cum_max().over("key"))
        steps = _key_codes(rows, same).with_columns(time=self.records.with_clocks(rows.select("index"))["began"])
        return steps.join_asof(known, left_on="time", right_on="ended", by="key", check_sortedness=False)["value"]

    def _previous(self, query: Previous, rows: pl.DataFrame) -> pl.Expr:
        if (earlier := self._successes(query.states, query.surely)).is_empty():
            return pl.lit("none", _FOUND)
        newest = self._latest(rows, earlier, pl.col("began"), query.same)
        found = pl.when(newest.is_null()).then(pl.lit("none", _FOUND)).otherwise(pl.lit("found", _FOUND))
        if query.since:
            reset = self._latest(rows, self._successes(query.since), pl.col("ended"))
            found = pl.when(newest < reset).then(pl.lit("stale", _FOUND)).otherwise(found)
        if (keyless := _is_keyless(rows, query.same)).any():
            unknown = keyless & self._latest(rows, earlier, pl.col("ended")).is_not_null()
            found = pl.when(unknown).then(pl.lit("unknown", _FOUND)).otherwise(found)
        return found

    def _previous_value(self, query: PreviousValue, rows: pl.DataFrame) -> pl.Expr | pl.Series:
        theirs = self._latest(rows, self._successes([query.state]), value_at(query.path))
        return pl.coalesce(theirs, value_at(query.fallback)) if query.fallback else theirs

    def _next(self, query: Next, rows: pl.DataFrame) -> pl.Expr:
        def exists(same: Sequence[str]) -> pl.Series:
            keys = _keys(rows, same)
            newest = _keys(later, same).with_columns(later["began"]).group_by(keys.columns).max()
            return keys.join(newest, on=keys.columns, how="left", maintain_order="left")["began"] > ended

        later, ended = (
            self._successes(query.states, surely=True),
            self.records.with_clocks(rows.select("index"))["ended"],
        )
        found = pl.when(exists(query.same)).then(pl.lit("found", _FOUND)).otherwise(pl.lit("none", _FOUND))
        if (keyless := _is_keyless(rows, query.same)).any():
            found = pl.when(keyless & exists(())).then(pl.lit("unknown", _FOUND)).otherwise(found)
        return found


_ANSWERS: dict[type[Query[Any]], Callable[[Columns, Any, pl.DataFrame], pl.Expr | pl.Series]] = {
    Attribute: Columns._attribute,
    ValueAt: lambda columns, query, rows: value_at(query.path),
    ValueFor: lambda columns, query, rows: value_for(query.condition, query.path, rows),
    IsEmpty: Columns._is_empty,
    Matches: lambda columns, query, rows: value_at(query.path).str.contains(query.pattern).fill_null(False),
    ListOf: Columns._list,
    Enters: lambda columns, query, rows: columns.records.visits(rows, query.name) == rows["position"],
    Computed: Columns._computed,
    Holds: Columns._computed,
    Evaluated: Columns._evaluated,
    CountExceeds: Columns._count,
    Lasted: Columns._lasted,
    Spent: Columns._spent,
    Silence: Columns._silence,
    Previous: Columns._previous,
    PreviousValue: Columns._previous_value,
    Next: Columns._next,
    UnclearStatus: Columns._unclear,
}


def has_column(query: Query[Any]) -> bool:
    return (
        all(map(has_column, query.parts))
        if isinstance(query, Computed | ListOf | Holds | Evaluated)
        else type(query) in _ANSWERS
    )


def _kept(query: Holds) -> str:
    return f"holds {id(query)}"


def _beyond(amount: pl.Expr, most: float) -> pl.Expr:
    return pl.when(amount.round(9) <= most).then(0).otherwise(amount)


def _looked_up(rows: pl.DataFrame, by_run: pl.DataFrame, column: str) -> pl.Expr:
    return pl.lit(
        rows.select("run").join(by_run.select("run", column), on="run", how="left", maintain_order="left")[column]
    )


def _is_keyless(rows: pl.DataFrame, same: Sequence[str]) -> pl.Series:
    return rows.select(pl.any_horizontal(False, *(value_at(path).is_null() for path in same))).to_series()


def _key_codes(rows: pl.DataFrame, same: Sequence[str]) -> pl.DataFrame:
    """`_keys` as one number, which is much faster to group by. It is null where a field is."""
    keys = _keys(rows, same)
    code = row_code(keys.width) if same else run_code
    return keys.select(key=pl.when(pl.all_horizontal(pl.all().is_not_null())).then(code))


def _keys(rows: pl.DataFrame, same: Sequence[str]) -> pl.DataFrame:
    """The run, and the canonical form of each field in `same`."""
    keys = rows.select("run", **{f"same {at}": value_at(path) for at, path in enumerate(same)})
    for name in keys.columns[1:]:
        if len(odd := (~keys[name].str.contains(ALREADY_CANONICAL)).arg_true()):
            keys = keys.with_columns(
                keys[name].clone().scatter(odd, per_distinct(keys[odd], canonical, pl.String, name))
            )
    return keys
