"""What was said in a run, as one frame of messages, and how much of it each activity had heard."""

from collections.abc import Collection

import polars as pl

from tracekit.conditions.names import HEARD, RESULTS, SAID, SAID_NEXT
from tracekit.frames import Dtype, hashed
from tracekit.model import MILLISECOND
from tracekit.read.batches import Kind
from tracekit.rules.paths import field_of
from tracekit.steps.activities import DATA, NAME, OWN_PATHS, RUN, run_code

USER_TEXT = "user.text"
CONVERSATION = (HEARD, SAID, SAID_NEXT, RESULTS)
SPEAKER = pl.Enum(["instructions", "user", "assistant", "result"])
_MESSAGES: dict[str, Dtype] = {"run": RUN, "role": SPEAKER, "text": pl.String, "actor": NAME}

# Activities have these columns until `with_heard` has read them. Being data, they follow an activity that is joined.
SENT = DATA + "?sent"  # A list of the `role` and `text` of the messages that came just before it.
SPOKEN = DATA + "?spoken"  # What the agent said in it.
REPLY = DATA + "?reply"  # What a model's reply shares with the calls that it asked for.
OWN_USER_TEXT = DATA + "?user"  # Its own field `user.text`.
STORED = DATA + "?stored"  # All the messages of its run, from a converted table, whose steps have `HEARD` already.


def needs_conversation(data: Collection[str]) -> bool:
    return any(path in data for path in (HEARD, SAID, SAID_NEXT))


def source_paths(data: Collection[str]) -> dict[str, str]:
    """The columns that the conversation is made from, and the field of an event or span that each begins as."""
    paths = {path: path for path in CONVERSATION if path in data}
    paths |= {SAID: "assistant.text"} if needs_conversation(data) else {}
    paths |= {OWN_USER_TEXT.removeprefix(DATA): USER_TEXT} if HEARD in data else {}
    return paths | ({RESULTS: "result"} if HEARD in data and RESULTS in data else {})


def source_fields(data: Collection[str]) -> list[str]:
    return [*(field_of(path) for path in data if path not in OWN_PATHS), *source_paths(data).values()]


def one_message(role: pl.Expr, text: pl.Expr) -> pl.Expr:
    """A value for `SENT`."""
    return pl.when(text.is_not_null()).then(pl.concat_list(pl.struct(role=role.cast(SPEAKER), text=text)))


def new_user_text() -> pl.Expr:
    """`OWN_USER_TEXT` where it changes, for rows in order."""
    key = hashed(pl.col(OWN_USER_TEXT))
    return pl.when(key.ne_missing(key.forward_fill().shift().over("run"))).then(OWN_USER_TEXT)


def with_heard(activities: pl.DataFrame, kind: Kind) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The activities with the values of `HEARD`, and their runs' messages."""
    messages = pl.DataFrame(schema=_MESSAGES)
    if STORED in activities.columns:
        stored = activities.select("run", message=STORED).drop_nulls().explode("message").unnest("message")
        messages = stored.with_columns(pl.col("role").cast(SPEAKER, strict=False)).drop_nulls()
        messages = messages.with_columns(actor=pl.lit(None, NAME))
    elif SENT in activities.columns:
        timeline = _timeline(activities.with_row_index("row"), kind)
        messages = timeline.drop_nulls(["run", "role"]).select(*_MESSAGES)
        counted = timeline.with_columns(heard=pl.col("role").is_not_null().cum_sum().over("run"))
        own = pl.lit(counted.filter(pl.col("role").is_null()).sort("row")["heard"])
        heard = pl.when(pl.col(REPLY).is_null()).then("own").otherwise(pl.col("own").min().over("run", REPLY))
        activities = activities.with_columns(own=own).with_columns(heard.cast(pl.String).alias(DATA + HEARD))
        activities = activities.drop("own")
    if DATA + RESULTS in activities.columns:
        activities = activities.with_columns(pl.lit(None, pl.String).alias(DATA + RESULTS))
    return activities.drop(SENT, SPOKEN, REPLY, OWN_USER_TEXT, STORED, strict=False), messages


def _timeline(frame: pl.DataFrame, kind: Kind) -> pl.DataFrame:
    """The messages in order, and among them a row with no role for the start of each activity."""
    role, t0, t1 = pl.col("role"), pl.col("t0"), pl.col("t1")

    def rows(at: pl.Expr, speaker: str | None, text: pl.Expr) -> pl.DataFrame:
        return frame.select("run", "row", "actor", at=at, role=pl.lit(speaker, SPEAKER), text=text)

    # An agent's own span has the messages that it never answered.
    sent = frame.select("run", "row", "actor", at=pl.when(role == "agent").then(t1).otherwise(t0), sent=SENT)
    parts = [
        sent.drop_nulls("sent").explode("sent").unnest("sent").drop_nulls("role"),
        rows(t0, None, pl.lit(None, pl.String)),
        rows(pl.when(role == "model").then(t1).otherwise(t0), "assistant", pl.col(SPOKEN)),
    ]
    if DATA + RESULTS in frame.columns:
        # Beside a model, a node returns the graph's state, which holds what the model made up.
        is_call = (role == "tool") | ((role == "node") & ~(role == "model").any().over("run"))
        succeeded = (pl.col("status") == "ok") & (is_call if kind == "spans" else role.is_not_null())
        # Clocks round, so a call can seem to end just after the next one began.
        slack = pl.when("guarded").then(0).otherwise(((t1 - t0) // 4).clip(0, MILLISECOND))
        parts.append(rows(t1 - slack, "result", pl.when(succeeded).then(DATA + RESULTS)))
    timeline = pl.concat(part.filter(role.is_null() | (pl.col("text") != "")) for part in parts)
    return timeline.sort(run_code, "at", "row", maintain_order=True)
