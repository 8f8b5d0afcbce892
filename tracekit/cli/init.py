import sys

import click

from tracekit.cli.completion import bundled_names
from tracekit.cli.terminal import note, print_result, style_for
from tracekit.render.style import table


@click.command()
@click.argument("name", required=False, shell_complete=bundled_names)
@click.option("--schema", is_flag=True, help="Write tracekit.schema.json, so that an editor completes and checks keys.")
def init(name: str | None, schema: bool) -> None:
    """Start a tracekit.yaml from bundled rules.

    Bundled rules are rule files that come with tracekit. Without NAME, it lists them.

    \b
    Example:
      tracekit init agent-loop
    """
    from tracekit.rulefiles.locate import DEFAULT_FILE
    from tracekit.rulefiles.schema import SCHEMA_FILE, schema_text
    from tracekit.rulefiles.starters import copy_bundled, summaries
    from tracekit.saving import write_whole

    if name is not None:
        copy_bundled(name)
        print_result(f"Wrote {DEFAULT_FILE}. Put in your own states, then run: tracekit lint TRACES")
    if schema:
        write_whole(SCHEMA_FILE, schema_text())
        print_result(f"Wrote {SCHEMA_FILE}. For your editor to use it, begin the rule file with this line:")
        print_result(f"# yaml-language-server: $schema={SCHEMA_FILE}")
    elif name is None:
        print_result("\n".join(table(style_for(sys.stdout), ("name", "holds"), list(summaries().items()), left=(0, 1))))
        note([f"`tracekit init NAME` copies one to {DEFAULT_FILE}"])
