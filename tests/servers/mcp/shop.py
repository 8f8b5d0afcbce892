"""An upstream server on the official SDK."""

import warnings

from mcp import types
from mcp.server.mcpserver import Context, MCPServer
from pydantic import BaseModel

warnings.simplefilter("ignore")
server = MCPServer("shop", instructions="Check, then pay.", log_level="CRITICAL")


class Order(BaseModel):
    ok: bool


@server.tool()
def check(order: int) -> Order:
    return Order(ok=order > 0)


@server.tool()
def pay(order: int) -> str:
    return f"paid {order}"


@server.tool()
async def ask(context: Context) -> str:
    await context.report_progress(1, 2)
    await context.info("asking")
    question = types.SamplingMessage(role="user", content=types.TextContent(type="text", text="?"))
    sampled = await context.session.create_message([question], max_tokens=1)
    return f"{sampled.content.text} {(await context.elicit('Sure?', Order)).data.ok}"


@server.resource("shop://hours")
def hours() -> str:
    return "9 to 5"


@server.prompt()
def greet() -> str:
    return "Hello"


server.run()
