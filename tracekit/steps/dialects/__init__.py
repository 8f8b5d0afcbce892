"""What each framework's attributes mean. All dialects apply to every span; of two that answer, the first wins."""

from tracekit.steps.dialects.dialect import Dialect
from tracekit.steps.dialects.durable import DBOS, TEMPORAL
from tracekit.steps.dialects.frameworks import ADK, LANGCHAIN, OPENAI_AGENTS, PYDANTIC_AI, SMOLAGENTS
from tracekit.steps.dialects.genai import GENAI
from tracekit.steps.dialects.mastra import MASTRA
from tracekit.steps.dialects.mcp import MCP
from tracekit.steps.dialects.n8n import N8N
from tracekit.steps.dialects.openinference import OPENINFERENCE
from tracekit.steps.dialects.openllmetry import OPENLLMETRY
from tracekit.steps.dialects.own import OWN
from tracekit.steps.dialects.restate import RESTATE
from tracekit.steps.dialects.vercel import VERCEL

# A framework's own habits come before the conventions that it builds on.
DIALECTS: tuple[Dialect, ...] = (
    OWN,
    LANGCHAIN,
    OPENAI_AGENTS,
    SMOLAGENTS,
    ADK,
    PYDANTIC_AI,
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
)
