"""Tool calls that have no span, taken from the messages of the model calls before and after them."""

from collections import defaultdict
from collections.abc import Iterator

import polars as pl
from msgspec import Struct, field

from tracekit.frames import has_any, hashed, left_join
from tracekit.read.diagnostics import ReadDiagnostics, Unreadable
from tracekit.read.items import INCOMPLETE
from tracekit.rules.keys import Trace
from tracekit.steps.activities import DATA, ERROR, NAME, RUN, data_columns
from tracekit.steps.conversation import OWN_USER_TEXT
from tracekit.steps.spans.describe import describe_spans
from tracekit.steps.spans.exchanges import ANSWERS, IS_CALL, SpanMessage, decode_exchange
from tracekit.steps.spans.replays import in_trace_order
from tracekit.steps.tree import marked

_IS_MODEL = pl.col("role") == "model"
_IS_ROOT = pl.col("parent").is_null()
# A server may give every call the same id, so only the latest replies with an id are compared.
_MAX_CANDIDATES = 500
_NOT_RECORDED = INCOMPLETE + (
    "this model call asked for a tool, but neither a span nor a message shows which; "
    "turn on the instrumentor's capture of message content, or give each tool a span"
)
_NOT_JOINED = INCOMPLETE + (
    "this model call is a trace of its own and cannot be joined to the rest of its run, so its tool calls are not "
    "seen; put one span around the agent's loop, or record a conversation id or the messages of every model call"
)


class MessagesNeededError(Exception):
    """Messages are most of an input's bytes, so they are read only after this says that calls may be in them."""


class _ModelCall(Struct, eq=False):
    row: int
    trace: str
    conversation: str | None
    is_root: bool
    has_agent: bool
    """Its trace has an agent's span, so a framework made it, which would give a tool that ran a span too."""
    t0: int
    t1: int
    sent: list[SpanMessage] = field(default_factory=list)
    """Without the model's own words and calls, which each agent copies back in its own way."""
    shown: list[tuple[int, SpanMessage]] = field(default_factory=list)
    """The calls in its history, each with the number of messages of `sent` before it."""
    asked: list[SpanMessage] = field(default_factory=list)
    waiting: list[SpanMessage] = field(default_factory=list)
    """The calls of `asked` that have no result yet."""

    def add(self, exchange: str) -> None:
        sent, reply = decode_exchange(exchange)
        for each in sent:
            if each.role == "call":
                self.shown.append((len(self.sent), each))
            elif each.role != "assistant":
                self.sent.append(each)
        for each in reply:
            if each.role == "call" and each.name and not (each.call and any(each.call == c.call for c in self.asked)):
                self.asked.append(each)
        self.waiting = list(self.asked)

    def continues(self, earlier: "_ModelCall") -> bool:
        return bool(earlier.sent) and self.sent[: len(earlier.sent)] == earlier.sent


class _Call(Struct, frozen=True):
    request: SpanMessage
    result: SpanMessage | None
    asker: int
    """The row of the model call before it."""
    batch: str
    t0: int
    t1: int


def require_messages(spans: pl.DataFrame) -> None:
    """For spans that were read without messages. `parent` is still an id."""
    if "exchange" in spans.columns or not spans.select(_IS_MODEL.any()).item():
        return
    trace = pl.col("trace").to_physical()
    models = spans.select("trace", "role", "parent", "final").filter(
        _IS_MODEL, ~trace.is_in(trace.filter(IS_CALL).unique().implode())
    )
    may_ask = ~pl.col("final") & (_IS_ROOT | trace.is_duplicated())
    if models.select(may_ask.any()).item() or not spans.select(IS_CALL.any()).item():
        raise MessagesNeededError


def shared_keys(spans: pl.DataFrame) -> pl.Expr:
    """For each span, a list of the values by which `with_calls` may join its trace to another."""
    if "call_keys" not in spans.columns:
        return pl.lit(None, pl.List(pl.UInt64))
    own = pl.when(_IS_ROOT, _IS_MODEL | IS_CALL).then(pl.concat_list("call_id", hashed(pl.col("conversation"))))
    return pl.concat_list(pl.col("call_keys").fill_null([]), own.fill_null([]))


def with_calls(spans: pl.DataFrame, trace: Trace, diagnostics: ReadDiagnostics) -> pl.DataFrame:
    """The spans with one more for each such call, and the traces of one loop as one. `parent` is still an id."""
    require_messages(spans)
    if "exchange" not in spans.columns:
        return spans
    models = _model_calls(spans)
    diagnostics.faults += _unrecorded(spans, models)
    spans = spans.drop("exchange", "call_keys")
    loops = _Loops(models, joins=trace.run != "trace")
    calls = [call for model in models for call in loops.calls_before(model)]
    if not any(model.asked or model.shown for model in models) and not loops.unjoined():
        return spans
    spans = _joined(spans, models, loops)
    has_spans = spans.select(IS_CALL.any().over("trace")).to_series().to_list()
    for model in loops.unjoined():
        diagnostics.faults.append(Unreadable(spans["file"][model.row], spans["line"][model.row], _NOT_JOINED))
    unanswered = sum(len(model.waiting) for model in models if not has_spans[model.row])
    diagnostics.skip(unanswered, "call", "that a model asked for, with no span or result")
    if calls := [call for call in calls if not has_spans[call.asker]]:
        spans = _with_own_spans(spans, _as_spans(calls, spans))
    return in_trace_order(spans)


def _model_calls(spans: pl.DataFrame) -> list[_ModelCall]:
    """Those of the traces that have no tool span, in order of time."""
    if not has_any(spans, "exchange"):
        return []
    rows = spans.with_row_index("row").with_columns(
        pl.col("conversation").drop_nulls().first().over("trace"),
        has_agent=(pl.col("role") == "agent").any().over("trace"),
    )
    rows = rows.filter(pl.col("exchange").is_not_null(), ~IS_CALL.any().over("trace")).sort("t0", maintain_order=True)
    found: dict[object, _ModelCall] = {}
    own = rows.filter(_IS_MODEL).select(
        "id", "exchange", "row", "trace", "conversation", _IS_ROOT, "has_agent", "t0", "t1"
    )
    for span, exchange, *fields in own.iter_rows():
        model = found[fields[1], span or -fields[0]] = _ModelCall(*fields)
        model.add(exchange)
    complete = {key for key, model in found.items() if model.sent and model.asked}
    events = rows.filter(pl.col("role").is_null()).sort("t0", "file", "line", maintain_order=True)
    for *key, exchange in events.select("trace", "parent", "exchange").iter_rows():
        if tuple(key) in found and tuple(key) not in complete:
            found[tuple(key)].add(exchange)
    models: list[_ModelCall] = []
    latest: dict[str, _ModelCall] = {}
    for model in found.values():
        # Two instrumentors may record one call.
        other = latest.get(model.trace)
        if other and model.t0 < other.t1 and _asks(model) == _asks(other) != [] and model.asked[0].call:
            continue
        latest[model.trace] = model
        models.append(model)
    return models


def _unrecorded(spans: pl.DataFrame, models: list[_ModelCall]) -> list[Unreadable]:
    """The first model call of each trace that stopped for a tool which nothing names. A graph's nodes are its steps."""
    is_silent = marked(
        pl.Series([each.row for each in models if not (each.sent or each.asked)], dtype=pl.UInt32), len(spans)
    )
    goes_on = _IS_ROOT | (pl.col("t1") <= pl.when(_IS_MODEL).then("t0").max().over("trace"))
    has_steps = (pl.col("role") == "node").any().over("trace")
    places = spans.filter(is_silent, pl.col("asked") == "", goes_on, ~has_steps).unique("trace", maintain_order=True)
    return [Unreadable(file, line, _NOT_RECORDED) for file, line in places.select("file", "line").rows()]


def _asks(model: _ModelCall) -> list[tuple[str | None, str | None]]:
    return [(each.call, each.name) for each in model.asked]


class _Loops:
    """Follows model calls in order of time, and pairs each result with the call that was asked for."""

    def __init__(self, models: list[_ModelCall], joins: bool) -> None:
        self.runs: dict[str, str] = {}
        """For each trace, the first trace of its loop."""
        self.conversations = {
            each.conversation: "" for each in models if joins and each.is_root and (each.asked or each.shown)
        }
        """The same for each conversation whose model calls are traces of their own."""
        self.conversations.pop(None, None)
        self.joins = joins
        self._askers: defaultdict[str, list[_ModelCall]] = defaultdict(list)
        self._members: defaultdict[str, list[_ModelCall]] = defaultdict(list)
        self._known: set[tuple[str, str]] = set()

    def unjoined(self) -> list[_ModelCall]:
        """Those with results whose calls were not found, or with calls and no messages to be joined by."""
        return [
            first
            for first, *rest in self._members.values()
            if first.is_root
            and ((first.sent and first.sent[-1].role in ANSWERS) or (first.asked and not first.sent and not rest))
        ]

    def calls_before(self, model: _ModelCall) -> list[_Call]:
        run = self.runs.get(model.trace) or self.runs.setdefault(model.trace, self._run_of(model))
        members = self._members[run]
        calls: list[_Call] = []
        if members and model.sent:
            calls = list(self._answered(model, run))
        elif not model.has_agent and (asker := next((each for each in members[::-1] if each.t0 < model.t0), None)):
            # Where inputs are not recorded, the only sign that a call ran is that the model went on.
            calls = _placed([[(each, None) for each in asker.waiting]], asker, model)
            asker.waiting = []
        members.append(model)
        self._known.update((run, each.key) for each in (*model.asked, *model.sent))
        for key in {each.key for each in model.asked}:
            self._askers[key].append(model)
        return calls

    def _run_of(self, model: _ModelCall) -> str:
        is_in_chat = model.is_root and model.conversation in self.conversations
        if is_in_chat and (first := self.conversations[model.conversation]):
            return first
        # Under a span of the user's own, a new question begins a new run, whatever history it repeats.
        recent = model.sent if model.is_root else model.sent[-1:]
        result = next((each for each in reversed(recent) if each.role in ANSWERS and self.joins), None)
        askers = self._askers[result.key][-_MAX_CANDIDATES:] if result else []
        askers = [each for each in askers if len({each.conversation, model.conversation} - {None}) < 2]
        waiting = [each for each in askers if each.waiting]
        # An id is proof by itself only while one reply is waiting for it. Else the histories must agree.
        is_proof = len(waiting) == 1 and result and result.call
        fitting = [each for each in askers if model.continues(each)] or (waiting if is_proof else [])
        asker = max(fitting, key=lambda each: (len(each.sent), bool(each.waiting), each.t0), default=None)
        run = self.runs[asker.trace] if asker else model.trace
        if is_in_chat:
            self.conversations[model.conversation] = run
        return run

    def _answered(self, model: _ModelCall, run: str) -> Iterator[_Call]:
        results = {at: each for at, each in enumerate(model.sent) if each.role in ANSWERS}
        keys = {each.key for each in results.values()}
        recent = self._members[run][-_MAX_CANDIDATES:]
        askers = [each for each in recent if any(call.key in keys or call.name in keys for call in each.waiting)]
        previous = recent[-1]
        is_next = model.continues(previous)
        for asker in sorted(askers, key=lambda each: (model.continues(each), each.t0), reverse=True):
            new = len(asker.sent) if model.continues(asker) else 0
            pairs: list[tuple[SpanMessage, SpanMessage | None]] = []
            for call in reversed(list(asker.waiting)):
                fitting = [at for at, each in results.items() if at >= new and each.key in (call.key, call.name)]
                if fitting:
                    pairs.insert(0, (call, results.pop(fitting[-1])))
                    asker.waiting.remove(call)
            if asker is not previous:
                yield from _placed([pairs], asker, model)
            elif pairs:
                yield from _placed([pairs, *self._only_shown(model, results, run, is_next)], asker, model)
                results = {}
        yield from _placed(self._only_shown(model, results, run, is_next), previous, model)

    def _only_shown(
        self, model: _ModelCall, results: dict[int, SpanMessage], run: str, is_next: bool
    ) -> list[list[tuple[SpanMessage, SpanMessage | None]]]:
        """The calls of each reply that was not recorded, and that only this history shows."""
        previous = self._members[run][-1]
        replies: defaultdict[int, list[tuple[SpanMessage, SpanMessage | None]]] = defaultdict(list)
        for at, result in results.items():
            is_new = is_next and at >= len(previous.sent) and not self._askers.get(result.key)
            if is_new or (run, result.key) not in self._known:
                shown = [(place, each) for place, each in model.shown if place <= at and each.key == result.key]
                if shown and shown[-1][1].name:
                    replies[shown[-1][0]].append((shown[-1][1], result))
        return list(replies.values())


def _placed(
    replies: list[list[tuple[SpanMessage, SpanMessage | None]]], asker: _ModelCall, model: _ModelCall
) -> list[_Call]:
    """The replies share the time between two model calls. Each needs some, to be ordered before the second."""
    start = min(asker.t1, model.t0 - len(replies))
    share = (model.t0 - start) // max(len(replies), 1)
    return [
        _Call(*pair, asker.row, f"{asker.t0} {model.t0} {nth}", start + share * nth, start + share * (nth + 1))
        for nth, pairs in enumerate(replies)
        for pair in pairs
    ]


def _joined(spans: pl.DataFrame, models: list[_ModelCall], loops: _Loops) -> pl.DataFrame:
    """A tool's span may be a trace of its own too. It joins the last model call that asked for it."""
    moves = pl.DataFrame(list(loops.runs.items()), {"trace": RUN, "first": RUN}, orient="row")
    lone = spans.filter(_IS_ROOT, IS_CALL).select("trace", "t0", "call_id", chat=hashed(pl.col("conversation")))
    if loops.joins and len(lone):
        rows = [(loops.runs[each.trace], each.t0, c.call, each.conversation) for each in models for c in each.asked]
        schema = pl.Schema({"first": RUN, "t0": pl.Int64(), "call_id": pl.String(), "chat": pl.String()})
        asked = pl.DataFrame(rows, schema, orient="row").with_columns(hashed(pl.col("call_id", "chat")))
        for key in ("call_id", "chat"):
            found = lone.drop_nulls(key).sort("t0").join_asof(asked, on="t0", by=key, check_sortedness=False)
            moves = pl.concat([moves, found.select("trace", "first").drop_nulls()])
    spans = left_join(spans, moves.unique("trace", keep="first"), "trace")
    return spans.with_columns(trace=pl.coalesce("first", "trace")).drop("first")


def _as_spans(calls: list[_Call], spans: pl.DataFrame) -> pl.DataFrame:
    """They are described as recorded spans are, so that rules read their arguments and results alike."""
    askers = spans[[call.asker for call in calls]]
    texts: dict[str, list[str | None]] = {
        "name": [call.request.name for call in calls],
        "id": [f"{call.batch} {call.asker} {nth}" for nth, call in enumerate(calls)],
        "@tracekit.role": ["tool"] * len(calls),
        "@tracekit.visit": [call.request.call for call in calls],
        "@tracekit.batch": [call.batch for call in calls],
        "@tracekit.args": [call.request.value for call in calls],
        "@tracekit.result": [call.result.value if call.result else None for call in calls],
    }
    times = {name: pl.Series([getattr(call, name) for call in calls], dtype=pl.Int64) for name in ("t0", "t1")}
    rows = askers.select("trace", "timed", "file", "line").with_columns(
        *(pl.Series(name, values, pl.String) for name, values in texts.items()),
        parent=pl.lit(None, pl.String),
        start=times["t0"],
        end=times["t1"],
        failed=pl.Series([call.result is not None and call.result.role == "failure" for call in calls]),
    )
    data = [name.removeprefix(DATA) for name in data_columns(spans) if name != OWN_USER_TEXT]
    described = (
        describe_spans(rows, data).drop("final").with_columns(askers.select("parent", "conversation", "actor", "agent"))
    )
    return described.with_columns(
        pl.when("timed").then(pl.col("start", "end")),
        **times,
        name=pl.lit(None, NAME),
        duration=pl.when("timed").then(pl.col("end") - pl.col("start")),
        incomplete=False,
    )


def _with_own_spans(spans: pl.DataFrame, calls: pl.DataFrame) -> pl.DataFrame:
    """A plain span with the tool's name, between the two model calls, is that call and has its true time and status."""
    kept = ("id", "parent", "name", "start", "end", "t0", "t1", "duration", "incomplete", "file", "line")
    plain = spans.with_row_index("row").filter(pl.col("role").is_null(), pl.col("name").is_not_null())
    plain = plain.select("trace", "row", "t0", label="name").sort("t0", maintain_order=True)
    gaps = calls.select("trace", "label", "t0", "batch", until="t1").sort("t0")
    plain = plain.join_asof(gaps, on="t0", by=["trace", "label"], check_sortedness=False)
    nth = pl.int_range(pl.len()).over("trace", "label", "batch")
    plain = plain.filter(pl.col("t0") <= pl.col("until")).select("trace", "label", "batch", "row", nth=nth)
    rows = left_join(calls.select("trace", "label", "batch", nth=nth), plain, "trace", "label", "batch", "nth")["row"]
    own, has_own = spans.select(pl.all().gather(rows)), rows.is_not_null()
    calls = calls.with_columns(
        *(own[name].zip_with(has_own, calls[name]) for name in kept),
        *(calls[name].fill_null(own[name]) for name in data_columns(calls)),
        status=pl.when(own["status"] == "error").then(ERROR).otherwise("status"),
    )
    return pl.concat([spans.filter(~marked(rows, len(spans))), calls], how="diagonal", rechunk=True)
