"""Every key of a rule file, with its shape and its meaning."""

from collections.abc import Mapping
from dataclasses import dataclass

from tracekit.model import CHECK_NAMES, EVENT_FIELDS, LEVELS, Severity
from tracekit.rules.document import Name
from tracekit.rules.shapes import COUNT, DURATION, NAME, NAMES, Keys, Many, Scalar, Section, Table, choice, key
from tracekit.wording import suggestion

FORMAT_VERSION = 1
ANYWHERE = "*"


def _level(text: Name) -> str:
    if text not in LEVELS and not (text.startswith("attribute:") and text != "attribute:"):
        raise ValueError(suggestion(text, [*LEVELS, "attribute:KEY"]))
    return str(text)


def _version(text: Name) -> int:
    if text != str(FORMAT_VERSION):
        raise ValueError(f"this tracekit reads rule files of version {FORMAT_VERSION}; upgrade tracekit")
    return FORMAT_VERSION


@dataclass(frozen=True, kw_only=True, eq=False)
class Move(Keys):
    to: Name = key(NAME, "The state that the move leads to.")


@dataclass(frozen=True, kw_only=True, eq=False)
class State(Keys):
    max_retries: int | None = key(COUNT, "How often the state may be tried again after a failure, in one run.")
    on_error: tuple[Name, ...] = key(NAMES, "Where the run may go when this state fails, and only then.", ())


@dataclass(frozen=True, kw_only=True, eq=False)
class Trace(Keys):
    level: str | None = key(Scalar("a level", _level), "What a step is: " + ", ".join(LEVELS) + " or attribute:KEY.")
    run: str | None = key(NAME, "What makes a run: trace, conversation, or any field.")
    ignore: tuple[str, ...] = key(NAMES, "Steps that are not part of the process.", ())
    rename: Mapping[str, str] = key(Table(NAME), "The state for a name in the trace.", {})
    repeats: str = key(choice("keep", "merge"), "With merge, a state logged twice in a row is one step.", "keep")
    fields: Mapping[str, str] = key(Table(NAME, EVENT_FIELDS, "field"), "Your own names for an event's fields.", {})
    edge: int | None = key(DURATION, "Within this time of the input's start or end, a run may have been cut.")


@dataclass(frozen=True, kw_only=True, eq=False)
class RuleFile(Keys):
    version: int = key(Scalar("a format version", _version), "The format of this file.", FORMAT_VERSION)
    name: str | None = key(NAME, "What to call these rules.")
    initial: tuple[Name, ...] | None = key(NAMES, "Where a run starts. Default: the first state of the table.")
    final: tuple[Name, ...] | None = key(NAMES, "Good endings. Default: states with no move of their own.")
    failure: tuple[Name, ...] | None = key(NAMES, "Bad states. Default: those called failed, failure or error.")
    transitions: Mapping[Name, tuple[Move, ...]] | None = key(
        Table(Many(Section(Move, short="to"))), 'The moves allowed from each state. "*" gives moves from anywhere.'
    )
    states: Mapping[Name, State] = key(Table(Section(State)), "Rules for a state, or for a * pattern of states.", {})
    trace: Trace = key(Section(Trace), "How to read the traces.", Trace())
    checks: Mapping[str, Severity] = key(
        Table(choice("error", "warning", "off"), CHECK_NAMES, "check"), "The severity of each check.", {}
    )
