"""Rows of spans: what the dialects make of each span by itself."""

from collections.abc import Collection, Iterable, Sequence

import polars as pl

from tracekit.conditions.names import ARGS_GAP, LATEST, LIMIT, LOST, PAYLOADS, RESULTS, SCHEMA
from tracekit.frames import has_any, hashed, repeated, sum_of_known
from tracekit.read.diagnostics import ReadDiagnostics
from tracekit.read.items import IS_SPAN_EVENT
from tracekit.rules.paths import field_of
from tracekit.steps.activities import (
    DATA,
    ERROR,
    INTERRUPTED,
    NAME,
    OK,
    OWN_ERROR,
    OWN_SCORE,
    OWN_TASK,
    ROLE,
    TOKEN_KINDS,
    number,
)
from tracekit.steps.columns import column, first_text, inside, lookup
from tracekit.steps.conversation import CONVERSATION, USER_TEXT, source_fields, source_paths
from tracekit.steps.dialects import DIALECTS, declared
from tracekit.steps.dialects.dialect import SPAN_NAME, At, Marks, Source
from tracekit.steps.dialects.own import OWN
from tracekit.steps.spans.arguments import argument_paths, completeness, requests_of
from tracekit.steps.spans.attributes import ALWAYS_READ, Attributes, decoded
from tracekit.steps.spans.exchanges import EXCHANGE_KEYS, exchange_columns
from tracekit.steps.spans.journals import ENTRY
from tracekit.steps.spans.lost import after_request
from tracekit.steps.spans.messages import LAST_USER_TEXT, has_messages, last_user_texts, message_columns, message_keys
from tracekit.steps.spans.offers import offers
from tracekit.steps.spans.sparing import looks_doubtful

# The fields of the dialects behind each of these paths. The first has its value, where a format says it outright.
_DERIVED = {
    LOST: ("lost", "asked", "last_message", "inputs"),
    LIMIT: ("limit", "ended", "asked"),
    SCHEMA: ("schema", "asked", "offered"),
    OWN_SCORE: ("score",),
    OWN_TASK: ("task",),
    OWN_ERROR: ("error_message",),
}
_END_AFTER_WHOLE_MS = pl.col("end") - (pl.col("end") - pl.col("start")) % 1_000_000
_PLUMBING, _HANDOFFS, _BAGS = declared("plumbing"), declared("handoffs"), declared("bags")
_CONVENTIONS = {id(role): number for number, dialect in enumerate(DIALECTS) for role in dialect.roles}
_STOCK_NODES = "|".join(dialect.stock_nodes for dialect in DIALECTS if dialect.stock_nodes)
SPAN_EVENTS = "|".join(dialect.span_events for dialect in DIALECTS if dialect.span_events)


def _payloads(data: Collection[str]) -> list[str]:
    """A bare name may be a key of a node's input or output."""
    paths = ["result" if path == RESULTS else path for path in data if path == RESULTS or path not in CONVERSATION]
    paths += ["result"] * (OWN_ERROR in data)
    heads = {"args" if path == ARGS_GAP else field_of(path).partition(".")[0] for path in paths} - {*_DERIVED}
    return ["args", "result"] if heads - {"args", "result"} else sorted(heads)


def attribute_keys(data: Collection[str], loop: bool, calls: bool = False) -> frozenset[str]:
    """The attributes to read. Arguments, results and a model's answer are large, and left out where they can be."""
    marks = [source for role in declared("roles") for source in role.marked_by]
    return _keys_beyond_marks(data, loop, calls) | _keys_of(marks)


def keys_by_span_name(data: Collection[str], loop: bool, calls: bool) -> tuple[tuple[str, str], ...]:
    """The arguments' attributes that only mark roles, each with a pattern for the names of spans in those roles."""
    roles, found = [(_keys_of(role.marked_by), role) for role in declared("roles")], []
    for key in sorted(_keys_of(declared("args")) - _keys_beyond_marks(data, loop, calls)):
        names = [_name_pattern(role.marked_by) for keys, role in roles if key in keys]
        found += [(key, "|".join(dict.fromkeys(names)))] if names and all(names) else []
    return tuple(found)


def _name_pattern(marks: Marks) -> str:
    parts = (source for source, expected in marks.items() if isinstance(source, At) and expected is True)
    return next((part.pattern for part in parts if part.key == SPAN_NAME), "")


def _keys_of(sources: Iterable[Source]) -> frozenset[str]:
    keys = (key for source in sources for key in ((source.key, source.beside) if isinstance(source, At) else [source]))
    return frozenset(keys) - {"", SPAN_NAME}


def _keys_beyond_marks(data: Collection[str], loop: bool, calls: bool) -> frozenset[str]:
    fields = [*ALWAYS_READ, "attempt", "retry_wait", "replayed_in", "refused", "refused_by", *_payloads(data)]
    fields += ["history", "copied", "continued_in"]
    fields += ["also_node", "response_id", "link", "follows_link"]
    fields += ["asked"] if loop else []
    fields += ["last_message"] if USER_TEXT in map(field_of, data) else []
    fields += [field for path in data for field in _DERIVED.get(path, ())]
    marks = ["failed", "interrupted", "not_failed", "sequential", "failed_attempts", "remarks", "whole_args"]
    marks += ["gave_up", "later_part", "remote", "failed_tool"]
    marks += ["asked_unnamed"] if loop or calls or LOST in data or LIMIT in data else []
    marks += ["final"] if LOST in data or LIMIT in data else []
    marks += ["out_of_tokens", "answers_at_limit"] if LIMIT in data else []
    sources: list[Source] = declared(*fields)
    for journal in declared("journals"):
        sources += [*journal.attempt, *journal.begins, *journal.ends, journal.position]
    sources += [source for each in declared(*marks) for source in each]
    sources += [source for role in declared("roles") for source in role.named_by]
    sources += [source for dialect in DIALECTS for listed in dialect.usage.values() for source in listed]
    sources += [source for call in declared("requests") for source in call if argument_paths(data)]
    sources += [bag + path if bag.endswith(".") else bag for bag in _BAGS for path in source_fields(data)]
    sources += [source for _, marks in declared("encoded") for source in marks]
    sources += message_keys(data)
    sources += EXCHANGE_KEYS if calls else [source for each in declared("final") for source in each]
    return _keys_of([*sources, "actor", "event", IS_SPAN_EVENT])


def describe_spans(
    rows: pl.DataFrame, data: Collection[str], exchanges: bool = False, spared: ReadDiagnostics | None = None
) -> pl.DataFrame:
    """With `spared`, the messages may be left unparsed, and it is told so."""
    attributes = Attributes(rows := decoded(rows))
    rows = _with_roles(rows, attributes)
    if USER_TEXT in map(field_of, data):
        has_no_role = inside(attributes.of("last_message"), ["role"]).is_null()
        rows = rows.with_columns(last_user_texts(rows, has_no_role).alias("@" + LAST_USER_TEXT))
    as_tool = (pl.col("role") == "tool").fill_null(False) & attributes.marked("failed_tool")
    failed = (pl.col("failed") | attributes.marked("failed") | as_tool) & ~attributes.marked("not_failed")
    rows = rows.with_columns(asked=attributes.of("asked"))  # Its JSON would be parsed again for each use below.
    asked, link = pl.col("asked"), attributes.of("link")
    counter = attributes.of("attempt").cast(pl.Float64, strict=False)
    rows = rows.with_columns(
        **{field: attributes.of(field) for field in ALWAYS_READ if field not in ("actor", "call_id")},
        call_id=attributes.of("call_id").replace("", None),
        **{"@" + field: attributes.of(field) for field in _payloads(data)},
        **_usage(rows, attributes),
        **_journal(attributes),
        end=pl.when(attributes.marked("sequential")).then(_END_AFTER_WHOLE_MS).otherwise("end"),
        actor=attributes.first(["actor"]),
        agent=attributes.of("actor"),
        event=attributes.first(["event"]),
        attempt=counter.clip(0, 1e9).cast(pl.Int64, strict=False),
        retry_wait=number(attributes.of("retry_wait")),
        replayed_in=attributes.of("replayed_in"),
        failed_attempt=attributes.marked("failed_attempts"),
        asked=pl.when(asked.is_in(_PLUMBING)).then(None)
        .when(asked.is_not_null()).then(asked)
        .when(attributes.marked("asked_unnamed")).then(pl.lit("")),
        status=pl.when(attributes.marked("interrupted")).then(INTERRUPTED).when(failed).then(ERROR).otherwise(OK),
    )  # fmt: skip
    has_own_name = attributes.first([IS_SPAN_EVENT]).is_null() & ~attributes.marked("remarks")
    node = pl.when(~pl.col("node").is_in(_PLUMBING)).then("node")
    present = [each for each in declared("requests") if attributes.value(each[0]) is not None]
    calls = [(attributes.first([call]), attributes.first([args])) for call, args in present]
    requests = {"requests": requests_of(calls, paths)} if calls and (paths := argument_paths(data)) else {}
    parses = spared is None or looks_doubtful(rows)
    if spared and not parses:
        spared.spared_messages |= has_messages(rows)
    return rows.select(
        "trace", "start", "end", "timed", "role", "status", "conversation", "asked", "file", "line",
        "tokens", "cost", *TOKEN_KINDS,
        pl.when(has_own_name).then("name").cast(NAME),
        pl.col("label", "model", "actor", "agent", "event").cast(NAME),
        hashed(pl.col("id", "parent", "visit", "call_id", "continues", "batch", "replayed_in")),
        *(_data(rows.columns, path, attributes).alias(DATA + path) for path in data if path not in CONVERSATION),
        *(_field(rows.columns, field).alias(DATA + path) for path, field in source_paths(data).items()),
        *message_columns(rows, data, parses),
        pl.col("attempt", "failed_attempt", "retry_wait", "entry", "position", "convention"),
        *(attributes.marked(field).alias(field) for field in ("gave_up", "later_part", "remote")),
        response_id=hashed(attributes.of("response_id")),
        link=hashed(pl.when(pl.col("parent").is_null(), link != pl.col("trace")).then(link)),
        follows_link=attributes.of("follows_link").is_not_null(),
        also_node=attributes.of("also_node").cast(NAME),
        history=hashed(attributes.of("history")),
        copied=attributes.of("copied") == "true",
        continued_in=attributes.of("continued_in"),
        refused=attributes.of("refused").cast(NAME),
        check=attributes.of("refused_by").cast(NAME),
        node=node.cast(NAME),
        round=pl.col("round").cast(pl.Int64, strict=False),
        stock=pl.coalesce(node.str.contains(_STOCK_NODES), "stock"),
        **requests,
        **_evidence(rows, data, attributes, parses),
        **(exchange_columns(rows, _payloads(data)) if exchanges else {"final": attributes.marked("final")}),
    )  # fmt: skip


def _evidence(
    rows: pl.DataFrame, data: Collection[str], attributes: Attributes, parses: bool
) -> dict[str, pl.Expr | pl.Series]:
    """What the paths of `_DERIVED` are worked out from, once a trace is whole."""
    columns: dict[str, pl.Expr | pl.Series] = {}
    if LIMIT in data:
        columns |= {field: attributes.marked(field) for field in ("out_of_tokens", "answers_at_limit")}
        columns |= {"ended": attributes.of("ended") == "true", "is_final": attributes.marked("final")}
    if LOST in data:
        columns |= {
            "after_request": after_request(rows) if parses else pl.lit(None, pl.Boolean),
            "is_final": attributes.marked("final"),
        }
    if SCHEMA in data:
        columns["offer"] = offers(rows)
    return columns


def _with_roles(rows: pl.DataFrame, attributes: Attributes) -> pl.DataFrame:
    roles = [(role, test) for role in declared("roles") if (test := attributes.holds(role.marked_by)) is not None]
    which = pl.coalesce(pl.when(test).then(pl.lit(index, pl.UInt32)) for index, (_, test) in enumerate(roles))
    chosen = rows.select(which).to_series()
    label = repeated(None, len(rows), pl.String)
    for index in chosen.unique().drop_nulls():
        # A pattern is costly, so each source is read only for the spans that still have no label.
        unnamed = (chosen == index).arg_true()
        for value in map(attributes.value, roles[index][0].named_by):
            if value is not None and len(unnamed):
                own = rows[sorted({*value.meta.root_names()})][unnamed].select(value).to_series()
                label.scatter(unnamed, own)
                unnamed = unnamed.filter(own.is_null())
    rows = rows.with_columns(
        role=pl.Series([role.kind for role, _ in roles], dtype=ROLE)[chosen],
        stock=pl.Series([role.stock for role, _ in roles])[chosen],
        convention=pl.Series([_CONVENTIONS[id(role)] for role, _ in roles], dtype=pl.UInt8)[chosen],
        label=pl.coalesce(label, "name"),
    )
    is_tool = pl.col("role") == "tool"
    return rows.with_columns(
        role=pl.when(is_tool & pl.col("label").is_in(_PLUMBING)).then(pl.lit("plumbing", ROLE))
        .when(is_tool & pl.col("label").is_in(_HANDOFFS)).then(pl.lit("handoff", ROLE))
        .otherwise("role")
    )  # fmt: skip


def _journal(attributes: Attributes) -> dict[str, pl.Expr]:
    journals = declared("journals")
    entries = [
        pl.when(attributes.any([getattr(each, entry) for each in journals])).then(pl.lit(entry, ENTRY))
        for entry in ENTRY.categories
    ]
    position = attributes.first(each.position for each in journals)
    return {"entry": pl.coalesce(entries), "position": position.cast(pl.UInt32, strict=False)}


def _usage(rows: pl.DataFrame, attributes: Attributes) -> dict[str, pl.Series]:
    names = (*TOKEN_KINDS, "tokens", "reasoning_tokens", "cost", "input_cost", "output_cost")
    sources = {name: [each for dialect in DIALECTS for each in dialect.usage.get(name, ())] for name in names}
    # The amounts are parsed once, since the sums below use each of them several times.
    amounts = rows.with_columns(**{name: number(attributes.first(sources[name])) for name in names}).select(names)
    sent, said, thinking = map(pl.col, ("input_tokens", "output_tokens", "reasoning_tokens"))
    if any(has_any(amounts, name) for name in ("tokens", "reasoning_tokens", *TOKEN_KINDS[2:])):
        # Some providers leave cached tokens out of the input, or thinking out of the output. The other counts show it.
        cached = sum_of_known(pl.col("cache_read_tokens"), pl.col("cache_write_tokens"))
        amounts = amounts.with_columns(cached=cached, rest=pl.col("tokens") - sent - said)
        cached, rest = pl.col("cached"), pl.col("rest")
        is_apart = (cached > sent) | ((cached == rest) & thinking.ne_missing(rest)) | (cached + thinking == rest)
        amounts = amounts.with_columns(cached=pl.when(is_apart).then(cached).otherwise(0))
        unsaid = pl.coalesce((rest - cached).clip(0), pl.when(thinking > said).then(thinking), 0)
        amounts = amounts.with_columns(sent + cached, said + unsaid)
    return amounts.select(
        pl.col(TOKEN_KINDS).cast(pl.Int64),
        tokens=pl.coalesce(sum_of_known(sent, said), "tokens").cast(pl.Int64),
        cost=pl.coalesce("cost", sum_of_known(pl.col("input_cost"), pl.col("output_cost"))),
    ).to_dict()


def _data(columns: Sequence[str], path: str, attributes: Attributes) -> pl.Expr:
    if path == ARGS_GAP:
        is_whole, is_redacted = attributes.marked("whole_args"), column("args").is_in(declared("redacted"))
        recorded = pl.when(pl.col("role") == "tool", ~is_whole, ~is_redacted).then(column("args"))
        return pl.when(is_whole).then(pl.lit("whole")).otherwise(completeness(recorded))
    if path == OWN_ERROR:
        result = pl.when(pl.col("role") == "tool").then(column("result"))  # A model's or a node's output is no error.
        return pl.when(pl.col("status") == "error").then(pl.coalesce(attributes.of("error_message"), result))
    if path in _DERIVED:
        return attributes.of(_DERIVED[path][0])
    field = field_of(path)
    options = [lookup(columns, field)]
    if field == USER_TEXT:
        options += [_user_text(attributes.of("last_message")), column(LAST_USER_TEXT)]
    elif field.partition(".")[0] not in PAYLOADS:
        options += _in_bags(columns, field)
        # A graph's state is what its nodes take and return. A condition sees it as it was when the node began.
        is_call = pl.col("role").is_in(["tool", "model"]).fill_null(False)
        in_graph = (pl.col("node").is_not_null() & ~is_call) | (pl.col("role") == "node")
        order = PAYLOADS if path.startswith(LATEST) else PAYLOADS[::-1]
        options += [inside(pl.when(in_graph).then(column(payload)), field.split(".")) for payload in order]
    return first_text(options)


def _in_bags(columns: Sequence[str], field: str) -> list[pl.Expr | None]:
    return [lookup(columns, bag + field if bag.endswith(".") else f"{bag}.{field}") for bag in _BAGS]


def _field(columns: Sequence[str], field: str) -> pl.Expr:
    return first_text([lookup(columns, field), *([] if field in PAYLOADS else _in_bags(columns, field))])


def _user_text(message: pl.Expr) -> pl.Expr:
    from_user = pl.coalesce(inside(message, ["role"]), inside(message, ["type"])).is_in(["user", "human"])
    plain = inside(message, ["content"])
    parts = [
        message.str.json_path_match(f"$.{key}[?(@.type == 'text')].{text}")
        for key, text in (("parts", "content"), ("content", "text"))
    ]
    return pl.when(from_user).then(pl.coalesce(*parts, pl.when(~plain.str.starts_with("[{")).then(plain)))


def dialects_in(rows: pl.DataFrame) -> set[str]:
    attributes = Attributes(rows := decoded(rows))
    is_present = {
        dialect.name: attributes.any(
            [*(role.marked_by for role in dialect.roles), *({source: True} for source in dialect.node)]
        ).any()
        for dialect in DIALECTS
        if dialect is not OWN
    }
    return {name for name, seen in rows.select(**is_present).row(0, named=True).items() if seen}
