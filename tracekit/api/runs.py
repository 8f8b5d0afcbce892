"""Checked runs, as users hold them."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

import polars as pl

from tracekit.api.rules import GivenRules, machines_of
from tracekit.batch import metrics, tables
from tracekit.batch.results import Results
from tracekit.errors import NO_RULES, TracekitError
from tracekit.execute.intake import Extras
from tracekit.execute.local import check
from tracekit.read.inputs import Inputs
from tracekit.render.lint_text import lint_text, verdict
from tracekit.render.paint import Paint
from tracekit.render.timeline import timeline
from tracekit.wording import listing


def load(
    traces: object,
    rules: GivenRules = None,
    *,
    level: str | None = None,
    run: str | None = None,
    ignore: str | Sequence[str] = (),
    rename: Mapping[str, str] | None = None,
    repeats: str | None = None,
    fields: Mapping[str, str] | None = None,
    error_when: str | None = None,
    edge: str | None = None,
) -> "Runs":
    """Read traces and check them.

    `traces` are paths, folders, patterns, data frames, event mappings or the OpenTelemetry SDK's finished spans,
    alone or in a list. `rules` are one or several of what `Rules.load` takes; the default is the project's, as for
    the commands. The other arguments are the rule file's `trace` keys.
    """
    trace = {
        "level": level,
        "run": run,
        "ignore": ignore,
        "rename": rename,
        "repeats": repeats,
        "fields": fields,
        "error_when": error_when,
        "edge": edge,
    }
    machines = machines_of(rules, trace)
    return Runs(check(Inputs(traces), machines, Extras(cost=True)))


class Runs:
    """The runs of an input, checked. `tracekit.load` makes one."""

    def __init__(self, _results: Results, /) -> None:
        self._results = _results

    @cached_property
    def steps(self) -> pl.DataFrame:
        """One row for each step."""
        return tables.step_table(self._results).drop("wave")

    @cached_property
    def runs(self) -> pl.DataFrame:
        """One row for each run, with its outcome."""
        return tables.run_table(self._results)

    @cached_property
    def findings(self) -> pl.DataFrame:
        """One row for each breach of the rules."""
        return tables.finding_table(self._results)

    @cached_property
    def states(self) -> pl.DataFrame:
        """Time, visits, retries, errors, tokens and cost for each state."""
        return metrics.state_figures(self._results.main, self._between_ms)

    @cached_property
    def transitions(self) -> pl.DataFrame:
        """How often each move was made."""
        return metrics.move_figures(self._results.main)

    @property
    def notes(self) -> list[str]:
        """What was skipped, and why."""
        return list(self._results.notes)

    def assert_valid(self) -> None:
        """Raise AssertionError, with the text of `tracekit lint`, if any finding is an error."""
        __tracebackhide__ = True
        if self._results.main.rules.is_blank:
            raise TracekitError(NO_RULES.format(flag="rules="))
        if not self._results.errors.is_empty():
            raise AssertionError("\n" + lint_text(self._results, Paint()))

    @cached_property
    def _between_ms(self) -> float | None:
        return metrics.time_between_steps(self._results.main)

    def __len__(self) -> int:
        return len(self._results.main.runs)

    def __iter__(self) -> Iterator["Run"]:
        return (Run(self, name) for name in self.runs["run"])

    def __getitem__(self, run: str) -> "Run":
        """A run by its id, or by a beginning that only its id has."""
        names = self.runs["run"]
        fitting = [run] if run in names else names.filter(names.str.starts_with(run)).to_list()
        if len(fitting) != 1:
            cause = "begins several ids" if fitting else "is no run's id"
            raise KeyError(f"`{run}` {cause}; choose from {listing(fitting or names, 'or', most=5)}")
        return Run(self, fitting[0])

    def __repr__(self) -> str:
        return f"<Runs: {verdict(self._results)}>"


class Run:
    """One run. Get it from `Runs` by its id."""

    def __init__(self, _runs: Runs, _name: str, /) -> None:
        self._runs = _runs
        self._row = _runs.runs.row(by_predicate=pl.col("run") == _name, named=True)

    @property
    def id(self) -> str:
        return str(self._row["run"])

    @property
    def outcome(self) -> str:
        """succeeded, failed, paused or unfinished."""
        return str(self._row["outcome"])

    @property
    def steps(self) -> pl.DataFrame:
        return self._steps.drop("wave")

    @property
    def findings(self) -> pl.DataFrame:
        return self._runs.findings.filter(pl.col("run") == self.id)

    def timeline(self) -> str:
        """What `tracekit show` prints for this run."""
        return timeline(self._row, self._steps, self.findings, Paint())

    @cached_property
    def _steps(self) -> pl.DataFrame:
        return tables.step_table(self._runs._results, pl.Series([self.id]))

    def __repr__(self) -> str:
        return f"<Run {self.id}: {self.outcome}>"
