"""The messages in one attribute of a model's span, in the shapes that providers and instrumentors give them."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from tracekit.read.formats.format import any_of
from tracekit.values import as_text, parsed, value_at

_ROLES = {
    **dict.fromkeys(("system", "developer"), "instructions"),
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "ai", "AIMessageChunk", "model"), "assistant"),
    "tool-call": "call",
    **dict.fromkeys(("tool", "function", "tool-response"), "result"),
}
# Keys of a request, a response or a serialised object that lead to its messages.
_ENVELOPES = ("messages", "contents", "choices", "generations", "message", "kwargs", "data", "input", "output")
_TEXTS = (None, "text", "input_text", "output_text", "refusal")
_CALLS = ("tool_call", "tool-call", "tool_use", "function_call", "custom_tool_call", "functionCall", "toolUse")
_RESULTS = (
    "tool_call_response",
    "tool-result",
    "tool_result",
    "function_response",
    "function_call_output",
    "custom_tool_call_output",
    "functionResponse",
    "toolResult",
)
_IDS = ("tool_call_id", "toolCallId", "tool_use_id", "toolUseId", "call_id", "id")
_KEYED_PARTS = (
    "message_content",
    "function_call",
    "function_response",
    "functionCall",
    "functionResponse",
    "toolUse",
    "toolResult",
)


class Said(NamedTuple):
    role: str
    """A role of a message, `call` for a tool that the model asked for, or `failure` for a result marked so."""
    text: str
    call: str | None = None
    author: str | None = None
    """For a call or its result, the tool."""
    arguments: str | None = None


def unflattened(flat: Mapping[str, object]) -> object:
    """The list that has the keys `0.message.role`, `0.message.content` and so on."""
    tree: dict[str, Any] = {}
    for key, value in flat.items():
        *path, last = key.split(".")
        branch = tree
        for name in path:
            branch = branch.setdefault(name, {})
        branch[last] = value
    return _with_lists({key: each for key, each in tree.items() if key.isdecimal()})


def _with_lists(tree: object) -> object:
    if not isinstance(tree, dict):
        return tree
    if all(map(str.isdecimal, tree)):
        return [_with_lists(tree[key]) for key in sorted(tree, key=int)]
    return {key: _with_lists(each) for key, each in tree.items()}


def said_in(value: object, role: str) -> Iterator[Said]:
    """`role` is that of what names none. A shape that is not known gives nothing."""
    if isinstance(value, str):
        yield from _message({"content": value}, role)
    elif isinstance(value, list):
        # A text in a list is how Python prints a message object.
        yield from (said for each in value if not isinstance(each, str) for said in said_in(each, role))
    elif isinstance(value, dict):
        kind = value.get("type")
        named = _ROLES.get(str(value.get("role") or kind))
        if kind in (*_CALLS, *_RESULTS, "reasoning", "text") or "toolCallId" in value:
            yield from _message({"parts": [value]}, role)
        elif "data" not in value and (
            named or not value.keys().isdisjoint(("content", "parts", "tool_calls", "function_call"))
        ):
            yield from _message(value, named or role)
        elif key := next((key for key in _ENVELOPES if value.get(key)), None):
            given = any_of(value, "system", "instructions") or value_at(value, ["config", "system_instruction"])
            yield from said_in(given if role == "user" else None, "instructions")
            inner = parsed(value[key])
            # The other choices are replies that the agent did not go on with.
            yield from said_in(inner[:1] if key == "choices" and isinstance(inner, list) else inner, role)


def _message(message: Mapping[str, Any], role: str) -> Iterator[Said]:
    content = any_of(message, "parts", "contents", "content", "refusal")
    # One instrumentor keeps the user's role on a result, as Anthropic's API has it.
    role = "result" if role == "user" and message.get("tool_call_id") else role
    if role == "result" and not (content and isinstance(content, list)):
        yield _result(message, content)
        return
    texts, calls = [], []
    for part in _parts(content):
        kind = part.get("type")
        if kind in _RESULTS:
            yield _result(part, any_of(part, "response", "result", "output", "content"))
        elif kind in _CALLS or "toolCallId" in part:
            calls.append(part)
        elif kind in _TEXTS and not part.get("thought"):
            texts.append(as_text(any_of(part, "text", "content", "refusal")) or "")
    text = "\n".join(filter(str.strip, texts))
    if role == "user":
        from tracekit.read.formats.transcripts.messages import split_injected

        injected, text = split_injected(text)
        yield from [Said("instructions", injected)] if injected else ()
    if text and role == "result":
        yield _result(message, text)
    elif text or role == "assistant":
        yield Said(role, text, None, as_text(message.get("name")))
    listed = _parts(parsed(message.get("tool_calls"))) or _parts(message.get("function_call"))
    yield from map(_call, (*calls, *listed))


def _call(record: Mapping[str, Any]) -> Said:
    call = record.get("tool_call") or record
    named = inner if isinstance(inner := any_of(call, "function", "custom"), dict) else call
    arguments = as_text(next((named[key] for key in ("arguments", "args", "input") if key in named), None))
    return Said("call", "", _call_id(call), as_text(any_of(named, "name", "toolName")), arguments)


def _result(record: Mapping[str, Any], result: object) -> Said:
    failed = (
        any_of(record, "is_error", "isError") in (True, "true", "True")
        or record.get("status") in ("error", "failed")
        or (isinstance(result, dict) and str(result.get("type")).startswith("error"))
    )
    tool = as_text(any_of(record, "name", "toolName"))
    return Said("failure" if failed else "result", as_text(result) or "", _call_id(record), tool)


def _parts(content: object) -> list[Mapping[str, Any]]:
    # Some instrumentors write a list of parts as text. Any other JSON is what was said.
    listed: Any = parsed(content)
    if isinstance(listed, list) and all(isinstance(part, dict) and "type" in part for part in listed):
        content = listed if any(part["type"] in (*_TEXTS, *_CALLS, *_RESULTS) for part in listed) else content
    parts = content if isinstance(content, list) else [content] if content else []
    return [_part(part) if isinstance(part, dict) else {"text": part} for part in parts]


def _part(part: Mapping[str, Any]) -> Mapping[str, Any]:
    """Some parts have their kind as their only key."""
    kind = next((key for key in _KEYED_PARTS if part.get(key)), None)
    return {"type": None if kind == "message_content" else kind, **part[kind]} if kind else part


def _call_id(record: Mapping[str, Any]) -> str | None:
    return as_text(any_of(record, *_IDS))
