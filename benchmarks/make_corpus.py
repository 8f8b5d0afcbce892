#!/usr/bin/env python3
"""Write a large corpus of agent runs with planted faults, and print the right answers as JSON.

    make_corpus.py events OUT.jsonl --runs 200000    # transition events; check with agent-loop rules
    make_corpus.py otlp   OUT.jsonl --runs 20000     # OTLP/JSON lines;   check with loan rules
    make_corpus.py otlp   FOLDER --runs 20000 --files 5000    # the same spans, as many small files

Fifty runs are in flight at a time and their records interleave, as in a production log.
The answers come from how each run was built, not from checking it.
"""

import argparse
import json
import random
from collections import Counter
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from itertools import islice
from pathlib import Path
from typing import Any

Record = dict[str, Any]
EPOCH = datetime(2026, 1, 1)
EPOCH_NS = 1_767_225_600 * 10**9
LOAN_TOOLS = ["verify_identity", "pull_credit", "check_income", "run_risk_rules", "issue_decision"]
IN_FLIGHT = 50
SPANS_PER_BATCH = 512


def event_run(rng: random.Random, number: int, truth: Counter[str]) -> list[Record]:
    states, retries = ["Idle"], 0
    for _ in range(rng.randint(1, 14)):
        states += ["Reasoning", "Action", "Waiting"]
        if retries < 2 and rng.random() < 0.05:
            states.append("Failed")
            retries += 1
    if rng.random() < 0.02:
        states += ["Reasoning", "Action"]  # the tool result is lost: Action -> Reasoning
        truth["illegal_transitions"] += 1
    states += ["Reasoning", "Completion"]
    truth["retries"] += retries
    clock, records = number * 1000, []
    for state in states:
        record: Record = {
            "run_id": f"run-{number:08d}",
            "state": state,
            "timestamp": (EPOCH + timedelta(milliseconds=clock)).isoformat("T", "milliseconds") + "Z",
        }
        if state == "Reasoning":
            record["tokens_used"] = rng.randint(200, 4000)
        records.append(record)
        if state != "Completion":
            dwell = rng.randint(1, 3000)
            clock += dwell
            truth[f"ms_in_{state}"] += dwell
    return records


def otlp_run(rng: random.Random, number: int, truth: Counter[str]) -> list[Record]:
    tools = list(LOAN_TOOLS)
    if rng.random() < 0.04:
        tools.remove("check_income")  # pull_credit -> run_risk_rules
        truth["illegal_transitions"] += 1
    trace_id, root_id = f"{rng.getrandbits(128):032x}", f"{rng.getrandbits(64):016x}"
    begin = clock = EPOCH_NS + number * 10**9

    def span(name: str, start: int, end: int, attributes: Record) -> Record:
        return {
            "traceId": trace_id,
            "spanId": f"{rng.getrandbits(64):016x}",
            "parentSpanId": root_id,
            "name": name,
            "kind": 1,
            "startTimeUnixNano": str(start),
            "endTimeUnixNano": str(end),
            "attributes": [
                {"key": key, "value": {"intValue" if isinstance(value, int) else "stringValue": str(value)}}
                for key, value in attributes.items()
            ],
            "status": {},
        }

    spans = []
    for tool in [*tools, None]:
        start, clock = clock, clock + rng.randint(200, 3000) * 10**6
        prompt = [{"role": "user", "parts": [{"type": "text", "content": "loan " * rng.randint(20, 200)}]}]
        spans.append(span("chat small-model", start, clock, {
            "gen_ai.operation.name": "chat",
            "gen_ai.request.model": "small-model",
            "gen_ai.usage.input_tokens": rng.randint(200, 4000),
            "gen_ai.usage.output_tokens": rng.randint(10, 400),
            "gen_ai.input.messages": json.dumps(prompt),
        }))  # fmt: skip
        if tool:
            dwell = rng.randint(5, 900)
            start, clock = clock + 10**6, clock + (1 + dwell) * 10**6
            truth[f"ms_in_{tool}"] += dwell
            spans.append(span(f"execute_tool {tool}", start, clock, {
                "gen_ai.operation.name": "execute_tool",
                "gen_ai.tool.name": tool,
                "gen_ai.tool.call.arguments": json.dumps({"applicant": number}),
            }))  # fmt: skip
            clock += 10**6
    root = span(
        "invoke_agent loan", begin, clock, {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "loan"}
    )
    return [*spans, root | {"spanId": root_id, "parentSpanId": ""}]


def interleaved(make_run: Callable[[int], list[Record]], runs: int, rng: random.Random) -> Iterator[Record]:
    waiting = (iter(make_run(number)) for number in range(runs))
    active = list(islice(waiting, IN_FLIGHT))
    while active:
        slot = rng.randrange(len(active))
        if (record := next(active[slot], None)) is not None:
            yield record
        else:
            active[slot : slot + 1] = islice(waiting, 1)


def batches(spans: Iterator[Record]) -> Iterator[Record]:
    resource = {"attributes": [{"key": "service.name", "value": {"stringValue": "loan-agent"}}]}
    while batch := list(islice(spans, SPANS_PER_BATCH)):
        yield {"resourceSpans": [{"resource": resource, "scopeSpans": [{"scope": {"name": "loan"}, "spans": batch}]}]}


def write(path: Path, kind: str, records: Iterator[Record]) -> None:
    with path.open("w", encoding="utf-8") as out:
        for line in records if kind == "events" else batches(records):
            out.write(json.dumps(line, separators=(",", ":")) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("kind", choices=["events", "otlp"])
    parser.add_argument("out", type=Path)
    parser.add_argument("--runs", type=int, default=10_000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--files", type=int, help="make OUT a folder of this many files")
    args = parser.parse_args()
    rng, truth = random.Random(args.seed), Counter({"runs": args.runs})

    def make_run(number: int) -> list[Record]:
        records = (event_run if args.kind == "events" else otlp_run)(rng, number, truth)
        truth["records"] += len(records)
        return records

    records = interleaved(make_run, args.runs, rng)
    if args.files:
        args.out.mkdir(exist_ok=True)
        listed = list(records)
        for number in range(args.files):
            share = listed[number * len(listed) // args.files : (number + 1) * len(listed) // args.files]
            write(args.out / f"{number:06d}.jsonl", args.kind, iter(share))
    else:
        write(args.out, args.kind, records)
    print(json.dumps(truth))


if __name__ == "__main__":
    main()
