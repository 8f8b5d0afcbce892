"""What was found in an input, before any rule is applied."""

from typing import Any

from tracekit.render.style import Style
from tracekit.results.results import Results
from tracekit.rules.machine import Machine
from tracekit.steps.levels import NAME_PARTS, Survey, choose_level, declared_among
from tracekit.wording import count, listing

_MAX_FAULTS = 5


def inspection(results: Results, rules: Machine) -> dict[str, Any]:
    """`results` are of checking with no rules; `rules` say which names matter."""
    layer, seen = results.main, Survey()
    for each in layer.surveys.values():
        seen.add(each)
    kind, first = next(iter(layer.surveys.items()))
    shown = {level: states for level, states in seen.listed.items() if level != "loop"}
    level = layer.level if rules.is_blank or kind == "steps" else choose_level(first, kind, rules)
    found = declared_among(seen.states.get(level, shown.get("events", ())), rules)
    return {
        "files": len(results.diagnostics.files),
        "formats": dict(results.diagnostics.formats),
        "frameworks": sorted(layer.diagnostics.dialects),
        "runs": len(layer.runs),
        "level": "spans" if level == NAME_PARTS else level,
        "levels": {level: dict(sorted(states.items(), key=lambda each: -each[1])) for level, states in shown.items()}
        | ({"loop": {}} if "loop" in seen.states else {}),
        "unvisited_states": [state for state in rules.states if state not in found and state not in rules.matches],
        "notes": results.notes,
        "unreadable": results.faults.to_dicts(),
    }


def inspection_text(found: dict[str, Any], style: Style) -> str:
    many = found["files"] > 1
    formats = [name + (f" ({count(files, 'file')})" if many else "") for name, files in found["formats"].items()]
    lines = [
        ("format", listing(formats)),
        ("framework", listing(found["frameworks"])),
        ("runs", f"{found['runs']:,}"),
        ("level", found["level"]),
    ]
    for level, states in found["levels"].items():
        names = listing(f"{state} ({number:,})" for state, number in states.items())
        lines.append((f"--level {level}", names or "derived from the model and tool calls"))
    lines.append(("declared, not seen", listing(found["unvisited_states"])))
    lines += [("note", note) for note in found["notes"]]
    faults = found["unreadable"]
    lines += [
        ("unreadable", f"{each['file']}:{each['line'] or ''}".rstrip(":") + f": {each['cause']}")
        for each in faults[:_MAX_FAULTS]
    ]
    lines.append(("unreadable", f"and {len(faults) - _MAX_FAULTS:,} more" if len(faults) > _MAX_FAULTS else ""))
    size = max(len(label) for label, text in lines if text)
    return "\n".join(f"{style(label.ljust(size), 'bold')}  {style(text)}" for label, text in lines if text)
