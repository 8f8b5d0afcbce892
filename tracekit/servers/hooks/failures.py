"""The reply when tracekit itself cannot judge an event. Exit 2 denies in every agent, and exit 1 would not."""

import json

from tracekit.errors import TracekitError
from tracekit.servers.hooks.agents import AGENTS
from tracekit.servers.hooks.events import apparent_name, is_first_stop
from tracekit.servers.hooks.protocol import AgentProtocol, EventKind, HookReply

_KINDS = {name: kind for agent in AGENTS.values() for name, kind in agent.events.items()}
_RAN = "tracekit could not record how this call ended, so it does not count as a success"
_EFFECTS = {
    EventKind.RESULT: _RAN,
    EventKind.FAILURE: _RAN,
    EventKind.PROMPT: "tracekit could not record this message, so it was not sent",
    EventKind.STOP: "tracekit could not check that the work is done. Tell the user of this, and then stop",
}
_REFUSED = "tracekit could not check this call, so it did not run. Tell the user if you cannot mend the cause"


def failure_reply(error: BaseException, data: bytes, agent: AgentProtocol | None, observes: bool) -> HookReply:
    cause, name = _cause(error), apparent_name(data)
    kind = _KINDS.get(name) if name else EventKind.CALL
    is_refusable = kind in (EventKind.CALL, *_EFFECTS) and (kind is not EventKind.STOP or is_first_stop(data))
    if observes or kind is None or not is_refusable:
        text = f"tracekit did not record this event: {cause}"
        if agent and agent.tell_person and kind:
            return HookReply(json.dumps(agent.tell_person(text)), text)
        return HookReply(agent.no_decision if agent else "", text)
    return HookReply(stderr=f"{_EFFECTS.get(kind, _REFUSED)}.\nerror: {cause}", code=2)


def _cause(error: BaseException) -> str:
    if isinstance(error, TracekitError):
        return str(error)
    if not isinstance(error, Exception):
        return "a signal stopped it; try again"
    return f"tracekit itself failed ({type(error).__name__}: {error}); report it, or remove the hook with --uninstall"
