"""Restate, from 1.7: a span for each attempt at an invocation, whose events tell of its `ctx.run` steps."""

from tracekit.steps.dialects.dialect import SPAN_NAME, At, Dialect, Journal, Like, Marks, Role

_EVENT = "restate.invocation.lifecycle."
_INVOCATION = "restate.invocation.id"
_TYPE = "restate.journal.command.type"
_BEGINS: Marks = {SPAN_NAME: _EVENT + "new_command", _TYPE: "Command/Run"}

RESTATE = Dialect(
    "Restate",
    roles=[
        Role("node", _BEGINS, [At("restate.journal.command.name", pattern="^(.+)$"), At(_TYPE, pattern="/(.+)$")]),
        # The spans above the attempts end at once, so only this one knows the outcome.
        Role("workflow", {_INVOCATION: True, SPAN_NAME: Like("^invocation-end ")}, ["restate.invocation.target"]),
    ],
    span_events=r"restate\.invocation\.lifecycle\.(new_command|run_ended)$",
    journals=[
        Journal(
            attempt={_INVOCATION: True, SPAN_NAME: Like("^invocation-attempt ")},
            begins=_BEGINS,
            ends={SPAN_NAME: _EVENT + "run_ended"},
            position=At("restate.journal.notification.id", pattern=r"(\d+)$"),
        )
    ],
)
