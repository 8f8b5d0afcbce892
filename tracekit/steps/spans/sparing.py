"""When the recommended checks can do without the models' messages, which take longer to parse than all the rest.

A batch's messages are spared if none of its calls looks doubtful. If the checks then find something that a message
could explain, or an argument that only a message could, the input is read again with all of them.
"""

import polars as pl

from tracekit.checks.registry import OPTIONAL_CHECKS
from tracekit.conditions.names import HEARD, LOST

_SIGN = "|".join(check.sign for check in OPTIONAL_CHECKS.values() if check.sign)
_EXPLAINED = [name for name, check in OPTIONAL_CHECKS.items() if {HEARD, LOST} & set(check.reads)]


def looks_doubtful(spans: pl.DataFrame) -> bool:
    calls = spans.select("role", "trace", "label", "@args", "@result").filter(role="tool").drop("role")
    is_repeated = calls.drop_nulls().is_duplicated().any()
    return is_repeated or calls["@args"].str.contains(_SIGN).any()


def needs_messages(arguments: pl.Series, findings: pl.DataFrame) -> bool:
    return arguments.str.contains(_SIGN).any() or findings["check"].is_in(_EXPLAINED).any()
