"""Write a corpus of an awkward shape with planted faults, and print the right answers as JSON.

    make_shape.py SHAPE OUT.jsonl SIZE

Check it with benchmarks/shapes.yaml, or with the rules that benchmarks/rows.py names for it.
"""

import argparse
import json
import random
from collections import Counter
from collections.abc import Iterator
from datetime import timedelta

from make_corpus import EPOCH, EPOCH_NS, Record, batches
from retail import CALLS_FOR_AN_ORDER, Call, Said, conversation, transcript

FAULT_EVERY = 1000
PROMPT = json.dumps([{"role": "user", "content": 'A line of the "prompt" that is long.\n' * 2500}])


def event(run: int, state: str, second: int) -> Record:
    return {"run_id": f"run-{run}", "state": state, "timestamp": f"{(EPOCH + timedelta(seconds=second)).isoformat()}Z"}


def span(trace: int, number: int, parent: int, start: int, end: int, attributes: dict[str, str]) -> Record:
    """Times are in milliseconds, and parent 0 is none."""
    return {
        "traceId": f"{trace:032x}",
        "spanId": f"{number:016x}",
        "parentSpanId": f"{parent:016x}" if parent else "",
        "name": attributes.get("gen_ai.operation.name", "wrapper"),
        "startTimeUnixNano": str(EPOCH_NS + start * 10**6),
        "endTimeUnixNano": str(EPOCH_NS + end * 10**6),
        "attributes": [{"key": key, "value": {"stringValue": value}} for key, value in attributes.items()],
    }


def tool(name: str) -> dict[str, str]:
    return {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name}


def chain(steps: int, truth: Counter[str]) -> Iterator[str]:
    """The states of one run that goes round plan, work and merge, and now and then from plan straight to merge."""
    rounds = steps // 3
    for number in range(rounds):
        skips = number % FAULT_EVERY == 1
        truth["illegal-transition"] += skips
        yield from ["plan", "merge"] if skips else ["plan", "work", "merge"]
    yield "done"


def long_run(steps: int, truth: Counter[str]) -> Iterator[Record]:
    truth["runs"] = 1
    return (event(0, state, second) for second, state in enumerate(chain(steps, truth)))


def short_runs(runs: int, truth: Counter[str]) -> Iterator[Record]:
    truth["runs"] = runs
    for number in range(runs):
        stops = number % FAULT_EVERY == 1
        truth["unfinished-run"] += stops
        yield event(number, "plan" if stops else "done", number)


def faulty_paths(runs: int, truth: Counter[str]) -> Iterator[Record]:
    """Every run skips `work` in some of its rounds, and few runs do so in the same ones."""
    truth["runs"], luck = runs, random.Random(0)
    for number in range(runs):
        skipping = luck.sample(range(20), 5)
        truth["illegal-transition"] += len(skipping)
        rounds = (["plan", "merge"] if each in skipping else ["plan", "work", "merge"] for each in range(20))
        states = [*(state for each in rounds for state in each), "done"]
        yield from (event(number, state, second) for second, state in enumerate(states))


def fan_out(width: int, truth: Counter[str]) -> Iterator[Record]:
    """All the branches are open at once, and no two begin or end together. Later, `plan` leads straight to `done`."""
    truth.update({"runs": 1, "illegal-transition": 1})
    ends = 10 * width + 100
    spans = [span(1, 1, 0, 0, ends + 100, {}), span(1, 2, 1, 0, 10, tool("plan"))]
    spans += (span(1, 10 + each, 1, 20 + each, 5 * width + each, tool("work")) for each in range(width))
    for place, name in enumerate(["merge", "plan", "done"]):
        spans.append(span(1, 3 + place, 1, ends + 20 * place, ends + 20 * place + 10, tool(name)))
    return batches(iter(spans))


def nested(depth: int, truth: Counter[str]) -> Iterator[Record]:
    """Each level holds one call, and then the next level."""
    truth["runs"] = 1
    spans = []
    for level, state in enumerate(chain(depth, truth), 1):
        spans.append(span(1, level, level - 1, 10 * level, 20 * depth - level, {}))
        spans.append(span(1, 2 * depth + level, level, 10 * level + 1, 10 * level + 5, tool(state)))
    return batches(iter(spans))


def prompts(calls: int, truth: Counter[str]) -> Iterator[Record]:
    """One run a line, with a model call of 100 KB before each tool."""
    chat = {"gen_ai.operation.name": "chat", "gen_ai.input.messages": PROMPT}
    for trace in range(1, calls // 4 + 1):
        skips = trace % 50 == 1
        truth.update({"runs": 1, "illegal-transition": int(skips)})
        spans = [span(trace, 1, 0, 0, 1000, {})]
        for place, state in enumerate(["plan", "merge", "done"] if skips else ["plan", "work", "merge", "done"], 1):
            spans.append(span(trace, 2 * place, 1, 100 * place, 100 * place + 40, chat))
            spans.append(span(trace, 2 * place + 1, 1, 100 * place + 50, 100 * place + 90, tool(state)))
        yield from batches(iter(spans))


def retail(runs: int, truth: Counter[str]) -> Iterator[Record]:
    truth["runs"] = runs
    for number in range(runs):
        yield transcript(conversation(range(2 * number, 2 * number + 2), truth, identifies=number % 100 != 7))


def long_conversation(steps: int, truth: Counter[str]) -> Iterator[Record]:
    truth["runs"] = 1
    yield transcript(conversation(range(steps // CALLS_FOR_AN_ORDER), truth))


def long_message(characters: int, truth: Counter[str]) -> Iterator[Record]:
    """A thousand calls follow the one message, and a last call follows a message that does not ask for it."""
    truth.update({"runs": 1, "broken-rule": 1})
    asking, call = Said("user", "Please read this. " * (characters // 18)), Call("read", {}, "ok")
    yield transcript([asking, *[call] * 1000, Said("user", "Stop."), call])


SHAPES = {
    "long-run": long_run,
    "short-runs": short_runs,
    "faulty-paths": faulty_paths,
    "fan-out": fan_out,
    "nested": nested,
    "prompts": prompts,
    "retail": retail,
    "long-conversation": long_conversation,
    "long-message": long_message,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("shape", choices=SHAPES)
    parser.add_argument("out")
    parser.add_argument("size", type=int)
    args = parser.parse_args()
    truth = Counter[str]()
    with open(args.out, "w", encoding="utf-8") as out:
        for line in SHAPES[args.shape](args.size, truth):
            out.write(json.dumps(line, separators=(",", ":")) + "\n")
    print(json.dumps(truth))


if __name__ == "__main__":
    main()
