"""A live run: what each call is, where it belongs, and the findings so far."""

import copy
from collections.abc import Hashable, Iterable, Iterator, Mapping

from msgspec.structs import replace

from tracekit.checks.not_recorded import too_much_work
from tracekit.checks.registry import data_paths, rules_of, severity_of
from tracekit.checks.rule import Moment, Rule
from tracekit.conditions.condition import Condition
from tracekit.conditions.names import LATEST, LIMIT, LOST, SAID_NEXT, reference
from tracekit.errors import ConditionLimitError
from tracekit.facts.step import RunStep
from tracekit.live.calls import CallMonitor, call_index
from tracekit.live.dialogue import Dialogue
from tracekit.live.finding import Finding
from tracekit.live.instance import MachineInstance
from tracekit.live.monitor import Verdict
from tracekit.live.recording import Json, addresses
from tracekit.rules.machine import Machine
from tracekit.rules.patterns import fits_any
from tracekit.values import as_text, value_at


class Call(RunStep):
    """What the agent does: a step of a machine, a tool call inside a step, or something that the rules ignore."""

    instance: MachineInstance | None = None
    holder: "Call | None" = None
    """The step that it is inside."""
    is_tool = False
    caller_id: str | None = None
    cancelled = False
    """Its body was stopped from outside, and it may have taken effect."""
    inner: MachineInstance | None = None
    latest_inside: "Call | None" = None
    given: dict[str, str | None] | None = None
    """The values that it began with, of those that the rules name."""

    def rules_at(self, *moments: Moment) -> list[Rule]:
        return (
            [rule for each in moments for rule in self.instance.monitor.index[self.state].at[each]]
            if self.instance
            else []
        )


def holds(condition: Condition, step: RunStep) -> bool | None:
    return condition.holds(*(step.value(str(reference(name).path)) for name in condition.names))


class LiveRun:
    def __init__(self, rules: Machine, name: str, start: int) -> None:
        self.rules, self.name = rules, name
        self.findings: list[Finding] = []
        self.running: dict[int, Call] = {}
        self.latest_named: dict[str, Call] = {}
        """A recorded tool call names the step that it is inside."""
        self._addresses = addresses(rules)
        self._dialogue = Dialogue(data_paths(rules))
        self.carried: dict[str, str | None] = {}
        self._instance = MachineInstance(rules, start, self._dialogue.conversation)
        limits_calls = any(rule.scope.moment is Moment.CALL for rule in rules_of(rules))
        self._is_plain = not (rules.matches or rules.inner or limits_calls)
        self._calls = CallMonitor(rules, self._instance.monitor.history) if call_index(rules).rules else None
        self._states: dict[str, str | None] = {}
        self._latest: Call | None = None
        """The latest step in a declared state."""
        self._with_tools: dict[Call, None] = {}
        self._holders: dict[MachineInstance, Call] = {}
        self._reported: set[Hashable] = set()
        self._open: dict[tuple[MachineInstance | None, int, Rule | None], list[tuple[Finding, Hashable]]] = {}
        """By step, the findings that a repeat may outdate: of each rule on its length, and about missing values."""

    def judge(self, call: Call, data: Mapping[str, Json], around: Call | None = None) -> list[Verdict]:
        """Place the call, and say what speaks against it. `around` is the running step in whose body it is made."""
        if self._addresses or self._dialogue.is_needed:
            call.given = self.named_in(data)
            call.values = self.context() | call.given
        if self._is_plain and around is None:
            if call.name not in self._states:
                self._states[call.name] = self.rules.state_named(call.name)
            verdicts = self._as_step(call, self._states[call.name], self._instance)
        else:
            try:
                verdicts = self._judge_nested(call, around)
            except ConditionLimitError as error:
                verdicts = [self._too_much_work(call, error)]
        return verdicts + self._calls.judge(call) if self._calls else verdicts

    def _too_much_work(self, call: Call, error: ConditionLimitError) -> Verdict:
        """For `match` and `error_when`, which are no rules of their own."""
        call.state = call.state or call.name
        return Verdict(rules_of(self.rules)[0], replace(too_much_work(call.name, error), once=error.cause), call)

    def _judge_nested(self, call: Call, around: Call | None) -> list[Verdict]:
        instance, holder = self._instance, None
        state = _state_of(call, instance.rules)
        while (latest := holder.latest_inside if holder else self._latest) and latest.inner:
            if state is not None and instance.rules.profile(state).declared:
                break
            instance, holder = latest.inner, latest
            state = _state_of(call, instance.rules)
        call.holder = holder
        verdicts = [] if call.is_tool else self._as_step(call, state, instance)
        if not call.trial and any(condition.reads_a_call for condition in instance.rules.matches.values()):
            named = copy.copy(call)  # The finding is about the call, whichever state it was taken for.
            named.state = call.name
            verdicts += instance.monitor.judge(instance.monitor.index[call.name].at[Moment.MATCH], named)
        around = around.holder if around and around.is_tool else around
        caller = around if around and around.instance else next(reversed(self._with_tools), None)
        if caller and (call.is_tool or _is_tool_call(call, caller)):
            call.is_tool, call.holder, call.instance = True, caller, None
            return [verdict for holder in _holders(call) for verdict in _judge_call(holder, call.name)]
        return verdicts

    def context(self) -> dict[str, str | None]:
        """The values that a step would have from the run, if it began now."""
        return self.carried | self._dialogue.values() if self._dialogue.is_needed else self.carried

    def message(self, role: str, text: str) -> None:
        self._dialogue.add(role, text)
        if role == "user" and (path := LATEST + "user.text") in data_paths(self.rules):
            self.carried = self.carried | {path: text}
        if role == "assistant" and text:
            for call in self.running.values():
                call.values = {SAID_NEXT: text, **call.values}
            for instance in (self._instance, *self._holders):
                self._report(instance.monitor.reply(text))

    def named_in(self, data: Mapping[str, Json]) -> dict[str, str | None]:
        found = {}
        for part, whole in data.items():
            for path, keys in self._addresses.get(part, ()) if whole is not None else ():
                if (value := value_at(whole, keys)) is not None:
                    found[path] = as_text(value)
        return found

    def _as_step(self, call: Call, state: str | None, instance: MachineInstance) -> list[Verdict]:
        if state is None:
            return []
        call.state, call.instance = state, instance
        return instance.judge(call)

    def begin(self, call: Call, verdicts: list[Verdict], now: int) -> None:
        if call.values:
            self.carried = {path: text for path, text in call.values.items() if path.startswith(LATEST)}
        self.running[call.id] = call
        if not call.is_tool:
            self.latest_named[call.name] = call
        if (instance := call.instance) is not None:
            previous = instance.previous
            if call.repeats and call.lasts_on:
                self._withdraw(call, None)
            verdicts = instance.begin(call, now) + verdicts
            if not self._is_plain:
                self._note_holder(call, previous)
        if verdicts:
            self._report(verdict for verdict in verdicts if not verdict.rule.provisional)
        if call.lasts_on:
            self.end(call, now + 1, {})

    def _withdraw(self, call: Call, rule: Rule | None) -> None:
        """A repeat makes its step longer, and a heartbeat may bring a value that was missing. Both are judged anew."""
        for finding, once in self._open.pop((call.instance, call.number, rule), ()):
            self.findings.remove(finding)
            self._reported -= {once, _words(finding)}

    def _note_holder(self, call: Call, previous: RunStep | None) -> None:
        assert call.instance
        rules = call.instance.rules
        profile = rules.profile(call.state)
        if isinstance(previous, Call) and previous.lasts_on:
            self._with_tools.pop(previous, None)
        if call.rules_at(Moment.CALL):
            self._with_tools[call] = None
        if not profile.declared:
            return
        if inner := next((machine for name, machine in rules.inner.items() if name in profile.names), None):
            call.inner = previous.inner if call.repeats and isinstance(previous, Call) else None
            call.inner = call.inner or MachineInstance(inner, call.began, self._dialogue.conversation)
            self._holders[call.inner] = call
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
            try:
                call.failed = bool(holds(hidden, call))
            except ConditionLimitError as error:
                self._report([self._too_much_work(call, error)])
        if self._dialogue.is_needed:
            self._dialogue.end_call(None if call.failed else data.get("result"))
        if not call.lasts_on:
            self._with_tools.pop(call, None)
            for instance in filter(None, [self._instance, *(holder.inner for holder in _holders(call))]):
                used = instance.monitor.history.used
                for measure, amount in (("tokens", call.tokens), ("cost", call.cost)):
                    if amount is not None:
                        used[measure] = used.get(measure, 0) + amount
        if call.instance and (verdicts := call.instance.end(call)):
            self._report(verdicts)
        if self._calls:
            self._report(self._calls.end(call))

    def finish(self, now: int, limit: str | None = None) -> None:
        """`limit` is what stopped the run, if anything did."""
        if self._calls:
            for call in self.running.values():
                if call.values.get("args") is not None and not call.paused and SAID_NEXT in call.values:
                    self._report(self._calls.mark(call, LOST, call.name))
            last = Call("", now)
            last.number = self._instance.previous.number if self._instance.previous else 0
            self._report(self._calls.mark(last, LIMIT, limit) if limit else ())
        for inner, holder in reversed(self._holders.items()):
            blank = Call("", now)
            blank.holder = holder
            verdicts = inner.finish(now if holder.lasts_on else holder.ended or now, blank)
            # A step that failed answers for how the run inside it ended.
            self._report(each for each in verdicts if not (holder.failed and each.breach.check.is_outcome))
        self._report(self._instance.finish(now, Call("", now)))

    def finding(self, verdict: Verdict) -> Finding | None:
        """None if the check is off. What is found inside a step is placed at that step."""
        rule, breach, step = verdict
        if (severity := severity_of(breach.check.name, rule.machine, rule.name, step.state)) == "off":
            return None
        holders = _holders(step) if isinstance(step, Call) else []
        return Finding(
            check=breach.check.name,
            severity=severity,
            run=self.name,
            step=(holders[-1] if holders else step).number or None,
            source=step.source,
            state=step.state or None,
            message=breach.message + "".join(f" (inside {each.state})" for each in holders),
            help=breach.help,
            rule=breach.rule,
            rule_file=breach.place.file if breach.place else None,
            rule_line=breach.place.line if breach.place else None,
            rule_name=rule.name,
        )

    def first_error(self, verdicts: Iterable[Verdict]) -> Finding | None:
        findings = filter(None, map(self.finding, verdicts))
        return next((finding for finding in findings if finding.severity == "error"), None)

    def _report(self, verdicts: Iterable[Verdict]) -> None:
        for verdict in verdicts:
            rule, breach, step = verdict
            assert isinstance(step, Call)
            if is_length := rule.scope.moment is Moment.LENGTH:
                self._withdraw(step, rule)
            if (once := (step.holder and step.holder.inner, verdict.once)) in self._reported or not (
                finding := self.finding(verdict)
            ):
                continue
            is_new = not breach.check.merges or _words(finding) not in self._reported
            self._reported |= {once, _words(finding)}
            if is_new:
                self.findings.append(finding)
                if is_length or (breach.absent and rule.scope.repeats):
                    key = step.instance, step.number, rule if is_length else None
                    self._open.setdefault(key, []).append((finding, once))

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
    """A declared name is a step, unless it cannot come next and the step around it lists it as a tool.

    A state of that step's own machine is always a step, and so is a call that a policy's named rule judges.
    """
    if call.lasts_on or call.instance is None or caller.instance is None:
        return False
    if call.instance is caller.inner and call.instance.rules.profile(call.state).declared:
        return False
    lists = len(caller.rules_at(Moment.CALL))
    if not call.instance.rules.profile(call.state).declared:
        is_judged = call.instance.rules.is_policy and any(rule.name for rule in call.rules_at(*Moment))
        return bool(lists) or (caller.inner is None and not is_judged)
    return not call.transition_kind and len(_judge_call(caller, call.name)) < lists


def _judge_call(holder: Call, name: str) -> list[Verdict]:
    if holder.instance is None:
        return []
    holder.tool = holder.instance.rules.state_named(name)
    return holder.instance.monitor.judge(holder.rules_at(Moment.CALL), holder)


def _words(finding: Finding) -> Hashable:
    return finding.step, finding.check, finding.rule_name, finding.message
