"""What each framework's attributes mean. All dialects apply to every span; of two that answer, the first wins."""

from functools import cache
from typing import Any

from tracekit.steps.dialects.dialect import Dialect
from tracekit.steps.dialects.durable import DBOS, N8N, RESTATE, TEMPORAL
from tracekit.steps.dialects.frameworks import (
    ADK,
    AUTOGEN,
    BEEAI,
    CREWAI,
    LANGCHAIN,
    OPENAI_AGENTS,
    PYDANTIC_AI,
    SMOLAGENTS,
    VERCEL,
)
from tracekit.steps.dialects.genai import GENAI, MCP
from tracekit.steps.dialects.llamaindex import LLAMAINDEX
from tracekit.steps.dialects.mastra import MASTRA
from tracekit.steps.dialects.openinference import OPENINFERENCE
from tracekit.steps.dialects.openllmetry import OPENLLMETRY
from tracekit.steps.dialects.own import OWN
from tracekit.steps.dialects.platforms import LANGFUSE, LANGSMITH, MLFLOW

# A framework's own habits come before the conventions that it builds on.
DIALECTS: tuple[Dialect, ...] = (
    OWN,
    LANGCHAIN,
    OPENAI_AGENTS,
    SMOLAGENTS,
    ADK,
    PYDANTIC_AI,
    CREWAI,
    AUTOGEN,
    BEEAI,
    LLAMAINDEX,
    MASTRA,
    N8N,
    RESTATE,
    TEMPORAL,
    DBOS,
    MCP,
    OPENLLMETRY,
    GENAI,
    OPENINFERENCE,
    VERCEL,
    MLFLOW,
    LANGSMITH,
    LANGFUSE,
)

# Tools by which an agent of OpenHands, Terminus or tau-bench ends its run. No model sees their result, so in the loop
# they are the answer. Unlike plumbing they stay steps at the `tools` level, since policies name them.
CLOSING_TOOLS = ("finish", "mark_task_complete", "transfer_to_human_agents")


def declared(*fields: str) -> list[Any]:
    """The entries of all dialects in these fields."""
    return [each for field in fields for each in _entries(field)]


@cache
def _entries(field: str) -> list[Any]:
    return [each for dialect in DIALECTS for each in getattr(dialect, field)]
