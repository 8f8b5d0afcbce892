"""The Model Context Protocol. A call's client and server spans get one role and name, and so count once."""

from tracekit.steps.dialects.dialect import SPAN_NAME, At, Dialect, Role

MCP = Dialect(
    "MCP",
    roles=[
        Role("tool", {"mcp.method.name": "tools/call"}, ["gen_ai.tool.name", At(SPAN_NAME, pattern="tools/call (.+)$")])
    ],
)
