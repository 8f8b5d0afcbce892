"""The stories of the chosen runs as JSON for the page's script, within a fixed number of bytes.

The types are in story.js. A text or a value that occurs more than once is stored once, and named by its position.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from hashlib import blake2b
from itertools import groupby
from typing import NamedTuple

import polars as pl

from tracekit.analyses.divergence import ComparedStep
from tracekit.model import MILLISECOND
from tracekit.render.report.filters import LONGEST_NAME
from tracekit.results.layer import LABEL
from tracekit.results.results import Results
from tracekit.results.story import Entry, Gap, Row, StoryCall, StoryMessage, eventful_steps, outline, stories
from tracekit.results.tables import findings_at_steps
from tracekit.values import encode
from tracekit.wording import clipped, count

_MAX_BYTES = 7_000_000
_FIRST_STEPS, _LAST_STEPS, _NEAR_FINDING = 300, 100, 2
_FIRST_OTHERS, _LAST_OTHERS = 1000, 200  # Messages, and calls inside steps.
_MAX_FINDINGS = 50
_LONGEST_FINDING = 2000
# The texts of one run are cut to one length: the greatest of these at which they fit in the run's share.
_LENGTHS = (50_000, 20_000, 8000, 3000, 1000, 400, 150)
_LEAST_SHARE, _GREATEST_SHARE = 100_000, 1_000_000
_MAX_FIELDS = 2000
_LINE = 10  # About what a field takes beside its label and text.


class Timelines(NamedTuple):
    runs: pl.DataFrame
    """The `run` of each that fits. The page lists only these."""
    json: str


class _Shared:
    """The JSON of each distinct text and value."""

    def __init__(self) -> None:
        self.positions: dict[bytes, int] = {}
        self.size = 0

    def add(self, value: object) -> int:
        if (encoded := _encoded(value)) not in self.positions:
            self.positions[encoded] = len(self.positions)
            self.size += len(encoded) + 1
        return self.positions[encoded]


def timelines(results: Results, chosen: pl.DataFrame, content: bool, command: str | None) -> Timelines:
    """`command` is the `tracekit show` that reads the same input, if the report was made by a command."""
    findings = findings_at_steps(results.findings, chosen).with_columns(check=LABEL, found=pl.len().over("run"))
    # Errors come first, so that warnings never crowd them out.
    rank = pl.struct(pl.col("severity") != "error", pl.int_range(pl.len())).rank("ordinal").over("run")
    findings = findings.filter(rank <= _MAX_FINDINGS)
    found = defaultdict(list, findings.rows_by_key("run", named=True))
    kept = eventful_steps(chosen, findings, _FIRST_STEPS, _LAST_STEPS, _NEAR_FINDING, _MAX_FINDINGS)
    facts = chosen.with_columns(
        began=pl.col("start").cast(pl.Int64), start=pl.col("start").dt.strftime("%Y-%m-%d %H:%M:%S UTC")
    )
    shared, fitting, size, used = _Shared(), dict[str, bytes](), 0, 0
    share = min(max(_MAX_BYTES // (2 * len(chosen) or 1), _LEAST_SHARE), _GREATEST_SHARE)
    told = stories(results, chosen["run"], private=content, kept=kept)
    for run, (name, story) in zip(facts.iter_rows(named=True), told, strict=True):
        encoded = _encoded(_run(run, list(_shortened(story)), found[name], share, shared))
        if (size := size + len(encoded) + 1) + shared.size > _MAX_BYTES and fitting:
            break
        fitting[name], used = encoded, len(shared.positions)
    parts = _encoded(content), _encoded(command), b",".join(list(shared.positions)[:used]), b",".join(fitting.values())
    json = b'{"content":%b,"command":%b,"shared":[%b],"runs":[%b]}' % parts
    return Timelines(pl.DataFrame({"run": list(fitting)}, {"run": pl.String}), json.decode())


def _encoded(value: object) -> bytes:
    # Inside a script element only `<` can begin markup.
    return encode(value).replace(b"<", b"\\u003c")


def _present(**members: object) -> dict[str, object]:
    return {name: value for name, value in members.items() if value is not None}


def _run(
    run: Row, story: Sequence[Entry | int], findings: Sequence[Row], share: int, shared: _Shared
) -> dict[str, object]:
    calls = [entry for entry in story if isinstance(entry, StoryCall)]
    sizes = [len(entry.text) for entry in story if isinstance(entry, StoryMessage)]
    sizes += [len(text) for call in calls for text in call.values.values()]
    fitting = (most for most in _LENGTHS if sum(min(size, most) for size in sizes) <= share)
    longest = next(fitting, _LENGTHS[-1])
    places = _places_in_waves(calls)

    def packed(entry: Entry | int) -> dict[str, object]:
        if isinstance(entry, StoryCall):
            return _call(entry, run["began"], places.get(entry.step), longest, shared)
        if isinstance(entry, StoryMessage):
            text = shared.add(_passage("", entry.text.strip(), longest, opens_json=entry.role == "assistant"))
            return _present(role=entry.role, text=text, actor=entry.actor and entry.actor[:LONGEST_NAME])
        return {
            "gap": count(entry.steps, "step")
            if isinstance(entry, Gap)
            else count(entry, "message or call", "messages and calls")
        }

    return _present(
        run=run["run"],
        start=run["start"],
        score=run["score"],
        entries=list(map(packed, story)),
        findings=[_finding(finding, shared) for finding in findings],
        found=findings[0]["found"] if findings else 0,
    )


def _shortened(story: Sequence[Entry]) -> Iterator[Entry | int]:
    """With a count in the place of the messages and inner calls in the middle, if there are very many."""
    others = [
        at
        for at, each in enumerate(story)
        if isinstance(each, StoryMessage) or (isinstance(each, StoryCall) and not each.step)
    ]
    left_out = set(others[_FIRST_OTHERS:-_LAST_OTHERS])
    for is_left_out, group in groupby(range(len(story)), left_out.__contains__):
        entries = [story[at] for at in group]
        yield from [len(entries)] if is_left_out else entries


def _key(call: StoryCall) -> tuple[str, str]:
    return ComparedStep(0, call.name, call.status, call.values.get("args")).key


def _places_in_waves(calls: Sequence[StoryCall]) -> dict[int | None, int]:
    """For steps that ran at the same time, the order in which `show --against` compares them."""
    waves = (list(wave) for _, wave in groupby((call for call in calls if call.step), lambda call: call.wave))
    return {call.step: at for wave in waves if wave[1:] for at, call in enumerate(sorted(wave, key=_key))}


def _call(call: StoryCall, began: int | None, place: int | None, longest: int, shared: _Shared) -> dict[str, object]:
    arguments = _key(call)[1] if call.step and "args" in call.values else ""
    rare = _present(
        status=None if call.status == "ok" else call.status,
        depth=call.depth or None,
        within=call.within,
        retry=call.retry or None,
        wait=call.wait_ms or None,
        event=call.event and call.event[:LONGEST_NAME],
        actor=call.actor and call.actor[:LONGEST_NAME],
        place=place,
        folded=call.repeats_story or None,
    )
    # The keys are short because there is one set of them for every step. `unpack` in story.js spells them out.
    return _present(
        n=call.step,
        s=shared.add({"name": call.name[:LONGEST_NAME], **rare}),
        t=None if call.start is None or began is None else round((call.start - began) / MILLISECOND, 2),
        d=None if call.duration_ms is None else round(call.duration_ms, 2),
        w=None if place is None else call.wave,
        k=call.tokens,
        v=[shared.add(_passage(label, text, longest)) for label, text in call.values.items()] or None,
        a=blake2b(encode(arguments), digest_size=6).hexdigest() if arguments else None,
    )


def _passage(label: str, text: str, longest: int, opens_json: bool = True) -> dict[str, object]:
    """Each field is cut by itself, so that a long one does not push out those after it."""
    fields, room, is_cut = list[tuple[int, str, str | None]](), 2 * longest, False
    for depth, name, value in outline(label, text) if opens_json else [(0, label, text)]:
        if room <= 0 or len(fields) == _MAX_FIELDS:
            return {"fields": fields, "cut": "The later fields are left out."}
        shown = value and _without_middle(value, max(min(longest, room), _LENGTHS[-1]))
        fields.append((depth, clipped(name, LONGEST_NAME), shown))
        room, is_cut = room - len(name) - len(shown or "") - _LINE, is_cut or shown != value
    return _present(fields=fields, cut="The middle of a long text is left out." if is_cut else None)


def _without_middle(text: str, longest: int) -> str:
    """A program's output often ends with what went wrong."""
    if len(text) <= longest + _LENGTHS[-1]:
        return text
    last = longest // 4
    return f"{text[: longest - last]}\n[… {count(len(text) - longest, 'character')} left out …]\n{text[-last:]}"


def _finding(finding: Row, shared: _Shared) -> dict[str, object]:
    words = {
        name: finding[name] and clipped(finding[name], _LONGEST_FINDING)
        for name in ("message", "rule", "help", "repair")
    }
    rule_place = finding["rule_line"] and f"{finding['rule_file']}:{finding['rule_line']}"
    labels = {name: finding[name] for name in ("check", "severity", "accepted", "file")}
    return _present(
        step=finding["step"], line=finding["line"], words=shared.add(_present(**labels, **words, rulePlace=rule_place))
    )
