"""Linting runs as they end. It follows the store, so the disk is its queue and it never holds up a sender."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from tracekit.errors import TracekitError
from tracekit.execute.options import OutputNeeds
from tracekit.execute.pipeline import check
from tracekit.model import Place
from tracekit.read.inputs import Inputs
from tracekit.results.results import Results
from tracekit.rules.machine import Machine
from tracekit.servers.otlp.correlation import Correlator
from tracekit.servers.otlp.findings import LintCounts, Note, ReceivedFinding
from tracekit.servers.otlp.index import Index
from tracekit.servers.otlp.messages import narrowed, outline
from tracekit.servers.otlp.store import Address, Extent, Store, framed

# Exporters send every 5 seconds, so another process's spans can come that long after the root.
SETTLE_SECONDS = 6.0
# What a run that goes on can still put right.
_ABOUT_THE_END = ("unfinished-run", "failed-run", "missing-follow-up", "stalled")
_MOST_KEYS, _MOST_BYTES = 4000, 8 << 20
_COLUMNS = ("layer", "line", "severity", "check", "message", "help", "rule", "run", "step")


@dataclass
class _Group:
    keys: set[str]
    names: set[str]
    """What its runs may be called."""
    open_until: float | None
    """It may go on in another trace or event until then."""


class Linter:
    def __init__(
        self,
        store: Store,
        machines: Sequence[Machine],
        quiet: float,
        tell: Callable[[list[ReceivedFinding]], None],
        note: Note,
    ) -> None:
        self._store, self._machines, self._quiet, self._tell, self._note = store, machines, quiet, tell, note
        self._index = Index(min(SETTLE_SECONDS, quiet), quiet)
        self._ties = Correlator(machines)
        self._spool = store.folder / ".linting"
        self._last: Address | None = None
        self._counts = Counter[str]()
        self._explained = set[tuple[str, ...]]()

    def close(self) -> None:
        self._index.close()
        self._spool.unlink(missing_ok=True)

    def tally(self) -> LintCounts:
        return LintCounts(*self._index.totals(), self._counts["error"], self._counts["skipped"])

    def advance(self, now: float, stored: Extent, last: bool = False) -> None:
        """`stored` is all that had arrived by `now`, so being behind never makes a run seem quiet."""
        for some in _in_portions(self._store.addresses(self._last, stored)):
            self._take_in(some, now)
            self._last = some[-1]
        now = math.inf if last else now
        while due := self._index.due(now, _MOST_KEYS):
            if groups := self._ripe(due, now):
                self._lint(groups)

    def _take_in(self, addresses: list[Address], now: float) -> None:
        tied, messages = [], [self._store.read(address) for address in addresses]
        for address, message, may_tie in zip(addresses, messages, self._ties.may_find(messages), strict=True):
            seen = outline(message)
            self._index.add_spans(address, seen.traces, now)
            if may_tie or seen.has_events:
                tied.append(address)
        had_met_binding = self._ties.has_met_binding
        for run, line in self._tie(tied):
            self._index.add_events(tied[line - 1], run, now)
        if self._ties.has_met_binding and not had_met_binding:
            for earlier in _in_portions(self._index.parts(self._index.due(math.inf, most=-1))):
                self._tie(earlier)

    def _tie(self, addresses: list[Address]) -> list[tuple[str, int]]:
        if not addresses:
            return []
        ties = self._ties.find(self._spooled(map(self._store.read, addresses)))
        self._index.tie(ties.shared, ties.binding)
        return ties.events

    def _ripe(self, due: dict[str, bool], now: float) -> list[_Group]:
        groups, met = [], set[str]()
        for key, is_whole in due.items():
            if is_whole:
                groups.append(_Group({key}, {key}, None))
                continue
            if key in met:
                continue
            keys, values = self._index.kin(key)
            met |= keys
            waiting = self._index.waiting(keys)
            if (ripe_at := max((each.due for each in waiting if not each.held), default=now)) > now:
                self._index.put_off(keys, ripe_at, held=False)
                continue
            quiet_at = max(each.seen for each in waiting) + self._quiet
            groups.append(_Group(keys, keys | values, quiet_at if quiet_at > now else None))
        return groups

    def _lint(self, groups: list[_Group]) -> None:
        keys = {key for group in groups for key in group.keys}
        parts = self._index.parts(keys)
        read = self._store.read
        spool = self._spooled(read(each) if whole else narrowed(read(each), keys) for each, whole in parts.items())
        if (results := self._check(spool, self._machines)) is None:
            self._counts["skipped"] += len(keys)
            self._index.finish(keys)
            return
        by_name = {name: group for group in groups for name in group.names}
        # A message that is taken whole brings pieces of other runs, whose turn has not come.
        runs = {run for run in results.run_names if run in by_name or not any(parts.values())}
        findings, held = [], dict[str, float]()
        for identity, finding in self._findings(results, list(parts)):
            if finding.run is not None and finding.run not in runs:
                continue
            group = by_name.get(finding.run or "")
            if group and group.open_until is not None and finding.check in _ABOUT_THE_END:
                held |= dict.fromkeys(group.keys, group.open_until)
            elif self._index.is_news(identity):
                findings.append(finding)
        self._index.finish(keys - held.keys())
        for key, until in held.items():
            self._index.put_off([key], until, held=True)
        self._index.add_runs(runs, (each.run for each in findings if each.run and each.severity == "error"))
        self._counts.update(each.severity for each in findings)
        self._counts["skipped"] += sum(len(group.keys) for group in groups if group.names.isdisjoint(runs))
        if findings:
            self._tell(findings)

    def _check(self, spool: str, machines: Sequence[Machine]) -> Results | None:
        try:
            return check(Inputs.of(spool), machines, OutputNeeds())
        except TracekitError as error:
            if len(machines) > 1:
                # One layer may have nothing to say of a few runs, and the others still must.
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
            yield repr((rules, finding.run or finding.place, finding.check, finding.step, finding.message)), finding

    def _spooled(self, messages: Iterable[bytes]) -> str:
        with open(self._spool, "wb") as stream:
            stream.writelines(framed(messages))
        return str(self._spool)


def _in_portions(addresses: Iterable[Address]) -> Iterator[list[Address]]:
    portion, size = [], 0
    for address in addresses:
        portion.append(address)
        if (size := size + address.size) >= _MOST_BYTES:
            yield portion
            portion, size = [], 0
    if portion:
        yield portion
