"""Two sets of runs in one diagram. Only significant changes are highlighted."""

from collections import defaultdict

from tracekit.analyses.changes import SIGNIFICANT, Changes, RateChange
from tracekit.render.diagram.model import DiagramModel, DiagramMove, DiagramState, Mark, assemble
from tracekit.render.diagram.observed import MOVE_CHECKS
from tracekit.render.diff_summary import measure_words, title, verdict_words
from tracekit.wording import percent


def of_changes(changes: Changes) -> DiagramModel:
    remarks: defaultdict[str | None, list[str]] = defaultdict(list)
    broken: defaultdict[tuple[str | None, str | None], list[RateChange]] = defaultdict(list)
    for rate in changes.rates:
        if rate.what in MOVE_CHECKS and rate.state is not None:
            broken[rate.source, rate.state].append(rate)
        elif rate.verdict in SIGNIFICANT:
            remarks[rate.state].append(_remark(f"{rate.what} {_shares(rate)}", rate.verdict))
    for measure in changes.measures:
        if measure.verdict in SIGNIFICANT:
            remarks[measure.state].append(_remark("{} {} to {}".format(*measure_words(measure)), measure.verdict))
    reached = {move.state for move in changes.moves}
    states = [_state(each, remarks[each.state], each.state in reached) for each in changes.visits]
    moves = [_move(each, broken[each.source, each.state]) for each in changes.moves]
    whole_run = [f"whole run: {each.lstrip('! ')}" for each in remarks[None]]
    notes = [title(changes), "shares of runs, old to new", *whole_run]
    return assemble(changes.verdict.capitalize(), states, moves, notes=notes)


def _state(visits: RateChange, remarks: list[str], declared: bool) -> DiagramState:
    marks: tuple[Mark, ...] = ("findings",) if any(each.startswith("!") for each in remarks) else ()
    captions = [_caption(visits)] if visits.is_notable else []
    if not declared:  # It is passed over, so no arrow has its figures.
        captions, marks = [_caption(visits), "not declared"], (*marks, "unknown")
    return DiagramState(visits.state or "", (*captions, *remarks), (*_presence(visits), *marks))


def _move(move: RateChange, findings: list[RateChange]) -> DiagramMove:
    captions, marks = [_caption(move)], _presence(move)
    for each in findings:
        # A finding that every such move has needs no figures of its own.
        same = (each.old, each.new) == (move.old, move.new)
        captions = [_shares(move)] if same and len(findings) == 1 else captions
        captions.append(f"{each.what}{'' if same else ' ' + _shares(each)}: {verdict_words(each)}")
        marks += ("illegal",) if each.verdict == "worse" else ()
    return DiagramMove(move.source, move.state, tuple(captions), marks, max(move.old.hits, move.new.hits))


def _presence(change: RateChange) -> tuple[Mark, ...]:
    return (change.presence,) if change.presence and change.verdict in SIGNIFICANT else ()


def _caption(change: RateChange) -> str:
    return _shares(change) + (f" ({verdict_words(change)})" if change.is_notable else "")


def _shares(change: RateChange) -> str:
    return " to ".join(dict.fromkeys([percent(change.old.share), percent(change.new.share)]))


def _remark(words: str, verdict: str) -> str:
    return f"! {words} (WORSE)" if verdict == "worse" else f"{words} ({verdict})"
