import os
import shutil
import sys

import click

from tracekit.cli.terminal import note
from tracekit.errors import TracekitError


@click.command()
@click.argument("command", nargs=-1, type=click.UNPROCESSED)
@click.option(
    "--rules",
    required=True,
    metavar="FILE",
    type=click.Path(readable=False),
    help="A rule file, or the name of bundled rules.",
)
@click.option("--store", metavar="FILE", type=click.Path(dir_okay=False), help="The SQLite file that keeps the runs.")
@click.option(
    "--run-id",
    "run",
    metavar="ID",
    help="Let all clients share the run with this id. Default: a run for each connection, or for each task.",
)
@click.option(
    "--actor",
    "actors",
    metavar="NAME",
    multiple=True,
    help="The client's name. Over HTTP, repeat it for each client, and give each a token in TRACEKIT_TOKEN_NAME.",
)
@click.option(
    "--port", metavar="PORT", type=click.IntRange(0, 65535), help="Serve HTTP on this port, instead of stdio."
)
@click.option(
    "--host",
    metavar="ADDRESS",
    help="The address to listen on. Default: 127.0.0.1. To allow other machines, set TRACEKIT_TOKEN too.",
)
@click.option("--observe", is_flag=True, help="Record the calls, but hide no tool and refuse no call.")
def mcp(
    command: tuple[str, ...],
    rules: str,
    store: str | None,
    run: str | None,
    actors: tuple[str, ...],
    port: int | None,
    host: str | None,
    observe: bool,
) -> None:
    """Guard an MCP server's tools, or serve tasks to agents over MCP.

    With a COMMAND, it is a proxy for that server: it offers and forwards only the calls that the rules allow.
    Without one, it is a server with which agents read a task's state, claim the task, and move it to another state.

    \b
    Examples:
      tracekit mcp --rules shop.yaml -- python shop_server.py
      tracekit mcp --rules task-queue --store team.db --actor worker-1
    """
    from tracekit.servers.access import TOKEN, AccessPolicy, actor_tokens, require_extra

    problems = {
        "`tracekit mcp` needs Linux or macOS; on Windows, use WSL": sys.platform == "win32",
        "with no command, the tasks need a place; pass --store FILE, or a server after --": not (command or store),
        "--run-id shares a run through a store; pass --store FILE too": run and not store,
        "--host is for HTTP; pass --port too": host and port is None,
        "stdio has one client; pass one --actor, or serve HTTP with --port": len(actors) > 1 and port is None,
    }
    if command and not shutil.which(command[0]):
        problems[f"cannot start `{command[0]}`: no such program; check the command after --"] = True
    if found := [problem for problem, is_so in problems.items() if is_so]:
        raise TracekitError(*found)
    require_extra("`tracekit mcp`", "mcp", {"mcp": "the MCP SDK"})
    access = None
    if port is not None:
        access = AccessPolicy(host or "127.0.0.1", port, os.environ.get(TOKEN), actor_tokens(actors))

    from tracekit.api.guard import Guard
    from tracekit.api.rules import Rules

    loaded = Rules.load(rules)
    Guard(loaded, store=store).allowed()  # Rules or a store that cannot be used stop it now, and not at the first call.

    import asyncio

    from tracekit.servers.mcp.messages import Handler

    handler: Handler
    if command:
        from tracekit.servers.mcp.proxy import Proxy

        handler = Proxy(command, loaded, store, run or None, not observe, note).serve
    else:
        from tracekit.servers.mcp.tasks import TaskServer

        handler = TaskServer(loaded, str(store), run or None, not observe).serve
    if access:
        from tracekit.servers.mcp.http import serve_http

        asyncio.run(serve_http(handler, access, note))
    else:
        from tracekit.servers.mcp.stdio import serve_stdio

        asyncio.run(serve_stdio(handler, actors[0] if actors else None, note))
