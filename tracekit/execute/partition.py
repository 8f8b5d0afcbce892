"""The second pass: check the runs of one partition. This is the same function in memory, spilled and on Ray."""

from collections import Counter

import polars as pl
from msgspec import Struct, field
from msgspec.structs import replace

from tracekit.batch.checked import Checked, Nesting, Window, check_steps
from tracekit.batch.details import step_details, with_outside_steps
from tracekit.batch.forks import with_copies, without_copies
from tracekit.batch.privacy import with_kept, with_withheld
from tracekit.batch.story import with_story
from tracekit.checks.limits import COST
from tracekit.checks.registry import optional_checks
from tracekit.execute.buckets import Partition, Rows
from tracekit.execute.decode import paths_for
from tracekit.execute.options import OUTSIDE, TIMELESS, OutputNeeds, Period
from tracekit.execute.plan import InputSummary, Plan, needs_window, plan_for
from tracekit.execute.spill import SpilledFrame
from tracekit.frames import has_any
from tracekit.read.batches import Kind
from tracekit.read.diagnostics import ReadDiagnostics
from tracekit.rules.machine import Machine
from tracekit.steps.activities import DATA, data_columns, only
from tracekit.steps.converted import converted_activities
from tracekit.steps.data import carried, with_hidden_failures
from tracekit.steps.error_messages import error_messages
from tracekit.steps.events.files import FileEvidence, with_days_settled, with_runs
from tracekit.steps.events.runs import event_activities
from tracekit.steps.levels import runs_by_level, survey, with_calls_matched
from tracekit.steps.prices import priced
from tracekit.steps.scores import with_own_scores, with_scores
from tracekit.steps.select import select_steps
from tracekit.steps.spans.sparing import needs_messages
from tracekit.steps.spans.traces import span_activities
from tracekit.steps.splits import run_groups

_MOST_LINES = 5000


class CheckedRuns(Struct, frozen=True):
    kind: Kind
    level: str
    steps: pl.DataFrame | SpilledFrame
    other_moves: pl.DataFrame | SpilledFrame
    runs: pl.DataFrame
    findings: pl.DataFrame
    step_count: int
    states: list[str]


class PartitionResult(Struct):
    diagnostics: ReadDiagnostics
    seen: InputSummary = field(default_factory=lambda: InputSummary({}, Window(None, None), {}))
    plan: Plan | None = None
    checked: list[CheckedRuns] = field(default_factory=list)
    unpriced: Counter[str] = field(default_factory=Counter)
    converted_at: str | None = None
    """The level at which a converted table was made."""
    stateless: list[tuple[int, int]] = field(default_factory=list)
    """The file and line of spans that no dialect knows, in runs that show no declared state at any level."""
    judged_errors: bool = False
    """`error_when` could be judged for some step."""
    needs_messages: bool = False
    paths: set[str] = field(default_factory=set)
    """Those that were read and have a value somewhere."""
    judged: Counter[str] = field(default_factory=Counter)
    other_entities: Counter[tuple[str, str]] = field(default_factory=Counter)


class PartitionChecker(Struct, frozen=True):
    rules: Machine
    needs: OutputNeeds
    period: Period
    files: list[str]
    evidence: FileEvidence
    name: str
    """Keeps its spill files apart from those of other rules."""

    def summarize(self, part: Rows | Partition) -> InputSummary:
        outcome = PartitionResult(ReadDiagnostics(self.files))
        self._activities(part, outcome)
        return outcome.seen

    def check(self, part: Rows | Partition, plan: Plan | None = None) -> PartitionResult:
        """Without a plan, one is made from this partition alone. It usually equals that of the whole input."""
        outcome = PartitionResult(ReadDiagnostics(self.files))
        activities = self._activities(part, outcome)
        plan = plan or plan_for(outcome.seen, self.rules)
        nesting = Nesting(plan.inner)
        activities = _without_duplicate_sources(activities, plan, outcome.diagnostics)
        for kind in list(activities):
            whole = _within(activities.pop(kind), self.period, outcome.diagnostics)
            for level, frame in self._by_level(whole, kind, plan.levels[kind], outcome).items():
                checked = self._checked(frame, kind, level, plan, nesting, outcome)
                outcome.checked.append(self._kept(kind, level, checked, part, len(outcome.checked)))
        outcome.plan, outcome.seen = plan._replace(inner=nesting.used), outcome.seen._replace(inner=nesting.surveys)
        outcome.diagnostics.files = []  # The caller has them.
        return outcome

    def _activities(self, part: Rows | Partition, outcome: PartitionResult) -> dict[Kind, pl.DataFrame]:
        rows = part.rows() if isinstance(part, Partition) else part
        rules, diagnostics, found = self.rules, outcome.diagnostics, dict[Kind, pl.DataFrame]()
        if "spans" in rows:
            found["spans"] = span_activities(rows["spans"], rules.trace, diagnostics)
        if "events" in rows:
            events = with_days_settled(rows["events"], self.evidence)
            if len(events := with_runs(events, rules.trace, self.evidence, diagnostics)):
                found["events"] = event_activities(with_own_scores(events, rules.trace))
        if "steps" in rows:
            paths = paths_for(rules, self.needs)
            found["steps"], outcome.converted_at = converted_activities(rows["steps"], paths, diagnostics)
        for kind in found:
            found[kind] = carried(found[kind])
            if rules.trace.error_when:
                found[kind], judged = with_hidden_failures(found[kind], rules.trace.error_when)
                outcome.judged_errors |= judged
            found[kind] = with_calls_matched(found[kind], kind, rules)
        window = Window(None, None)
        if found and needs_window(rules):
            times = pl.concat([frame[name] for frame in found.values() for name in ("start", "end")])
            window = Window(*times.to_frame().select(first=pl.first().min(), last=pl.first().max()).row(0))
        outcome.seen = InputSummary({kind: survey(frame, kind, rules) for kind, frame in found.items()}, window, {})
        return found

    def _by_level(
        self, activities: pl.DataFrame, kind: Kind, level: str, outcome: PartitionResult
    ) -> dict[str, pl.DataFrame]:
        """Each run is checked at the level where its states are, unless the rules name one."""
        rules, found = self.rules, {}
        if kind == "spans" and rules.states and rules.trace.level is None and level != "loop" and len(activities):
            for other, runs in runs_by_level(activities, level, rules).items():
                is_own = activities["run"].is_in(runs.implode()).fill_null(False)
                if other:
                    found[other], activities = only(activities, is_own), only(activities, ~is_own)
                else:
                    unknown = activities.filter(is_own, pl.col("role").is_null()).select("file", "line").unique()
                    outcome.stateless = unknown.sort(pl.all()).head(_MOST_LINES).rows()
        return {level: activities, **found} if len(activities) else found

    def _checked(
        self, activities: pl.DataFrame, kind: Kind, level: str, plan: Plan, nesting: Nesting, outcome: PartitionResult
    ) -> Checked:
        rules, needs = self.rules, self.needs
        activities = with_copies(activities)
        if kind != "steps" and (needs.cost or any(each.keys.limits.get(COST) is not None for each in rules.family)):
            activities, missing = priced(activities)
            outcome.unpriced.update(missing)
        selected = select_steps(activities, kind, level, rules, outcome.diagnostics, plan.has_roles)
        checked = check_steps(selected, rules, plan.window, outcome.diagnostics, nesting, needs.content, needs.moves)
        checked = replace(checked, findings=with_withheld(checked.findings, selected, rules))
        outcome.paths |= {name.removeprefix(DATA) for name in data_columns(activities) if has_any(activities, name)}
        if kind == "spans" and optional_checks(rules) and DATA + "args" in activities.columns:
            arguments = activities.select("role", DATA + "args").filter(role="tool")[DATA + "args"]
            outcome.needs_messages |= needs_messages(arguments, checked.findings)
        outcome.judged.update(checked.judged)
        outcome.other_entities.update(checked.other_entities)
        if needs.details and len(selected.records) and data_columns(selected.records):
            outcome.diagnostics.notes.append("a merged step keeps only its last values; lint the traces themselves")
        if needs.details:
            details = step_details(selected, rules, pl.Series(self.files), needs.content)
            runs = with_kept(checked.runs, selected, paths_for(rules, needs) if needs.content else ())
            runs = with_outside_steps(runs, selected, pl.Series(self.files))
            checked = replace(checked, steps=checked.steps.hstack(details), runs=runs)
        if needs.errors:
            checked = replace(checked, steps=checked.steps.with_columns(error_messages(selected.steps)))
        if needs.story:
            checked = with_story(checked, selected, needs.content)
        checked = replace(checked, runs=with_scores(checked.runs, activities, rules.trace))
        checked = without_copies(checked, selected, outcome.diagnostics)
        return replace(checked, runs=run_groups(activities, checked.runs, needs.by)) if needs.by else checked

    def _kept(self, kind: Kind, level: str, checked: Checked, part: Rows | Partition, number: int) -> CheckedRuns:
        def kept(noun: str, frame: pl.DataFrame) -> pl.DataFrame | SpilledFrame:
            if isinstance(part, Partition) and len(frame):
                return part.store.keep(f"{noun}-{self.name}-{part.first}-{number}", frame)
            return frame

        steps, moves = kept("steps", checked.steps), kept("moves", checked.other_moves)
        states = checked.steps["state"].unique().to_list()
        return CheckedRuns(kind, level, steps, moves, checked.runs, checked.findings, len(checked.steps), states)


def _without_duplicate_sources(
    activities: dict[Kind, pl.DataFrame], plan: Plan, diagnostics: ReadDiagnostics
) -> dict[Kind, pl.DataFrame]:
    if plan.duplicate_sources is None or plan.duplicate_sources[1] not in activities:
        return activities
    winner, loser = plan.duplicate_sources
    runs = activities[loser]["run"]
    theirs = activities[winner]["run"].unique() if winner in activities else runs.clear()
    dropped = runs.is_not_null() if plan.drops_all_duplicates else runs.is_in(theirs.implode()).fill_null(False)
    why = f"of {loser}, since the {winner} beside them suit the rules better"
    diagnostics.skip(runs.filter(dropped).n_unique(), "run", why)
    return activities | {loser: only(activities[loser], ~dropped)}


def _within(activities: pl.DataFrame, period: Period, diagnostics: ReadDiagnostics) -> pl.DataFrame:
    """A run is kept whole or not at all, by when it began."""
    if period == Period():
        return activities
    runs, began = activities["run"], activities.select(pl.col("start").min().over("run")).to_series()
    inside = began.is_between(period.since or 0, 2**63 - 1 if period.until is None else period.until, closed="left")
    for left_out, why in ((~inside, OUTSIDE), (began.is_null(), TIMELESS)):
        diagnostics.skip(runs.filter(left_out).drop_nulls().n_unique(), "run", why)
    return only(activities, inside.fill_null(False) | runs.is_null())
