"""Findings as SARIF 2.1.0. A result is a kind of finding, so that an alert stays the same for new runs."""

import hashlib
import os
import re
from collections import Counter
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import quote

import msgspec
import polars as pl

from tracekit.checks.manual import Page, pages
from tracekit.model import Place
from tracekit.render.github import in_repository
from tracekit.render.groups import URGENCY, finding_kinds
from tracekit.render.json_output import document
from tracekit.render.named_rules import rule_pages
from tracekit.render.style import run_and_step
from tracekit.results.gate import Alarm
from tracekit.results.results import Results
from tracekit.wording import clipped, count, percent, visible

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
# GitHub keeps 5,000 results of a run, and takes 1,024 characters of a description.
_MAX_RESULTS = 5_000
_LONGEST_DESCRIPTION = 1_024
_LONGEST_SENTENCE = 300
_EXAMPLES = 3


def lint_sarif(results: Results) -> str:
    examples = pl.struct("file", "line", "run", "step").head(_EXAMPLES)
    subject = ("layer", "check", "rule_name", "state", "move_from")
    alike = pl.int_range(pl.len()).over(subject, order_by=["rule_line", "rule"])
    named = (*subject, "rule_file", "rule_line", "rule")
    kinds = finding_kinds(results.findings, examples=examples).with_columns(nth=alike).sort(*URGENCY, *named)
    seen: Counter[str] = Counter()
    alerts = [_alarm(alarm, results, seen) for alarm in results.alarms]
    # GitHub ignores `suppressions`, and closes an alert only when its result is gone.
    accepted, kinds = kinds.drop_nulls("accepted"), kinds.filter(pl.col("accepted").is_null())
    shown = kinds.head(max(_MAX_RESULTS - len(alerts), 0))
    alerts += [_finding(kind, results, seen) for kind in shown.rows(named=True)]
    notes = [("note", note) for note in results.notes]
    notes += [("note", f"in the baseline, and no longer occurs: {entry}") for entry in results.stale[:100]]
    for by, message, findings in accepted.select("accepted", "message", "findings").head(100).rows():
        notes.append(("note", f"accepted by the {by}: {message} ({count(findings, 'finding')})"))
    if len(accepted) > 100:
        notes.append(("note", f"{len(accepted) - 100:,} more kinds are accepted; --format json lists them all"))
    if left_out := len(kinds) - len(shown):
        notes.append(("warning", f"left out {count(left_out, 'rarer kind')} of finding; --format json lists them all"))
    known = pages() | {name: page for layer in results.layers for name, page in rule_pages(layer.rules).items()}
    rules = [_rule(known[name]) for name in sorted({alert["ruleId"] for alert in alerts})]
    run = {
        "tool": {"driver": {"name": "tracekit", "version": version("agent-tracekit"), "rules": rules}},
        "invocations": [
            {
                "executionSuccessful": not results.gaps,
                "exitCode": 2 if results.gaps else 0 if results.passed else 1,
                "toolExecutionNotifications": [{"level": level, "message": _message(note)} for level, note in notes],
            }
        ],
        "results": alerts,
        "properties": {"runs": results.run_count, "passed": results.passed},
    }
    return document(**{"$schema": _SCHEMA}, version="2.1.0", runs=[run])


def _alarm(alarm: Alarm, results: Results, seen: Counter[str]) -> dict[str, Any]:
    # The figures change with every batch of runs; the words around them do not.
    subject = re.sub(r"(?<![\w-])[<>]?\d[\d,.]*%?", "", alarm.message)
    place = in_repository([alarm.place, results.main.rules.keys.place]) or alarm.place
    return _result([alarm.name, subject], alarm.severity, _message(alarm.message, f"help: {alarm.help}"), place, seen)


def _finding(kind: dict[str, Any], results: Results, seen: Counter[str]) -> dict[str, Any]:
    rules, all_runs = results.layers[kind["layer"]].rules, results.run_count
    rule = Place(kind["rule_file"], kind["rule_line"]) if kind["rule_file"] else None
    examples = [(Place(each["file"], each["line"]), _step(each["run"], each["step"])) for each in kind["examples"]]
    first, step = examples[0]
    extent = f"in {kind['runs']:,} of {count(all_runs, 'run')} ({percent(kind['runs'] / all_runs)})"
    extent = extent if kind["runs"] else f"{kind['findings']:,} in all"
    message = _message(kind["message"], kind["rule"], f"help: {kind['help']}", extent, f"first at {first}, {step}")
    # GitHub shows only the first location, and only if it is committed, as rules are and traces seldom are.
    place = in_repository([rule, first, rules.keys.place]) or first
    identity = [kind["check"], rules.name, kind["move_from"], kind["state"], kind["nth"]]
    identity = [kind["rule_name"], *identity] if kind["rule_name"] else identity
    result = _result(identity, kind["severity"], message, place, seen)
    result["occurrenceCount"] = kind["findings"]
    result["relatedLocations"] = [
        {"id": number, **_location(in_repository([each]) or each), "message": _message(words)}
        for number, (each, words) in enumerate([*examples, (rule, "the rule")] if rule else examples, 1)
    ]
    return result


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


def _result(identity: list[str], level: str, message: object, place: Place, seen: Counter[str]) -> dict[str, Any]:
    """`identity` is the check or named rule, then what stays the same on other runs and if the rule changes line."""
    digest = hashlib.sha256(msgspec.json.encode(list(map(str, identity)), enc_hook=str)).hexdigest()[:16]
    seen[digest] += 1
    return {
        "ruleId": identity[0],
        "level": level,
        "message": message,
        "locations": [_location(place)],
        "relatedLocations": [],
        "partialFingerprints": {"primaryLocationLineHash": f"{digest}:{seen[digest]}"},
        "occurrenceCount": 1,
    }


def _location(place: Place) -> dict[str, object]:
    uri = Path(place.file).as_uri() if os.path.isabs(place.file) else quote(os.fsencode(place.file))
    line = place.line or 1
    region = {"startLine": line, "startColumn": 1, "endLine": line, "endColumn": 2}  # GitHub asks for all four.
    return {"physicalLocation": {"artifactLocation": {"uri": uri}, "region": region}}


def _message(*sentences: str | None) -> dict[str, str]:
    """Brackets would make a link, or a `##[error]` in a CI log, and braces a placeholder."""
    text = "\n".join(visible(clipped(sentence, _LONGEST_SENTENCE)) for sentence in sentences if sentence)
    return {"text": re.sub(r"[{}]", r"\g<0>\g<0>", re.sub(r"[\\\[\]]", r"\\\g<0>", text))}
