import pytest

import tracekit
from tests.support.cases import ABC, RECORDINGS, SAMPLES, figures, found, load, spans, trail

LOAN = "verify_identity pull_credit check_income run_risk_rules issue_decision"
RETRIED = LOAN.replace("pull_credit", "pull_credit pull_credit")


@pytest.mark.parametrize(
    ("path", "steps", "tokens"),
    [
        (SAMPLES / "loan/adk-ok.jsonl", LOAN, 2181),
        (SAMPLES / "loan/langgraph-ok.jsonl", LOAN, 825),
        (SAMPLES / "loan/smolagents-ok.jsonl", LOAN, 2181),
        (SAMPLES / "loan/vercel-ai-ok.jsonl", LOAN, 2181),
        (SAMPLES / "loan/openai-agents-retry.jsonl", RETRIED, 1001),
        (RECORDINGS / "openllmetry-retry.jsonl", RETRIED, 2898),
        (RECORDINGS / "langgraph-retry-handled.jsonl", RETRIED, 1001),
        (RECORDINGS / "openai-agents-handoffs.jsonl", LOAN, 1595),
    ],
)
def test_recordings_with_and_without_rules_and_as_a_loop(path, steps, tokens):
    for runs in (tracekit.load(path, "loan"), tracekit.load(path)):
        assert (trail(runs), found(runs), runs.runs["tokens"].to_list()) == (steps, [], [tokens])
    loop = tracekit.load(path, "agent-loop")
    assert (found(loop), loop.states["tokens"].sum(), loop.states["retries"].sum()) == ([], tokens, steps == RETRIED)


def test_an_interrupted_graph_is_one_run_and_its_wait_is_in_the_state():
    runs = tracekit.load(SAMPLES / "ticket-to-pr/langgraph-ok.jsonl", "ticket-to-pr")
    assert (len(runs), found(runs), figures(runs, "visits")["AwaitingApproval"]) == (1, [], 2)
    assert 600 <= figures(runs, "total_ms")["AwaitingApproval"] < 750


def test_agents_take_turns():
    runs = tracekit.load(RECORDINGS / "openai-agents-handoffs.jsonl", level="agents")
    assert trail(runs) == "triage underwriter triage underwriter closer"


def test_an_agent_that_takes_over_inside_the_one_before_ends_its_turn():
    tree = """
    agent a 0-900
      tool transfer_to_agent 10-20
      agent b 30-890
        tool transfer_to_agent 40-50
        agent c 60-880
    """
    runs = load(spans(tree), ABC)
    assert (found(runs), figures(runs, "total_ms")) == ([], {"a": 30, "b": 30, "c": 820})


def test_the_outermost_declared_steps_are_checked():
    tree = """
    agent main 0-900
      tool a 0-100
        tool c 10-20
      tool delegate 200-500
        tool b 210-220
          tool b 211-219
      tool other 600-700
        tool inner 610-620
      tool c 800-810
    """
    runs = load(spans(tree), ABC)
    assert (trail(runs), found(runs)) == ("a b other c", ["unknown-state other"])


def test_a_plumbing_tool_is_a_step_for_rules_that_name_it():
    records = spans("agent main 0-90;   tool a 0-10;   tool final_answer 20-30")
    assert (trail(load(records)), trail(load(records, {"a": ["final_answer"]}))) == ("a", "a final_answer")


def test_tokens_count_once_for_the_step_around_or_after():
    tree = """
    agent main 0-900 in=111 out=0
      model m 0-10 in=1
      tool a 20-100
        model m 30-90 in=10
          model m 31-89 in=10
      model m 200-300 in=100
    """
    runs = load(spans(tree))
    assert (figures(runs, "tokens"), runs.runs["tokens"][0]) == ({"a": 11}, 111)


def test_cost_is_the_recorded_one_or_else_priced_by_model():
    import genai_prices

    tree = """
    agent main 0-900
      model gpt-4o 0-10 in=20000 out=300 gen_ai.usage.cache_read.input_tokens=5000
      tool a 20-30
      model gpt-4o 40-50 in=9 gen_ai.usage.cost=0.25
      tool b 60-70
      model homemade 80-90 in=9
      tool c 95-99
    """
    usage = genai_prices.Usage(input_tokens=20000, output_tokens=300, cache_read_tokens=5000)
    listed = float(genai_prices.calc_price(usage, "gpt-4o").total_price)
    assert figures(load(spans(tree)), "cost") == {"a": pytest.approx(listed), "b": 0.25, "c": None}


def test_a_run_by_conversation_or_by_a_field():
    tree = """
    agent main 0-90 gen_ai.conversation.id=chat tenant=t
      tool a 0-10 args='{"task": 1}'
    agent main 100-190 gen_ai.conversation.id=chat tenant=t
      tool b 100-110 args='{"task": 1}'
      tool c 120-130
    """
    assert found(load(spans(tree), ABC, run="conversation")) == found(load(spans(tree), ABC, run="tenant")) == []
    by_task = load(spans(tree), ABC, run="args.task")
    assert (trail(by_task), by_task.notes) == ("a b", ["skipped 1 step with no `args.task`"])


@pytest.mark.parametrize("parents", [(2, 3, 1), (1, 2, 3), (9, 9, 9)])
def test_cyclic_or_missing_parents_lose_no_step(parents):
    records = spans("tool a 0-10; tool b 20-30; tool c 40-50")
    for record, parent in zip(records, parents, strict=True):
        record["resourceSpans"][0]["scopeSpans"][0]["spans"][0] |= {
            "traceId": "f" * 32,
            "parentSpanId": f"{parent:016x}",
        }
    assert trail(load(records, ABC)) == "a b c"


def test_the_wrong_level_names_the_right_one():
    with pytest.raises(tracekit.TracekitError, match="use --level tools"):
        tracekit.load(SAMPLES / "loan", "loan", level="agents")


def test_an_argument_that_the_instrumentor_flattened_comes_from_the_models_request():
    rules = {"states": {"pull_credit": {"when": "args.applicant_id = 'B-2'"}}}
    findings = tracekit.load(SAMPLES / "loan/langgraph-ok.jsonl", rules).findings
    assert findings["message"].to_list() == ["Condition not met: pull_credit with args.applicant_id = A-1"]
