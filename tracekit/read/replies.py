"""An API's reply: the records that it wraps, and what it says about those that it leaves out."""

from collections.abc import Iterator
from hashlib import blake2b
from typing import Any

from tracekit.read.documents import Json
from tracekit.read.items import ExportPage, Fault, incomplete
from tracekit.wording import clipped

_LISTS = ("data", "runs", "traces", "spans", "rows", "records", "results", "items", "observations", "hits")
_HOLDERS = frozenset({*_LISTS, "events", "history", "trace", "result", "batches"})
# A record has a status and an error of its own, which say nothing about the export.
_OF_A_RECORD = frozenset({"id", "name", "type", "span_id", "spanId", "SpanId", "span_name", "mode", "eval", "messages"})
_TOKENS = (
    "next_page_token", "nextPageToken", "next_cursor", "nextCursor", "next_token", "nextToken", "NextToken", "next",
    "has_more", "hasMore", "cursors.next", "meta.cursor", "meta.nextCursor", "meta.next_cursor", "meta.page.after",
    "links.next", "pagination.next_cursor",
)  # fmt: skip
_CUT = ("partial", "is_partial", "isPartial", "truncated", "timed_out", "terminated_early", "_shards.failed")
_ERRORS = ("error", "errors", "error_code", "exception", "detail")
_OF_AN_ERROR = frozenset({*_ERRORS, "code", "message", "details", "status", "data", "total", "limit", "offset"})


def is_reply(value: Json) -> bool:
    return not _HOLDERS.isdisjoint(value.members) and _OF_A_RECORD.isdisjoint(value.members)


def records_in(value: Json) -> list[Json] | None:
    """None if the value wraps no list."""
    key = next((key for key in _LISTS if key in value.members and bytes(value.members[key])[:1] in b"[{"), None)
    if key is None:
        return None
    held = value.member(key)
    if not held.is_list:
        return records_in(held)
    return [each.member("_source") if "_source" in each.members else each for each in held.each()]


def _at(value: Json, path: str) -> Any:
    for key in path.split("."):
        if key not in value.members:
            return None
        value = Json(bytes(value.members[key]), value.line)  # Its own line is not needed, and is slow to find.
    return value.value


def error_in(value: Json) -> Fault | None:
    error = next(filter(None, (_at(value, key) for key in _ERRORS)), None)
    error = error[0] if isinstance(error, list) else error
    if isinstance(error, dict):
        error = next((error[key] for key in ("message", "msg", "reason") if key in error), error)
    return incomplete(f"the reply reports an error (`{clipped(str(error))}`)", value.line) if error else None


def is_only_an_error(value: Json) -> bool:
    return value.members.keys() <= _OF_AN_ERROR and not _at(value, "data") and error_in(value) is not None


def omissions(reply: Json, format_name: str | None) -> Iterator[Fault | ExportPage]:
    """`format_name` is that of its records, if it has any."""
    if error := error_in(reply):
        yield error
    if str(_at(reply, "status")).upper().startswith("PARTIAL"):
        yield incomplete("the reply says that it is partial", reply.line)
    elif flag := next((path for path in _CUT if _at(reply, path)), None):
        yield incomplete(f"the reply says that it is partial (`{flag}`)", reply.line)
    yield from _pages(reply, format_name)


def _pages(reply: Json, format_name: str | None) -> Iterator[Fault | ExportPage]:
    pages = _at(reply, "meta.totalPages") or _at(reply, "totalPages") or _at(reply, "total_pages")
    if isinstance(pages, int):
        number = _at(reply, "meta.page") or _at(reply, "page") or 1
        cause = f"this is page {number} of {pages}, and some of the others are missing"
        is_beyond = isinstance(number, int) and number > pages
        yield ExportPage(("pages", str(pages)), cause, reply.line, str(number), size=not is_beyond, total=pages)
        return
    totals = (_at(reply, path) for path in ("hits.total.value", "hits.total", "rows_before_limit_at_least", "total"))
    if total := next((each for each in totals if isinstance(each, int)), 0):
        records = records_in(reply) or []
        part = blake2b(b"".join(each.data for each in records), digest_size=8).hexdigest()
        cause = f"the reply holds {len(records):,} of {total:,} records, and some of the others are missing"
        yield ExportPage(("records", str(total)), cause, reply.line, part, len(records), total)
        return
    token = next((path for path in _TOKENS if _at(reply, path)), None)
    if "events" in reply.members or "history" in reply.members:
        # The later pages of a history do not say which history they belong to.
        if token:
            yield incomplete(f"the history has a next page (`{token}`), and must be in one piece", reply.line)
    elif token or ("total" not in reply.members and not reply.members.keys().isdisjoint(_LISTS)):
        # A token does not say which page it leads to, so a last page of the same shape is taken to end the series.
        shape = ",".join(sorted(reply.members.keys() & _HOLDERS))
        lacking = token and f"the reply has a next page (`{token}`), and the last page is missing"
        yield ExportPage((shape, format_name or ""), lacking, reply.line)
