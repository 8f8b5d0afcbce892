"""Which model reply asked for each call, and which of the messages that models were sent are new."""

import polars as pl

from tracekit.conditions.names import HEARD, RESULTS, SAID, SAID_NEXT
from tracekit.frames import has_any, hashed, left_join, positions, shared_coalesce
from tracekit.steps.activities import DATA, data_columns
from tracekit.steps.conversation import REPLY, SENT, SPEAKER, SPOKEN, new_user_text, one_message
from tracekit.steps.spans.messages import is_user_text
from tracekit.steps.tree import holding, nearest

_ROLE, _SAID = pl.col("role"), pl.col("said")
_IS_CALL = _ROLE.is_in(["tool", "handoff", "plumbing"])
_AGENT = ("run", "inside", "actor")
# `nth` counts equal messages in one history. A transcript's messages have none, since they are never repeated.
_SENT = pl.List(
    pl.Struct(
        {
            "role": pl.String,
            "text": pl.String,
            "call": pl.String,
            "author": pl.String,
            "nth": pl.Int64,
            "is_last": pl.Boolean,
        }
    )
)


def with_shared_user_text(spans: pl.DataFrame) -> pl.DataFrame:
    """A gathered text is a view of the one that is held, and costs the same however long it is."""
    if not has_any(spans, "prompt"):
        return spans
    names = [name for name in data_columns(spans) if is_user_text(name.removeprefix(DATA))]
    holder = _rows_named(spans, "prompt").fill_null(positions(len(spans)))
    return spans.with_columns(spans[name].rechunk().gather(holder) for name in names)


def _rows_named(spans: pl.DataFrame, column: str) -> pl.Series:
    known = spans.select("trace", pl.col("id").alias(column)).with_row_index("row")
    return left_join(spans.select("trace", column), known, "trace", column)["row"]


def with_replies(spans: pl.DataFrame) -> pl.DataFrame:
    if "said" not in spans.columns:
        return spans
    parent, is_model = spans["parent"], (spans["role"] == "model").fill_null(False)
    frame = spans.with_row_index("row")
    # A span with no role speaks for the model call inside it, and an event or log record for the one around it.
    inner = frame.filter(is_model).group_by(row="parent").agg(inner=pl.col("row").min())
    inner_model = left_join(frame.select("row"), inner, "row")["inner"]
    speaker = pl.when(_ROLE.is_null()).then(pl.coalesce(inner_model, "parent")).otherwise("row")
    frame = frame.with_columns(
        speaker=speaker,
        inside=nearest(parent, spans["role"] == "tool"),
        owner=nearest(parent, spans["role"].is_in(["tool", "agent"])),
    )
    frame = _with_replies_of_events(frame)
    # Of two instrumentors' spans for one call, the inner one counts, unless only the outer one has the reply.
    recorded = is_model & frame["said"].is_not_null()
    repeats = holding(parent, recorded) | (~recorded & nearest(parent, recorded).is_not_null())
    # Some instrumentors also mark the code that prepares a call as a model call.
    prepares = (
        _SAID.is_null()
        & pl.col("tokens").is_null()
        & (_SAID.is_not_null() & pl.col("tokens").is_not_null()).any().over("run")
    )
    frame = frame.with_columns(is_reply=is_model & ~repeats & ~prepares & (pl.col("status") != "error"))
    frame = frame.with_columns(said=pl.when("is_reply").then(_SAID))
    frame = frame.with_columns(reply=pl.when("is_reply").then("row").when(_IS_CALL).then(_asking_rows(frame)))
    said, reply = frame["said"].rechunk().gather(frame["reply"]), pl.col("reply")
    columns = {
        REPLY: reply,
        SPOKEN: pl.coalesce(_SAID, pl.when(said.is_null()).then(DATA + SAID)),
        DATA + SAID: pl.lit(shared_coalesce(frame[DATA + SAID], said)),
    }
    frame = frame.with_columns(**columns)
    if DATA + SAID_NEXT in frame.columns:
        # A reply that is not recorded may have had text, so the search ends there.
        speaks = (pl.col(SPOKEN) != "").fill_null(pl.col("is_reply"))
        frame = frame.with_columns(following=pl.when(speaks).then("row").shift(-1).backward_fill().over(_AGENT))
        following = frame.select(pl.col("following").gather(pl.coalesce(reply, "row"))).to_series()
        frame = frame.with_columns(frame[SPOKEN].rechunk().gather(following).alias(DATA + SAID_NEXT))
    if DATA + HEARD in frame.columns:
        has_messages = pl.col("sent").is_not_null().any().over("run")
        by_field = one_message(pl.lit("user"), pl.when(~has_messages).then(new_user_text()))
        frame = frame.with_columns(pl.coalesce(_new_messages(frame), by_field).alias(SENT))
    return frame


def _with_replies_of_events(frame: pl.DataFrame) -> pl.DataFrame:
    events = frame.filter(_ROLE.is_null(), _SAID.is_not_null()).select("said", "calls", row="speaker")
    found = left_join(frame.select("row"), events.unique("row", keep="first"), "row")
    return frame.with_columns(pl.coalesce(name, found[name]) for name in ("said", "calls"))


def _asking_rows(frame: pl.DataFrame) -> pl.Series:
    """The reply that a call names, else the latest that has the call's id, else the latest of its agent."""
    named = _rows_named(frame, "reply")
    if not frame.select((_IS_CALL & named.is_null()).any()).item():
        return named
    frame = frame.with_columns(pl.col("owner").fill_null(len(frame))).sort("t0", maintain_order=True)
    replies = frame.filter("is_reply").select("run", "owner", "t0", "calls", asking="row")
    by_id = replies.with_columns(pl.col("calls").str.json_decode(pl.List(pl.String))).explode("calls")
    by_id = by_id.with_columns(call_id=hashed(pl.col("calls"))).drop_nulls("call_id")
    for asking, key in ((by_id, "call_id"), (replies, "owner")):
        calls = frame.select("row", "run", "t0", key)
        found = calls.join_asof(asking, on="t0", by=["run", key], check_sortedness=False)
        named = named.fill_null(found.sort("row")["asking"])
    return named


def _new_messages(frame: pl.DataFrame) -> pl.Series:
    """For each span, the messages that its run had not met before."""
    is_model = _ROLE == "model"
    is_unnamed_failure = _IS_CALL & (pl.col("status") == "error") & pl.col("call_id").is_null()
    # A user may say the same again, and a history that is cut short or kept by the provider does not show that.
    turn_ended = (_SAID != "") & (pl.col("calls") == "[]")
    frame = frame.with_columns(
        follows_answer=pl.when("is_reply").then(turn_ended.fill_null(False)).forward_fill().shift().over(_AGENT),
        # Without an id, the error of a call cannot be told from the results beside it.
        follows_failure=pl.when(is_model | is_unnamed_failure).then(~is_model).forward_fill().shift().over(_AGENT),
        is_first=pl.col("row") == pl.when(is_model).then("row").min().over("run"),
    )
    result = pl.col(DATA + RESULTS) if DATA + RESULTS in frame.columns else pl.lit(None, pl.String)
    frame = frame.with_columns(has_results=(_IS_CALL & result.is_not_null()).any().over("run"))
    settled = frame.filter(_IS_CALL, result.is_not_null() | (pl.col("status") != "ok")).select("run", "call_id")
    of_speaker = pl.col(
        "run", "t0", "inside", "is_reply", "follows_answer", "follows_failure", "is_first", "has_results"
    )
    sent = frame.select(of_speaker.gather(pl.col("speaker")), "speaker", "sent").drop_nulls(["speaker", "sent"])
    sent = sent.with_columns(pl.col("sent").str.json_decode(_SENT)).explode("sent").unnest("sent").drop_nulls("text")
    if has_any(sent, "nth"):
        spoken = frame.drop_nulls("said").select("run", "t0", speaker="row", role=pl.lit("assistant"), text="said")
        sent = _without_history(sent, spoken, settled)
    # A sub-agent's prompt, and what another agent of a team said, are sent in the user's name too.
    agents = frame.filter(role="agent").select("run", author=pl.col("label").cast(pl.String), is_agent=True)
    sent = left_join(sent, agents.unique(), "run", "author")
    role = (
        pl.when(_ROLE == "user", pl.col("inside").is_not_null() | pl.col("is_agent"))
        .then(pl.lit("instructions"))
        .otherwise(_ROLE)
    )
    lists = sent.select(row="speaker", sent=pl.struct(role=role.cast(SPEAKER), text="text")).group_by("row").agg("sent")
    return left_join(frame.select("row"), lists, "row")["sent"]


def _without_history(sent: pl.DataFrame, spoken: pl.DataFrame, settled: pl.DataFrame) -> pl.DataFrame:
    """A message is new if its history holds it more often than the run has so far."""
    nth = pl.col("nth")
    rows = pl.concat([sent.with_columns(is_sent=True), spoken], how="diagonal")
    rows = rows.sort("t0", "speaker", maintain_order=True).with_columns(
        key=pl.struct("role", pl.col("text").str.strip_chars()).hash(), call_id=hashed(pl.col("call"))
    )
    rows = rows.with_columns(
        pl.when(nth == 0).then(pl.col("key").cum_count().over("speaker", "key")).otherwise(nth).alias("nth")
    )
    # A reply adds one to the count, and a history raises it to its own.
    replies = pl.col("is_sent").is_null().cum_sum().over("run", "key").cast(pl.Int64)
    rows = rows.with_columns(excess=(nth - replies).fill_null(0))
    is_new = pl.col("excess") > pl.col("excess").cum_max().shift(fill_value=0).clip(0).over("run", "key")
    is_repeated = pl.col("is_last") & pl.col("follows_answer") & pl.col("is_reply")
    rows = rows.filter("is_sent", nth.is_null() | is_new | is_repeated)
    # A call's own span says whether it succeeded. A history adds the results from before the run, or that spans lack.
    is_lacking = (pl.col("is_first") | ~pl.col("has_results")) & ~pl.col("follows_failure").fill_null(False)
    rows = rows.filter((_ROLE != "result") | is_lacking)
    return rows.join(settled, on=["run", "call_id"], how="anti", maintain_order="left")
