"""Write copies of one run under new ids, as a tool exports them, and print the right answers as JSON.

    make_export.py CASE FOLDER MEGABYTES

Check it with benchmarks/readers.yaml. The spans are those of the tests' recordings, and the transcripts are made up.
"""

import argparse
import gzip
import json
import textwrap
from collections import Counter
from collections.abc import Callable
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl
from make_corpus import EPOCH, Record
from retail import Call, conversation, transcript

RECORDINGS = Path(__file__).parent.parent / "tests/recordings"
FAULT_EVERY = 25
TRACE = "eed83b7b92bf5a241e0b38ecf64380c4"
"""The LangGraph run that Phoenix and ClickHouse recorded."""

compact = partial(json.dumps, separators=(",", ":"))


class Export(NamedTuple):
    run: str | pl.DataFrame
    id: str = TRACE[:8]
    """Eight characters of the run's id. Each copy has its number in their place."""
    renamed: str = "issue_decision"
    """The call that has another name in a faulty copy."""
    suffix: str = ".json"
    around: tuple[str, str, str] | None = ("", "", "")
    """The text before, between and after the runs. None gives each run a file."""


def recorded(name: str) -> str:
    data = (RECORDINGS / name).read_bytes()
    return (gzip.decompress(data) if name.endswith(".gz") else data).decode()


def csv(text: str) -> Export:
    header, rows = text.split("\n", 1)
    return Export(rows, suffix=".csv", around=(header + "\n", "", ""))


def table(name: str) -> pl.DataFrame:
    return pl.read_parquet(RECORDINGS / f"{name}-skipped.parquet")


def lines(records: list[Record]) -> str:
    return "".join(compact(each, default=str) + "\n" for each in records)


def listed(key: str, run: Record, indent: int) -> Export:
    text = textwrap.indent(json.dumps(run, indent=indent), " " * 2 * indent)
    return Export(text, around=(f'{{\n{" " * indent}"{key}": [\n', ",\n", f"\n{' ' * indent}]\n}}\n"))


def spans(spell: Callable[[Record, int, int], Record]) -> list[Record]:
    """`spell` gets a row of ClickHouse's table, its start and its length in microseconds."""
    rows = table("clickhouse").to_dicts()
    return [spell(row, round(row["Timestamp"].timestamp() * 1e6), row["Duration"] // 1000) for row in rows]


def otlp_group() -> Record:
    def pairs(attributes: Record) -> list[Record]:
        return [{"key": key, "value": {"stringValue": value}} for key, value in attributes.items()]

    own = spans(lambda row, start, length: {
        "traceId": TRACE, "spanId": row["SpanId"], "parentSpanId": row["ParentSpanId"], "name": row["SpanName"],
        "kind": 1, "startTimeUnixNano": f"{start}000", "endTimeUnixNano": f"{start + length}000",
        "attributes": pairs(row["SpanAttributes"]), "status": {"code": 1}, "flags": 256,
    })  # fmt: skip
    resource = {"attributes": pairs(table("clickhouse")["ResourceAttributes"].to_list()[0])}
    return {"resource": resource, "scopeSpans": [{"scope": {"name": "langchain"}, "spans": own}]}


def jaeger() -> Export:
    own = spans(lambda row, start, length: {
        "traceID": TRACE, "spanID": row["SpanId"], "operationName": row["SpanName"],
        "references": [{"refType": "CHILD_OF", "traceID": TRACE, "spanID": up}] if (up := row["ParentSpanId"]) else [],
        "startTime": start, "duration": length,
        "tags": [{"key": key, "type": "string", "value": value} for key, value in row["SpanAttributes"].items()],
        "logs": [], "processID": "p1", "warnings": None,
    })  # fmt: skip
    return listed("data", {"traceID": TRACE, "spans": own, "processes": {"p1": {"serviceName": "loan", "tags": []}}}, 4)


def zipkin() -> Export:
    own = spans(lambda row, start, length: {
        "traceId": TRACE, "parentId": row["ParentSpanId"] or None, "id": row["SpanId"], "name": row["SpanName"],
        "timestamp": start, "duration": length, "localEndpoint": {"serviceName": "loan"},
        "tags": row["SpanAttributes"] | row["ResourceAttributes"],
    })  # fmt: skip
    return Export(compact(own), around=("[", ",", "]"))


def langfuse() -> Export:
    def observation(row: Record, _start: int, length: int) -> Record:
        attributes, start = row["SpanAttributes"], row["Timestamp"]
        kind, end = attributes["openinference.span.kind"], start + timedelta(microseconds=length)
        usage = {"input": 100, "output": 10, "total": 110} if kind == "LLM" else {}
        unused = "statusMessage version modelParameters completionStartTime promptId promptName promptVersion model"
        return {
            "id": row["SpanId"], "traceId": TRACE, "projectId": "loans", "type": kind.replace("LLM", "GENERATION"),
            "environment": "default", "parentObservationId": row["ParentSpanId"] or None, "name": row["SpanName"],
            "startTime": stamp(start), "endTime": stamp(end), "createdAt": stamp(end), "updatedAt": stamp(end),
            "metadata": json.loads(attributes["metadata"]) | {"resourceAttributes": row["ResourceAttributes"]},
            "level": "DEFAULT", **dict.fromkeys(unused.split()), "latency": length // 1000,
            "usageDetails": usage, "costDetails": {}, "providedCostDetails": {},
            **{f"{side}Cost": None for side in ("input", "output", "total")},
            **{f"{side}Usage": usage.get(side, 0) for side in ("input", "output", "total")},
            "input": attributes.get("input.value"), "output": attributes.get("output.value"),
        }  # fmt: skip

    download = {"trace": {"id": TRACE, "name": "loan", "sessionId": None}, "observations": spans(observation)}
    return Export(json.dumps(download, indent=2), around=None)


def stamp(time: datetime) -> str:
    return time.replace(tzinfo=None).isoformat("T", "milliseconds") + "Z"


def tau_bench() -> Export:
    turns = [*conversation(range(2), Counter()), Call("transfer_to_human_agents", {}, "ok")]
    run = {"task_id": TRACE[:8], "reward": 1.0, "trial": 0, "traj": transcript(turns)["messages"]}
    return Export(json.dumps(run, indent=2), renamed="transfer_to_human_agents", around=("[\n", ",\n", "\n]\n"))


def claude_code(project: str = "project", commits: bool = False) -> Export:
    """Like a real session, it has some 50 lines, of 1.2 KB at the median and 2.3 KB on average."""
    session, records = f"{TRACE[:8]}-0000-4000-8000-", list[Record]()

    def add(message: Record, **more: Any) -> None:
        at = len(records)
        records.append({
            "parentUuid": f"{session}{at:012}" if at else None, "isSidechain": False, "userType": "external",
            "cwd": "/project", "sessionId": session + "0" * 12, "version": "2.0.0", "gitBranch": "main",
            "type": message["role"], "message": message, "uuid": f"{session}{at + 1:012}",
            "timestamp": stamp(EPOCH + timedelta(seconds=at)), **more,
        })  # fmt: skip

    def call(name: str, args: Record, result: str, kept: Record) -> None:
        key = f"{TRACE[:8]}{len(records):016}"
        usage = {"input_tokens": 4, "cache_creation_input_tokens": 255, "cache_read_input_tokens": 18764}
        usage |= {"cache_creation": {"ephemeral_5m_input_tokens": 255}, "output_tokens": 25, "service_tier": "standard"}
        add({
            "id": f"msg_{key}", "type": "message", "role": "assistant", "model": "claude-sonnet-4-20250514",
            "content": [{"type": "tool_use", "id": f"toolu_{key}", "name": name, "input": args}],
            "stop_reason": None, "stop_sequence": None, "usage": usage,
        }, requestId=f"req_{key}")  # fmt: skip
        answer = {"tool_use_id": f"toolu_{key}", "type": "tool_result", "content": result}
        add({"role": "user", "content": [answer]}, toolUseResult=kept)

    add({"role": "user", "content": "Round every total, and run the tests."})
    call("Glob", {"pattern": "**/*.py"}, "/project/totals.py\n" * 8, {"numFiles": 8})
    for number in range(8):
        path, code = (
            f"/project/totals_{number}.py",
            '    total = sum(row["price"] for row in rows)\n' * 15 * (number + 1),
        )
        output = f"tests/test_totals_{number}.py ........ [100%]\n" * 8
        call("Read", {"file_path": path}, code, {"type": "text", "file": {"filePath": path, "content": code}})
        edit = {"file_path": path, "old_string": code[:180], "new_string": code[:180].replace("sum", "rounded")}
        call("Edit", edit, code[:600], {"filePath": path, "originalFile": code})
        call("Bash", {"command": f"pytest tests/test_totals_{number}.py"}, output, {"stdout": output, "stderr": ""})
    if commits:
        call("Bash", {"command": "git -C /project commit -am 'Round every total'"}, "8 files changed", {})
    call("TodoWrite", {"todos": []}, "Done.", {})
    text = lines(records).replace("/project", f"/{project}").replace("pytest tests/", f"pytest {project}/tests/")
    return Export(text, renamed="TodoWrite", suffix=".jsonl", around=None)


CASES: dict[str, Callable[[], Export]] = {
    "claude-code": claude_code,
    "tau-bench": tau_bench,
    "otlp-indented": lambda: listed("resourceSpans", otlp_group(), 2),
    "otlp-one-line": lambda: Export(compact(otlp_group()), around=('{"resourceSpans":[', ",", "]}")),
    "phoenix-csv": lambda: csv(recorded("phoenix-skipped.csv.gz")),
    "phoenix-parquet": lambda: Export(table("phoenix")),
    "clickhouse-parquet": lambda: Export(table("clickhouse")),
    "clickhouse-rows": lambda: Export(lines(table("clickhouse").to_dicts()), suffix=".jsonl"),
    "jaeger": jaeger,
    "zipkin": zipkin,
    "langfuse": langfuse,
    "langsmith": lambda: Export(recorded("langsmith-runs-skipped.jsonl"), "01a2ad14", suffix=".jsonl"),
    "mlflow": lambda: Export(recorded("mlflow-skipped.json"), "Ltl7/3r3", around=None),
}


# For `coding-agent`. A faulty copy lacks the `Read` before each of its eight edits.
SESSIONS: dict[str, Callable[[], Export]] = {
    "sessions": lambda: claude_code()._replace(renamed="Read"),
    "varied-sessions": lambda: claude_code(f"project-{TRACE[:8]}")._replace(renamed="Read"),
    "committing-sessions": lambda: claude_code(f"project-{TRACE[:8]}", commits=True)._replace(renamed="Read"),
}
# What an OpenTelemetry Collector writes of a LangGraph agent: a request on each line.
REQUESTS = {"langgraph": lambda: Export(lines([{"resourceSpans": [otlp_group()]}]), suffix=".jsonl")}


def copy(export: Export, run: str, number: int) -> str:
    run = run.replace(export.id, f"{number:08x}")
    return run if number % FAULT_EVERY else run.replace(export.renamed, "escalate")


def write_text(export: Export, run: str, runs: int, folder: Path) -> int:
    text = partial(copy, export, run)
    if export.around is None:
        return sum((folder / f"{n:06}{export.suffix}").write_bytes(text(n).encode()) for n in range(1, runs + 1))
    before, between, after = export.around
    whole = before + between.join(map(text, range(1, runs + 1))) + after
    return (folder / f"export{export.suffix}").write_bytes(whole.encode())


def write_parquet(export: Export, run: pl.DataFrame, runs: int, folder: Path) -> int:
    """Its size is that of its values, since copies compress far better than real runs do."""
    rows = json.dumps(run.with_columns(pl.col(pl.Datetime).dt.epoch("ns")).to_dicts())
    copies = pl.concat(pl.DataFrame(json.loads(copy(export, rows, n)), run.schema) for n in range(1, runs + 1))
    copies.write_parquet(folder / "export.parquet")
    return int(copies.estimated_size())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("case", choices=CASES | SESSIONS | REQUESTS)
    parser.add_argument("folder", type=Path)
    parser.add_argument("megabytes", type=int)
    args = parser.parse_args()
    args.folder.mkdir(exist_ok=True)
    export = (CASES | SESSIONS | REQUESTS)[args.case]()
    if isinstance(run := export.run, str):
        runs = args.megabytes * 10**6 // len(run)
        size = write_text(export, run, runs, args.folder)
    else:
        runs = args.megabytes * 10**6 // int(run.estimated_size())
        size = write_parquet(export, run, runs, args.folder)
    faulty = runs // FAULT_EVERY
    faults = {"missing-prerequisite": 8 * faulty} if args.case in SESSIONS else {"illegal-transition": faulty}
    print(json.dumps({"runs": runs, **faults, "bytes": size}))


if __name__ == "__main__":
    main()
