"""What both kinds of Mermaid diagram write in the same way."""

import html
import re
from typing import NamedTuple

from tracekit.model import Place

# Each of these words may also be the name of a node, so what follows it counts too.
STYLING = re.compile(
    r"""(classDef|class|style|linkStyle|click)\s+(?![ox](?:--|==|-\.))[\w"]|direction\s+(?i:TB|TD|BT|LR|RL)\b"""
    r"|scale\s+\d|hide empty|accTitle\s*:|accDescr\s*:"
)
CAPTIONS = "labels on arrows are captions, and are not checked"
# The labels that tracekit's own diagrams use for what Mermaid has no notation for.
ANY_ID, ANY_STATE = "any_state", "from any state"
ONLY_AFTER_FAILURE = "only after a failure"
GROUP_WORDS = {"any_of": " (any of these)", "all_of": " (all of these)"}
MACHINE_WORDS = " (its own machine)"


class DiagramLine(NamedTuple):
    text: str
    place: Place


def label(text: str) -> str:
    """The words that a label shows."""
    text = text.strip()
    for quote in '"`':
        if len(text) > 1 and text[0] == text[-1] == quote:
            text = text[1:-1]
    text = re.sub(r"\s*<br\s*/?>\s*", " ", text.partition("<hr")[0])
    text = re.sub(r"</?(?:p|b|i|u|em|strong|small|code)>|\bfa:fa-[\w-]+ ?", "", text).strip()
    return re.sub(r"&?#(\w+);|&(\w+);", _entity, text)


def _entity(found: re.Match[str]) -> str:
    name = found[1] or found[2]
    if re.fullmatch("[0-9]{1,7}", name) and int(name) < 0xD800:
        return chr(int(name))  # HTML would drop control characters.
    spelled = f"&#{name[:8]};" if name.isdigit() else f"&{name};"
    return found[0] if (decoded := html.unescape(spelled)) == spelled else decoded
