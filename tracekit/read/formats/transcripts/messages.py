"""One message in OpenAI's or Anthropic's spelling, or one item of the Responses API."""

import re
from collections.abc import Callable, Sequence
from typing import Any, TypedDict

from msgspec import UNSET, Raw, Struct, UnsetType, convert, field

from tracekit.read.documents import BROKEN, decode_relaxed, object_decoder, relaxed
from tracekit.read.formats.format import Record
from tracekit.read.formats.transcripts.transcript import Agent, Reply, ToolCall, decoded
from tracekit.values import value_at

ROLES = ("system", "developer", "user", "assistant", "tool", "function")
_HOSTED_BLOCKS = ("server_tool_use", "mcp_tool_use")
_CALL_BLOCKS = ("tool_use", "toolCall", *_HOSTED_BLOCKS)
_TEXT_BLOCKS = ("text", "input_text", "output_text")
_SAID_BLOCKS = (*_TEXT_BLOCKS, "refusal")
_OWN_BLOCKS = (*_CALL_BLOCKS, *_SAID_BLOCKS)
_NUMBERS = (int, float)
# The provider runs these itself, so no output item follows.
_HOSTED = ("web_search_call", "file_search_call", "code_interpreter_call", "image_generation_call", "mcp_call")
# What a harness writes in the user's name.
_TAGGED = re.compile(
    r"<(system-reminder|environment_context|user_instructions|turn_aborted|task-notification|subagent_notification"
    r"|local-command-\w+|bash-std\w+|ide_\w+)>.*?(?:</\1>|\Z)",
    re.DOTALL,
)
_INJECTED = re.compile(
    rf"{_TAGGED.pattern}|\A# AGENTS\.md instructions.*|\A\[Request interrupted.*"
    r"|\A# Context from my IDE setup:.*## My request for Codex:",
    re.DOTALL,
)


class _Block(Struct, gc=False):
    """A part of a message. Every field takes any value, so that a wrong one matters only where it is used."""

    type: Any = None
    id: Any = None
    name: Any = UNSET
    input: Any = UNSET
    text: Any = UNSET
    tool_use_id: Any = UNSET
    content: Any = None
    is_error: Any = None
    arguments: Any = None
    refusal: Any = None
    outcome: Any = None


class _WrittenBlock(_Block):
    """These are most of a log, so they stay JSON. A text is decoded if it is needed, and the rest in its column."""

    input: Raw = UNSET  # type: ignore[assignment]
    text: Raw = UNSET  # type: ignore[assignment]
    content: Raw = None  # type: ignore[assignment]
    arguments: Raw = None  # type: ignore[assignment]


Plain = str | int | float | bool | None
Content = _WrittenBlock | list[_WrittenBlock | list[Any] | Plain] | Plain


class ChatMessage(Struct, gc=False):
    """What tool calls need of a message. Its thinking, for one, is never decoded."""

    id: Any = None
    model: Any = None
    content: Content | UnsetType = UNSET
    tool_calls: Any = None
    function_call: Any = None


class WholeMessage(ChatMessage):
    stop_reason: Any = None
    usage: Any = None
    camel_stop_reason: Any = field(name="stopReason", default=None)
    cost: Any = None
    refusal: Any = None


class _DecodedMessage(WholeMessage):
    content: Any = UNSET


class MessageKeys(TypedDict, total=False):
    """All that `read_message` looks at. A log's shape leaves the rest undecoded, such as encrypted reasoning."""

    role: Any
    type: Any
    id: Any
    name: Any
    content: Any
    status: Any
    error: Any
    is_error: Any
    model: Any
    usage: Any
    cost: Any
    refusal: Any
    stop_reason: Any
    stopReason: Any
    tool_calls: Any
    function_call: Any
    tool_call_id: Any
    call_id: Any
    arguments: Any
    input: Any
    action: Any
    operation: Any
    output: Any


def content_of(written: bytes) -> Content:
    """For content that was passed over in its line."""
    decode: Callable[[bytes], Content] = object_decoder(Content)
    try:
        return decode(written)
    except BROKEN:
        return decode(relaxed(written))


def typed(message: Record) -> ChatMessage:
    """For a message that was decoded whole, with the document around it."""
    return convert(message, _DecodedMessage)


def read_message(agent: Agent, message: Record) -> None:
    role = message.get("role")
    if role is None:
        _read_item(agent, message)
    elif role == "assistant":
        # Text and calls are separate items of one reply in the Responses API; Anthropic's message has usage.
        is_item = message.get("type") == "message" and "usage" not in message
        read_reply(agent, agent.current_reply() if is_item else agent.reply(), typed(message))
    elif role == "user":
        read_user(agent, message.get("content"))
    elif role in ("tool", "function"):
        call = agent.awaiting(message.get("tool_call_id"), message.get("name"))
        failed = bool(message.get("is_error") or message.get("error")) or message.get("status") == "error"
        agent.answer(call, result_of(message.get("content")), failed)
    elif role in ROLES:
        agent.instruct(text_of(message.get("content")))
    else:
        raise ValueError(f"no message has the role {role!r}")


def read_user(agent: Agent, content: object) -> list[ToolCall]:
    """Returns the calls that it answers."""
    answered, has_results, has_more = [], False, type(content) is str
    for block in _blocks(content):
        if block.type != "tool_result":
            has_more = True
            continue
        has_results = True
        if call := _read_result(agent, block, block.is_error):
            answered.append(call)
    if not (has_results or agent.transcript.reads_replies):
        agent.receive(None)
    elif has_more and (written := text_of(content)):
        injected, own = split_injected(written)
        agent.instruct(injected)
        agent.receive(own or None)
    elif not has_results:
        agent.receive("")
    return answered


def split_injected(written: str) -> tuple[str, str]:
    """What a harness wrote in a user's message, and what the user did."""
    pattern = _INJECTED if written.startswith(("#", "[")) else _TAGGED  # One with a fixed first letter is much faster.
    if "<" not in written and pattern is _TAGGED:
        return "", written.strip()
    injected = "\n".join([found[0] for found in pattern.finditer(written)])
    return injected, (pattern.sub("", written) if injected else written).strip()


def _read_result(agent: Agent, block: _Block, failed: object) -> ToolCall | None:
    if block.tool_use_id is UNSET:
        raise KeyError("tool_use_id")
    call = agent.awaiting(block.tool_use_id)
    agent.answer(call, bytes(result) if type(result := block.content) is Raw else result_of(result), bool(failed))
    return call


def read_reply(agent: Agent, reply: Reply, message: ChatMessage) -> None:
    if is_whole := agent.transcript.reads_replies and isinstance(message, WholeMessage):
        reply.model = message.model or reply.model
        reply.usage |= usage_of(message.usage or {}, message.cost)
        reply.stop_reason = message.stop_reason or message.camel_stop_reason
        reply.texts += [text for text in (message.content, message.refusal) if isinstance(text, str)]
    has_server_result = False
    for block in _blocks(message.content):
        if (kind := block.type) not in _OWN_BLOCKS and (kind or "").endswith("_tool_result"):
            outcome = decoded(bytes(block.content)) if type(block.content) is Raw else block.content
            outcome = outcome if isinstance(outcome, dict) else {}
            failed = str(outcome.get("type")).endswith("_error") or outcome.get("return_code")
            _read_result(agent, block, failed or block.is_error)
            has_server_result = True
            continue
        if has_server_result:
            # The provider ran a tool in the middle of this message, and the model has seen its result.
            reply, has_server_result = agent.reply(), False
        if kind in _CALL_BLOCKS:
            if block.name is UNSET:
                raise KeyError("name")
            args = block.arguments if block.input is UNSET else block.input
            args = bytes(args) if type(args) is Raw else args
            agent.ask(reply, block.id, block.name, args, kind in _HOSTED_BLOCKS)
        elif is_whole and kind in _SAID_BLOCKS and isinstance(text := _text_in(block, block.refusal), str):
            reply.texts.append(text)
    if message.tool_calls or message.function_call:
        for call in message.tool_calls or [message.function_call]:
            inner = call.get("function") or call.get("custom") or call
            args = inner.get("arguments", inner.get("input", inner.get("args")))
            agent.ask(reply, call.get("id"), inner["name"], args)


def _read_item(agent: Agent, item: Record) -> None:
    kind = item["type"]
    if kind.endswith("_call"):
        args = next((item[key] for key in ("arguments", "input", "action", "operation") if key in item), None)
        hosted = kind not in ("function_call", "custom_tool_call")
        name = (item.get("name") or kind) if hosted else item["name"]
        call = agent.ask(agent.current_reply(), item.get("call_id") or item.get("id"), name, args, hosted)
        if kind in _HOSTED and item.get("status") not in ("in_progress", "searching", "incomplete"):
            agent.answer(call, item.get("output"), item.get("status") == "failed" or bool(item.get("error")))
    elif kind.endswith("_output"):
        answered = agent.awaiting(item.get("call_id") or item.get("id"))
        agent.answer(answered, result_of(item.get("output")), _has_failed(item))
    elif kind == "reasoning":
        agent.current_reply()
    else:
        agent.transcript.skip_record()


def _has_failed(item: Record) -> bool:
    """The status of a shell call's output says only that it was delivered."""
    outcomes = [block.outcome for block in _blocks(item.get("output")) if isinstance(block.outcome, dict)]
    exits_badly = any(each.get("exit_code") or each.get("type") == "timeout" for each in outcomes)
    if item["type"] == "local_shell_call_output":
        exits_badly = value_at(item.get("output"), ["metadata", "exit_code"]) not in (None, 0)
    return exits_badly or item.get("status") == "failed"


def usage_of(usage: Record, cost: object = None) -> dict[str, float]:
    """By the names of the GenAI conventions, in which input includes what was cached."""
    details = usage.get("prompt_tokens_details") or usage.get("input_tokens_details") or {}
    # Anthropic counts these beside `input_tokens`. A `prompt_tokens` has them in it already.
    read, written = usage.get("cache_read_input_tokens"), usage.get("cache_creation_input_tokens")
    given = usage.get("input_tokens")
    known = {}
    sent = usage.get("prompt_tokens", None if given is None else given + (read or 0) + (written or 0))
    if isinstance(sent, _NUMBERS):
        known["input_tokens"] = sent
    if isinstance(said := usage.get("completion_tokens", usage.get("output_tokens")), _NUMBERS):
        known["output_tokens"] = said
    cached = details.get("cached_tokens") or usage.get("cached_tokens") or usage.get("cached_input_tokens") or read
    if isinstance(cached, _NUMBERS):
        known["cache_read.input_tokens"] = cached
    if isinstance(written := usage.get("cache_write_input_tokens", written), _NUMBERS):
        known["cache_write.input_tokens"] = written
    if (hour := (usage.get("cache_creation") or {}).get("ephemeral_1h_input_tokens")) and isinstance(hour, _NUMBERS):
        known["cache_write.1h.input_tokens"] = hour
    if isinstance(cost := usage.get("cost") if cost is None else cost, _NUMBERS):
        known["cost"] = cost
    # Gemini and Grok have thinking tokens in the total, but not in the output.
    if isinstance(total := usage.get("total_tokens"), int) and known.get("input_tokens") and "output_tokens" in known:
        known["output_tokens"] = max(known["output_tokens"], total - known["input_tokens"])
    return known


def _blocks(content: Any) -> Sequence[_Block]:
    if type(content) is not list:
        return _blocks([content]) if isinstance(content, (dict, _Block)) else ()
    for each in content:
        if type(each) is not _WrittenBlock:
            blocks = (convert(each, _Block) if isinstance(each, dict) else each for each in content)
            return [each for each in blocks if isinstance(each, _Block)]
    return content


def _text_in(block: _Block, default: object = None) -> Any:
    text = block.text
    return decode_relaxed(bytes(text)) if type(text) is Raw else default if text is UNSET else text


def text_of(content: object) -> str:
    if isinstance(content, str):
        return content
    return "\n".join([_text_in(block) or "" for block in _blocks(content) if block.type in _TEXT_BLOCKS])


def result_of(content: object) -> object:
    return content if isinstance(content, str) else text_of(content) or content


def result_in(call: ToolCall) -> object:
    """Its result, decoded. Parts of an unknown shape stay as they are."""
    if type(call.result) is not bytes:
        return call.result
    try:
        return result_of(decoded(call.result))
    except TypeError:
        return decoded(call.result)
