"""Values that rules may read and that outputs hold only with `--content`, and runs that were converted without them."""

from collections.abc import Iterable

import polars as pl

from tracekit.batch.findings import breach_rows, finding_rows
from tracekit.checks import not_recorded
from tracekit.checks.registry import data_paths
from tracekit.checks.rule import Breach
from tracekit.conditions.names import ARGS_GAP, CONVERSATION, HEARD, LIMIT, LOST
from tracekit.rules.machine import Machine
from tracekit.rules.paths import field_of
from tracekit.rules.readings import readings
from tracekit.steps.activities import DATA, data_columns
from tracekit.steps.conversation import USER_TEXT
from tracekit.steps.converted import KEPT
from tracekit.steps.select import Steps
from tracekit.wording import listing

# A missing value can make these checks fire, as with `result is not null`.
_OF_VALUES = ("guard-failed", "broken-rule", "missing-field", not_recorded.CHECK.name)
_WHOLE = {"args": "whole arguments", "result": "whole results", USER_TEXT: "the user's messages"}
WITHHELD = "rules that read them cannot be judged"


def is_pseudo(path: str) -> bool:
    """Whether a reader makes the value up for the rules, so that it is no field of the trace."""
    return field_of(path).startswith("?")


def is_private(path: str) -> bool:
    is_text = is_pseudo(path) and path not in (ARGS_GAP, LIMIT, LOST)
    return field_of(path) in _WHOLE or field_of(path) in CONVERSATION or is_text


def storable_columns(frame: pl.DataFrame, content: bool) -> list[str]:
    """The data columns that a converted table may hold."""
    return [name for name in data_columns(frame) if content or not is_private(name.removeprefix(DATA))]


def shown_columns(frame: pl.DataFrame, content: bool) -> list[str]:
    """The data columns that any output may hold."""
    return [name for name in storable_columns(frame, content) if not is_pseudo(name.removeprefix(DATA))]


def private_fields(rules: Machine) -> list[str]:
    """A field that is named like a part of the conversation is always read beside that part, which stands for it."""
    fields = dict.fromkeys(field_of(path) for path in data_paths(rules) if is_private(path))
    return [field for field in fields if field not in CONVERSATION]


def with_withheld(findings: pl.DataFrame, selected: Steps, rules: Machine) -> pl.DataFrame:
    """A run whose table lacks what the rules read gets `not-recorded`, in place of the findings that rest on it."""
    if selected.kind != "steps" or not (needed := private_fields(rules)):
        return findings
    for (kept,), runs in _with_stored(selected.runs, selected).group_by("kept", maintain_order=True):
        if lacking := [field for field in needed if field not in str(kept).split()]:
            findings = _not_judged(findings, runs, lacking, rules)
    return findings


def with_kept(runs: pl.DataFrame, selected: Steps, paths: Iterable[str]) -> pl.DataFrame:
    """With `messages`, and `kept`: the private fields among the paths that a new table has, if its source did."""
    fields = sorted({field_of(path) for path in paths if is_private(path)})
    messages = selected.messages if HEARD in fields else selected.messages.clear()
    said = messages.group_by("run").agg(messages=pl.struct(pl.col("role").cast(pl.String), "text"))
    runs = runs.join(said, on="run", how="left", maintain_order="left")
    if selected.kind != "steps":
        return runs.with_columns(kept=pl.lit(" ".join(fields)))
    both = pl.col("kept").str.split(" ").list.filter(pl.element().is_in(fields))
    return _with_stored(runs, selected).with_columns(both.list.join(" "))


def _with_stored(runs: pl.DataFrame, selected: Steps) -> pl.DataFrame:
    """A table that does not say what it `kept` is from a version that kept all that its rules read."""
    kept = pl.col(DATA + KEPT)
    # The parts of a run from several tables each number their own messages, so they make no one conversation.
    shared = pl.when(kept.count() > 1).then(kept.min().str.replace_all(r"\?\S+", "")).otherwise(kept.min())
    said = selected.activities.group_by("run").agg(kept=shared.fill_null(" ".join(_WHOLE)))
    return runs.join(said, on="run", how="left", maintain_order="left")


def _not_judged(findings: pl.DataFrame, runs: pl.DataFrame, lacking: list[str], rules: Machine) -> pl.DataFrame:
    blind = [
        each
        for inner in rules.family
        for each in readings(inner)
        if any(field_of(path) in lacking for path in each.paths(inner))
    ]
    rests_on_it = pl.any_horizontal(
        False,
        *(
            pl.col("rule_name") == str(each.rule_name)
            if each.rule_name
            else (pl.col("rule_file") == str(each.condition.place.file))
            & pl.col("rule_line").eq_missing(each.condition.place.line)
            & pl.col("check").is_in(_OF_VALUES)
            for each in blind
        ),
    ).fill_null(False)
    findings = findings.filter(~(rests_on_it & pl.col("run").is_in(runs["run"].cast(pl.String).implode())))
    if (severity := rules.severity(not_recorded.CHECK.name)) == "off":
        return findings
    what = listing(dict.fromkeys(_WHOLE.get(field, "the conversation") for field in lacking), "or")
    breach = Breach(
        not_recorded.CHECK,
        f"Not recorded: this run was converted without {what}",
        "lint the traces themselves, or convert them again with --content",
        WITHHELD,
        blind[0].condition.place if blind else rules.keys.place,
    )
    rows = runs.select("run", "file", "line", severity=pl.lit(severity)).join(breach_rows([breach]), how="cross")
    return pl.concat([findings, finding_rows(rows)])
