"""The output of `show --against`."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl

from tracekit.analyses.divergence import ComparedStep, StepPair
from tracekit.render.formatting import graded
from tracekit.render.json_output import document
from tracekit.render.show import finding_line
from tracekit.render.style import Style, short_id, width
from tracekit.results.results import Results
from tracekit.results.tables import findings_at_steps
from tracekit.values import as_text, canonical, parsed
from tracekit.wording import clipped, count

_MARKS = {None: " ", "extra": "<", "missing": ">", "state": "|", "args": "~", "status": "|"}
_STATUSES = {"error": "failed", "interrupted": "waiting"}
_LONGEST_VALUE = 200
_INDENT = 7


def side_by_side_json(results: Results, run: str, against: str, pairs: Sequence[StepPair], content: bool) -> str:
    def side(step: ComparedStep | None) -> dict[str, object] | None:
        return step and {key: value for key, value in step._asdict().items() if content or key != "args"}

    rows = [{"run": side(pair.run), "against": side(pair.against), "difference": pair.difference} for pair in pairs]
    return document(
        run=_facts(results, run),
        against=_facts(results, against),
        first_difference=next((row for row in rows if row["difference"]), None),
        alignment=rows,
    )


def side_by_side(
    results: Results, run: str, against: str, pairs: Sequence[StepPair], content: bool, style: Style
) -> str:
    names = _short_names(run, against)
    lefts = [_cell(pair.run) for pair in pairs]
    size = max(map(width, [names[0], *lefts]))

    def line(left: str, mark: str, right: str, role: str) -> str:
        return f"{style(left, role)}{' ' * (size - width(left))}  {mark}  {style(right, role)}".rstrip()

    lines = [style(_head(results, run)), style(_head(results, against)), "", line(names[0], " ", names[1], "bold")]
    mine, theirs = _finding_lines(results, run, "<", style), _finding_lines(results, against, ">", style)
    for left, pair in zip(lefts, pairs, strict=True):
        lines.append(line(left, _MARKS[pair.difference], _cell(pair.against), "warning" if pair.difference else ""))
        lines += [style(" " * _INDENT + each, "dim") for each in _argument_lines(pair)]
        lines += (mine[pair.run.step] if pair.run else []) + (theirs[pair.against.step] if pair.against else [])
    lines += mine[None] + theirs[None]
    return "\n".join([*lines, "", style(_conclusion(pairs, *names, content), "bold")])


def _finding_lines(results: Results, run: str, mark: str, style: Style) -> defaultdict[int | None, list[str]]:
    """A run's findings by their step. Those about the whole run are under None."""
    lines = defaultdict(list)
    for finding in findings_at_steps(results.findings, pl.DataFrame({"run": [run]})).rows(named=True):
        lines[finding["step"]].append(finding_line(finding, _INDENT, style, mark))
    return lines


def _short_names(run: str, against: str) -> tuple[str, str]:
    """Ids of the form `FILE#NAME` lose the file if they share it, or else the folder."""
    file, folder = run[: run.rfind("#") + 1], run[: run.rfind("/", 0, run.rfind("#") + 1) + 1]
    shared = next((len(each) for each in (file, folder) if against.startswith(each)), 0)
    return short_id(run[shared:] or run), short_id(against[shared:] or against)


def _facts(results: Results, run: str) -> dict[str, Any]:
    own = results.main.runs.filter(pl.col("run").cast(pl.String) == run)
    return own.select("run", "outcome", "task", "score", "passed").row(0, named=True)


def _head(results: Results, run: str) -> str:
    facts = _facts(results, run)
    task = "" if facts["task"] is None else f"task {facts['task']}"
    return f"run {run}  " + ", ".join(filter(None, [facts["outcome"], graded(facts["score"], facts["passed"]), task]))


def _name(step: ComparedStep) -> str:
    return clipped(step.state, 48) + (f" ({_STATUSES[step.status]})" if step.status in _STATUSES else "")


def _cell(step: ComparedStep | None) -> str:
    return f"{step.step:>3} {_name(step)}" if step else ""


def _argument_lines(pair: StepPair) -> Iterator[str]:
    """For two calls of one state, only the arguments that differ."""
    if pair.difference is None:
        return
    sides = [{} if step is None or step.args is None else _arguments(step.args) for step in pair]
    for key in dict.fromkeys([*sides[0], *sides[1]]):
        mine, theirs = (side.get(key) for side in sides)
        if canonical(mine) != canonical(theirs) or pair.difference == "state":
            # Long values often differ only near their end.
            same = next((at for at, (a, b) in enumerate(zip(mine or "", theirs or "", strict=False)) if a != b), 0)
            start = same - _LONGEST_VALUE // 4 if same > _LONGEST_VALUE * 3 // 4 else 0
            for mark, value in (("<", mine), (">", theirs)):
                if value is not None:
                    yield f"{mark} {key} = {'...' * bool(start)}{clipped(value[start:], _LONGEST_VALUE)}"


def _arguments(text: str) -> dict[str, str]:
    value = parsed(text)
    if not isinstance(value, dict):
        return {"args": text}
    return {f"args.{key}": "null" if each is None else as_text(each) or '""' for key, each in value.items()}


def _conclusion(pairs: Sequence[StepPair], run: str, against: str, content: bool) -> str:
    same = next((at for at, pair in enumerate(pairs) if pair.difference), None)
    if same is None:
        if not content:
            return "The runs take the same steps. --content compares their arguments too."
        recorded = any(step and step.args is not None for pair in pairs for step in pair)
        return "The runs take the same steps" + (
            ", with the same arguments." if recorded else ". No step records arguments."
        )
    mine, theirs = pair = pairs[same]
    if mine is None or theirs is None:
        what = f"only {run if mine else against} has {_name(next(filter(None, pair)))}"
    elif pair.difference == "args":
        what = f"{clipped(mine.state, 48)} has other arguments"
    else:
        what = f"{run} has {_name(mine)}, and {against} has {_name(theirs)}"
    after = f", after {count(same, 'equal step')}" if same else ""
    return f"The runs part at step {next(filter(None, pair)).step}{after}: {what}."
