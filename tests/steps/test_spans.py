"""What spans mean, whichever stack wrote them: duplicates, failures, graph nodes and links."""

import copy
import json

import pytest

import tracekit
from tests.support.cases import PUBLIC, calls, found, load, needs_public, spans, trail

KIND, ID = "openinference.span.kind=", "gen_ai.tool.call.id="
OTHER_TOOL = f"{KIND}TOOL tool.name=a"
OTHER_MODEL = f"{KIND}LLM llm.token_count.prompt=10 llm.token_count.completion=1"
MCP = "mcp.method.name=tools/call"


def span_of(request):
    return request["resourceSpans"][0]["scopeSpans"][0]["spans"][0]


def in_agent(lines):
    return spans("agent main 0-900\n" + "\n".join("  " + line for line in lines.split("; ")))


def marked(runs):
    marks = {"error": "!", "interrupted": "?"}
    return " ".join(state + marks.get(status, "") for state, status in runs.steps.select("state", "status").rows())


@pytest.mark.parametrize(
    ("lines", "steps"),
    [
        (f"tool a 10-50 {ID}1; tool a 11-49 {ID}1 error", "a!"),
        (f"tool a 10-50; span run 11-49 {OTHER_TOOL}", "a"),
        (f"tool a 10-50; tool a 10-50; span run 11-49 {OTHER_TOOL}; span run 11-49 {OTHER_TOOL}", "a a"),
        (f"tool a 10-50; span run 60-70 {OTHER_TOOL}", "a a"),
        (f"tool a 10-50 {ID}1; span run 11-49 {OTHER_TOOL} tool.id=2", "a a"),
        (f"tool a 10-50 {ID}1; tool a 60-70 {ID}1", "a a"),
        (f"tool a 10-50 {ID}; tool a 11-49 {ID}", "a a"),
        (f"tool a 10-50 {ID}1; tool a 20-60 {ID}1", "a a"),
        ("tool a 10-50; tool a 10-50", "a a"),
        ("tool shop__a 10-50;   tool a 11-49 error", "shop__a!"),
        (f"tool shop_a 10-50;   tool a 11-49 {MCP};     tool a 12-48 {MCP}", "shop_a"),
        (f"tool b 10-50 {ID}1;   tool a 11-49 {ID}1", "b"),
        ("tool undo_a 10-50;   tool a 11-49", "undo_a a"),
        (f"span tool.x.a.start-2 10-50 {KIND}TOOL; span tool.x.a.error-1 20-50 {KIND}TOOL", "a!"),
    ],
)
def test_a_tool_call_counts_once(lines, steps):
    assert marked(load(in_agent(lines))) == steps


@pytest.mark.parametrize("name", ["refund", "shop__refund"])
def test_rules_may_use_either_name_of_a_call(name):
    runs = load(in_agent("tool shop__refund 10-50;   tool refund 11-49"), {"states": {name: {"max_visits": 0}}})
    assert (trail(runs), found(runs)) == (name, [f"visit-limit {name}"])


@pytest.mark.parametrize(
    ("second", "tokens"),
    [
        ("model m 11-49 in=10 out=1 gen_ai.response.id=r", 11),
        (f"span llm 11-49 {OTHER_MODEL}", 11),
        ("model m 11-49 in=10 out=1 gen_ai.response.id=s", 22),
        ("model m 11-49 in=10 out=1", 22),
        (f"  model m 10-49 in=10 out=1;     span llm 11-48 {OTHER_MODEL}", 11),
        (f"  model m 10-49 in=10 out=1; span llm 11-48 {OTHER_MODEL}", 11),
        (f"span llm 50-55 {OTHER_MODEL}", 22),
    ],
)
def test_a_model_call_counts_once(second, tokens):
    runs = load(in_agent(f"model m 10-50 in=10 out=1 gen_ai.response.id=r; {second}; tool a 60-70"))
    assert runs.runs["tokens"].to_list() == [tokens]


@pytest.mark.parametrize("order", [1, -1])
def test_a_finished_span_beats_its_early_copy(order):
    agent, whole = calls("a 10-510 error")
    early = copy.deepcopy(whole)
    span_of(early).update(endTimeUnixNano=span_of(early)["startTimeUnixNano"], status={})
    assert marked(load([agent, *[early, whole][::order]])) == "a!"


@pytest.mark.parametrize(("times", "findings"), [("50-10", ["unreadable-record"]), ("50-49.5", [])])
def test_an_end_before_its_start_is_a_fault(times, findings):
    runs = load(calls(f"a {times}"))
    assert (trail(runs), found(runs)) == ("a", findings)


@pytest.mark.parametrize(
    ("code", "exception", "more", "steps"),
    [
        (0, {"type": "E"}, "", "a!"),
        (0, {"type": "E", "escaped": "True"}, "result=1", "a!"),
        (0, {"type": "E", "escaped": "False"}, "", "a"),
        (0, {"type": "E"}, "result=1", "a"),
        (1, {"type": "E"}, "", "a"),
        (2, {"type": "GeneratorExit"}, "", "a"),
        (2, {"type": "Exception", "message": "ParentCommand(Command(goto='b'))"}, "", "a"),
        (2, {"type": "Exception", "message": "GraphInterrupt(())"}, "", "a?"),
        (2, {"type": "E", "message": "no GraphInterrupt: a real error"}, "", "a!"),
    ],
)
def test_what_an_exception_in_a_tool_means(code, exception, more, steps):
    agent, tool = calls(f"a 10-50 {more}")
    attributes = [{"key": f"exception.{key}", "value": {"stringValue": text}} for key, text in exception.items()]
    span_of(tool).update(status={"code": code}, events=[{"name": "exception", "attributes": attributes}])
    assert marked(load([agent, tool])) == steps


@pytest.mark.parametrize(
    ("lines", "outcome"),
    [
        ("tool a 10-20; agent b 5-50 error", "failed"),
        ("tool a 10-60;   agent b 20-50 error", "succeeded"),
        ("tool a 60-70; agent b 5-50 error", "succeeded"),
    ],
)
def test_a_run_that_ends_at_its_step_limit_has_failed(lines, outcome):
    records = in_agent(lines)
    span_of(records[-1])["status"]["message"] = "Max turns exceeded: {'max_turns': 1}"
    assert load(records).runs["outcome"].to_list() == [outcome]


@pytest.mark.parametrize(("level", "steps"), [("nodes", "a b c d"), ("tools", "find"), ("agents", "main c")])
def test_a_graph_node_may_be_of_any_kind(level, steps):
    kinds = zip("abcd", ("LLM", "TOOL", "AGENT", "CHAIN"), strict=True)
    lines = [f"  span find {at}0-{at}5 {KIND}{kind} graph.node.id={node}" for at, (node, kind) in enumerate(kinds, 2)]
    records = spans("\n".join(["span graph 0-900", "  agent main 1-2", *lines]))
    assert trail(load(records, level=level)) == steps


@pytest.mark.parametrize("inherited", ["caller 7", "b 2"])
def test_a_root_with_a_nodes_metadata_is_no_node(inherited):
    def metadata(node, step):
        return f"langsmith.metadata.langgraph_node={node} langsmith.metadata.langgraph_step={step}"

    lines = f"""
        span Graph 0-90 {metadata(*inherited.split())}
          span a 1-2 {metadata("a", 1)}
          span b 3-4 {metadata("b", 2)}
    """
    assert trail(load(spans(lines))) == "a b"


@pytest.mark.parametrize(("said", "findings"), [("yes", 0), ("no", 1)])
@pytest.mark.parametrize("where", ["numbered", "event"])
def test_the_users_text_is_found_in_any_shape_of_messages(where, said, findings):
    numbered = f"gen_ai.prompt.0.role=user gen_ai.prompt.0.content={said}" * (where == "numbered")
    records = in_agent(f"model m 10-20 {numbered}; tool a 30-40")
    messages = json.dumps([{"role": "user", "parts": [{"type": "text", "content": said}]}])
    details = {
        "name": "gen_ai.client.inference.operation.details",
        "timeUnixNano": span_of(records[1])["endTimeUnixNano"],
        "attributes": [{"key": "gen_ai.input.messages", "value": {"stringValue": messages}}],
    }
    span_of(records[1])["events"] = [details] * (where == "event")
    checks = load(records, {"states": {"a": {"when": "user.text == 'yes'"}}}).findings["check"]
    assert len(checks) == findings
    assert "not-recorded" not in checks


@pytest.mark.parametrize("options", [{}, {"memory": 1}])
@pytest.mark.parametrize(
    ("roots", "links", "runs"),
    [
        ("tool tool tool", {2: [1], 3: [2]}, ["a b c"]),
        ("tool span tool", {2: [1], 3: [2]}, ["a c"]),
        ("span tool tool", {2: [1], 3: [1]}, ["b", "c"]),  # A scheduler.
        ("tool tool tool", {2: [1], 3: [1]}, ["a", "b", "c"]),
        ("tool tool tool", {3: [1, 2]}, ["a", "b", "c"]),  # A batch.
        ("tool tool tool", {2: [9], 3: [9]}, ["a", "b", "c"]),
    ],
)
def test_span_links_tie_traces_into_runs(roots, links, runs, options):
    records = spans("; ".join(f"{kind} {'abc'[at]} {at}0-{at}5" for at, kind in enumerate(roots.split())))
    for trace, targets in links.items():
        span_of(records[trace - 1])["links"] = [{"traceId": f"{each:032x}", "spanId": "1" * 16} for each in targets]
    steps = load(records, **options).steps.group_by("run").agg("state")["state"]
    assert sorted(map(" ".join, steps)) == runs


@needs_public
@pytest.mark.parametrize(
    ("name", "level", "steps"),
    [
        ("langfuse-langgraph-js", "nodes", "model_request tools model_request"),
        ("langfuse-beeai", "tools", "Wikipedia OpenMeteoTool"),
    ],
)
def test_real_exports(name, level, steps):
    assert trail(tracekit.load(PUBLIC / "odd" / f"{name}.json", level=level)) == steps
