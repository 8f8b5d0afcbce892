"""The trajectories of SWE-agent and mini-swe-agent: one run for each task."""

import re
from collections.abc import Iterator

from tracekit.read.documents import Json, decode_json
from tracekit.read.formats.format import Format, Record, any_of
from tracekit.read.formats.transcripts.messages import read_message, read_user, text_of, usage_of
from tracekit.read.formats.transcripts.spans import spans_of
from tracekit.read.formats.transcripts.transcript import Agent, Limit, plain_values, start_run
from tracekit.read.items import Item
from tracekit.read.projection import Projection
from tracekit.values import as_text, value_at

# SWE-agent's own commands. Any other action is a line for Bash.
_COMMANDS = re.compile(
    r"(open|goto|scroll_(?:up|down)|create|edit|insert|append|search_(?:dir|file)|find_file|filemap|submit"
    r"|str_replace_editor|exit_\w+)(?:\s+|\Z)(.*)",
    re.DOTALL,
)
_REFUSED = ("Your proposed edit has introduced new syntax error", "Your edit was not applied", "EXECUTION TIMED OUT")
_LIMITS: dict[str, Limit] = {
    "exit_cost": "cost",
    "exit_context": "tokens",
    "ContextWindowExceeded": "tokens",
    "exit_format": "errors",
    "RepeatedFormatError": "errors",
    "exit_total_execution_time": "time",
    "exit_command_timeout": "time",
    "TimeExceeded": "time",
    "LimitsExceeded": "steps",
}
_FENCED = re.compile(r"```(?:mswea_bash_command|bash)\s*\n(.*?)\n```|<mswea_bash_command>(.*?)</mswea_bash", re.DOTALL)
_RETURN_CODE = re.compile(
    r'\s*(?:<exception>.*?</exception>\s*)?(?:<returncode>|\{\s*"returncode": )(-?\d+)', re.DOTALL
)
_TIMED_OUT = re.compile(r"The last command <command>.*</command> timed out", re.DOTALL)
_SUBMITS = re.compile("COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT|MINI_SWE_AGENT_FINAL_OUTPUT")


def _start(value: Json, projection: Projection, task: object) -> Agent:
    record = value.without("trajectory", "history", "messages")
    info = record.get("info") or {}
    facts = plain_values(info) | plain_values(record) | {"task_id": task}
    if isinstance(resolved := facts.get("resolved"), bool):
        facts.setdefault("reward", float(resolved))
    agent = start_run(f"#{value.line}-{task}" if task else f"#{value.line}", value, projection, facts)
    status = str(info.get("exit_status") or "submitted")
    agent.transcript.limit = next((limit for word, limit in _LIMITS.items() if word in status), None)
    agent.transcript.ended = bool(info.get("exit_status"))
    agent.transcript.failed = status.lower() != "submitted"
    return agent


def _claims(value: Json) -> bool:
    return "trajectory" in value.members and len(value.members.keys() & {"history", "info", "environment"}) > 1


def _read(value: Json, projection: Projection) -> Iterator[Item]:
    record = value.without("trajectory")
    if not value.has_list("trajectory"):
        raise TypeError("its trajectory is not a list")
    config, environment = record.get("replay_config"), record.get("environment")
    task = record.get("instance_id") or value_at(config, ["problem_statement", "id"])
    agent = _start(value, projection, task or (None if environment in ("main", "swe_main") else environment))
    agent.model = as_text(value_at(config, ["agent", "model", "name"]))
    # Only the totals are recorded.
    stats = (record.get("info") or {}).get("model_stats") or {}
    totals = {"input_tokens": "tokens_sent", "output_tokens": "tokens_received", "cost": "instance_cost"}
    agent.transcript.facts |= {f"gen_ai.usage.{name}": stats.get(key) or None for name, key in totals.items()}
    agent.transcript.facts |= {"gen_ai.response.model": agent.model}
    history = [each for each in record.get("history") or () if not each.get("is_demo")]
    for message in history:
        if message["role"] not in ("system", "user"):
            break
        read_message(agent, message)
    calls = {
        each["action"].strip(): each["tool_calls"][0]
        for each in history
        if each.get("action") and each.get("tool_calls")
    }
    for step in value.each("trajectory"):
        agent.transcript.read_record("step", step, _step, agent, calls)
    yield from spans_of(agent.transcript)


def _step(agent: Agent, calls: Record, step: Record) -> None:
    action, reply = step["action"].strip(), agent.reply()
    reply.texts.append(step.get("thought") or "")
    own = _COMMANDS.match(action)
    if not action or (own and own[1].startswith("exit_")):
        return
    if action in calls:
        name, args = calls[action]["function"]["name"], calls[action]["function"].get("arguments")
    else:
        name, args = (own[1], {"text": own[2]}) if own else ("bash", {"command": action})
    result = step.get("observation")
    agent.answer(agent.ask(reply, None, name, args), result, str(result).lstrip().startswith(_REFUSED))


def _claims_mini(value: Json) -> bool:
    if value.is_list:  # The first versions saved just the messages.
        return b'"<returncode>' in value.data and b"```" in value.data and "role" in next(value.each()).members
    if "messages" not in value.members:
        return False
    is_named = bytes(value.members.get("trajectory_format", b"")).startswith(b'"mini-swe-agent')
    return is_named or ("info" in value.members and "exit_status" in value.member("info").members)


def _read_mini(value: Json, projection: Projection) -> Iterator[Item]:
    record = value.without("messages")
    if value.members and not value.has_list("messages"):
        raise TypeError("its messages are not a list")
    agent, info = _start(value, projection, record.get("instance_id")), record.get("info") or {}
    agent.model = as_text(value_at(info, ["config", "model", "model_name"]))
    for each in value.each(*(["messages"] if value.members else [])):
        agent.transcript.read_record("message", each, _mini_message, agent, each)
    cost = (info.get("model_stats") or {}).get("instance_cost") or 0
    if agent.replies and (rest := cost - sum(reply.usage.get("cost", 0) for reply in agent.replies)) > 1e-9:
        # Older versions record only the total, and a reply in the wrong format is paid for but not kept.
        for reply in agent.replies:
            reply.usage.setdefault("cost", 0)
        agent.replies[-1].usage["cost"] += rest
    budget = float(as_text(value_at(info, ["config", "agent", "cost_limit"])) or 0)
    if agent.transcript.limit == "steps" and 0 < budget <= cost:
        agent.transcript.limit = "cost"
    yield from spans_of(agent.transcript)


def _mini_message(agent: Agent, value: Json, message: Record) -> None:
    extra, role = message.get("extra") or {}, message.get("role")
    agent.transcript.move_to(value, extra.get("timestamp") or message.get("timestamp"))
    if role == "assistant" or message.get("object") == "response":
        _mini_reply(agent, message, extra)
    elif role == "system":
        read_message(agent, message)
    elif not agent.replies:
        read_user(agent, message.get("content"))
    else:
        text = text_of(any_of(message, "content", "output"))
        call = agent.awaiting(any_of(message, "tool_call_id", "call_id"))
        code = extra.get("returncode", (found := _RETURN_CODE.match(text)) and int(found[1]))
        timed_out = bool(_TIMED_OUT.match(text))
        submits = call and _SUBMITS.search(str(call.args)) and not agent.transcript.failed
        if code is not None or timed_out or submits or role == "tool":
            agent.answer(call, text, bool(code) or timed_out)
        else:
            agent.receive(None)
            agent.instruct(text)


def _mini_reply(agent: Agent, message: Record, extra: Record) -> None:
    reply, text = agent.reply(), text_of(message.get("content"))
    response = extra["response"] if isinstance(extra.get("response"), dict) else message
    reply.texts.append(text)
    reply.model, reply.usage = (
        response.get("model") or reply.model,
        usage_of(response.get("usage") or {}, extra.get("cost")),
    )
    actions = extra.get("actions")
    if actions is None and message.get("tool_calls"):
        actions = [
            decode_json(each["function"]["arguments"]) | {"tool_call_id": each.get("id")}
            for each in message["tool_calls"]
        ]
    if actions is None:  # A reply with several blocks is refused, and none of them runs.
        blocks = _FENCED.findall(text)
        actions = [{"command": "".join(blocks[0]).strip()}] if len(blocks) == 1 else []
    for action in actions:
        agent.ask(reply, action.get("tool_call_id"), "bash", {"command": action["command"]})


FORMAT = Format("SWE-agent", _claims, _read)
MINI_FORMAT = Format("mini-swe-agent", _claims_mini, _read_mini)
