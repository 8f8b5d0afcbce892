"""Rules applied to all the steps of one part of the input. A verdict is asked once for each distinct set of answers."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import polars as pl

from tracekit.batch.activities import call_records, marked_activities
from tracekit.batch.columns import Columns, has_column
from tracekit.batch.findings import FINDING_COLUMNS, breach_rows, finding_rows
from tracekit.batch.inside import calls_inside, with_nesting
from tracekit.batch.records import fitting
from tracekit.batch.replay import needed_rows, replay
from tracekit.checks.registry import RUN_CHECKS, rules_of, severity_of
from tracekit.checks.rule import Breach, Moment, Rule
from tracekit.conditions.names import LOST
from tracekit.facts.own import STATE, ListOf
from tracekit.facts.query import Query
from tracekit.frames import per_distinct, positions, text_codes
from tracekit.steps.activities import after
from tracekit.steps.select import Steps

_EACH_ROW = (Moment.UNDECLARED, Moment.MATCH, Moment.MARK, Moment.CALL, Moment.RUN_END)


class _Answers(dict[Query[Any], Any]):
    @property
    def state(self) -> str:
        return self[STATE] or ""


class Judged(NamedTuple):
    findings: pl.DataFrame
    """In the order of the rules."""
    counts: Counter[str]
    """How many steps each named rule judged."""


def judge(selected: Steps, columns: Columns) -> Judged:
    machine = columns.records.machine
    rules = [rule for rule in rules_of(machine) if not rule.provisional]
    judged = _judge([rule for rule in rules if not rule.of_calls], selected, columns)
    if not (of_calls := [rule for rule in rules if rule.of_calls]):
        return judged
    calls = Columns(call_records(selected, machine), columns.runs, columns.input_end)
    return judged._replace(findings=pl.concat([judged.findings, _judge(of_calls, selected, calls).findings]))


def _judge(rules: Sequence[Rule], selected: Steps, columns: Columns) -> Judged:
    stepwise = [rule for rule in rules if not all(map(has_column, (*rule.scope.where, *rule.asked, *rule.shown)))]
    counts: Counter[Rule] = Counter()
    breaches = dict(_replayed(stepwise, selected, columns, counts))
    found = [pl.DataFrame(schema={**FINDING_COLUMNS, "once": pl.String})]
    for rule in rules:
        if rule not in stepwise:
            counts[rule] = len(subjects := _subjects(rule, selected, columns))
        if (rows := breaches.get(rule) if rule in stepwise else _by_columns(rule, subjects, columns)) is not None:
            found.append(_findings(rule, rows, columns))
    findings = pl.concat(found).filter(pl.col("severity") != "off")
    findings = findings.filter(pl.struct("run", "check", "once").is_first_distinct()).drop("once")
    merges = pl.col("check").is_in([name for name, check in RUN_CHECKS.items() if check.merges])
    findings = findings.filter(~merges | pl.struct("run", "step", "check", "rule_name", "message").is_first_distinct())
    return Judged(findings, Counter({str(rule.name): counts[rule] for rule in rules if rule.is_counted}))


def _subjects(rule: Rule, selected: Steps, columns: Columns) -> pl.DataFrame:
    records, scope = columns.records, rule.scope
    if scope.moment is Moment.UNDECLARED:
        return selected.steps.filter(~pl.col("declared") & (not records.machine.is_policy))
    if scope.moment is Moment.MISPLACED:
        return records.misplaced
    if scope.moment is Moment.MATCH:
        return selected.doubtful_matches
    if scope.moment is Moment.MARK:
        return marked_activities(selected, records.machine, scope.mark, names_a_state=scope.mark == LOST)
    if scope.moment is Moment.RUN_END:
        rows = columns.runs
        rows = rows if "*" in scope.states else rows.filter(fitting(rows["state"], records.machine, scope.states))
    else:
        rows = records.among(scope.states)
        rows = rows.filter(~pl.col("repeats")) if records.is_merged and not scope.repeats else rows
    for query in scope.where:
        rows = columns.where(query, rows) if len(rows) else rows
    if scope.moment is Moment.LENGTH and records.has_overlaps:
        return rows.sort(records.with_clocks(rows.select("index"))["ended"])
    if scope.moment is Moment.CALL:
        return calls_inside(selected, rows, records.machine)
    if scope.moment is Moment.FINISH:
        rows = rows.join(
            columns.runs.filter(pl.col("outcome") == "paused"), on="run", how="anti", maintain_order="left"
        )
        return rows.filter(records.visits(rows, scope.group).is_last_distinct()) if scope.group else rows
    return rows.filter(records.visits(rows, scope.group).is_first_distinct()) if scope.move and scope.group else rows


def _by_columns(rule: Rule, rows: pl.DataFrame, columns: Columns) -> pl.DataFrame | None:
    """The rows that break the rule, each with the words of its breaches."""

    def verdicts(answers: pl.DataFrame) -> list[list[Breach]]:
        steps = (_Answers(zip(queries, row, strict=True)) for row in answers.iter_rows())
        return [[rule.worded(breach, step) for breach in rule.verdict(step)] for step in steps]

    if rows.is_empty():
        return None
    queries = [STATE, *rule.asked, *rule.shown]
    deciding = columns.frame(queries[: 1 + len(rule.asked)], rows).with_row_index("at")
    keys = deciding.columns[1:]
    cases = deciding.group_by(keys).agg(pl.col("at").first()).sort("at")
    # What is only shown cannot change the verdict, so one row speaks for all with the same answers.
    samples = cases.drop("at").hstack(_shown(rule, rows[cases["at"]], columns))
    guilty = cases.filter(pl.Series(list(map(bool, verdicts(samples)))))
    if guilty.is_empty():
        return None
    deciding = deciding.join(guilty, on=keys, how="semi", nulls_equal=True, maintain_order="left")
    rows, deciding = rows[deciding["at"]], deciding.drop("at")
    # Lists are taken apart and texts numbered, since grouping would copy a long text for each row that shares it.
    parts = [part for query in rule.shown for part in (query.parts if isinstance(query, ListOf) else [query])]
    values = [*deciding, *(columns.of(part, rows).alias(f"part {at}") for at, part in enumerate(parts))]
    codes = pl.DataFrame([text_codes(each) if each.dtype == pl.String else each for each in values])
    case = codes.with_row_index("case").select(pl.col("case").first().over(codes.columns))
    firsts = case["case"].unique()
    found = verdicts(deciding[firsts].hstack(_shown(rule, rows[firsts], columns)))
    words = breach_rows(breach for breaches in found for breach in breaches)
    words = words.with_columns(case=firsts[[at for at, breaches in enumerate(found) for _ in breaches]])
    words = case.with_row_index("at").join(words, on="case", maintain_order="left_right")
    return rows[words["at"]].with_columns(words.drop("at", "case"))


def _shown(rule: Rule, rows: pl.DataFrame, columns: Columns) -> list[pl.Series]:
    return [columns.of(query, rows).alias(f"shown {at}") for at, query in enumerate(rule.shown)]


def _replayed(
    rules: Sequence[Rule], selected: Steps, columns: Columns, counts: Counter[Rule]
) -> Iterator[tuple[Rule, pl.DataFrame]]:
    if not rules or (rows := needed_rows(rules, columns)).is_empty():
        return
    verdicts = replay(rules, with_nesting(selected, rows), columns, selected.messages, counts)
    for rule in rules:
        if own := [each for each in verdicts if each.rule is rule]:
            blamed = columns.records.rows[[each.step.id for each in own]]
            yield rule, blamed.with_columns(breach_rows(each.breach for each in own))


def _findings(rule: Rule, rows: pl.DataFrame, columns: Columns) -> pl.DataFrame:
    """With `once`, which the findings that are reported once in a run share."""
    records, scope = columns.records, rule.scope
    if records.is_merged and scope.repeats:  # A later heartbeat has the last word on what is missing.
        goes_on = records.rows.select(after(pl.col("repeats") & pl.col("lasts_on")).fill_null(False)).to_series()
        rows = rows.filter(~(pl.col("absent") & goes_on.gather(rows["index"])))
    visit = positions(len(rows)) if scope.moment in _EACH_ROW else records.visits(rows, scope.group)
    once = pl.col("once").fill_null(visit.cast(pl.String))
    kinds = rows.select("check", pl.col("state").cast(pl.String))
    severity = per_distinct(
        kinds, lambda check, state: severity_of(check, records.machine, rule.name, state), pl.String, *kinds.columns
    )
    rows = rows.with_columns(severity=severity, once=f"{rule.origin} " + once)
    return finding_rows(rows.with_columns(rule_name=pl.lit(rule.name))).with_columns(rows["once"])
