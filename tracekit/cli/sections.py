"""A help page with the command's own options first, and then the shared ones under titles."""

from typing import Any

import click


class SharedOption(click.Option):
    def __init__(self, flags: list[str], section: str, **settings: Any) -> None:
        super().__init__(flags, **settings)
        self.section = section


class SectionedCommand(click.Command):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, rows in option_sections(self, ctx).items():
            with formatter.section(title):
                formatter.write_dl(rows)


OWN_OPTIONS = "Options"


def option_sections(command: click.Command, context: click.Context) -> dict[str, list[tuple[str, str]]]:
    """For each title, the flags and the help of its options."""
    sections: dict[str, list[tuple[str, str]]] = {OWN_OPTIONS: []}
    for each in command.get_params(context):
        if isinstance(each, click.Option) and (row := each.get_help_record(context)):
            sections.setdefault(each.section if isinstance(each, SharedOption) else OWN_OPTIONS, []).append(row)
    return sections
