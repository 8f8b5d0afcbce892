"""Findings as SARIF 2.1.0. A result is a kind of finding, so that an alert stays the same for new runs."""

import hashlib
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

import msgspec
import polars as pl

from tracekit.checks.manual import Page, pages
from tracekit.model import Place
from tracekit.render.diagnostic import run_and_step
from tracekit.render.github import in_repository
from tracekit.render.groups import KIND
from tracekit.results.results import Results
from tracekit.wording import clipped, count, percent, visible

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
# GitHub keeps 5,000 results of a run, and takes 1,024 characters of a description.
_MAX_RESULTS = 5_000
_LONGEST_DESCRIPTION = 1_024
_LONGEST_SENTENCE = 300
_EXAMPLES = 3


class _Alert(NamedTuple):
    rule: str
    level: str
    sentences: Sequence[str | None]
    identity: Sequence[object]
    """What stays the same on other runs, and when the rule moves to another line."""
    place: Place
    related: Sequence[tuple[Place, str]] = ()
    accepted: str | None = None
    findings: int = 1


def lint_sarif(results: Results) -> str:
    kinds = _kinds(results)
    alarms = list(_alarms(results))
    alerts = [*alarms, *_findings(results, kinds.head(max(_MAX_RESULTS - len(alarms), 0)))]
    notes = [("note", note) for note in results.notes]
    notes += [("note", f"in the baseline, and no longer occurs: {entry}") for entry in results.stale[:100]]
    if left_out := len(alarms) + len(kinds) - len(alerts):
        notes.append(("warning", f"left out {count(left_out, 'rarer kind')} of finding; --format json lists them all"))
    seen: Counter[str] = Counter()
    rules = [_rule(pages()[name]) for name in sorted({alert.rule for alert in alerts})]
    run = {
        "tool": {"driver": {"name": "tracekit", "version": version("agent-tracekit"), "rules": rules}},
        "invocations": [
            {
                "executionSuccessful": not results.gaps,
                "exitCode": 2 if results.gaps else 0 if results.passed else 1,
                "toolExecutionNotifications": [{"level": level, "message": _message(note)} for level, note in notes],
            }
        ],
        "results": [_result(alert, seen) for alert in alerts],
        "properties": {"runs": len(results.run_names), "passed": results.passed},
    }
    log = {"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}
    return msgspec.json.format(msgspec.json.encode(log)).decode()


def _kinds(results: Results) -> pl.DataFrame:
    """Those that fail the build come first, so that they are never the ones left out."""
    kinds = results.findings.group_by(KIND, maintain_order=True).agg(
        pl.col("message", "help").first(),
        examples=pl.struct("file", "line", "run", "step").head(_EXAMPLES),
        findings=pl.len(),
        runs=pl.col("run").drop_nulls().n_unique(),
    )
    order = [pl.col("accepted").is_not_null(), pl.col("severity"), -pl.col("runs").cast(pl.Int64)]
    named = ("layer", "check", "state", "move_from", "rule_file", "rule_line", "rule")
    alike = pl.int_range(pl.len()).over("layer", "check", "state", "move_from", order_by=["rule_line", "rule"])
    return kinds.with_columns(nth=alike).sort(*order, *named)


def _alarms(results: Results) -> Iterator[_Alert]:
    for alarm in results.alarms:
        # The figures change with every batch of runs; the words around them do not.
        subject = re.sub(r"(?<![\w-])[<>]?\d[\d,.]*%?", "", alarm.message)
        sentences = [alarm.message, f"help: {alarm.help}"]
        place = in_repository([alarm.place, results.main.rules.keys.place]) or alarm.place
        yield _Alert(alarm.name, alarm.severity, sentences, [subject], place)


def _findings(results: Results, kinds: pl.DataFrame) -> Iterator[_Alert]:
    all_runs = len(results.run_names)
    for kind in kinds.rows(named=True):
        rules = results.layers[kind["layer"]].rules
        rule = Place(kind["rule_file"], kind["rule_line"]) if kind["rule_file"] else None
        examples = [(Place(each["file"], each["line"]), _step(each["run"], each["step"])) for each in kind["examples"]]
        first, step = examples[0]
        extent = f"in {kind['runs']:,} of {count(all_runs, 'run')} ({percent(kind['runs'] / all_runs)})"
        sentences = [
            kind["message"],
            kind["rule"],
            f"help: {kind['help']}",
            extent if kind["runs"] else f"{kind['findings']:,} in all",
            f"first at {first}, {step}",
        ]
        # GitHub shows only the first location, and only if it is committed, as rules are and traces seldom are.
        place = in_repository([rule, first, rules.keys.place]) or first
        related = [*examples, *([(rule, "the rule")] if rule else [])]
        yield _Alert(
            kind["check"],
            "note" if kind["accepted"] else kind["severity"],
            sentences,
            [rules.name, kind["move_from"], kind["state"], kind["nth"]],
            place,
            [(in_repository([each]) or each, words) for each, words in related],
            kind["accepted"],
            kind["findings"],
        )


def _step(run: str | None, step: int | None) -> str:
    return "the record" if run is None else run_and_step(clipped(run), step)


def _rule(page: Page) -> dict[str, object]:
    prose = [page.meaning, *page.paragraphs]
    return {
        "id": page.name,
        "shortDescription": {"text": clipped(page.meaning, _LONGEST_DESCRIPTION)},
        "fullDescription": {"text": clipped(" ".join(prose), _LONGEST_DESCRIPTION)},
        "help": {"text": "\n\n".join(prose)},
    }


def _result(alert: _Alert, seen: Counter[str]) -> dict[str, object]:
    digest = hashlib.sha256(msgspec.json.encode([alert.rule, *map(str, alert.identity)], enc_hook=str)).hexdigest()[:16]
    seen[digest] += 1
    result: dict[str, object] = {
        "ruleId": alert.rule,
        "level": alert.level,
        "message": _message(*alert.sentences),
        "locations": [_location(alert.place)],
        "relatedLocations": [
            {"id": number, **_location(place), "message": _message(words)}
            for number, (place, words) in enumerate(alert.related, 1)
        ],
        "partialFingerprints": {"primaryLocationLineHash": f"{digest}:{seen[digest]}"},
        "occurrenceCount": alert.findings,
    }
    if alert.accepted:
        result["suppressions"] = [{"kind": "external", "justification": f"accepted by the {alert.accepted}"}]
    return result


def _location(place: Place) -> dict[str, object]:
    uri = Path(place.file).as_uri() if os.path.isabs(place.file) else quote(os.fsencode(place.file))
    line = place.line or 1
    region = {"startLine": line, "startColumn": 1, "endLine": line, "endColumn": 2}  # GitHub asks for all four.
    return {"physicalLocation": {"artifactLocation": {"uri": uri}, "region": region}}


def _message(*sentences: str | None) -> dict[str, str]:
    """Brackets would make a link, or a `##[error]` in a CI log, and braces a placeholder."""
    text = "\n".join(visible(clipped(sentence, _LONGEST_SENTENCE)) for sentence in sentences if sentence)
    return {"text": re.sub(r"[{}]", r"\g<0>\g<0>", re.sub(r"[\\\[\]]", r"\\\g<0>", text))}
