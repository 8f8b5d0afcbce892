#!/usr/bin/env python3
"""What a user would run instead of tracekit, on a corpus from make_corpus.py.

    baselines.py {script,duckdb,pm4py} {events,otlp} CORPUS.jsonl
    baselines.py duckdb {sessions,langgraph} FOLDER

Each prints the illegal transitions it found and the milliseconds per state, as JSON. For a folder of make_export.py it
prints one count: the edits of files that were not read first, or the illegal transitions.
They know the corpus's exact fields and report no locations, so they do less than `tracekit lint`.
"""

import json
import sys
from collections import Counter, defaultdict

AGENT_LOOP = {
    "Idle": ["Reasoning"],
    "Reasoning": ["Action", "Completion", "Failed"],
    "Action": ["Waiting", "Failed"],
    "Waiting": ["Reasoning", "Failed"],
    "Failed": ["Reasoning"],
}
LOAN = {
    "verify_identity": ["pull_credit"],
    "pull_credit": ["check_income"],
    "check_income": ["run_risk_rules"],
    "run_risk_rules": ["issue_decision"],
}
UNREAD_EDITS = """
    with replies as (
      select sessionId, timestamp,
        json_transform(message.content, '[{"name": "varchar", "input": {"file_path": "varchar"}}]') blocks
      from read_ndjson($path,
        columns={type: 'varchar', sessionId: 'varchar', timestamp: 'timestamp', message: 'struct(content json)'})
      where type = 'assistant'),
    uses as (select sessionId, timestamp, unnest(blocks, recursive := true) from replies)
    select count(*) from (
      select name, bool_or(name in ('Read', 'Write')) over (partition by sessionId, file_path order by timestamp) known
      from uses where file_path is not null)
    where name = 'Edit' and not known"""
WRONG_MOVES = """
    with groups as (
      select unnest(resourceSpans).scopeSpans scopes from read_ndjson($path, columns={resourceSpans: 'struct(
        scopeSpans struct(spans struct(traceId varchar, startTimeUnixNano bigint,
        attributes struct(key varchar, value struct(stringValue varchar))[])[])[])[]'})),
    spans as (select unnest(spans, max_depth := 2) from (select unnest(scopes).spans spans from groups)),
    calls as (
      select traceId, startTimeUnixNano,
        list_filter(attributes, lambda pair: pair.key = 'tool.name')[1].value.stringValue tool from spans)
    select count(*) from (
      select lag(tool) over (partition by traceId order by startTimeUnixNano) || ' ' || tool as pair
      from calls where tool is not null)
    where pair not in ('verify_identity pull_credit', 'pull_credit run_risk_rules', 'run_risk_rules issue_decision')"""
Answer = dict[str, int]


def legal_moves(kind: str) -> set[tuple[str, str]]:
    table = AGENT_LOOP if kind == "events" else LOAN
    return {(source, target) for source, targets in table.items() for target in targets}


def script(kind: str, path: str) -> Answer:
    """The loop most teams write first: the standard library only."""
    from datetime import datetime

    runs: dict[str, list[tuple[int, str, int | None]]] = defaultdict(list)
    with open(path, encoding="utf-8") as lines:
        for record in map(json.loads, lines):
            if kind == "events":
                start = round(datetime.fromisoformat(record["timestamp"]).timestamp() * 1000)
                runs[record["run_id"]].append((start, record["state"], None))
                continue
            for span in (s for r in record["resourceSpans"] for c in r["scopeSpans"] for s in c["spans"]):
                if tool := {a["key"]: a["value"] for a in span["attributes"]}.get("gen_ai.tool.name"):
                    start, end = (int(span[key]) // 10**6 for key in ("startTimeUnixNano", "endTimeUnixNano"))
                    runs[span["traceId"]].append((start, tool["stringValue"], end))
    legal, answer = legal_moves(kind), Counter[str]()
    for steps in runs.values():
        steps.sort()
        for (start, state, end), following in zip(steps, [*steps[1:], None], strict=True):
            if following and (state, following[1]) not in legal:
                answer["illegal_transitions"] += 1
            if end := end or (following and following[0]):
                answer[f"ms_in_{state}"] += end - start
    return answer


def duckdb(kind: str, path: str) -> Answer:
    """SQL written by an expert for this one corpus: the fastest alternative."""
    import duckdb as db

    if query := {"sessions": UNREAD_EDITS, "langgraph": WRONG_MOVES}.get(kind):
        return {"faults": db.execute(query, {"path": f"{path}/*.jsonl"}).fetchall()[0][0]}
    if kind == "events":
        steps = """select run_id run, state, epoch_ms(timestamp) t0, null::bigint t1 from read_json($path,
            format='newline_delimited', columns={run_id: 'varchar', state: 'varchar', timestamp: 'timestamp'})"""
    else:
        steps = """select s.traceId run,
              list_filter(s.attributes, lambda a: a.key = 'gen_ai.tool.name')[1].value.stringValue state,
              s.startTimeUnixNano // 1000000 t0, s.endTimeUnixNano // 1000000 t1
            from (select unnest(c.spans) s from (select unnest(r.scopeSpans) c from (select unnest(resourceSpans) r
              from read_json($path, format='newline_delimited', columns={resourceSpans:
                'struct(scopeSpans struct(spans struct(traceId varchar,
                 startTimeUnixNano bigint, endTimeUnixNano bigint,
                 attributes struct(key varchar, value struct(stringValue varchar))[])[])[])[]'}))))
            where state is not null"""
    moves = db.execute(
        f"""select state, following, count(*), sum(dwell) from (
              select state, lead(state) over w as "following", coalesce(t1, lead(t0) over w) - t0 dwell
              from ({steps}) window w as (partition by run order by t0)) group by all""",
        {"path": path},
    ).fetchall()
    legal, answer = legal_moves(kind), Counter[str]()
    for state, following, count, dwell in moves:
        answer["illegal_transitions"] += count if following and (state, following) not in legal else 0
        answer[f"ms_in_{state}"] += dwell or 0
    return answer


def pm4py(kind: str, path: str) -> Answer:
    """The standard process-mining library, by its quickest route (directly-follows graphs). Events only."""
    import pandas
    import pm4py as pm

    log = pandas.read_json(path, lines=True)
    log = pm.format_dataframe(log, case_id="run_id", activity_key="state", timestamp_key="timestamp")
    counts, times = pm.discover_dfg(log)[0], pm.discover_performance_dfg(log)[0]
    legal, answer = legal_moves(kind), Counter[str]()
    for move, count in counts.items():
        answer["illegal_transitions"] += 0 if move in legal else count
        answer[f"ms_in_{move[0]}"] += round(times[move]["sum"] * 1000)
    return answer


if __name__ == "__main__":
    name, kind, path = sys.argv[1:]
    print(json.dumps({"script": script, "duckdb": duckdb, "pm4py": pm4py}[name](kind, path)))
