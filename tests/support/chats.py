"""Conversations, written as short turns."""

import json

import tracekit


def chat(*turns, run="r", **facts):
    """A turn is `role: text`, or a call as (what the agent says, tool, arguments, result)."""
    messages = []
    for number, turn in enumerate(turns):
        if isinstance(turn, str):
            role, _, text = turn.partition(": ")
            messages.append({"role": role, "content": text})
            continue
        said, name, args, result = turn
        call = {"id": f"c{number}", "type": "function", "function": {"name": name, "arguments": json.dumps(args)}}
        messages.append({"role": "assistant", "content": said, "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": f"c{number}", "content": result})
    return {"id": run, "messages": messages, **facts}


ORDER = json.dumps({"id": 12345678901234567890123, "note": json.dumps({"gift": True}), "items": [{"n": 1}]})
REFUND = chat(
    "system: Be kind.\n" + "A rule.\n" * 30 + "Never guess.",
    "user: Refund order 7.",
    ("Let me look.", "find", {"order": 7}, ORDER),
    "assistant: Shall I?",
    "user: yes",
    (None, "refund", {"order": 7, "amount": 900}, "Error: too much"),
    "assistant: Sorry, I cannot.",
)


def load_chats(folder, *chats, rules=None, content=True, **options):
    return tracekit.load(folder("t.jsonl", list(chats)), rules, content=content, **options)
