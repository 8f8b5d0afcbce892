"""From the bytes that an agent sends to an event."""

import json
import re
from hashlib import blake2b
from typing import NamedTuple

from tracekit.errors import TracekitError
from tracekit.servers.hooks.agents import AGENTS
from tracekit.servers.hooks.protocol import AgentProtocol, EventKind, Payload
from tracekit.values import well_formed
from tracekit.wording import listing

MOST_BYTES = 32 << 20
_NAME = re.compile(rb'"hook_event_name"\s*:\s*"(\w+)"')
_IS_FIRST_STOP = re.compile(rb'"stop_hook_active"\s*:\s*false|"loop_count"\s*:\s*0\b')


class HookEvent(NamedTuple):
    kind: EventKind
    session: str
    payload: Payload

    @property
    def actor(self) -> str:
        return self.text("agent_id") or "assistant"

    @property
    def tool(self) -> str:
        return _required(self.payload, "tool_name")

    @property
    def args(self) -> object:
        return self.payload.get("tool_input")

    @property
    def has_id(self) -> bool:
        return bool(self.text("tool_use_id"))

    @property
    def call_id(self) -> str:
        """Where the agent gives none, a call is known by its tool and arguments."""
        if self.has_id:
            return self.text("tool_use_id")
        return blake2b(json.dumps([self.tool, self.args], sort_keys=True).encode(), digest_size=8).hexdigest()

    def text(self, key: str) -> str:
        return well_formed(value) if isinstance(value := self.payload.get(key), str) else ""


def event_in(data: bytes, agent: AgentProtocol) -> HookEvent | None:
    """None for an event that the rules have no use for."""
    if len(data) > MOST_BYTES:
        raise TracekitError(f"stdin: the event is larger than {MOST_BYTES >> 20} MB; do the work in smaller calls")
    try:
        payload = json.loads(data.decode("utf-8-sig", "replace"))
    except (ValueError, RecursionError) as error:
        raise _not_an_event(f"it is not JSON ({error})" if data.strip() else "it is empty") from None
    if not isinstance(payload, dict):
        raise _not_an_event("it is no JSON object")
    kind = agent.events.get(name := _required(payload, "hook_event_name"))
    senders = [each.name for each in AGENTS.values() if each.events.get(name) is EventKind.CALL]
    if not kind and senders and set(senders).isdisjoint(agent.also_run_by):
        raise _not_an_event(f"`{name}` is an event of {listing(senders, 'or')}, not of {agent.name}")
    return kind and HookEvent(kind, _required(payload, agent.session_key), payload)


def apparent_name(data: bytes) -> str | None:
    """The event's name, from bytes that may be broken. None if they have none, or several."""
    names = set(_NAME.findall(data))
    return names.pop().decode() if len(names) == 1 else None


def is_first_stop(data: bytes) -> bool:
    return bool(_IS_FIRST_STOP.search(data))


def _required(payload: Payload, key: str) -> str:
    if not isinstance(value := payload.get(key), str) or not value:
        raise _not_an_event(f"it has no text under `{key}`")
    return well_formed(value)


def _not_an_event(cause: str) -> TracekitError:
    fix = "check that the hook's command names the agent that runs it, or install it again with --install"
    return TracekitError(f"stdin: cannot read the event: {cause}; {fix}")
