"""Learnt rules as YAML to edit: one choice to a line, so that a `#` takes it out or puts it back."""

import json
import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import NamedTuple

from tracekit.analyses.learning.draft import Draft, LearntMove, LearntState
from tracekit.rules.keys import FORMAT_VERSION, Trace
from tracekit.wording import count, percent

_PLAIN = re.compile(r"[A-Za-z_][\w./-]*(?: [\w./-]+)*", re.ASCII)
# Words that some YAML readers take for something other than text.
_RESERVED = ("y", "n", "yes", "no", "on", "off", "true", "false", "null")
_WIDEST = 48


class _YamlLine(NamedTuple):
    depth: int
    text: str
    remark: str = ""
    kept: bool = True


def learned_yaml(draft: Draft) -> str:
    flow = draft.flow
    sections = [[_YamlLine(0, f"version: {FORMAT_VERSION}")], list(_trace(draft.trace))]
    if not draft.is_policy:
        sections += [
            [_YamlLine(0, "initial:"), *_moves(1, flow.initial, "run")],
            [_YamlLine(0, "final:" if flow.final else "final: []"), *map(_ending, flow.final)],
            [_YamlLine(0, "transitions:"), *(line for learnt in flow.states for line in _row(learnt))],
        ]
    if states := [line for learnt in flow.states for line in _entries(learnt, draft)]:
        sections.append([_YamlLine(0, "states:", kept=any(line.kept for line in states)), *states])
    # Each move of an endless loop is legal, so only a limit can find one.
    sections.append([_YamlLine(0, f"limits: {{steps: {draft.longest * 2}}}", "twice the longest run, to find loops")])
    if draft.warnings:
        lowered = (_YamlLine(1, f"{name}: warning", count(found, "finding")) for name, found in draft.warnings.items())
        sections.append([_YamlLine(0, "checks:", "these runs would not pass with them as errors"), *lowered])
    return _header(draft) + "\n\n".join(map(_aligned, sections)) + "\n"


def _header(draft: Draft) -> str:
    source = f"{count(draft.runs, 'run')}, {count(draft.steps, 'step')}"
    lines = [f"Learnt from {source}. This is what happened: edit it to say what should."]
    share = f"{draft.min_share * 100:g}%"
    if draft.is_policy:
        held = f"all but under {share} of the runs" if draft.min_share else "every run"
        lines.append(f"Any order is legal, except for `requires`: what succeeded first in {held} with that state.")
    elif draft.min_share:
        lines.append(f"Moves under {share} of the ways out of a state are comments, so `tracekit lint` reports them.")
        lines.append("To allow one, take away its `#`, and those of any state that only it leads to.")
    return "".join(f"# {line}\n" for line in lines)


def _trace(trace: Trace) -> Iterator[_YamlLine]:
    yield _YamlLine(0, "trace:")
    values = {
        "level": trace.level,
        "run": trace.run,
        "repeats": trace.repeats if trace.repeats != "keep" else None,
        "time_format": trace.time_format,
        "error_when": trace.error_when.source if trace.error_when else None,
        "score": trace.score,
        "task": trace.task,
        "pass_score": str(trace.pass_score) if "pass_score" in trace.places else None,
    }
    yield from (_YamlLine(1, f"{key}: {_quoted(value)}") for key, value in values.items() if value is not None)
    if trace.edge is not None:
        yield _YamlLine(1, f"edge: {_time(trace.edge)}")
    for key, names in (("ignore", trace.ignore), ("ok_status", trace.ok_status)):
        if names:
            yield _YamlLine(1, f"{key}: [{', '.join(map(_quoted, names))}]")
    for key, pairs in (("rename", trace.rename), ("fields", trace.fields)):
        if pairs:
            yield _YamlLine(1, f"{key}:")
            yield from (_YamlLine(2, f"{_quoted(old)}: {_quoted(new)}") for old, new in pairs.items())


def _time(nanoseconds: int) -> str:
    for unit, seconds in (("h", 3600), ("m", 60)):
        if nanoseconds and nanoseconds % (seconds * 10**9) == 0:
            return f"{nanoseconds // (seconds * 10**9)}{unit}"
    return f"{Decimal(nanoseconds) / 10**9:f}s"


def _moves(depth: int, moves: Sequence[LearntMove], noun: str) -> Iterator[_YamlLine]:
    for move in moves:
        remark = f"{count(move.count, noun)}, {percent(move.count / move.total)}"
        yield _YamlLine(depth, f"- {_quoted(move.state)}", f"{remark}; {move.why}" if move.why else remark, move.kept)


def _ending(move: LearntMove) -> _YamlLine:
    seen = f"{count(move.count, 'run')}, {percent(move.count / move.total)} of its ways out" if move.count else ""
    return _YamlLine(1, f"- {_quoted(move.state)}", "; ".join(filter(None, [seen, move.why])), move.kept)


def _row(learnt: LearntState) -> Iterator[_YamlLine]:
    remark = "a group; see `states`" if learnt.group else count(learnt.visits, "visit")
    remark += "" if learnt.kept else "; only rare moves lead here"
    yield _YamlLine(1, f"{_quoted(learnt.name)}:{'' if learnt.moves else ' []'}", remark, learnt.kept)
    yield from _moves(2, learnt.moves, "time")


def _entries(learnt: LearntState, draft: Draft) -> Iterator[_YamlLine]:
    if group := learnt.group:
        how = "at the same time" if group.overlaps else "in any order"
        remark = f"seen {how}; all succeeded in {group.complete:,} of {count(group.visits, 'stay')}"
        kind = _YamlLine(2, "all_of:" if group.needs_all else "any_of:", remark)
        members = (_YamlLine(3, f"- {_quoted(member)}") for member in group.members)
        yield from _entry(learnt.name, [kind, *members], learnt.kept)
    for state in group.members if group else [learnt.name]:
        lines = []
        if state in draft.aliases:
            condition = "name = '{}'".format(draft.aliases[state].replace("'", "''"))
            lines.append(_YamlLine(2, f"match: {_quoted(condition)}", "a state cannot have this name"))
        for key, moves, noun in (("requires", learnt.requires, "run"), ("on_error", learnt.on_error, "time")):
            if moves:
                lines += [_YamlLine(2, f"{key}:"), *_moves(3, moves, noun)]
        if tries := draft.retries.get(state):
            remark = f"the most seen; retried in {count(tries.runs, 'run')}"
            remark += f", with a median of {tries.usual:,}" if tries.usual < tries.most else ""
            lines.append(_YamlLine(2, f"max_retries: {tries.most}", remark))
        if lines:
            yield from _entry(state, lines, learnt.kept)


def _entry(name: str, lines: list[_YamlLine], kept: bool) -> Iterator[_YamlLine]:
    yield _YamlLine(1, f"{_quoted(name)}:", kept=kept)
    yield from (line._replace(kept=kept and line.kept) for line in lines)


def _aligned(lines: Sequence[_YamlLine]) -> str:
    texts = ["  " * line.depth + ("" if line.kept else "# ") + line.text for line in lines]
    width = max((len(text) for text in texts if len(text) <= _WIDEST), default=0)
    return "\n".join(
        f"{text:{width}}  # {line.remark}" if line.remark else text for text, line in zip(texts, lines, strict=True)
    )


def _quoted(name: str) -> str:
    """Always on one line, so that it is as safe in a comment as outside."""
    if _PLAIN.fullmatch(name) and name.lower() not in _RESERVED:
        return str(name)
    text = json.dumps(name, ensure_ascii=False)
    return "".join(each if each.isprintable() else each.encode("unicode_escape").decode() for each in text)
