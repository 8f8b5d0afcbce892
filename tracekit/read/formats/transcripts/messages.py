"""One message in OpenAI's or Anthropic's spelling, or one item of the Responses API."""

import re
from typing import Any, TypedDict

import msgspec

from tracekit.read.formats.format import Record
from tracekit.read.formats.transcripts.transcript import Agent, Reply
from tracekit.values import value_at

ROLES = ("system", "developer", "user", "assistant", "tool", "function")
_HOSTED_BLOCKS = ("server_tool_use", "mcp_tool_use")
_CALL_BLOCKS = ("tool_use", "toolCall", *_HOSTED_BLOCKS)
_TEXT_BLOCKS = ("text", "input_text", "output_text")
_SAID_BLOCKS = (*_TEXT_BLOCKS, "refusal")
_NUMBERS = (int, float)
# The provider runs these itself, so no output item follows.
_HOSTED = ("web_search_call", "file_search_call", "code_interpreter_call", "image_generation_call", "mcp_call")
# What a harness writes in the user's name.
_INJECTED = re.compile(
    r"<(system-reminder|environment_context|user_instructions|turn_aborted|task-notification|subagent_notification"
    r"|local-command-\w+|bash-std\w+|ide_\w+)>.*?(?:</\1>|\Z)|\A# AGENTS\.md instructions.*|\A\[Request interrupted.*"
    r"|\A# Context from my IDE setup:.*## My request for Codex:",
    re.DOTALL,
)


class _Block(TypedDict, total=False):
    type: Any
    text: Any
    id: Any
    name: Any
    input: Any
    arguments: Any
    tool_use_id: Any
    content: Any
    is_error: Any


_Plain = str | int | float | bool | None


class _Message(TypedDict, total=False):
    id: Any
    model: Any
    content: _Block | list[_Block | list[Any] | _Plain] | _Plain
    tool_calls: Any
    function_call: Any


MessageOfCalls = _Message | list[Any] | _Plain | msgspec.UnsetType
"""A message decoded for its calls and results alone, without its thinking and its usage. Any JSON value fits."""


def read_message(agent: Agent, message: Record) -> None:
    role = message.get("role")
    if role is None:
        _read_item(agent, message)
    elif role == "assistant":
        # Text and calls are separate items of one reply in the Responses API; Anthropic's message has usage.
        is_item = message.get("type") == "message" and "usage" not in message
        read_reply(agent, agent.current_reply() if is_item else agent.reply(), message)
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


def read_user(agent: Agent, content: object) -> None:
    has_results, has_more = False, isinstance(content, str)
    for block in _blocks(content):
        if block.get("type") == "tool_result":
            _read_result(agent, block)
            has_results = True
        else:
            has_more = True
    if written := text_of(content) if has_more else "":
        injected, own = split_injected(written)
        agent.instruct(injected)
        agent.receive(own or None)
    else:
        agent.receive(None if has_results else "")


def split_injected(written: str) -> tuple[str, str]:
    """What a harness wrote in a user's message, and what the user did."""
    if "<" not in written and not written.startswith(("#", "[")):  # The pattern is slow, and most texts are plain.
        return "", written.strip()
    injected = "\n".join(found[0] for found in _INJECTED.finditer(written))
    return injected, (_INJECTED.sub("", written) if injected else written).strip()


def _read_result(agent: Agent, block: Record, failed: bool = False) -> None:
    call = agent.awaiting(block["tool_use_id"])
    agent.answer(call, result_of(block.get("content")), failed or bool(block.get("is_error")))


def read_reply(agent: Agent, reply: Reply, message: Record) -> None:
    content, has_server_result = message.get("content"), False
    if agent.transcript.reads_replies:
        reply.model = message.get("model") or reply.model
        reply.usage |= usage_of(message.get("usage") or {}, message.get("cost"))
        reply.stop_reason = message.get("stop_reason") or message.get("stopReason")
        reply.texts += [text for text in (content, message.get("refusal")) if isinstance(text, str)]
    for block in _blocks(content):
        kind = block.get("type") or ""
        if kind.endswith("_tool_result"):
            outcome = block["content"] if isinstance(block.get("content"), dict) else {}
            failed = str(outcome.get("type")).endswith("_error") or bool(outcome.get("return_code"))
            _read_result(agent, block, failed)
            has_server_result = True
            continue
        if has_server_result:
            # The provider ran a tool in the middle of this message, and the model has seen its result.
            reply, has_server_result = agent.reply(), False
        if kind in _CALL_BLOCKS:
            args = block["input"] if "input" in block else block.get("arguments")
            agent.ask(reply, block.get("id"), block["name"], args, kind in _HOSTED_BLOCKS)
        elif kind in _SAID_BLOCKS and isinstance(text := block.get("text", block.get("refusal")), str):
            reply.texts.append(text)
    for call in message.get("tool_calls") or ([only] if (only := message.get("function_call")) else ()):
        inner = call.get("function") or call.get("custom") or call
        agent.ask(reply, call.get("id"), inner["name"], inner.get("arguments", inner.get("input", inner.get("args"))))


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
    outcomes = [block["outcome"] for block in _blocks(item.get("output")) if isinstance(block.get("outcome"), dict)]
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


def _blocks(content: object) -> list[Record]:
    if not isinstance(content, list):
        return [content] if isinstance(content, dict) else []
    for block in content:
        if not isinstance(block, dict):
            return [block for block in content if isinstance(block, dict)]
    return content


def text_of(content: object) -> str:
    if isinstance(content, str):
        return content
    return "\n".join(block.get("text") or "" for block in _blocks(content) if block.get("type") in _TEXT_BLOCKS)


def result_of(content: object) -> object:
    return content if isinstance(content, str) else text_of(content) or content
