"""Whether data that no format reads looks like a trace all the same. If so, passing over it could hide a run."""

import re
from collections.abc import Iterable
from itertools import islice

_SPAN_ID = "spanid contextspanid tracespanid"
_PARENT = "parent parentid parentspanid parentrunid parentobservationid parentspancontext parentids"
_START = "start starttime startedat starttimestamp starttimeunixnano startns begin"
_LENGTH = "end endtime endedat duration durationms durationns durationnano durationus"
_TIME = f"{_START} timestamp ts time at createdat eventtime"
_RUN = "runid traceid executionid workflowid caseid sessionid conversationid threadid"
_STEP = "tool toolname toolcall action event eventtype op operation spanname function task agent"
_LISTS = "spans observations childruns steps trajectory"
# A record looks like part of a trace if it has a key from each group of one line.
_SIGNS = [
    [frozenset(group.split()) for group in groups]
    for groups in (
        (_SPAN_ID, f"{_PARENT} {_START} {_LENGTH} operationname spanname"),
        (f"{_RUN} id", _PARENT, _START),
        ("traceid", f"{_START} {_LENGTH} {_PARENT} rootservicename", "name rootservicename"),
        ("runtype", "id name"),
        (_RUN, _TIME, _STEP),
        (_RUN, _LISTS),
        ("observations", "id", _TIME),
        ("eventid", "eventtime"),
        ("toolcallid tooluseid callid", "content output result arguments"),
        ("tool toolname", "args arguments input toolinput", f"result output observation tooloutput {_TIME}"),
    )
]
_OF_A_LOG = frozenset({"level", "levelname", "severity", "severitytext", "logger", "loglevel"})
_SPEAKERS = ("role", "type", "from", "speaker", "author", "sender")
_ANSWERERS = ("assistant", "ai", "model", "gpt", "tool", "agent", "bot")
_SPOKEN = ("content", "parts", "text", "value", "message", "data", "tool_calls")
_KEY_IN_TEXT = re.compile(r"""(\w{1,40})['"]?\s?[:=]""")
_MOST_VALUES, _MOST_ELEMENTS = 2000, 20


def _plain(keys: Iterable[str]) -> set[str]:
    return {re.sub(r"[\W_]+", "", key.casefold()) for key in keys}


def has_trace_keys(keys: Iterable[str]) -> bool:
    plain = _plain(keys)
    # Loggers add the ids of the current span to their lines.
    signs = _SIGNS[1:2] if plain & _OF_A_LOG else _SIGNS
    return any(all(group & plain for group in groups) for groups in signs)


def holds_trace(value: object) -> bool:
    """Looks at the values near the top, and the first elements of each list."""
    values = [value]
    for each in islice(values, _MOST_VALUES):
        if isinstance(each, list):
            values += each[:_MOST_ELEMENTS]
        elif isinstance(each, dict) and "$schema" not in each and "openapi" not in each:
            is_answer = any(each.get(key) in _ANSWERERS for key in _SPEAKERS) and any(key in each for key in _SPOKEN)
            # A summary has `spans` too, but as a number.
            keys = (key for key, inner in each.items() if key not in _LISTS.split() or isinstance(inner, list))
            if is_answer or has_trace_keys(keys):
                return True
            values += (inner for inner in each.values() if isinstance(inner, dict | list))
    return False


def prints_trace(head: bytes) -> bool:
    """Spans that are printed in a notation that is not JSON, or an XES log."""
    text = head[:8192].decode(errors="replace")
    keys = _plain(_KEY_IN_TEXT.findall(text))
    is_span = {"traceid", "name"} <= keys and not keys.isdisjoint(_PARENT.split())
    return (is_span and not keys.isdisjoint(_LENGTH.split())) or ("<trace>" in text and "concept:name" in text)
