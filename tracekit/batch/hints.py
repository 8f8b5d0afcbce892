"""A rule sees one move, so it may call a state skipped that ran elsewhere in the run. The whole run corrects that."""

import polars as pl

from tracekit.checks import illegal_start, illegal_transition

_HELP = pl.col("help")
_SKIPPED, _RAN = " (was|were) skipped$", " ran, but did not end just before this step"
_IS_MISPLACED = pl.col("check").is_in([illegal_start.CHECK.name, illegal_transition.CHECK.name])
BLAMES_ORDER = _IS_MISPLACED & _HELP.str.contains(f"{_SKIPPED}|{_RAN}$")


def without_false_skips(findings: pl.DataFrame, steps: pl.DataFrame) -> pl.DataFrame:
    doubtful = findings.with_row_index("at").filter(_IS_MISPLACED, _HELP.str.contains(_SKIPPED))
    if doubtful.is_empty():
        return findings
    names = _HELP.str.replace(_SKIPPED, "").str.replace_all(" and ", ", ").str.split(", ")
    named = doubtful.select("at", pl.col("run").cast(steps.schema["run"]), state=names).explode("state")
    visits = steps.select("run", "state").filter(
        pl.col("run").to_physical().is_in(named["run"].to_physical().implode())
    )
    ran = named.join(visits.unique().cast({"state": pl.String}), on=["run", "state"], how="semi")
    hints = ran.group_by("at").agg(help=pl.col("state").sort().str.join(", ") + _RAN)
    return findings.with_columns(findings["help"].clone().scatter(hints["at"], hints["help"]))
