"""The keys that give a rule file its structure. Each module of `checks` adds the keys of its own rule."""

from collections.abc import Collection, Mapping, Sequence

from tracekit.conditions.condition import Condition, Template
from tracekit.model import EVENT_FIELDS, LEVELS, Severity
from tracekit.rules.document import Name
from tracekit.rules.shapes import (
    CONDITION,
    COUNT,
    DURATION,
    EXPRESSION,
    FIELDS,
    NAME,
    NAMES,
    NUMBER,
    SHARE,
    STATES,
    SWITCH,
    TEMPLATE,
    Keys,
    Many,
    Scalar,
    Section,
    Table,
    choice,
    key,
)
from tracekit.wording import listing, suggestion, values_of

FORMAT_VERSION = 1
ANYWHERE = "*"
SEVERITY = choice("error", "warning", "off")


def _level(text: Name) -> str:
    if text not in LEVELS and not (text.startswith("attribute:") and text != "attribute:"):
        raise ValueError(suggestion(text, [*LEVELS, "attribute:KEY"]))
    return str(text)


def _time_format(text: Name) -> str:
    if "%" not in text and text not in ("excel", "epoch"):
        raise ValueError("write it with strftime codes, such as %d/%m/%Y %H:%M:%S, or as excel or epoch")
    return str(text)


def _version(text: Name) -> int:
    if text != str(FORMAT_VERSION):
        raise ValueError(f"this tracekit reads rule files of version {FORMAT_VERSION}; upgrade tracekit")
    return FORMAT_VERSION


class Move(Keys, frozen=True):
    to: Name = key(NAME, "The state that the move leads to.")
    on: tuple[str, ...] = key(NAMES, "The event that the step must carry.", ())
    by: tuple[str, ...] = key(NAMES, "Who may make the move.", ())
    when: Condition | None = key(CONDITION, "What must hold for the move.")
    max: int | None = key(COUNT, "How often the move may be made in one run.")


class Related(Keys, frozen=True):
    """Other steps that a rule compares a step with."""

    state: tuple[Name, ...] = key(STATES, "Any one of these states.", ())
    same: tuple[str, ...] = key(FIELDS, "Fields that must be equal in both steps, such as args.id or actor.", ())

    def described(self, values: Sequence[str | None] | None = None) -> str:
        states = listing(self.state, "or")
        if not self.same:
            return states
        if values is None or None in values:
            return f"{states} with the same {listing(self.same, 'and')}"
        return f"{states} with {values_of(self.same, values)}"


class StateRuleKeys(Keys, frozen=True):
    """Where a rule about steps may be written: in an entry of `states`, or in a named rule."""


class State(StateRuleKeys, frozen=True):
    on_error: tuple[Name, ...] = key(NAMES, "States that may come next only if this state failed.", ())
    any_of: tuple[Name, ...] = key(NAMES, "Makes it a group whose members come in any order, any number of times.", ())
    all_of: tuple[Name, ...] = key(NAMES, "Makes it a group whose members must each succeed, in any order.", ())
    match: Condition | None = key(CONDITION, "A step for which this holds is in this state, whatever its name.")
    machine: Name | None = key(NAME, "A rule file for the steps that happen inside this state.")
    checks: Mapping[Name, Severity] = key(Table(SEVERITY), "The severity of a recommended check in this state.", {})
    ask: bool = key(SWITCH, "If a step breaks this state's rules, a hook asks the user instead of refusing.", False)

    @property
    def members(self) -> tuple[Name, ...]:
        return self.any_of + self.all_of


class NamedRule(StateRuleKeys, frozen=True):
    states: tuple[Name, ...] = key(STATES, "The states that it judges. Default: every step.", (), written="for")
    condition: Condition | None = key(CONDITION, "It judges only the steps for which this holds.", written="if")
    must: Condition | None = key(CONDITION, "What must hold at each step that it judges.")
    message: Template | None = key(TEMPLATE, "What a finding says, with each {expression} filled in.")
    help: Template | None = key(TEMPLATE, "What a finding advises, with each {expression} filled in.")
    severity: Severity | None = key(SEVERITY, "The severity of its findings. Default: error.")
    ask: bool = key(SWITCH, "If a step breaks this rule, a hook asks the user instead of refusing.", False)


class Remember(Keys, frozen=True):
    states: tuple[Name, ...] = key(STATES, "The states whose successful steps give values.", (), written="from")
    value: Condition = key(CONDITION, "The value to keep from each step. Default: result.", Condition("result"))
    by: tuple[Condition, ...] = key(Many(CONDITION), "Keep the latest value for each value of these keys.", ())
    within: int | None = key(DURATION, "Values older than this are forgotten.")


class Limits(Keys, frozen=True):
    """Budgets for one run."""


class Trace(Keys, frozen=True):
    level: str | None = key(Scalar("a level", _level), "What a step is: " + ", ".join(LEVELS) + " or attribute:KEY.")
    run: str | None = key(NAME, "What groups steps into one run: trace, conversation, or any field.")
    ignore: tuple[str, ...] = key(NAMES, "Steps that are not part of the process.", ())
    rename: Mapping[str, str] = key(
        Table(NAME), "Maps a name in the trace to a state. `Flow.*: '*'` keeps the part that `*` matches.", {}
    )
    repeats: str = key(choice("keep", "merge"), "With merge, a state logged twice in a row is one step.", "keep")
    fields: Mapping[str, str] = key(Table(NAME, EVENT_FIELDS, "field"), "Your own names for an event's fields.", {})
    time_format: str | None = key(Scalar("a time format", _time_format), "How times are written, such as %d/%m/%Y.")
    error_when: Condition | None = key(CONDITION, "A step counts as failed if this is true, even with no error.")
    ok_status: tuple[str, ...] = key(NAMES, "Your own words for an event's status that mean success.", ())
    edge: int | None = key(DURATION, "A run this close to the input's start or end may be incomplete.")
    score: str | None = key(NAME, "The field with a run's score: a number, true or false.")
    task: str | None = key(NAME, "The field that names a run's task. Runs of one task are its trials.")
    pass_score: float = key(NUMBER, "A run passed if its score is true, or at least this. Default: 1.", 1.0)
    tools: Name | None = key(NAME, "A JSON file with the tool definitions that the model is given.")
    offered: Mapping[str, str] | None = None
    """From that file, each tool's schema as JSON text."""
    hinted_level: str | None = None
    """An attribute in which the declared states were found. It is tried beside the usual levels."""


class Gate(Keys, frozen=True):
    min_runs: int | None = key(COUNT, "With fewer runs than this, `lint` gives no verdict and exits with 2.")
    max_rate: Mapping[Name, float] = key(
        Table(SHARE), "For a check, named rule or state: the largest share of runs that may have it.", {}
    )
    min_coverage: float | None = key(SHARE, "The share of the table's moves that the runs must take.")
    confidence: float | None = key(SHARE, "Fail only if a rate is above `max_rate` with this confidence.")


class RuleFile(Keys, frozen=True):
    version: int = key(
        Scalar("a format version", _version), "The version of the rule file format. It must be 1.", FORMAT_VERSION
    )
    name: str | None = key(NAME, "What to call these rules.")
    extends: Name | None = key(NAME, "A rule file, a diagram or bundled rules that this file adds to.")
    initial: tuple[Name, ...] | None = key(NAMES, "Where a run starts. Default: the first state of the table.")
    final: tuple[Name, ...] | None = key(NAMES, "Where a run may end. Default: states with no move of their own.")
    failure: tuple[Name, ...] | None = key(
        NAMES, "States that mean failure. Default: those called failed, failure or error."
    )
    transitions: Mapping[Name, tuple[Move, ...]] | None = key(
        Table(Many(Section(Move, short="to"))), 'The moves allowed from each state. "*" gives moves from anywhere.'
    )
    states: Mapping[Name, State] = key(Table(Section(State)), "Rules for a state, or for a * pattern of states.", {})
    remember: Mapping[Name, Remember] = key(Table(Section(Remember, "from")), "Values to keep for conditions.", {})
    let: Mapping[Name, Condition] = key(Table(EXPRESSION), "Names for expressions. One may use another.", {})
    rules: Mapping[Name, NamedRule] = key(Table(Section(NamedRule)), "Rules, each under a name you choose.", {})
    limits: Limits = key(Section(Limits), "Budgets for one run.", Limits())
    trace: Trace = key(Section(Trace), "How to read the traces.", Trace())
    checks: Mapping[Name, Severity] = key(Table(SEVERITY), "The severity of each check or named rule.", {})
    gate: Gate = key(
        Section(Gate), "Limits for all the runs together, such as the share of them that may fail.", Gate()
    )
    imported: Collection[str] = ()
    """The files among its sources that are in another notation."""
