"""A live run: what each call is, where it belongs, and the findings so far."""

from collections.abc import Hashable, Iterable, Iterator, Mapping

from tracekit.checks.data import forbidden_tool
from tracekit.checks.registry import SAID_ONCE
from tracekit.conditions.names import LATEST, reference
from tracekit.conditions.parse import Condition
from tracekit.live.finding import Finding
from tracekit.live.instance import MachineInstance
from tracekit.live.recording import Json, address, text_at
from tracekit.live.step import RunStep, Verdict
from tracekit.rules.machine import Machine
from tracekit.rules.paths import data_paths
from tracekit.rules.patterns import fits_any


class Call(RunStep):
    """What the agent does: a step of a machine, a tool call inside a step, or something that the rules ignore."""

    instance: MachineInstance | None = None
    holder: "Call | None" = None
    """The step that it is inside."""
    is_tool = False
    inner: MachineInstance | None = None
    latest_inside: "Call | None" = None
    given: dict[str, str | None] | None = None
    """The values that it began with, of those that the rules name."""


def holds(condition: Condition, step: RunStep) -> bool | None:
    return condition.holds(*(step.value(str(reference(name).path)) for name in condition.names))


class LiveRun:
    def __init__(self, rules: Machine, name: str, start: int) -> None:
        self.rules, self.name = rules, name
        self.findings: list[Finding] = []
        self.running: dict[int, Call] = {}
        self._addresses = {path: address(path) for path in data_paths(rules)}
        self.carried: dict[str, str | None] = {}
        self._instance = MachineInstance(rules, start)
        self._is_plain = not (rules.matches or rules.inner or rules.having("tools"))
        self._states: dict[str, str | None] = {}
        self._latest: Call | None = None
        """The latest step in a declared state."""
        self._with_tools: dict[Call, None] = {}
        self._machines: list[Call] = []
        self._said: set[Hashable] = set()

    def judge(self, call: Call, data: Mapping[str, Json], around: Call | None = None) -> list[Verdict]:
        """Place the call, and say what speaks against it. `around` is the running step in whose body it is made."""
        if self._addresses:
            call.given = self.named_in(data)
            call.values = self.carried | call.given
        if self._is_plain and around is None:
            if call.name not in self._states:
                self._states[call.name] = self.rules.state_named(call.name)
            return self._as_step(call, self._states[call.name], self._instance)
        instance, holder = self._instance, None
        state = _state_of(call, instance.rules)
        while (latest := holder.latest_inside if holder else self._latest) and latest.inner:
            if state is not None and instance.rules.profile(state).declared:
                break
            instance, holder = latest.inner, latest
            state = _state_of(call, instance.rules)
        call.holder = holder
        verdicts = [] if call.is_tool else self._as_step(call, state, instance)
        around = around.holder if around and around.is_tool else around
        caller = around if around and around.instance else next(reversed(self._with_tools), None)
        if caller and (call.is_tool or _is_tool_call(call, caller)):
            call.is_tool, call.holder, call.instance = True, caller, None
            return list(_forbidden(call))
        return verdicts

    def named_in(self, data: Mapping[str, Json]) -> dict[str, str | None]:
        return {path: text for path, keys in self._addresses.items() if (text := text_at(data, keys)) is not None}

    def _as_step(self, call: Call, state: str | None, instance: MachineInstance) -> list[Verdict]:
        if state is None:
            return []
        call.state, call.instance = state, instance
        return instance.judge(call)

    def begin(self, call: Call, verdicts: list[Verdict], now: int) -> None:
        if call.values:
            self.carried = {path: text for path, text in call.values.items() if path.startswith(LATEST)}
        self.running[call.id] = call
        if (instance := call.instance) is not None:
            previous = instance.previous
            verdicts = instance.begin(call, now) + verdicts
            if not self._is_plain:
                self._note_holder(call, previous)
        if verdicts:
            self._report(verdict for verdict in verdicts if not verdict.provisional)
        if call.lasts_on:
            self.end(call, now + 1, {})

    def _note_holder(self, call: Call, previous: RunStep | None) -> None:
        assert call.instance
        rules = call.instance.rules
        profile = rules.profile(call.state)
        if isinstance(previous, Call) and previous.lasts_on:
            self._with_tools.pop(previous, None)
        if any(entry.tools is not None for entry in profile.entries.values()):
            self._with_tools[call] = None
        if not profile.declared or call.repeats:
            return
        if inner := next((machine for name, machine in rules.inner.items() if name in profile.names), None):
            call.inner = MachineInstance(inner, call.began)
            self._machines.append(call)
        if call.holder:
            call.holder.latest_inside = call
        else:
            self._latest = call

    def end(self, call: Call, now: int, data: Mapping[str, Json]) -> None:
        del self.running[call.id]
        call.ended = now
        if data:
            call.values = {**call.values, **self.named_in(data)}
        if (hidden := self.rules.trace.error_when) and not call.failed:
            call.failed = bool(holds(hidden, call))
        if not call.lasts_on:
            self._with_tools.pop(call, None)
            for instance in filter(None, [self._instance, *(holder.inner for holder in _holders(call))]):
                for spending in instance.spending:
                    spending.spend(call)
        if call.instance and (verdicts := call.instance.end(call)):
            self._report(verdicts)

    def finish(self, now: int) -> None:
        for holder in reversed(self._machines):
            assert holder.inner
            # A step that failed answers for that itself.
            endings = ("failed-run", "unfinished-run") if holder.failed else ()
            verdicts = holder.inner.finish(now if holder.lasts_on else holder.ended or now)
            self._report((verdict for verdict in verdicts if verdict.check not in endings), holder)
        self._report(self._instance.finish(now))

    def finding(self, verdict: Verdict, holder: Call | None = None) -> Finding | None:
        """None if the check is off. What is found inside a step is placed at that step."""
        step, breach = verdict.step, verdict.breach
        holders = _holders(step) if isinstance(step, Call) else [holder, *_holders(holder)] if holder else []
        rules = holders[0].inner.rules if holders and holders[0].inner else self.rules
        if (severity := rules.severity(verdict.check)) == "off":
            return None
        outermost = holders[-1] if holders else step
        return Finding(
            check=verdict.check,
            severity=severity,
            run=self.name,
            step=outermost.number if outermost else None,
            source=step.source.state if step and step.source else None,
            state=step.state if step else None,
            message=breach.message + "".join(f" (inside {each.state})" for each in holders),
            help=breach.help,
            rule=breach.rule,
            rule_file=breach.place.file if breach.place else None,
            rule_line=breach.place.line if breach.place else None,
        )

    def first_error(self, verdicts: Iterable[Verdict]) -> Finding | None:
        findings = filter(None, map(self.finding, verdicts))
        return next((finding for finding in findings if finding.severity == "error"), None)

    def _report(self, verdicts: Iterable[Verdict], holder: Call | None = None) -> None:
        for verdict in verdicts:
            if verdict.once not in self._said and (finding := self.finding(verdict, holder)):
                self._said.update(filter(None, [verdict.once]))
                said = finding.step, finding.check, finding.message
                if finding.check not in SAID_ONCE or said not in self._said:
                    self._said.add(said)
                    self.findings.append(finding)

    def instances(self) -> Iterator[tuple[Call | None, MachineInstance]]:
        """The run's own machine, and those that it is now inside, each with the step that holds it."""
        yield None, self._instance
        latest = self._latest
        while latest and latest.inner:
            yield latest, latest.inner
            latest = latest.latest_inside


def _holders(call: Call) -> list[Call]:
    """From the inside out."""
    return [call.holder, *_holders(call.holder)] if call.holder else []


def _state_of(call: Call, rules: Machine) -> str | None:
    matched = next((state for state, condition in rules.matches.items() if holds(condition, call)), None)
    if matched is None:
        return rules.state_named(call.name)
    return None if fits_any(matched, rules.trace.ignore) else matched


def _is_tool_call(call: Call, caller: Call) -> bool:
    """A declared name is a step, unless it cannot come next and the step around it lists it as a tool."""
    if call.lasts_on or call.instance is None or caller.instance is None:
        return False
    entries = caller.instance.rules.profile(caller.state).entries.values()
    lists = [entry.tools for entry in entries if entry.tools is not None]
    if not call.instance.rules.profile(call.state).declared:
        return bool(lists) or caller.inner is None
    return not call.transition_kind and any(fits_any(call.state, tools) for tools in lists)


def _forbidden(call: Call) -> Iterator[Verdict]:
    for holder in _holders(call):
        if holder.instance and (tool := (rules := holder.instance.rules).state_named(call.name)):
            for entry in rules.profile(holder.state).entries.values():
                if breach := forbidden_tool(rules, holder.state, tool, entry):
                    yield Verdict(forbidden_tool.name, breach, holder)
