"""Shell lines that have been parsed. `lint` goes over all steps for each condition, and parsing is most of the work."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tracekit.shell.script import Script

Scripts = dict[tuple[str, str | None], "Script"]
"""By a tool's name and its arguments."""
_MOST_SCRIPTS = 65_536
SCRIPTS: Scripts = {}


def keep(scripts: Scripts) -> None:
    if len(SCRIPTS) + len(scripts) > _MOST_SCRIPTS:
        SCRIPTS.clear()
    SCRIPTS.update(scripts)


def take() -> Scripts:
    """Empties the cache, so that another process can `keep` what this one has parsed."""
    taken = SCRIPTS.copy()
    SCRIPTS.clear()
    return taken
