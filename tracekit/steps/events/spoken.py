"""The conversation in events: their own fields, and the message lines of a guard's record."""

import polars as pl

from tracekit.conditions.names import HEARD, SAID, SAID_NEXT
from tracekit.steps.activities import DATA
from tracekit.steps.conversation import REPLY, SENT, SPOKEN, new_user_text, one_message

_BEGINS = ["state", "start", "tool"]
_OF_A_RECORD = {"speaker": pl.String, "text": pl.String, "ends_step": pl.Boolean}


def with_spoken(events: pl.DataFrame) -> pl.DataFrame:
    """`events` are in order within their runs, and starts and ends are still apart."""
    if DATA + SAID not in events.columns:
        return events
    absent = {name: pl.lit(None, kind) for name, kind in _OF_A_RECORD.items() if name not in events.columns}
    speaker, text, own, row = pl.col("speaker"), pl.col("text"), pl.col(DATA + SAID), pl.int_range(pl.len())
    is_line, is_reply, begins = speaker.is_not_null(), speaker == "assistant", pl.col("kind").is_in(_BEGINS)
    events = events.with_columns(**absent).with_columns(row=row)
    events = events.with_columns(
        pl.when(is_reply).then(text.fill_null("")).otherwise(own).alias(SPOKEN),
        latest=pl.when(is_line | pl.col("ends_step")).then("row").forward_fill().over("run"),
        has_lines=is_line.cum_max().over("run"),
    )
    reply = pl.when(is_reply.gather("latest"), own.is_null(), begins | is_reply).then("latest")
    # The row after the last stands for a reply with no text.
    place = pl.when(own.is_not_null()).then("row").when(begins, "has_lines").then(reply.fill_null(pl.len()))
    columns = {REPLY: reply, DATA + SAID: place}
    if DATA + SAID_NEXT in events.columns:
        following = pl.when(pl.col(SPOKEN) != "").then("row").shift(-1).backward_fill().over("run")
        columns[DATA + SAID_NEXT] = pl.when(begins).then(following)
    if DATA + HEARD in events.columns:
        sent = pl.when(~is_line).then(new_user_text()).when(~is_reply).then(text)
        columns[SENT] = one_message(speaker.fill_null("user"), sent)
    events = events.with_columns(**columns).drop("row", "latest", "has_lines", *_OF_A_RECORD)
    # Texts are gathered last, so that the steps which share one do not copy it.
    texts = events[SPOKEN].extend_constant("", 1).rechunk()
    names = [name for name in (DATA + SAID, DATA + SAID_NEXT) if name in columns]
    return events.with_columns(texts.gather(events[name]).alias(name) for name in names)
