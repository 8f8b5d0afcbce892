"""A diagram as a Mermaid `stateDiagram`. A table's diagram can be read as a rule file with the same moves."""

import re
from collections.abc import Iterator

from tracekit.render.diagram.model import ANY, END, START, DiagramModel, Mark
from tracekit.rulefiles.importers.mermaid_text import ANY_ID, ANY_STATE, GROUP_WORDS, MACHINE_WORDS
from tracekit.wording import visible

_STYLES: dict[Mark, str] = {
    "failure": "fill:#fdecea,stroke:#8d4b47,color:#1f2937",
    "untaken": "stroke-dasharray:4 3,opacity:0.6",
    "findings": "stroke:#b45309,stroke-width:3px",
    "unknown": "fill:#fff7e6,stroke:#b45309,color:#1f2937",
    "new": "stroke:#2e7d32,stroke-width:3px",
    "vanished": "stroke:#b45309,stroke-dasharray:4 3",
}
_PLAIN = re.compile(r"[A-Za-z][A-Za-z0-9]*(_[A-Za-z0-9]+)*")
# Mermaid's keywords and own ids, and ours.
_RESERVED_IDS = re.compile(
    r"state(diagram)?|note|end|class(def)?|(link)?style|scale|hide|click|href|default|as|acc(title|descr)|.*direction"
    rf"|root|.*_(start|end)|constructor|tostring|valueof|{ANY_ID}|[sg]\d+(_.*)?",
    re.IGNORECASE,
)
# All that Mermaid, Markdown or HTML would act on, and spaces that they would drop.
_SPECIAL = re.compile(
    r"[^\w ,.()!%/\-\xa1-\u2027\u2070-\ud7ff\ue000-\U0010ffff]|(?<![^\W_])_|_(?![^\W_])"
    r"|^[ -]| $|(?<= ) |(?<=direction) |(?<=\d)[.)](?= )",
    re.IGNORECASE,
)


def source(diagram: DiagramModel) -> str:
    lines = ["stateDiagram-v2", *(f"    %% {visible(note)}" for note in diagram.notes)]
    lines += [f"    {line}" for line in _body(diagram, "")]
    return "\n".join(lines) + "\n"


def _body(diagram: DiagramModel, prefix: str) -> Iterator[str]:
    names = {state.id: state.name for state in diagram.states} | {box.id: box.name for box in diagram.boxes}
    plain = all(_PLAIN.fullmatch(name) and not _RESERVED_IDS.fullmatch(name) for name in names.values())
    # Names are ids for all states or for none: the importer takes labels as names only if every id is numbered.
    by_name = plain and not prefix and len({*names.values()}) == len(names)
    terminals = {START: "[*]", END: "[*]", ANY: prefix + ANY_ID}
    ids = (names if by_name else {key: prefix + key for key in names}) | terminals
    yield from _members(diagram, None, ids)
    if ANY in diagram.terminals:
        yield f'state "{ANY_STATE}" as {ids[ANY]}'
    for move in diagram.moves:
        # An arrow cannot be styled here, so the caption must say everything.
        captions = [*move.captions, *["not taken"] * ("untaken" in move.marks)]
        words = ("\N{BALLOT X} " if move.at_fault else "") + ", ".join(captions)
        yield f"{ids[move.tail]} --> {ids[move.head]}" + (f" : {_text(words)}" if words else "")
    for state, inner in diagram.nested:
        within = f"{prefix}{state.id}_"
        yield f'state "{_text(state.name + MACHINE_WORDS)}" as {within}machine {{'
        yield from (f"    {line}" for line in _body(inner, within))
        yield "}"
    for mark, style in _STYLES.items():
        if marked := [ids[state.id] for state in diagram.states if mark in state.marks]:
            yield f"classDef {mark} {style}"
            yield f"class {','.join(marked)} {mark}"


def _members(diagram: DiagramModel, group: str | None, ids: dict[str, str]) -> Iterator[str]:
    linked = {end for move in diagram.moves for end in (move.tail, move.head)}
    for state in diagram.states:
        if state.group != group:
            continue
        if state.captions or group is not None or ids[state.id] != state.name or state.id not in linked:
            yield f'state "{_text(state.name) or "#32;"}" as {ids[state.id]}'
        yield from (f"{ids[state.id]} : {_text(caption)}" for caption in state.captions)
    for box in diagram.boxes:
        if box.group == group:
            yield f'state "{_text(box.name + GROUP_WORDS[box.kind])}" as {ids[box.id]} {{'
            yield from (f"    {line}" for line in _members(diagram, box.name, ids))
            yield "}"


def _text(text: str) -> str:
    return _SPECIAL.sub(lambda found: f"#{ord(found[0])};", text)
