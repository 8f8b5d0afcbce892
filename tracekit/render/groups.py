"""Findings of one kind, gathered, with a first example and the steps around it."""

import polars as pl
from msgspec import Struct

from tracekit.model import Place
from tracekit.render.style import and_more, short_id
from tracekit.results.baseline import identified_by
from tracekit.results.results import Results
from tracekit.results.tables import step_table
from tracekit.wording import percent

_EXAMPLES = 4
_BEFORE, _AFTER = 4, 2
_IS_UNNAMED = pl.col("rule_name").is_null()
# What makes findings the same fault. A named rule is one fault in all its states, whatever its words.
KIND = [
    pl.col("layer", "severity", "check", "rule_name", "rule_file", "rule_line", "accepted"),
    pl.when(_IS_UNNAMED).then("state").alias("state"),
    pl.when(_IS_UNNAMED).then("rule").alias("unnamed_rule"),
    pl.when(identified_by("move")).then("from").alias("move_from"),
]
# Those that fail the build come first, so that they are never the ones left out.
URGENCY = [pl.col("accepted").is_not_null(), pl.col("severity"), -pl.col("runs").cast(pl.Int64)]


class FindingGroup(Struct, frozen=True):
    check: str
    rule_name: str | None
    severity: str
    accepted: str | None
    """gate or baseline, if one of them keeps it from failing the build."""
    message: str
    help: str
    rule: str | None
    rule_place: Place | None
    place: Place
    run: str | None
    step: int | None
    findings: int
    runs: int
    extent: str | None
    """How common it is, if the example is not all there is."""
    around: tuple[str, str, str] | None
    """The example's trail: what comes before the step, the step, and what comes after."""
    repair: str | None = None
    """That of the example's run, if the example stands for several findings."""

    @property
    def label(self) -> str:
        return self.rule_name or self.check

    @property
    def placed_rule(self) -> str | None:
        place = self.rule_place
        return self.rule and self.rule + (f"  ({place})" if place and place.line else "")

    @property
    def advice(self) -> list[str]:
        return [f"help: {self.help}", *([f"repair: {self.repair}"] if self.repair else [])]

    @property
    def acceptance(self) -> str | None:
        return self.accepted and f"accepted by the {self.accepted}"


def finding_kinds(findings: pl.DataFrame, **more: pl.Expr) -> pl.DataFrame:
    """A row for each kind of finding, with its first example."""
    return findings.group_by(KIND, maintain_order=True).agg(
        pl.col("message", "help", "rule", "run", "step", "file", "line").first(),
        findings=pl.len(),
        runs=pl.col("run").drop_nulls().n_unique(),
        **more,
    )


def first_of_faults(findings: pl.DataFrame) -> pl.DataFrame:
    """Of the findings that one edit mends, only the first. One that fails the build never hides behind another."""
    fault, alone = pl.struct("layer", "run", "fault", "severity", "accepted"), pl.col("fault").is_null()
    told = findings.with_columns(repair=pl.when(~alone & fault.is_duplicated()).then("repair"))
    return told.filter(alone | fault.is_first_distinct())


def grouped(results: Results, most: int, as_faults: bool = False) -> tuple[list[FindingGroup], int]:
    """The most urgent kinds of finding, and the number of kinds that are left out."""
    place = pl.concat_str("file", "line", separator=":", ignore_nulls=True)
    others = pl.coalesce("run", place).unique(maintain_order=True).slice(1, _EXAMPLES - 1)
    findings = first_of_faults(results.findings) if as_faults else results.findings.with_columns(repair=None)
    kinds = finding_kinds(findings, others=others, repair=pl.col("repair").first())
    shown = kinds.sort(URGENCY, maintain_order=True).head(most)
    steps = {
        layer: step_table(results, rows["run"].drop_nulls().unique(), layer, longest=0)
        for (layer,), rows in shown.group_by("layer")
    }
    copied = (
        "check",
        "rule_name",
        "severity",
        "accepted",
        "message",
        "help",
        "rule",
        "run",
        "step",
        "findings",
        "runs",
        "repair",
    )
    groups = [
        FindingGroup(
            **{name: row[name] for name in copied},
            rule_place=Place(row["rule_file"], row["rule_line"]) if row["rule_file"] else None,
            place=Place(row["file"], row["line"]),
            extent=_extent(row["findings"], row["runs"], row["others"], results.run_count),
            around=_around(steps[row["layer"]].filter(run=row["run"]), row["step"]) if row["step"] else None,
        )
        for row in shown.rows(named=True)
    ]
    return groups, len(kinds) - len(shown)


def omitted_kinds(left_out: int) -> list[str]:
    return and_more(left_out, "rarer kind", " of finding")


def _extent(findings: int, runs: int, others: list[str], all_runs: int) -> str | None:
    also = f"; also {', '.join(map(short_id, others))}" if others else ""
    if not runs:
        return f"{findings:,} in all{also}" if findings > 1 else None
    times = f"{findings:,} times " if findings > runs else ""
    if all_runs == 1:
        return f"{times}in this run" if times else None
    return f"{times}in {runs:,} of {all_runs:,} runs ({percent(runs / all_runs)}){also}"


def _around(steps: pl.DataFrame, step: int) -> tuple[str, str, str]:
    first = max(step - 1 - _BEFORE, 0)
    near = steps[first : step + _AFTER].select("state", "status", "wave").rows()
    words = ["... > "] if first else []
    for index, (state, status, wave) in enumerate(near):
        if index:
            words.append(" | " if wave == near[index - 1][2] else " > ")
        if index == step - 1 - first:
            at = len(words)
        words.append(state + "!" * (status == "error"))
    return "".join(words[:at]), words[at], "".join(words[at + 1 :]) + " > ..." * (step + _AFTER < len(steps))
