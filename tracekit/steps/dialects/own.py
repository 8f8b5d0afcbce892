"""Our own attributes, for formats that say outright what a span is. The span's name is then its label."""

from typing import get_args

from tracekit.steps.dialects.dialect import CUT_SHORT, SPAN_NAME, Dialect, Kind, Role

OWN = Dialect(
    "tracekit",
    roles=[Role(kind, {"tracekit.role": kind}) for kind in get_args(Kind)],
    remarks=[{"tracekit.check": True}, {SPAN_NAME: "tracekit.run", "tracekit.run": True}],
    refused=["tracekit.refused"],
    refused_by=["tracekit.check"],
    interrupted=[{"tracekit.interrupted": "true"}],
    attempt=["tracekit.attempt"],
    call_id=["tracekit.visit"],
    history=["tracekit.history"],
    copied=["tracekit.copied"],
    continued_in=["tracekit.continued_in"],
    link=["tracekit.link"],
    batch=["tracekit.batch"],
    args=["tracekit.args"],
    whole_args=[{"tracekit.whole_args": True}],
    result=["tracekit.result"],
    score=["tracekit.score"],
    task=["tracekit.task"],
    asked=["tracekit.asked"],
    lost=["tracekit.lost"],
    limit=["tracekit.limit"],
    ended=["tracekit.ended"],
    out_of_tokens=[{"tracekit.stop_reason": CUT_SHORT}],
    schema=["tracekit.schema"],
    final=[{"tracekit.role": "model"}],
)
