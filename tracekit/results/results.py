"""What checking a whole input gives."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property

import polars as pl
from msgspec import Struct

from tracekit.batch.findings import breach_rows, finding_rows
from tracekit.checks import incomplete_input, unreadable_record
from tracekit.checks.rule import Breach, Check
from tracekit.errors import TracekitError
from tracekit.model import Place
from tracekit.read.diagnostics import ReadDiagnostics
from tracekit.read.items import INCOMPLETE
from tracekit.results.advice import entity_notes, warnings_of
from tracekit.results.baseline import Baseline
from tracekit.results.gate import Alarm, GateResult
from tracekit.results.layer import Layer
from tracekit.results.repairs import Repairs, repairs_of
from tracekit.results.unchecked import unchecked_notes
from tracekit.steps.activities import RUN
from tracekit.wording import count, listing

# Runs are listed by their start, so that no order depends on how the files were laid out.
RUN_ORDER = [
    pl.col("start"),
    pl.when(pl.col("start").is_null()).then("file"),
    pl.when(pl.col("start").is_null()).then("line"),
    pl.col("run"),
]


def _in_order(runs: Iterable[pl.DataFrame]) -> pl.Series:
    names = (each.sort(RUN_ORDER, nulls_last=True)["run"].cast(pl.String) for each in runs)
    return pl.concat(names).unique(maintain_order=True)


class Results(Struct, frozen=True, dict=True):
    layers: Sequence[Layer]
    diagnostics: ReadDiagnostics
    baseline: Baseline | None = None
    with_coverage: bool = False
    gaps: Sequence[Alarm] = ()
    """Why the input may not be all that the agent did."""

    @property
    def main(self) -> Layer:
        """Steps, figures and pictures come from the first set of rules."""
        return self.layers[0]

    @cached_property
    def run_names(self) -> pl.Series:
        return _in_order(layer.runs for layer in self.layers)

    @cached_property
    def run_count(self) -> int:
        return pl.concat(layer.runs["run"] for layer in self.layers).n_unique()

    @cached_property
    def repairs(self) -> list[Repairs]:
        return [repairs_of(layer) for layer in self.layers]

    @cached_property
    def findings(self) -> pl.DataFrame:
        """In the order of their runs and steps, with `layer`, the position of their rules, and what `accepted` them."""
        found = [
            layer.findings.with_columns(file=self.file_names(layer.findings["file"]), layer=pl.lit(index, pl.UInt32))
            for index, layer in enumerate(self.repairs)
        ]
        if len(self.faults):
            found.append(self._of_the_input(unreadable_record.CHECK, unreadable_record.breach, self._unreadable))
            found.append(self._of_the_input(incomplete_input.CHECK, incomplete_input.breach, self._missing))
        findings = pl.concat(found, how="diagonal")
        if not findings.is_empty():
            is_named = pl.col("run").is_in(findings["run"].unique().cast(RUN).implode())
            ranks = _in_order(layer.runs.filter(is_named) for layer in self.layers).to_frame().with_row_index("rank")
            findings = findings.join(ranks, on="run", how="left", maintain_order="left")
            findings = findings.sort("rank", "layer", "step", nulls_last=True, maintain_order=True).drop("rank")
        known = pl.lit(self.baseline.holds(findings) if self.baseline else False)
        accepted = pl.when(known).then(pl.lit("baseline")).when(self.gate.allows()).then(pl.lit("gate"))
        return findings.with_columns(accepted=accepted)

    @cached_property
    def gate(self) -> GateResult:
        return GateResult(self.layers, self.with_coverage)

    @property
    def alarms(self) -> list[Alarm]:
        return [*self.gaps, *self.gate.alarms, *self.advice]

    @cached_property
    def advice(self) -> list[Alarm]:
        return [warning for layer in self.layers for warning in warnings_of(layer)]

    @cached_property
    def blocking(self) -> pl.DataFrame:
        """The errors that neither the gate nor the baseline accepts."""
        return self.errors.filter(pl.col("accepted").is_null())

    @property
    def passed(self) -> bool:
        return self.blocking.is_empty() and all(alarm.severity != "error" for alarm in self.alarms)

    def require_enough_runs(self) -> None:
        """Too few runs are no verdict at all, good or bad."""
        if few := [alarm for alarm in self.gate.alarms if alarm.name == "min-runs"]:
            raise TracekitError(*(f"{alarm.place}: {alarm.message}; {alarm.help}" for alarm in few))

    @cached_property
    def stale(self) -> list[str]:
        """The baseline's entries that no longer occur."""
        return self.baseline.absent_from(self.findings) if self.baseline else []

    def file_names(self, positions: pl.Series) -> pl.Series:
        return pl.Series(self.diagnostics.files, dtype=pl.String).gather(positions)

    @cached_property
    def faults(self) -> pl.DataFrame:
        """The `file`, `line` and `cause` of each record that could not be read, and of each part that is missing."""
        in_layers = dict.fromkeys(fault for layer in self.layers for fault in layer.diagnostics.faults)
        columns = {"file": pl.UInt32, "line": pl.UInt32, "cause": pl.String}
        faults = pl.DataFrame(
            [*self.diagnostics.faults, *self.diagnostics.missing_pages(), *in_layers], columns, orient="row"
        ).sort("file", "line", maintain_order=True)
        return faults.with_columns(file=self.file_names(faults["file"]))

    @property
    def _unreadable(self) -> pl.DataFrame:
        return self.faults.filter(~pl.col("cause").str.starts_with(INCOMPLETE))

    @property
    def _missing(self) -> pl.DataFrame:
        cause = pl.col("cause")
        return self.faults.filter(cause.str.starts_with(INCOMPLETE)).with_columns(cause.str.strip_prefix(INCOMPLETE))

    def _missing_notes(self) -> list[str]:
        if (missing := self._missing).is_empty():
            return []
        file, line, cause = missing.row(0)
        return [f"the input is incomplete in {count(len(missing), 'place')}, the first at {Place(file, line)}: {cause}"]

    def _of_the_input(self, check: Check, breach: Callable[[str], Breach], faults: pl.DataFrame) -> pl.DataFrame:
        severities = {layer.rules.severity(check.name) for layer in self.layers}
        faults = faults.clear() if severities == {"off"} else faults
        causes = faults.select(pl.col("cause").unique())
        words = causes.hstack(breach_rows(map(breach, causes["cause"])))
        worded = faults.join(words, on="cause", maintain_order="left")
        severity = pl.lit("error" if "error" in severities else "warning")
        rows = finding_rows(worded.drop("file").with_columns(severity=severity))
        return rows.with_columns(file=worded["file"], layer=pl.lit(0, pl.UInt32))

    @cached_property
    def errors(self) -> pl.DataFrame:
        return self.findings.filter(pl.col("severity") == "error")

    @cached_property
    def notes(self) -> list[str]:
        """All that was read and not judged, and what the rules could not see."""
        skips = [*self.diagnostics.skips(), *(skip for layer in self.layers for skip in layer.diagnostics.skips())]
        notes = [f"skipped {skip}" for skip in dict.fromkeys(skips)]
        faults = len(self._unreadable)
        if faults and unreadable_record.CHECK.name not in self.findings["check"]:
            notes.append(f"skipped {count(faults, 'record')} that could not be read")
        if incomplete_input.CHECK.name not in self.findings["check"]:
            notes += self._missing_notes()
        if without_runs := sorted(self.diagnostics.files[file] for file in self.diagnostics.without_runs):
            notes.append(f"no run was read from {listing(without_runs, 'or')}")
        for layer in self.layers:
            notes += [*layer.rules.notes, *layer.diagnostics.notes, *entity_notes(layer), *unchecked_notes(layer)]
            if partial := layer.diagnostics.partial_traces:
                notes.append(
                    f"parent spans are missing from {count(partial, 'trace')}, so steps may be missing too; "
                    "check the export's row limit, filter and period, and that the runs had ended"
                )
            stepless = layer.runs["last_step"].null_count()
            if stepless and not layer.rules.final:
                notes.append(f"no step at level {layer.level} in {count(stepless, 'run')}")
            if layer.unvisited:
                notes.append(f"no run visits {listing(layer.unvisited, 'or')}, which {layer.rules.name} names")
        return notes + [note for each in self.repairs for note in each.notes]

    @cached_property
    def reading_notes(self) -> list[str]:
        """The notes for an output that shows figures and no findings."""
        notes = list(self.notes)
        unreadable = self.findings.filter(pl.col("check") == unreadable_record.CHECK.name)
        if len(unreadable):
            first = Place(unreadable["file"][0], unreadable["line"][0])
            notes.append(f"skipped {count(len(unreadable), 'record')} that could not be read, the first at {first}")
        notes += [note for note in self._missing_notes() if note not in notes]
        if unpriced := self.main.unpriced:
            calls = count(sum(unpriced.values()), "model call")
            notes.append(f"cost leaves out {calls}: no price is known for {listing(sorted(unpriced), 'or', 5)}")
        return notes

    @cached_property
    def summary(self) -> dict[str, object]:
        return {
            "runs": self.run_count,
            "steps": self.main.step_count,
            "runs_with_errors": self.errors["run"].drop_nulls().n_unique(),
            "errors": len(self.errors),
            "warnings": len(self.findings) - len(self.errors),
            "accepted": self.findings["accepted"].count(),
            "passed": self.passed,
            "level": self.main.level,
            "notes": self.notes,
            "judged": [
                {"rules": layer.rules.name, "rule_name": name, "steps": steps}
                for layer in self.layers
                for name, steps in layer.judged.items()
            ],
        }
