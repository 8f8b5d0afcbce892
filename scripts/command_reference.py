"""docs/commands.md, from the help of the commands."""

import inspect
import textwrap

import click
from markdown_parts import anchor, table, with_code

from tracekit.cli import COMMANDS_BY_TASK, main
from tracekit.cli.sections import OWN_OPTIONS, option_sections

_INTRODUCTION = """\
<!-- Made by `make docs` from the help in tracekit/cli. Edit that. -->
# Commands

This page lists every command and its options. `tracekit COMMAND --help` prints the same text.
`TRACES` are files, folders or patterns, or `-` for stdin.

The exit status is 0 if the runs were checked and have no errors, 1 if errors were found, and 2 if tracekit could not
check."""
_SHARED = """\
## Shared options

The commands that read traces share these options. Those under "Reading traces" and "Scores" can also be written in the
rule file, as [`trace` keys](keys.md#trace)."""


def commands_markdown() -> str:
    overview, sections, shared = [], [], {}
    for task, names in COMMANDS_BY_TASK.items():
        for name in names:
            command = main.get_command(click.Context(main), name)
            context = click.Context(command, click.Context(main, **main.context_settings))
            overview.append([task * (name == names[0]), f"[`{name}`](#{name})", command.get_short_help_str(120)])
            options = option_sections(command, context)
            own = [row for row in options.pop(OWN_OPTIONS) if not row[0].endswith("--help")]
            about, _, examples = inspect.cleandoc(command.help).partition("\b\n")
            usage = " ".join(["tracekit", name, *command.collect_usage_pieces(context)])
            sections += [f"## {name}", f"```text\n{usage}\n```", with_code(about.strip()), _options(own)]
            if options:
                links = (f"[{title.lower()}](#{anchor(title)})" for title in options)
                sections.append(f"Shared options: {', '.join(links)}.")
            heading, _, lines = examples.partition("\n")
            sections += [heading, f"```sh\n{textwrap.dedent(lines)}\n```"]
            shared |= options
    sections.append(_SHARED)
    for title, rows in shared.items():
        sections += [f"### {title}", _options(rows)]
    return "\n\n".join([_INTRODUCTION, table(["Task", "Command", "What it does"], overview), *sections]) + "\n"


def _options(rows: list[tuple[str, str]]) -> str:
    return table(["Option", "Meaning"], [[f"`{flags.replace('|', ' | ')}`", _meaning(about)] for flags, about in rows])


def _meaning(about: str) -> str:
    """Click ends the help with notes in brackets, such as `[required]` and `[x>=1]`."""
    text, _, notes = about.partition("  [")
    return with_code(text) + " Required." * ("required" in notes)
