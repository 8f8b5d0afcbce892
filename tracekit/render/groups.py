"""Findings of one kind, gathered, with a first example and the steps around it."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from tracekit.model import Place
from tracekit.render.style import short_id
from tracekit.results.baseline import identified_by
from tracekit.results.results import Results
from tracekit.results.tables import step_table
from tracekit.wording import count, percent

_EXAMPLES = 4
_BEFORE, _AFTER = 4, 2
# What makes findings the same fault.
KIND = [
    pl.col("layer", "severity", "check", "state", "rule_file", "rule_line", "rule", "accepted"),
    pl.when(identified_by("move")).then("from").alias("move_from"),
]


@dataclass(frozen=True)
class FindingGroup:
    check: str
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
    others: Sequence[str]
    """A few more runs, or places, with the same fault."""
    around: tuple[str, str, str] | None
    """The example's trail: what comes before the step, the step, and what comes after."""

    @property
    def placed_rule(self) -> str | None:
        place = self.rule_place
        return self.rule and self.rule + (f"  ({place})" if place and place.line else "")

    @property
    def acceptance(self) -> str | None:
        return self.accepted and f"accepted by the {self.accepted}"

    def extent(self, all_runs: int) -> str | None:
        """How common it is, if the example is not all there is."""
        also = f"; also {', '.join(self.others)}" if self.others else ""
        if self.run is None:
            return f"{self.findings:,} in all{also}" if self.findings > 1 else None
        times = f"{self.findings:,} times " if self.findings > self.runs else ""
        if all_runs == 1:
            return f"{times}in this run" if times else None
        return f"{times}in {self.runs:,} of {all_runs:,} runs ({percent(self.runs / all_runs)}){also}"


def grouped(results: Results, most: int) -> tuple[list[FindingGroup], int]:
    """The commonest kinds of finding, errors first, and the number of kinds that are left out."""
    place = pl.concat_str("file", "line", separator=":", ignore_nulls=True)
    kinds = results.findings.group_by(KIND, maintain_order=True).agg(
        pl.col("message", "help", "run", "step", "file", "line").first(),
        findings=pl.len(),
        runs=pl.col("run").drop_nulls().n_unique(),
        others=pl.coalesce("run", place).unique(maintain_order=True).slice(1, _EXAMPLES - 1),
    )
    shown = kinds.sort(
        pl.col("accepted").is_not_null(), "severity", -pl.col("runs").cast(pl.Int64), maintain_order=True
    ).head(most)
    steps = {
        layer: step_table(results, rows["run"].drop_nulls().unique(), layer)
        for (layer,), rows in shown.group_by("layer")
    }
    copied = ("check", "severity", "accepted", "message", "help", "rule", "run", "step", "findings", "runs")
    groups = [
        FindingGroup(
            **{name: row[name] for name in copied},
            rule_place=Place(row["rule_file"], row["rule_line"]) if row["rule_file"] else None,
            place=Place(row["file"], row["line"]),
            others=[short_id(other) for other in row["others"]],
            around=_around(steps[row["layer"]].filter(run=row["run"]), row["step"]) if row["step"] else None,
        )
        for row in shown.rows(named=True)
    ]
    return groups, len(kinds) - len(shown)


def omitted_kinds_note(left_out: int) -> str:
    return f"... and {count(left_out, 'rarer kind')} of finding; --format json lists them all"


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
