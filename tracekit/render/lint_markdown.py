"""Findings as a job summary or a pull request comment."""

from collections.abc import Iterable, Iterator

from tracekit.render.diagram import build, mermaid
from tracekit.render.groups import FindingGroup, grouped, omitted_kinds
from tracekit.render.lint_text import coverage_lines, rate_rows, verdict
from tracekit.render.markdown import fenced, table, text
from tracekit.render.style import run_and_step, short_id
from tracekit.results.gate import Alarm
from tracekit.results.results import Results
from tracekit.wording import clipped, count

# A comment holds 65,536 characters. The parts have their own shares of it, in bytes, so that none crowds out another.
_FINDINGS, _DIAGRAM, _RATES, _LIST = 26_000, 20_000, 5_000, 2_500
_MAX_KINDS = 50
_MAX_MOVES = 200
# Under a policy nearly every tool follows every other, and so many arrows hide the few moves at fault.
_MAX_FREE_MOVES = 20
_LONGEST = 300


def lint_markdown(results: Results) -> str:
    alarms = (_alarm(alarm) for alarm in results.alarms if alarm not in results.advice)
    judged = (each for layer in results.layers for each in layer.judged.items())
    sections = {
        "Gate": "\n\n".join(filter(None, [_bullets(alarms), _rates(results)])),
        "Findings": _findings(results),
        "Coverage": _bullets(coverage_lines(results)),
        "Warnings about the rules": _bullets(f"{_alarm(alarm)} ({alarm.place})" for alarm in results.advice),
        "Named rules": _bullets(f"{name}: judged {count(steps, 'step')}" for name, steps in judged),
        "In the baseline, and no longer found": _bullets(results.stale),
        "Runs": _diagram(results),
        "Notes": _bullets(results.notes),
    }
    head = [f"## tracekit: {'passed' if results.passed else 'failed'}", _short(verdict(results))]
    return "\n\n".join([*head, *(f"### {title}\n\n{body}" for title, body in sections.items() if body)])


def _alarm(alarm: Alarm) -> str:
    return f"{alarm.severity}[{alarm.name}]: {alarm.message}; {alarm.help}"


def _findings(results: Results) -> str:
    groups, left_out = grouped(results, _MAX_KINDS, as_faults=True)
    blocks = list(_fitting(_FINDINGS, map(_block, groups)))
    return "\n\n".join(blocks + omitted_kinds(left_out + len(groups) - len(blocks)))


def _block(group: FindingGroup) -> str:
    where = f"at {group.place}" + ("" if group.run is None else f", {run_and_step(short_id(group.run), group.step)}")
    details = group.extent, where, "".join(group.around or ()), group.placed_rule, *group.advice
    name = _short(group.rule_name) if group.rule_name else f"`{group.check}`"
    head = f"**{group.acceptance or group.severity}** {name}: {_short(group.message)}"
    return "\n".join([head, "", *(f"- {_short(detail)}" for detail in details if detail)])


def _rates(results: Results) -> str:
    heads, rows = rate_rows(results)
    if not rows:
        return ""
    lines = table(heads, ([clipped(cell, _LONGEST) for cell in row] for row in rows)).split("\n")
    shown = list(_fitting(_RATES, lines))
    return "\n".join(shown) + (f"\n\n... and {len(lines) - len(shown):,} more" if len(shown) < len(lines) else "")


def _diagram(results: Results) -> str:
    is_policy = results.main.rules.is_policy
    for min_share in (0.0, 0.1, 0.25, 0.5, 1.0) if is_policy else (0.0, 0.01, 0.1):
        diagram = build.of_runs(results, min_share=min_share)
        if not diagram.states:
            return ""
        too_dense = is_policy and min_share < 1 and sum(not move.at_fault for move in diagram.moves) > _MAX_FREE_MOVES
        if len(diagram.moves) <= _MAX_MOVES and not too_dense:
            parts = [fenced("mermaid", mermaid.source(diagram)), *map(_short, diagram.notes)]
            if len((drawn := "\n\n".join(parts)).encode()) <= _DIAGRAM:
                return drawn
    return "The diagram is too large for a comment; `tracekit diagram` draws it."


def _bullets(lines: Iterable[str]) -> str:
    items = [f"- {_short(line)}" for line in lines]
    shown = list(_fitting(_LIST, items))
    return "\n".join(shown + [f"- ... and {len(items) - len(shown):,} more"] * (len(shown) < len(items)))


def _fitting(room: int, parts: Iterable[str]) -> Iterator[str]:
    for part in parts:
        room -= len(part.encode()) + 2
        if room < 0:
            return
        yield part


def _short(words: str) -> str:
    return text(clipped(words, _LONGEST))
