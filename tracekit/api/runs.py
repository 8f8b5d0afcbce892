"""The public `load`, `Runs` and `Run`."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import date
from functools import cached_property
from typing import TYPE_CHECKING, Literal

import polars as pl
from msgspec.structs import replace

from tracekit.analyses.metrics import figure_notes
from tracekit.analyses.views import analyse
from tracekit.api.diagram import Diagram
from tracekit.api.overwrites import FilesRead
from tracekit.api.rules import GivenRules, machines_of
from tracekit.errors import NO_RULES, TracekitError
from tracekit.execute.options import OutputNeeds, Period, Resources
from tracekit.execute.pipeline import check
from tracekit.read.inputs import Inputs
from tracekit.render.diagram import build
from tracekit.render.lint_text import lint_text, verdict
from tracekit.render.notebook import Text, folded_html
from tracekit.render.show import timeline_lines, timelines
from tracekit.render.style import Style
from tracekit.results import tables
from tracekit.results.baseline import Baseline
from tracekit.results.gate import coverage_of
from tracekit.results.results import Results
from tracekit.results.selection import fitting_runs, only_runs, run_named
from tracekit.saving import write_whole
from tracekit.steps.splits import split_name
from tracekit.wording import visible

if TYPE_CHECKING:
    from plotly.graph_objects import Figure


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
    time_format: str | None = None,
    error_when: str | None = None,
    ok_status: str | Sequence[str] | None = None,
    edge: str | None = None,
    score: str | None = None,
    task: str | None = None,
    pass_score: float | None = None,
    content: bool = False,
    baseline: str | os.PathLike[str] | None = None,
    since: str | date | None = None,
    until: str | date | None = None,
    memory: str | int | None = None,
    spill: str | os.PathLike[str] | None = None,
    engine: str | None = None,
) -> "Runs":
    """Read traces and check them.

    - `traces`: paths, folders, patterns, Polars or pandas frames, event mappings, or the OpenTelemetry SDK's finished
      spans or in-memory exporter. Pass one, or a list.
    - `rules`: what `Rules.load` takes, a `Rules`, or a list of them. The default is the project's rules, such as
      `tracekit.yaml`.
    - `level`, `run`, `ignore`, `rename`, `repeats`, `fields`, `time_format`, `error_when`, `ok_status`, `edge`,
      `score`, `task`, `pass_score`: the same as the `trace` keys of a rule file.
    - `content`: keep arguments, results, the user's latest message and an event's other fields in each step's `data`,
      and show the conversation in timelines. Otherwise `data` has only the values that the rules name.
    - `baseline`: a file of known findings, written by `tracekit lint --write-baseline`.
    - `since`, `until`, `memory`, `spill`, `engine`: the same as the options of the commands.

    It raises `TracekitError` if it cannot check the traces. A broken rule is a finding, and raises nothing.
    """
    trace = {
        "level": level,
        "run": run,
        "ignore": ignore,
        "rename": rename,
        "repeats": repeats,
        "fields": fields,
        "time_format": time_format,
        "error_when": error_when,
        "ok_status": ok_status,
        "edge": edge,
        "score": score,
        "task": task,
        "pass_score": None if pass_score is None else str(pass_score),
    }
    machines = machines_of(rules, trace)
    inputs = Inputs.of(traces)
    accepted = Baseline.load(baseline) if baseline else None
    period, resources = Period.of(since, until), Resources.of(memory, spill, engine)
    needs = OutputNeeds(cost=True, content=content, advice=True, scores=True, errors=True, story=True)
    results = replace(check(inputs, machines, needs, period, resources), baseline=accepted)

    def read_split(by: tuple[str, ...]) -> Results:
        again = f"looking for the field `{split_name(by)}` reads the input again"
        if any(file.size is None for file in inputs.files):
            raise TracekitError(f"{again}, and a pipe can be read only once; save it to a file")
        split = check(inputs, machines, OutputNeeds(cost=True, scores=True, errors=True, by=by), period, resources)
        if split.main.step_count != results.main.step_count or not split.run_names.equals(results.run_names):
            raise TracekitError(f"{again}, and it has changed since it was loaded; load it again")
        return split

    return Runs(results, read_split, FilesRead(machines, inputs.files, baseline, os.getcwd()))


def _fields(by: str | Sequence[str] | None) -> tuple[str, ...]:
    fields = by if isinstance(by, list | tuple) else [] if by is None or str(by) == "" else [by]
    if not all(field and isinstance(field, str) for field in fields):
        raise TracekitError(f'by: cannot be {by!r}; give a field or several, such as ["model", "day"]')
    return tuple(dict.fromkeys(map(str, fields)))


class _NoShare(float):
    """The released default of `min_share` is 0.0, and a caller's own 0.0 must be told from it."""


_NO_SHARE = _NoShare()


class Runs:
    """The checked runs of an input. `tracekit.load` returns one. Jupyter shows it as a summary."""

    def __init__(
        self, _results: Results, _read_split: Callable[[tuple[str, ...]], Results], _read: FilesRead, /
    ) -> None:
        self._results = _results
        self._read_split = _read_split
        self._read = _read
        self._split: dict[tuple[str, ...], Results] = {}

    def filter(self, *predicates: pl.Expr, **constraints: object) -> "Runs":
        """Keep only the runs that meet every condition, as in Polars' `DataFrame.filter`.

        For example: `runs.filter(pl.col("steps") > 20, outcome="failed")`. A name is a column of the `runs` frame, or
        else a field of the traces. Naming a field reads the input again. It raises `TracekitError` if no run is left.
        """
        kept = fitting_runs(self.runs, predicates, constraints, self._split_by)
        return Runs(only_runs(self._results, kept), lambda by: only_runs(self._read_split(by), kept), self._read)

    @cached_property
    def steps(self) -> pl.DataFrame:
        """One row for each step, with its run, state, status, times, tokens, cost, data, file and line."""
        return tables.step_table(self._results).drop("wave")

    @cached_property
    def runs(self) -> pl.DataFrame:
        """One row for each run, with its outcome. `errors` counts its error findings, and not its failed steps."""
        return tables.run_table(self._results)

    @cached_property
    def findings(self) -> pl.DataFrame:
        """One row for each finding. The columns are the keys of a finding in `tracekit lint --format json`."""
        return tables.finding_table(self._results)

    @cached_property
    def states(self) -> pl.DataFrame:
        """Time, visits, retries, errors, tokens and cost for each state."""
        return self.stats("states")

    @cached_property
    def transitions(self) -> pl.DataFrame:
        """How often each move was made."""
        return self.stats("transitions")

    @cached_property
    def paths(self) -> pl.DataFrame:
        """The sequences of states that runs took, most common first, with their share, time and failure rate."""
        return self.stats("paths")

    @cached_property
    def failures(self) -> pl.DataFrame:
        """The runs that went wrong, counted by their last good state and their first failing one."""
        return self.stats("failures")

    @cached_property
    def outliers(self) -> pl.DataFrame:
        """Runs that are unusual in time, steps, cost or path, each with the reason."""
        return self.stats("outliers")

    @cached_property
    def trials(self) -> pl.DataFrame:
        """The chance that all of k trials of a task pass (pass^k), and that at least one does (pass@k)."""
        return self.stats("trials")

    @cached_property
    def flaky(self) -> pl.DataFrame:
        """The tasks that pass only sometimes."""
        return self.stats("flaky")

    @cached_property
    def contrast(self) -> pl.DataFrame:
        """How failed runs differ from the others, strongest difference first. A difference need not be a cause."""
        return self.stats("contrast")

    @cached_property
    def errors(self) -> pl.DataFrame:
        """The error messages of failed steps, most common first. Ids and numbers in them are masked."""
        return self.stats("errors")

    def stats(self, view: str = "states", by: str | Sequence[str] | None = None) -> pl.DataFrame:
        """One analysis, optionally split into groups of runs.

        `view` is `states`, `transitions`, `paths`, `failures`, `outliers`, `runs`, `trials`, `flaky`, `contrast` or
        `errors`. Each is also an attribute.

        `by` is a field of the traces, or `outcome`, `hour`, `day`, `week` or `month`. It adds a `group` column with
        each run's first value, as text. For example, `stats("runs", by="model")` shows each run's model. With a list,
        `group` has the values joined by commas. `by` reads the input again, because only the fields that the rules
        name were kept.
        """
        return analyse(self._split_by(by), view)

    def plot(self, view: str = "states", by: str | Sequence[str] | None = None) -> "Figure":
        """Draw the result of `stats` as a Plotly figure."""
        from tracekit.render.figures import figure

        return figure(self._split_by(by), view, split_name(_fields(by)))

    @cached_property
    def board(self) -> pl.DataFrame:
        """The runs that are still open, with their state, owner and time since their last activity."""
        return tables.board_table(self._results)

    @cached_property
    def coverage(self) -> pl.DataFrame:
        """Each move in `transitions`, except those from `"*"`, and how often it was taken."""
        return coverage_of(self._results.main).moves

    @property
    def notes(self) -> list[str]:
        """What was skipped and why, and what is missing from the totals of tokens and cost."""
        return figure_notes(self._results)

    def diagram(self, *, min_share: float = _NO_SHARE, detail: Literal["main", "more", "all"] | None = None) -> Diagram:
        """Draw the states and moves of the runs.

        `min_share` leaves out the legal moves that a smaller share of the runs took, such as 0.05. `detail` chooses one
        of three levels instead. With neither, a diagram that would be too dense shows only its main paths and its
        violations.
        """
        if min_share is _NO_SHARE:
            return Diagram(build.readable(self._results, detail, 'detail="all"'), self._read)
        if detail is not None:
            raise TracekitError("min_share and detail both choose what is drawn; give one of them")
        return Diagram(build.of_runs(self._results, min_share=min_share), self._read)

    def report(self, path: str | os.PathLike[str], *, content: bool = False) -> None:
        """Write the HTML page of `tracekit report`. To show the steps' data, pass `content` here and to `load`."""
        from tracekit.render.report.page import report_html

        self._read.refuse_overwrite(path)
        write_whole(path, report_html(self._results, content))

    def assert_valid(self) -> None:
        """Raise `AssertionError` if `tracekit lint` would fail. The error has the text that it would print."""
        __tracebackhide__ = True
        if self._results.main.rules.is_blank:
            raise TracekitError(NO_RULES.format(flag="rules="))
        self._results.require_enough_runs()
        if not self._results.passed:
            raise AssertionError("\n" + lint_text(self._results, Style()))

    def _split_by(self, given: str | Sequence[str] | None) -> Results:
        if (by := _fields(given)) and by not in self._split:
            self._split = {by: self._read_split(by)}  # Only the latest is kept: each is as large as the input.
        return self._split[by] if by else self._results

    def __len__(self) -> int:
        """The number of runs."""
        return len(self._results.main.runs)

    def __iter__(self) -> Iterator["Run"]:
        """Each `Run` in turn."""
        return (Run(self, name) for name in self.runs["run"])

    def __getitem__(self, run: str) -> "Run":
        """The `Run` with this id, or else the only one whose id starts with it. Otherwise it raises `KeyError`."""
        try:
            return Run(self, run_named(self._results, run))
        except TracekitError as error:
            raise KeyError(str(error)) from None

    def _repr_html_(self) -> str:
        results = self._results
        text = ", ".join(f"{runs} {outcome}" for outcome, runs in self.runs["outcome"].value_counts(sort=True).rows())
        findings = [] if results.main.rules.is_blank else [lint_text(results, Style())]
        notes = [f"note: {visible(each)}" for each in self.notes]
        passed = self.runs["passed"]
        scores = [f"Scores: {passed.sum():,} of {passed.count():,} passed"] if passed.count() else []
        return Text("\n".join([*findings, *scores, f"Outcomes: {text}", *notes]))._repr_html_()

    def __repr__(self) -> str:
        return f"<Runs: {verdict(self._results)}>"


class Run:
    """One run. Get it from `Runs`, as `runs[id]` or by iterating."""

    def __init__(self, _runs: Runs, _name: str, /) -> None:
        self._runs = _runs
        self._row = _runs.runs.row(by_predicate=pl.col("run") == _name, named=True)

    @property
    def id(self) -> str:
        """The run's id."""
        return str(self._row["run"])

    @property
    def outcome(self) -> str:
        """`succeeded`, `failed`, `paused` or `unfinished`."""
        return str(self._row["outcome"])

    @cached_property
    def steps(self) -> pl.DataFrame:
        """This run's rows of `Runs.steps`."""
        return tables.step_table(self._runs._results, pl.Series([self.id])).drop("wave")

    @property
    def findings(self) -> pl.DataFrame:
        """This run's rows of `Runs.findings`."""
        return self._runs.findings.filter(pl.col("run") == self.id)

    def diagram(self) -> Diagram:
        """Draw this run's path, with its steps numbered."""
        return Diagram(build.of_runs(self._runs._results, run=self.id), self._runs._read)

    def timeline(self) -> str:
        """What `tracekit show` prints for this run."""
        run = self._runs.runs.filter(pl.col("run") == self.id)
        return Text(timelines(self._runs._results, run, Style(), whole=True))

    def _repr_html_(self) -> str:
        run = self._runs.runs.filter(pl.col("run") == self.id)
        return folded_html(timeline_lines(self._runs._results, run, Style(), whole=True))

    def __repr__(self) -> str:
        return f"<Run {self.id}: {self.outcome}>"
