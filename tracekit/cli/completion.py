"""What the shell offers at Tab."""

import glob
import os
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem


def bundled_names(context: click.Context, parameter: click.Parameter, prefix: str) -> list[str]:
    from tracekit.rulefiles.locate import bundled

    return [name for name in bundled() if name.startswith(prefix)]


def rule_sources(context: click.Context, parameter: click.Parameter, prefix: str) -> list["CompletionItem"]:
    """Bundled names and files."""
    from click.shell_completion import CompletionItem

    names = bundled_names(context, parameter, prefix)
    if not names:
        return [CompletionItem(prefix, type="file")]
    # Asked for files, click's bash script drops every other candidate, so here they are listed by name.
    paths = [path + os.sep if os.path.isdir(path) else path for path in sorted(glob.glob(glob.escape(prefix) + "*"))]
    return [CompletionItem(each) for each in dict.fromkeys([*names, *paths])]
