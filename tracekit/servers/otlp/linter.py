"""Linting runs as they end. It reads from the store, so a slow check never delays a sender."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tracekit.errors import TracekitError
from tracekit.execute.options import OutputNeeds
from tracekit.execute.pipeline import check
from tracekit.model import Place
from tracekit.read.inputs import Inputs
from tracekit.render.style import Style, diagnostic, located
from tracekit.results.results import Results
from tracekit.rules.machine import Machine
from tracekit.servers.otlp.correlation import Correlator
from tracekit.servers.otlp.index import RunIndex
from tracekit.servers.otlp.messages import only_traces, outline
from tracekit.servers.otlp.store import Address, Extent, Note, RequestStore, framed
from tracekit.wording import count, percent

# Exporters send every 5 seconds, so another process's spans can come that long after the root.
SETTLE_SECONDS = 6.0
# These findings may go away if the run continues, so they wait until it is quiet.
_ENDING_CHECKS = ("unfinished-run", "failed-run", "missing-follow-up", "stalled")
_MAX_KEYS, _MAX_BYTES = 4000, 8 << 20
_COLUMNS = ("layer", "line", "severity", "check", "message", "help", "rule", "run", "step", "rule_name")


class ReceivedFinding(NamedTuple):
    place: Place
    severity: str
    check: str
    message: str
    help: str
    rule: str | None
    run: str | None
    step: int | None
    rule_name: str | None = None

    def text(self, style: Style) -> str:
        where, label = located(self.place, self.run, self.step), self.rule_name or self.check
        return diagnostic(style, self.severity, label, self.message, where, self.rule, f"help: {self.help}") + "\n"


class LintCounts(NamedTuple):
    runs: int
    runs_with_errors: int
    errors: int
    skipped: int
    """Traces that made no run, or came with no declared state."""

    def text(self, style: Style) -> str:
        bad = f"{self.runs_with_errors:,} with errors ({percent(self.runs_with_errors / self.runs)})"
        return style(f"Checked {count(self.runs, 'run')}: {bad}", "error" if self.errors else "good")


@dataclass
class _KeyGroup:
    keys: set[str]
    names: set[str]
    """What its runs may be called."""
    open_until: float | None
    """It may go on in another trace or event until then."""


class Linter:
    def __init__(
        self,
        store: RequestStore,
        machines: Sequence[Machine],
        quiet: float,
        report: Callable[[list[ReceivedFinding]], None],
        note: Note,
    ) -> None:
        self._store, self._machines, self._quiet, self._report, self._note = store, machines, quiet, report, note
        self._index = RunIndex(min(SETTLE_SECONDS, quiet), quiet)
        self._correlator = Correlator(machines)
        self._spool = store.folder / ".linting"
        self._last: Address | None = None
        self._counts = Counter[str]()
        self._explained = set[tuple[str, ...]]()

    def close(self) -> None:
        self._index.close()
        self._spool.unlink(missing_ok=True)

    def counts(self) -> LintCounts:
        return LintCounts(*self._index.totals(), self._counts["error"], self._counts["skipped"])

    def advance(self, now: float, stored: Extent, last: bool = False) -> None:
        """`stored` is all that had arrived by `now`, so being behind never makes a run seem quiet."""
        for batch in _in_batches(self._store.addresses(self._last, stored)):
            self._add_to_index(batch, now)
            self._last = batch[-1]
        now = math.inf if last else now
        while due := self._index.due(now, _MAX_KEYS):
            if groups := self._ready_groups(due, now):
                self._lint(groups)

    def _add_to_index(self, addresses: list[Address], now: float) -> None:
        to_decode, messages = [], [self._store.read(address) for address in addresses]
        for address, message, may_correlate in zip(
            addresses, messages, self._correlator.may_correlate(messages), strict=True
        ):
            seen = outline(message)
            self._index.add_spans(address, seen.traces, now)
            if may_correlate or seen.has_events:
                to_decode.append(address)
        had_seen_binding = self._correlator.has_seen_binding
        for run, line in self._correlate(to_decode):
            self._index.add_events(to_decode[line - 1], run, now)
        if self._correlator.has_seen_binding and not had_seen_binding:
            for earlier in _in_batches(self._index.parts(self._index.due(math.inf, most=-1))):
                self._correlate(earlier)

    def _correlate(self, addresses: list[Address]) -> list[tuple[str, int]]:
        if not addresses:
            return []
        found = self._correlator.find(self._spooled(map(self._store.read, addresses)))
        self._index.add_correlations(found.shared, found.binding)
        return found.events

    def _ready_groups(self, due: dict[str, bool], now: float) -> list[_KeyGroup]:
        groups, seen = [], set[str]()
        for key, is_whole in due.items():
            if is_whole:
                groups.append(_KeyGroup({key}, {key}, None))
                continue
            if key in seen:
                continue
            keys, values = self._index.correlated_keys(key)
            seen |= keys
            waiting = self._index.waiting(keys)
            if (ready_at := max((each.due for each in waiting if not each.held), default=now)) > now:
                self._index.postpone(keys, ready_at, held=False)
                continue
            quiet_at = max(each.seen for each in waiting) + self._quiet
            groups.append(_KeyGroup(keys, keys | values, quiet_at if quiet_at > now else None))
        return groups

    def _lint(self, groups: list[_KeyGroup]) -> None:
        keys = {key for group in groups for key in group.keys}
        parts = self._index.parts(keys)
        read = self._store.read
        spool = self._spooled(read(each) if whole else only_traces(read(each), keys) for each, whole in parts.items())
        if (results := self._check(spool, self._machines)) is None:
            self._counts["skipped"] += len(keys)
            self._index.finish(keys)
            return
        by_name = {name: group for group in groups for name in group.names}
        # A message that is read whole also holds parts of other runs, which are not due yet.
        runs = {run for run in results.run_names if run in by_name or not any(parts.values())}
        findings, held = [], dict[str, float]()
        for identity, finding in self._findings(results, list(parts)):
            if finding.run is not None and finding.run not in runs:
                continue
            group = by_name.get(finding.run or "")
            if group and group.open_until is not None and finding.check in _ENDING_CHECKS:
                held |= dict.fromkeys(group.keys, group.open_until)
            elif self._index.add_if_new(identity):
                findings.append(finding)
        self._index.finish(keys - held.keys())
        for key, until in held.items():
            self._index.postpone([key], until, held=True)
        self._index.add_runs(runs, (each.run for each in findings if each.run and each.severity == "error"))
        self._counts.update(each.severity for each in findings)
        self._counts["skipped"] += sum(len(group.keys) for group in groups if group.names.isdisjoint(runs))
        if findings:
            self._report(findings)

    def _check(self, spool: str, machines: Sequence[Machine]) -> Results | None:
        try:
            return check(Inputs.of(spool), machines, OutputNeeds())
        except TracekitError as error:
            if len(machines) > 1:
                # One rule file may fit none of these runs. The other files must still check them.
                fitting = [rules for rules in machines if self._check(spool, [rules])]
                return check(Inputs.of(spool), fitting, OutputNeeds()) if fitting else None
            lines = str(error).replace(spool, "the latest traces").splitlines()
            if (kind := (machines[0].name, *lines[0].split()[:2])) not in self._explained:
                self._explained.add(kind)
                self._note(lines)
            return None

    def _findings(self, results: Results, addresses: list[Address]) -> Iterable[tuple[str, ReceivedFinding]]:
        for layer, line, *words in results.findings.select(_COLUMNS).rows():
            address = addresses[(line or 1) - 1]
            finding = ReceivedFinding(Place(str(self._store.files[address.file]), address.number), *words)
            rules = results.layers[layer].rules.keys.place.file
            kind = finding.check, finding.rule_name, finding.step, finding.message
            yield repr((rules, finding.run or finding.place, *kind)), finding

    def _spooled(self, messages: Iterable[bytes]) -> str:
        with open(self._spool, "wb") as stream:
            stream.writelines(framed(messages))
        return str(self._spool)


def _in_batches(addresses: Iterable[Address]) -> Iterator[list[Address]]:
    batch, size = [], 0
    for address in addresses:
        batch.append(address)
        if (size := size + address.size) >= _MAX_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
