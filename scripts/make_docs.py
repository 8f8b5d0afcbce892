"""Write the files that are made from the code. `make docs` runs this, and a test fails when one is stale."""

from pathlib import Path

from api_reference import api_markdown
from command_reference import commands_markdown
from key_reference import keys_markdown

from tracekit.checks.manual import pages
from tracekit.render.manual import manual_markdown
from tracekit.rulefiles.schema import schema_text
from tracekit.saving import write_whole


def generated() -> dict[str, str]:
    return {
        "docs/api.md": api_markdown(),
        "docs/checks.md": manual_markdown(pages().values()),
        "docs/commands.md": commands_markdown(),
        "docs/keys.md": keys_markdown(),
        "rules/schema.json": schema_text(),
    }


if __name__ == "__main__":
    for name, text in generated().items():
        write_whole(Path(__file__).parent.parent / name, text)
