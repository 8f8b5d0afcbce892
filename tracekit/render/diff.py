"""A comparison as text, Markdown or JSON."""

from collections.abc import Sequence

from tracekit.analyses.changes import FALSE_ALARM_BUDGET, Changes, MeasureChange, RateChange
from tracekit.analyses.significance import Sample
from tracekit.render import markdown
from tracekit.render.diagram import compared, mermaid
from tracekit.render.diff_summary import DiffSection, conclusion, sections, title
from tracekit.render.json_output import document
from tracekit.render.style import Style, table
from tracekit.wording import count

_STYLES = {"regression": "error", "cannot tell": "warning", "no regression": "good"}
# A comment on a pull request holds 65,536 characters, and the tables need their part.
_LONGEST_DIAGRAM = 20_000


def diff_text(changes: Changes, style: Style) -> str:
    lines = [style(title(changes), "bold")]
    for section in sections(changes):
        lines += ["", *table(style, section.heads, section.rows, section.left), *_left_out(section)]
    verdict, *limits = conclusion(changes)
    return "\n".join([*lines, "", style(verdict, _STYLES[changes.verdict]), *map(style, limits)])


def diff_markdown(changes: Changes, notes: Sequence[str]) -> str:
    verdict, *limits = conclusion(changes)
    blocks = [f"### {verdict}", *map(markdown.text, [f"{title(changes)}.", *limits])]
    for section in sections(changes):
        blocks += [markdown.table(section.heads, section.rows), *_left_out(section)]
    drawn = mermaid.source(compared.of_changes(changes))
    fits = len(drawn) <= _LONGEST_DIAGRAM
    blocks.append(markdown.fenced("mermaid", drawn) if fits else "The diagram is too large for this page; use `-o`.")
    if notes:
        blocks.append("\n".join(f"- {markdown.text(note)}" for note in notes))
    return "\n\n".join(blocks)


def diff_json(changes: Changes, notes: Sequence[str]) -> str:
    sides = changes.old, changes.new
    old, new = ({"runs": side.runs, "level": side.level, "unreadable": side.unreadable} for side in sides)
    summary = {
        "verdict": changes.verdict,
        "regressions": changes.regressions,
        "doubts": changes.doubts,
        "old": old,
        "new": new,
        "false_alarm_budget": FALSE_ALARM_BUDGET,
        "notes": notes,
    }
    return document(
        summary=summary,
        rates=[{"name": each.what, "rules": each.rules, "from": each.source} | _rate(each) for each in changes.rates],
        states=list(map(_rate, changes.visits)),
        transitions=[{"from": each.source} | _rate(each, "to") for each in changes.moves],
        measures=list(map(_measure, changes.measures)),
    )


def _left_out(section: DiffSection) -> list[str]:
    return [f"and {count(section.left_out, 'more row')}; --format json has them all"] if section.left_out else []


def _rate(change: RateChange, state_key: str = "state") -> dict[str, object]:
    old, new = ({"runs": side.hits, "of": side.runs, "share": side.share} for side in (change.old, change.new))
    verdict = {"presence": change.presence, "verdict": change.verdict, "p": change.p}
    return {state_key: change.state, "old": old, "new": new, **verdict}


def _measure(change: MeasureChange) -> dict[str, object]:
    sides = {"old": _sample(change.old), "new": _sample(change.new)}
    return {"state": change.state, "measure": change.measure, **sides, "verdict": change.verdict, "p": change.p}


def _sample(sample: Sample) -> dict[str, float] | None:
    if not sample.runs:
        return None
    mean = round(sample.total / sample.runs, 9)
    return {"runs": sample.runs, "mean": mean, "p50": sample.quantile(0.5), "p95": sample.quantile(0.95)}
