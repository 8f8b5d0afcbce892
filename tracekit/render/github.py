"""Findings as GitHub Actions annotations, one for each kind."""

import os
import re
from collections.abc import Iterable, Iterator
from itertools import starmap
from pathlib import Path
from typing import NamedTuple

from tracekit.model import Place
from tracekit.render.groups import FindingGroup, grouped, omitted_kinds
from tracekit.render.lint_text import verdict
from tracekit.render.style import run_and_step
from tracekit.results.results import Results
from tracekit.wording import clipped, count, visible

_MAX_PER_LEVEL = 10  # GitHub drops the rest of a step's annotations with no warning.
_MAX_KINDS = 500
_LONGEST_LINE = 600
# A runner obeys `##[error]` anywhere in a line.
_COMMAND = re.compile(r"##(?=\w*\[)")


class _Annotation(NamedTuple):
    level: str
    title: str
    lines: list[str]
    place: Place | None = None


def lint_github(results: Results) -> str:
    groups, left_out = grouped(results, _MAX_KINDS, as_faults=True)
    annotations = list(_annotations(results, groups))
    lines: list[str] = []
    for level in ("error", "warning", "notice"):
        lines += starmap(_command, _within_limit([each for each in annotations if each.level == level]))
    return "\n".join([*lines, *omitted_kinds(left_out), _without_commands(verdict(results))])


def in_repository(places: Iterable[Place | None]) -> Place | None:
    """The first that is a file of the checkout, by its path from the root. Bundled rules and stdin are not."""
    here = Path.cwd().resolve()
    checkouts = (folder for folder in (here, *here.parents) if (folder / ".git").exists())
    root = next(checkouts, None) or Path(os.environ.get("GITHUB_WORKSPACE") or here).resolve()
    for place in places:
        if place and os.path.isfile(place.file) and (path := Path(place.file).resolve()).is_relative_to(root):
            return Place(path.relative_to(root).as_posix(), place.line)
    return None


def _annotations(results: Results, groups: list[FindingGroup]) -> Iterator[_Annotation]:
    for alarm in results.alarms:
        lines = [alarm.message, f"help: {alarm.help}"]
        yield _Annotation(alarm.severity, alarm.name, lines, in_repository([alarm.place]))
    for group in groups:
        where = f"at {group.place}" + ("" if group.run is None else f", {run_and_step(group.run, group.step)}")
        trail = group.around and f"trail: {''.join(group.around)}"
        details = group.message, where, trail, group.rule, *group.advice, group.extent, group.acceptance
        level = "notice" if group.accepted else group.severity
        place = in_repository([group.rule_place, group.place])
        yield _Annotation(level, group.label, [line for line in details if line], place)
    if results.stale:
        yield _Annotation("notice", "baseline", [f"no longer occurs: {entry}" for entry in results.stale[:20]])


def _within_limit(annotations: list[_Annotation]) -> list[_Annotation]:
    if len(annotations) <= _MAX_PER_LEVEL:
        return annotations
    shown, rest = annotations[: _MAX_PER_LEVEL - 1], annotations[_MAX_PER_LEVEL - 1 :]
    lines = [f"{count(len(rest), 'more kind')} of finding; --format json lists them all"]
    lines += [clipped(f"{each.title}: {each.lines[0]}", 150) for each in rest[:20]]
    return [*shown, _Annotation(rest[0].level, "and more", lines)]


def _command(level: str, title: str, lines: list[str], place: Place | None) -> str:
    file, line = place or (None, None)
    properties = {"file": file, "line": line, "title": f"tracekit {title}"}
    listed = ",".join(
        f"{name}={_escape_data(str(value)).replace(':', '%3A').replace(',', '%2C')}"
        for name, value in properties.items()
        if value
    )
    message = "%0A".join(_escape_data(clipped(line, _LONGEST_LINE)) for line in lines)
    return f"::{level} {listed}::{message}"


def _escape_data(text: str) -> str:
    return _without_commands(text).replace("%", "%25")


def _without_commands(text: str) -> str:
    return _COMMAND.sub(r"#\\x23", visible(text))
