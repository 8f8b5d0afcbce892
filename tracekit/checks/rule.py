"""What a rule is made of. Both engines know a rule only by this."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from enum import Enum, auto
from typing import Any, Literal, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from tracekit.conditions.condition import Template
from tracekit.conditions.names import SAID_NEXT, is_of
from tracekit.facts.conditions import Evaluated
from tracekit.facts.moves import came_by, rivals
from tracekit.facts.own import Enters
from tracekit.facts.query import Facts, History, Query
from tracekit.facts.step import RunStep
from tracekit.model import Place, Severity
from tracekit.rules.document import Name
from tracekit.rules.keys import Move
from tracekit.rules.machine import Machine
from tracekit.values import as_text
from tracekit.wording import clipped

_Query = TypeVar("_Query", bound=Query[Any])


class Requirement(Struct, frozen=True):
    """What an input must have somewhere for a check to run at all."""

    paths: Sequence[str]
    words: str
    unless: str | None = None
    """A key of `trace` that stands in for the paths."""


class Check(Struct, frozen=True):
    """A kind of finding."""

    name: str
    keys: Sequence[str]
    manual: str | None
    identity: Literal["state", "move", "rule", "message", "run"] = "state"
    """What tells two kinds of it apart in a baseline: the state, with its move, `rule` or `message`; or `rule` alone.

    Those words are stored, so to change them needs a migration.
    """
    merges: bool = False
    """If two rules, such as a pattern's and a name's, say the same of a step, it is said once."""
    edge: Literal["start", "end"] | None = None
    """It is only counted in a run that an export may have cut at this end."""
    is_outcome: bool = False
    """It is about how a run ended. For the run inside a step that failed, the step's failure says enough."""
    default: Severity = "error"
    reads: Sequence[str] = ()
    """The paths that it reads when it is on, though no rule file names them."""
    needs: Requirement | None = None
    sign: str = ""
    """A pattern for the arguments that it cannot pass without the messages."""


def is_on(check: Check, machine: Machine) -> bool:
    """For some state at least."""
    own = (entry.checks.get(Name(check.name, entry.place), "off") for entry in machine.keys.states.values())
    return {machine.severity(check.name, check.default), *own} != {"off"}


class Breach(Struct, frozen=True):
    """The fault, what to do, and the rule with its place."""

    check: Check
    message: str
    help: str
    rule: str | None = None
    place: Place | None = None
    once: str | None = None
    """A rule's breaches that share this are reported once in a run. Without it, once for each step or visit."""
    absent: bool = False
    """It is about a missing value, which a step that is only asked about, or a later heartbeat, may yet bring."""
    step: RunStep | None = None
    """The step to blame, if it is not the one being judged."""


class Moment(Enum):
    """When a step is judged. A guard can refuse a step for what is found before it begins."""

    BEGIN = auto()
    MISPLACED = auto()  # As it begins, if it did not come by a legal move.
    UNDECLARED = auto()  # As it begins, if the table lacks its state. No other rule sees such a step.
    MATCH = auto()  # A call for which a `match` may be unknown, whether or not it became a step.
    MARK = auto()  # Anything at which a reader has put a text at the path `mark`, be it a step or not.
    CALL = auto()  # At each tool call inside it.
    RESULT = auto()  # Once its result is known.
    END = auto()
    REPLY = auto()  # Once the next thing that the agent says is known too.
    LENGTH = auto()  # Once its duration is known.
    FINISH = auto()  # Once the run is over, and not paused. Of a visit to a group, only the last step.
    RUN_END = auto()  # Only the run's last step, or a blank one if it has none.

    @classmethod
    def of(cls, paths: Sequence[str]) -> "Moment":
        return cls.REPLY if SAID_NEXT in paths else cls.RESULT if is_of("result", paths) else cls.BEGIN


class Scope(Struct, frozen=True):
    """The steps that a rule judges."""

    states: Sequence[str] = ("*",)
    moment: Moment = Moment.BEGIN
    where: Sequence[Query[bool]] = ()
    group: str | None = None
    """A visit to this group counts as one step."""
    repeats: bool = False
    """Each record of a merged step is judged, and not only the first."""
    move: Move | None = None
    """The move whose terms are judged. Members of a group that start together come by it once."""
    mark: str = ""


def state_scope(
    machine: Machine, name: str, moment: Moment = Moment.BEGIN, entering: bool = False, repeats: bool = False
) -> Scope:
    """For an entry of `states`. With `entering`, a visit to a group is judged at its first step only."""
    group = name if name in machine.groups else None
    return Scope([name], moment, [Enters(name)] if group and entering else [], group, repeats)


def move_scope(machine: Machine, move: Move) -> Scope:
    names = [name for each in rivals(machine, move) if each.when for name in each.when.names]
    return replace(state_scope(machine, move.to, Moment.of(names)), where=[came_by(machine, move)], move=move)


class Rule(ABC):
    provisional = False
    """Its breaches are a reason for a guard to refuse a step, and are never findings."""
    of_calls = False
    """It judges the tool calls, by their names, whatever the level makes a step."""
    irreversible = False
    """Its steps have effects, so a guard must not guess how one ended."""
    screen: Query[bool] | None = None
    """A run has no breach unless this is true of a step in scope. It spares `lint` a step-by-step pass."""
    is_counted = False
    """`lint` reports how many steps it judged."""
    name: str | None = None
    """Of the named rule that it is a part of."""
    applies: Query[bool] | None = None
    """That rule's `if`."""
    _words: Mapping[str, list[str | Evaluated]] = {}

    def __init__(self, machine: Machine, scope: Scope) -> None:
        self.machine, self.scope = machine, scope
        self.asked: list[Query[Any]] = []
        self.shown: list[Query[Any]] = []
        self.origin: Hashable = self
        """Rules that share this also share their breaches' `once`."""

    def ask(self, query: _Query) -> _Query:
        """Declare a query whose answer decides the verdict. `lint` judges each distinct set of answers once."""
        self.asked.append(query)
        return query

    def show(self, query: _Query) -> _Query:
        """Declare a query whose answer is needed only for the words."""
        self.shown.append(query)
        return query

    def restrict(self, condition: Query[bool], moment: Moment) -> None:
        """Judge only the steps for which a named rule's `if` holds, and so not before `moment`."""
        self.applies, scope = condition, self.scope
        if scope.moment in (Moment.BEGIN, Moment.RESULT, Moment.END) and moment.value > scope.moment.value:
            scope = replace(scope, moment=moment)
        self.scope = replace(scope, where=[*scope.where, condition])

    def applies_to(self, step: RunStep, history: History) -> bool:
        return self.applies is None or self.applies.answer(step, history)

    def reword(self, **templates: Template | None) -> None:
        """Put a named rule's `message` and `help` in place of the usual words."""
        self._words = {
            key: [
                each if isinstance(each, str) else self.show(Evaluated(self.machine, each)) for each in template.parts
            ]
            for key, template in templates.items()
            if template
        }

    def worded(self, breach: Breach, step: Facts) -> Breach:
        def filled(part: str | Evaluated) -> str:
            return part if isinstance(part, str) else "null" if (text := as_text(step[part])) is None else clipped(text)

        if not self._words or breach.check.name == "not-recorded":
            return breach
        words = {key: "".join(map(filled, parts)) for key, parts in self._words.items()}
        return replace(breach, message=words.get("message", breach.message), help=words.get("help", breach.help))

    def queries(self) -> Iterator[Query[Any]]:
        return (each for query in (*self.scope.where, *self.asked, *self.shown) for each in query.tree())

    @abstractmethod
    def verdict(self, step: Facts) -> Iterable[Breach]: ...
