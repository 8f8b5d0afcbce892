"""Tokens and their cost."""

import pytest

from tests.support.cases import load, spans

USAGE = "gen_ai.usage."
SONNET = "claude-sonnet-4-20250514"


def totals(records):
    return load(records).runs.select("tokens", "cost").row(0)


@pytest.mark.parametrize(
    ("model", "usage", "tokens", "cost"),
    [
        ("gemini-2.5-flash", "in=1000 out=50 .total_tokens=2000", 2000, 0.0028),
        ("gemini-2.5-flash", "in=1000 out=50 .reasoning_tokens=950", 2000, 0.0028),
        ("gemini-2.5-flash", "in=1000 out=1000 .reasoning_tokens=950 .total_tokens=2000", 2000, 0.0028),
        (SONNET, "in=1000 .cache_write.input_tokens=1000", 1000, 0.00375),
        (SONNET, "in=1000 .cache_write.input_tokens=1000 .cache_write.1h.input_tokens=1000", 1000, 0.006),
        (SONNET, "in=1000 out=0 .cache_read.input_tokens=900", 1000, 0.00057),
        (SONNET, "in=100 out=0 .cache_read.input_tokens=900", 1000, 0.00057),
        (SONNET, "in=900 out=0 .cache_read.input_tokens=100 .total_tokens=1000", 1000, 0.00273),
        (f"bedrock/us.anthropic.{SONNET}-v1:0", "in=1000", 1000, 0.003),
        (f"arn:aws:bedrock:eu-west-1:1:inference-profile/eu.anthropic.{SONNET}-v1:0", "in=1000", 1000, 0.003),
        ("text-embedding-3-large", "in=1000", 1000, 0.00013),
    ],
)
def test_a_call_is_counted_and_priced(model, usage, tokens, cost):
    tree = f"agent x 0-99\n  model {model} 1-2 {usage.replace(' .', ' ' + USAGE)}\n  tool a 3-4"
    assert totals(spans(tree)) == (tokens, pytest.approx(cost))


@pytest.mark.parametrize("is_lost", [False, True])
def test_a_total_does_not_repeat_the_calls_inside_it(is_lost):
    records = spans("agent x 0-99 in=30\n  span s 1-50\n    model m 2-3 in=10\n    tool a 4-5\n    model m 6-7 in=20")
    assert totals(records[:1] + records[1 + is_lost :])[0] == 30
