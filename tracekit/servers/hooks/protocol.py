"""What differs between the hooks of two agents."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any, NamedTuple

Payload = Mapping[str, Any]
Wording = Callable[[str], Mapping[str, object]]


class EventKind(Enum):
    CALL = auto()
    RESULT = auto()
    FAILURE = auto()
    DENIAL = auto()
    """The agent or the person did not let a call run."""
    PROMPT = auto()
    ANSWER = auto()
    STOP = auto()
    LEAVE = auto()
    """A sub-agent has ended."""


class ToolOutcome(NamedTuple):
    result: object = None
    failed: bool = False
    is_open: bool = False
    """Its end is not known: it goes on in the background, or was cut off and may have taken effect."""
    was_denied: bool = False
    warning: str | None = None
    """For the person."""


class HookReply(NamedTuple):
    stdout: str = ""
    stderr: str = ""
    code: int = 0


@dataclass(frozen=True, kw_only=True)
class SettingsLayout:
    file: str
    options: Mapping[str, object] = field(default_factory=dict)
    """The keys beside `command`."""
    fail_closed: Mapping[str, object] = field(default_factory=dict)
    is_grouped: bool = True
    """Hooks stand in groups, each with a `hooks` list of its own."""
    preamble: Mapping[str, object] = field(default_factory=dict)
    template: str | None = None
    """The agent takes no commands, so `file` is a copy of this extension."""
    next_step: str


@dataclass(frozen=True, kw_only=True)
class AgentProtocol:
    name: str
    events: Mapping[str, EventKind]
    outcome: Callable[[Payload], ToolOutcome]
    deny: Wording
    refuse_stop: Wording
    ask: Wording | None = None
    tell_person: Wording | None = lambda text: {"systemMessage": text}
    no_decision: str = ""
    session_key: str = "session_id"
    answer_key: str = "last_assistant_message"
    is_from_person: Callable[[Payload], bool] = lambda payload: True
    may_go_on: Callable[[Payload], bool] = lambda payload: True
    """Whether a stop is the model's own choice."""
    script_tools: tuple[str, ...] = ()
    """They only call other tools, and each of those calls gets events of its own."""
    also_run_by: tuple[str, ...] = ()
    """Other agents that read its settings too, and send their own events."""
    settings: SettingsLayout
