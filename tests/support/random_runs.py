"""Seeded random rules and runs, and each run as events, a transcript, spans and calls to a guard.

The writers share nothing with tracekit or with each other, so a fault in one reader shows as a difference.
"""

import contextvars
import json
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta, timezone
from unittest.mock import patch

import tracekit
from tests.support.cases import EPOCH

STATES = ["a", "b", "c1", "c2", "d", "failed"]
TOOLS = ["t1", "t2", "t3"]
SECOND = 10**6  # Times here are microseconds since EPOCH.
_OFFSET = 5117  # Keeps steps from ending at once, and durations away from where they round.

# A run draws from one family, so that values which are equal, or only look equal, meet.
VALUE_FAMILIES = [
    [0, 1, 2],
    ["007", "7", 7, 7.0, "7.0"],
    ["1,550.00", "1550.00", 1550, 40, "1e1"],
    [0.1 + 0.2, 0.3, "0.30", 0.1, 1e-7],
    [2**53, 2**53 + 1, 10**30, 10**30 + 1, str(10**30)],
    [{"x": 1, "y": [2, "é"]}, {"y": [2, "é"], "x": 1}, '{"y": [2, "\\u00e9"], "x": 1.0}', {"x": 2}],
    ["Zoë", "zoë", "東京 🙂", 'say "hi"\n', ""],
    ["2026-03-02T09:00:00Z", "2026-03-02T10:00:00+01:00", "2026-03-02T09:30:00+02:00"],
    [True, "true", False, [1, 2], "[1,2]", []],
]
AWKWARD_CONDITIONS = [
    "args.k = 7",
    "args.k != '007'",
    "args.k <= 40",
    "args.k + 0.2 <= 0.3",
    "args.k in (0.3, 9007199254740993, 'Zoë')",
    "args.k.x = 1",
    "args.k ~ 'ë|é|東'",
    "length(args.k) < 4",
    "args.k >= '2026-03-02T09:00:00Z'",
    "args.k = a.result.k",
    "user.text ilike '%SÍ%'",
]


def random_rules(luck, with_results):
    names = [*STATES, "c*", *(["G"] if luck.random() < 0.5 else [])]
    paths = ["args.k", "actor", "note", *(["result.k"] * with_results)]
    conditions = ["args.k < 2", "note = 1", "a.result.k >= 1", "args.k is null or b.args.k = args.k", "actor = 'x'"]
    conditions += [*AWKWARD_CONDITIONS, *["result.k > 0", "result.k = args.k"] * with_results]

    def related(**more):
        given = {"state": luck.sample(names, luck.choice([1, 1, 2]))}
        return given | {
            key: value for key, value in {"same": luck.choice(paths), **more}.items() if luck.random() < 0.4
        }

    def some(options, chance):
        return {key: make() for key, make in options.items() if luck.random() < chance}

    terms = {"by": lambda: luck.choice("xy"), "when": lambda: luck.choice(conditions)}
    keys = terms | {
        "max_retries": lambda: luck.randrange(2),
        "max_visits": lambda: luck.randrange(3),
        "on_error": lambda: luck.choice(STATES),
        "requires": lambda: [related(since=luck.choice(names)) for _ in range(luck.choice([1, 1, 2]))],
        "followed_by": related,
        "never_after": related,
        "independent_of": lambda: luck.choice(names),
        "fields": lambda: luck.sample(paths, 2),
        "once_per": lambda: luck.choice(paths),
        "exclusive": lambda: True,
    }
    density = luck.choice([0.04, 0.12])
    states = {name: some(keys, density) for name in names}
    if "G" in names:
        states["G"][luck.choice(["any_of", "all_of"])] = luck.sample(["b", "c1", "c2", "d"], 2)
    rules = {"states": states, "limits": some({"steps": lambda: 6, "retries": lambda: 1, "tokens": lambda: 25}, 0.15)}
    if luck.random() < 0.6:
        remembered = ["latest[args.k] is null", "args.k not in all_seen", "sum(all_seen) < 3", "length(latest) < 2"]
        named = {key: make for key, make in keys.items() if key != "on_error"} | {
            "requires": lambda: related(latest=True, within="3500ms"),
        }
        rules["remember"] = {
            "latest": {"from": luck.sample(STATES, 3), "by": "args.k", "value": "note"},
            "all_seen": {"from": "*", "value": "args.k", **some({"within": lambda: "4500ms"}, 0.5)},
        }
        rules["rules"] = {
            f"rule-{number}": {
                "must": luck.choice([luck.choice(conditions), *remembered]),
                **some({"for": lambda: luck.sample(names, 2), "if": lambda: luck.choice(remembered)}, 0.6),
                **some(named, density),
            }
            for number in range(2)
        }
    if luck.random() < 0.75:
        # A move that waits for a result is counted as its step ends, which lint's order differs from under overlap.
        move = terms | {
            "when": lambda: luck.choice([each for each in conditions if not each.startswith("result")]),
            "on": lambda: "go",
            "max": lambda: luck.randrange(2),
        }
        rules["transitions"] = {
            source: [{"to": target, **some(move, density)} for target in luck.sample(names, luck.randint(2, 4))]
            for source in names
            if source in ("a", "G") or luck.random() < 0.8
        } | {"*": ["failed", *luck.sample(STATES, luck.randrange(2))]}
        rules["transitions"]["unreached"] = names
    rules["checks"] = some({"illegal-transition": lambda: "warning", "unknown-state": lambda: "off"}, 0.2)
    rules["trace"] = some(
        {"ignore": lambda: "log", "rename": lambda: {"z": "d"}, "error_when": lambda: "result.k = 0"}, 0.3
    )
    return rules


def with_remaining_keys(rules, luck, folder):
    """Adds the keys that need a clock, nested steps or a second file."""
    inner = folder / "inner.json"
    inner_keys = {"t2": {luck.choice(["once_per", "fields"]): "args.k"}}
    inner.write_text(json.dumps({"transitions": {"t1": ["t2"], "t2": ["t2", "t3"]}, "states": inner_keys}))
    options = {
        "match": lambda: f"name = '{luck.choice(STATES)}' and {luck.choice(AWKWARD_CONDITIONS[:-2])}",
        "tools": lambda: luck.sample(TOOLS, 2),
        "machine": lambda: str(inner),
        "timeout": lambda: "2500ms",
        "max_silence": lambda: "5s",
    }
    for key, make in options.items():
        if luck.random() < 0.4:
            rules["states"][luck.choice(STATES)][key] = make()
    for entry in rules["states"].values():
        if "machine" in entry and "tools" in entry:  # To a guard, the machine's states are steps and never tools.
            entry["tools"] = TOOLS
    for section, key, value in [("trace", "repeats", "merge"), ("limits", "duration", "9500ms"), ("limits", "cost", 1)]:
        if luck.random() < 0.4:
            rules[section][key] = value
    for key in ("initial", "final", "failure"):
        if luck.random() < 0.2:
            rules[key] = luck.sample(STATES, 2)
    return rules


@dataclass
class Step:
    name: str
    start: int
    end: int | None
    """None for a move, which lasts until the next step."""
    args: dict
    result: dict | None = None
    failed: bool = False
    actor: str | None = None
    event: str | None = None
    note: object = None
    tokens: int | None = None
    cost: float | None = None
    calls: list["Step"] = field(default_factory=list)


@dataclass
class Run:
    id: str
    shape: str
    """`turns` as a model takes them, `free` overlap, `nested` calls inside steps, or `moves` with no ends."""
    user_text: str
    steps: list[Step]


def random_run(luck, number, shape, rules):
    family = luck.choice(VALUE_FAMILIES)
    # In events, an undeclared name that follows a state with `machine` or `tools` is inside that state.
    has_strays = not any(keys.keys() & {"machine", "tools"} for keys in rules["states"].values())

    def maybe(value):
        return value if luck.random() < 0.93 else None

    def payload():
        return {"k": luck.choice(family)} if luck.random() < 0.93 else {"other": 1}

    steps, now, overlap = [], number * 60 * SECOND, luck.choice([0, 0.5])
    for position in range(luck.randint(1, 9)):
        name = steps[-1].name if steps and luck.random() < 0.25 else luck.choice(STATES)
        overlaps = position > 0 and shape != "moves" and steps[-1].name in STATES and luck.random() < overlap
        if overlaps:
            # The calls of one message begin together.
            now += 1 if shape == "turns" else 300_000
        else:
            now = max([now, *((step.end or step.start) + SECOND for step in steps)])
            name = luck.choice(["log", "z"]) if has_strays and steps and luck.random() < 0.1 else name
        step = Step(name, now, None, payload(), actor="assistant")
        steps.append(step)
        if shape != "turns":
            step.actor, step.note = maybe(luck.choice("xy")), luck.choice([None, 1, *family])
            step.event = maybe(luck.choice(["go", "go", "stop"]))
        if shape == "moves":
            continue
        step.end = now + luck.randint(1, 4) * SECOND + position * _OFFSET
        if overlaps and shape == "turns":  # A transcript does not keep the order in which they end.
            step.end = max(step.end, steps[-2].end + _OFFSET)
        step.result, step.failed = payload(), luck.random() < 0.2
        # A transcript gives a turn's usage to its first call, and a guard learns usage only as steps end.
        is_free = overlaps or name not in STATES
        step.tokens, step.cost = (0, 0) if is_free else (luck.randrange(14), luck.choice([0.125, 0.5]))
        if shape == "nested" and name in STATES and luck.random() < 0.7:
            for place in range(luck.randint(1, 3)):
                tool, at = TOOLS[place] if luck.random() < 0.7 else luck.choice(TOOLS), now + (place + 1) * 20_000
                step.calls.append(Step(tool, at, at + 10_000, payload(), payload(), actor=step.actor))
    return Run(f"{number + 1:032x}", shape, luck.choice(["Sí, por favor", "no"]), steps)


def _iso(time, hours=0):
    moment = datetime.fromtimestamp(EPOCH, UTC) + timedelta(microseconds=time)
    return moment.astimezone(timezone(timedelta(hours=hours))).isoformat(timespec="microseconds")


def _nanoseconds(time):
    return EPOCH * 10**9 + time * 1000


def as_events(run):
    def line(step, **keys):
        keys |= {"run_id": run.id, "timestamp": _iso(step.start, hours=2), "args": step.args, "result": step.result}
        keys |= {"actor": step.actor, "note": step.note, "tokens": step.tokens, "cost": step.cost}
        keys |= {"status": "error" if step.failed else "ok", "user": {"text": run.user_text}}
        return {key: value for key, value in keys.items() if value is not None}

    for step in run.steps:
        yield line(step, state=step.name, event=step.event, end=step.end and _iso(step.end))
        for call in step.calls:
            yield line(call, type="tool.called", node=step.name, tool=call.name)


def as_transcript(run):
    """One conversation in OpenAI's chat format."""
    turns = []
    for number, step in enumerate(run.steps):
        if not turns or step.start > turns[-1][-1][1].end:
            turns.append([])
        turns[-1].append((f"call_{number}", step))
    messages = [{"role": "user", "content": run.user_text, "timestamp": _iso(run.steps[0].start)}]
    for turn in turns:
        calls = [
            {"id": key, "type": "function", "function": {"name": step.name, "arguments": json.dumps(step.args)}}
            for key, step in turn
        ]
        usage = {"prompt_tokens": sum(step.tokens for _, step in turn), "cost": sum(step.cost for _, step in turn)}
        messages.append({"role": "assistant", "tool_calls": calls, "usage": usage, "timestamp": _iso(turn[0][1].start)})
        for key, step in turn:
            answer = {"content": json.dumps(step.result, indent=1), "is_error": step.failed}
            messages.append({"role": "tool", "tool_call_id": key, "timestamp": _iso(step.end), **answer})
    yield {"conversation_id": run.id, "messages": messages}


def as_spans(run):
    """One OTLP request, by the GenAI conventions."""
    spans = []

    def typed(value):
        if isinstance(value, bool):
            return {"boolValue": value}
        if isinstance(value, int):
            return {"intValue" if abs(value) < 2**63 else "stringValue": str(value)}
        if isinstance(value, float):
            return {"doubleValue": value}
        if isinstance(value, list):
            return {"arrayValue": {"values": [typed(each) for each in value]}}
        if isinstance(value, dict):
            return {"kvlistValue": {"values": pairs(value)}}
        return {"stringValue": value}

    def pairs(mapping):
        return [{"key": key, "value": typed(value)} for key, value in mapping.items() if value is not None]

    def add(operation, parent, start, end, attributes, failed=False):
        span = {"traceId": run.id, "spanId": f"{len(spans) + 1:016x}", "parentSpanId": parent, "name": operation}
        span |= {"startTimeUnixNano": str(_nanoseconds(start)), "endTimeUnixNano": str(_nanoseconds(end))}
        span |= {"attributes": pairs({"gen_ai.operation.name": operation, **attributes})}
        spans.append(span | {"status": {"code": 2 if failed else 0}})
        return span["spanId"]

    def add_tool(step, parent):
        attributes = {
            "gen_ai.tool.name": step.name,
            "gen_ai.tool.call.arguments": json.dumps(step.args, ensure_ascii=False),
            "gen_ai.tool.call.result": json.dumps(step.result, separators=(",", ":")),
            "gen_ai.agent.name": step.actor,
            "user.text": run.user_text,
            "event": step.event,
            "note": step.note,
        }
        own = add("execute_tool", parent, step.start, step.end, attributes, step.failed)
        if step.tokens is not None:  # A model call belongs to the step after it.
            usage = {"gen_ai.usage.input_tokens": step.tokens, "gen_ai.usage.cost": step.cost}
            add("chat", parent, step.start, step.start, usage)
        for call in step.calls:
            add_tool(call, own)

    root = add("invoke_workflow", "", run.steps[0].start, max(step.end for step in run.steps), {})
    for step in run.steps:
        add_tool(step, root)
    yield {"resourceSpans": [{"scopeSpans": [{"spans": spans[::-1]}]}]}


def play(run, guard):
    """Takes the run's steps at their times, and returns the guard's findings."""
    agenda = []

    def schedule(step, context):
        given = {"actor": step.actor, "event": step.event, "data": {"user": {"text": run.user_text}}}
        given["data"] |= {} if step.note is None else {"note": step.note}
        if step.end is None:
            agenda.append((step.start, context, lambda: guard.move(step.name, step.args, **given)))
            return
        live = guard.step(step.name, step.args, **given)

        def end():
            live.result, live.tokens, live.cost = step.result, step.tokens, step.cost
            live.__exit__(ValueError if step.failed else None, None, None)

        agenda.extend([(step.start, context, live.__enter__), (step.end, context, end)])
        for call in step.calls:
            schedule(call, context)

    for step in run.steps:
        # Each step has a context of its own, as a task has. Otherwise it would be inside the step that is running.
        schedule(step, contextvars.Context())
    now = 0
    with patch("tracekit.live.session.time_ns", lambda: _nanoseconds(now)):
        for now, context, action in sorted(agenda, key=lambda entry: entry[0]):  # noqa: B007
            context.run(action)
        return guard.finish()


def act(guard, luck, attempted=None):
    """Mostly allowed steps, some of them side by side, some failing, and a few with values left out."""
    running = []

    def maybe(value):
        return value if luck.random() < 0.93 else None

    def end():
        step = running.pop(luck.randrange(len(running)))
        step.result, step.tokens = maybe({"k": luck.randrange(3)}), maybe(luck.randrange(10))
        step.__exit__(ValueError if luck.random() < 0.2 else None, None, None)

    overlap = luck.choice([0, 0.5])
    for _ in range(luck.randrange(12)):
        while running and luck.random() >= overlap:
            end()
        allowed = [state for state in guard.allowed() if state in STATES]
        strays = [] if running else ["log", "z"]  # In another step's body, these would be its tool calls.
        name = luck.choice(allowed if allowed and luck.random() < 0.7 else STATES + strays)
        given = {
            "args": maybe({"k": luck.randrange(3)}),
            "actor": maybe(luck.choice("xy")),
            "event": maybe(luck.choice(["go", "go", "stop"])),
            "data": {"note": luck.randrange(2)} if luck.random() < 0.6 else None,
        }
        is_move, refused = luck.random() < 0.25, None
        try:
            guard.move(name, **given) if is_move else running.append(guard.step(name, **given).__enter__())
        except tracekit.Refused as error:
            refused = error
        if attempted:
            attempted(name, given, is_move, refused)
            assert refused or name not in STATES or name in allowed or given["data"], (name, given, allowed)
    while running:
        end()
