"""What `lint` writes for CI, read back by real readers.

SARIF is validated if the public files have sarif/sarif-schema-2.1.0.json, or TRACEKIT_SARIF_SCHEMA names a copy.
"""

import json
import os
import re
from pathlib import Path

import jsonschema
import pytest
from junitparser import JUnitXml
from markdown_it import MarkdownIt
from sarif.loader import load_sarif_file

from tests.support.cases import PUBLIC, events
from tracekit.render import markdown, sarif

SCHEMA = Path(os.environ.get("TRACEKIT_SARIF_SCHEMA") or PUBLIC / "sarif" / "sarif-schema-2.1.0.json").absolute()
FILES = {"junit": "out.xml", "sarif": "out.sarif", "github": "out.txt", "markdown": "out.md"}
TABLE = "transitions:\n  a: [b, d]\n  b: [c]\n  d: [c]\n"
GOOD = [*events("a b c", "r1"), *events("a b c", "r2")]
MIXED = [*GOOD, *events("a c", "r3"), *events("a c", "r4")]
CUT = "".join(json.dumps(record) + "\n" for record in GOOD) + '{"run_id": "r9", "sta\n'
HOSTILE = [
    "x\n::error::forged",
    "x\r::error::forged",
    "::error::forged",
    "x ##[error]forged ###[error] ##vso[task.complete]",
    "x%0A::error::forged",
    ']]></failure><a b="&c;">\x00\x1b[2J\ufffe\x85\u2028',
    "<img src=x> ![i](http://example.com/i) www.example.com @team #12 | `c` **b** $x$ {0}\\",
    "```\n# heading",
]
FORGED = re.compile(r"^\s*::(?!(error|warning|notice) [^:]*title=tracekit )|##\w*\[", re.MULTILINE)
READER = MarkdownIt("commonmark").enable(["table", "strikethrough"])


@pytest.fixture
def lint(folder, cli):
    """Write all four formats in one pass, and give the exit code."""

    def run(records, rules=TABLE, *more):
        folder(".git/HEAD", "")
        named = folder("my rules.yaml", rules) if ":" in rules else rules
        formats = [f"--format={name}={file}" for name, file in FILES.items()]
        return cli("lint", folder("traces/t.jsonl", records), "--rules", named, *formats, *more).exit_code

    return run


def written(name):
    return Path(FILES[name]).read_text(encoding="utf-8")


def cases():
    return {case.name: case for suite in JUnitXml.fromfile(FILES["junit"]) for case in suite}


def alerts():
    return json.loads(written("sarif"))["runs"][0]["results"]


def where(location):
    place = location["physicalLocation"]
    return f"{place['artifactLocation']['uri']}:{place['region']['startLine']}"


def kinds_of_token(page):
    return {each.type for token in READER.parse(page) for each in (token, *(token.children or ()))}


VERDICTS = {
    "clean": (GOOD, "", []),
    "errors": (MIXED, "", ["r3", "r4"]),
    "warnings": (MIXED, "checks: {illegal-transition: warning}", []),
    "within the allowance": (MIXED, "gate: {max_rate: {illegal-transition: 60%}}", []),
    "over the allowance": (MIXED, "gate: {max_rate: {illegal-transition: 10%}}", ["r3", "r4", "gate"]),
    "perhaps over it": (MIXED, "gate: {max_rate: {illegal-transition: 40%}, confidence: 95%}", []),
    "a state's rate": (GOOD, "gate: {max_rate: {b: 10%}}", ["gate"]),
    "coverage": (GOOD, "gate: {min_coverage: 90%}", ["gate"]),
    "unreadable": (CUT, "", ["unreadable records"]),
}


@pytest.mark.parametrize(("records", "keys", "failing"), VERDICTS.values(), ids=VERDICTS)
def test_every_format_agrees_with_the_exit_code(lint, records, keys, failing):
    failed = bool(failing)
    assert lint(records, TABLE + keys) == failed
    assert [name for name, case in cases().items() if not case.is_passed] == failing
    suite = next(iter(JUnitXml.fromfile(FILES["junit"])))
    assert (suite.tests, suite.failures) == (len(cases()), len(failing))
    assert any(record["Severity"] == "error" for record in load_sarif_file(FILES["sarif"]).get_records()) == failed
    assert ("::error " in written("github")) == failed
    assert written("markdown").startswith(f"## tracekit: {'failed' if failed else 'passed'}")


@pytest.mark.skipif(not SCHEMA.is_file(), reason="there is no copy of the SARIF schema")
@pytest.mark.parametrize(("records", "keys", "_"), VERDICTS.values(), ids=VERDICTS)
def test_sarif_fits_the_published_schema(lint, records, keys, _):
    lint(records, TABLE + keys)
    schema = json.loads(SCHEMA.read_text(encoding="utf-8"))
    jsonschema.validate(json.loads(written("sarif")), schema, format_checker=jsonschema.FormatChecker())


def test_junit_has_a_case_for_each_run(lint):
    lint(MIXED)
    assert {name: case.time for name, case in cases().items()} == {"r1": 2, "r2": 2, "r3": 1, "r4": 1}
    (failure,) = cases()["r3"].result
    assert (failure.type, failure.message) == ("illegal-transition", "Illegal move: a -> c")
    assert "at traces/t.jsonl:8, step 2" in failure.text
    assert "(my rules.yaml:2)" in failure.text


def test_accepted_findings_are_still_shown(lint):
    lint(MIXED, TABLE, "--write-baseline", "known.json")
    assert lint(MIXED, TABLE, "--baseline", "known.json") == 0
    assert "accepted by the baseline" in cases()["r3"].system_out
    assert alerts() == []
    assert "accepted by the baseline: Illegal move: a -> c" in written("sarif")
    assert written("github").startswith("::notice ")
    assert "**accepted by the baseline**" in written("markdown")
    lint(GOOD, TABLE, "--baseline", "known.json")
    assert all("no longer" in written(name) for name in FILES)


def test_a_finding_points_at_its_rule_and_then_at_its_trace(lint):
    lint(MIXED)
    (alert,) = alerts()
    assert list(map(where, alert["locations"])) == ["my%20rules.yaml:2"]
    assert list(map(where, alert["relatedLocations"]))[:2] == ["traces/t.jsonl:8", "traces/t.jsonl:10"]
    assert written("github").startswith("::error file=my rules.yaml,line=2,title=tracekit illegal-transition::")


def test_with_bundled_rules_it_points_at_the_trace(lint):
    lint(events("Idle Completion"), "agent-loop")
    assert where(alerts()[0]["locations"][0]) == "traces/t.jsonl:2"
    assert written("github").startswith("::error file=traces/t.jsonl,line=2,")


def test_paths_begin_at_the_root_of_the_repository(folder, cli, monkeypatch):
    folder(".git/HEAD", "")
    rules = Path(folder("agent/rules.yaml", TABLE)).absolute()
    monkeypatch.chdir("agent")
    done = cli("lint", "-", "--rules", rules, "--format", "sarif", stdin="\n".join(map(json.dumps, MIXED)))
    assert where(json.loads(done.stdout)["runs"][0]["results"][0]["locations"][0]) == "agent/rules.yaml:2"


def test_fingerprints_outlive_the_runs_and_the_lines(lint):
    keys = "gate: {max_rate: {illegal-transition: 1%, b: 1%}}"
    lint(MIXED, TABLE + keys)
    before = {alert["partialFingerprints"]["primaryLocationLineHash"] for alert in alerts()}
    lint([*events("a c", "other"), *GOOD], "# moved down\n" + TABLE + keys)
    assert {alert["partialFingerprints"]["primaryLocationLineHash"] for alert in alerts()} == before
    assert len(before) == 3


def test_what_does_not_fit_is_counted(lint, monkeypatch):
    monkeypatch.setattr(sarif, "_MAX_RESULTS", 100)
    lint([record for n in range(400) for record in events(f"a b {'<' * 400}{n} c", f"r{n}")])
    assert len(alerts()) == 100
    assert "left out 300 rarer kinds" in written("sarif")
    assert len(re.findall("^::error ", written("github"), re.MULTILINE)) == 10
    assert "391 more kinds" in written("github")
    page = written("markdown")
    assert len(page.encode()) <= 65_536
    assert f"and {400 - page.count('**error**')} rarer kinds" in page


def test_a_run_with_many_findings_lists_the_first(lint):
    lint(events("a " * 31 + "b c"))
    assert cases()["r"].result[0].text.endswith("... and 10 more; --format json lists them all")


def test_markdown_has_the_rates_and_a_diagram(lint):
    lint(MIXED, TABLE + "gate: {max_rate: {illegal-transition: 60%}}")
    (fence,) = [token for token in READER.parse(written("markdown")) if token.type == "fence"]
    assert (fence.info, "a --> c" in fence.content) == ("mermaid", True)
    assert "table_open" in kinds_of_token(written("markdown"))


def hostile_run(words):
    states = ["a", words, "b", "c"]
    return [*GOOD, *({"run_id": words, "state": state, "ts": 1_800_000_000 + n} for n, state in enumerate(states))]


@pytest.mark.parametrize("words", HOSTILE)
def test_trace_text_breaks_no_format(lint, words):
    assert lint(hostile_run(words)) == 1
    assert [case.is_passed for case in cases().values()].count(False) == 1
    assert len(load_sarif_file(FILES["sarif"]).get_records()) == 1
    assert len(written("github").splitlines()) == 2
    assert not kinds_of_token(written("markdown")) & {"html_inline", "html_block", "link_open", "image", "em_open"}
    assert not any(FORGED.search(written(name)) for name in FILES)


@pytest.mark.parametrize("words", [*HOSTILE[2:5], HOSTILE[6], "1. x", "- x", "a_b _c_ ~~d~~ &amp;", "> x", "==="])
def test_markdown_text_shows_as_it_is_written(words):
    for page in (markdown.text(words), markdown.table([words], [])):
        (inline,) = [token for token in READER.parse(page) if token.type == "inline"]
        assert {child.type for child in inline.children} == {"text"}
        shown = "".join(child.content for child in inline.children)
        assert shown.replace("\N{WORD JOINER}", "") == words
        assert not re.search(r"@\w|#\d|://|www\.", shown)


def test_a_body_cannot_close_its_fence():
    assert [token.content for token in READER.parse(markdown.fenced("text", "```\n# x"))] == ["```\n# x\n"]


COMMANDS = ["lint", "lint --format json", "lint --format github", "stats", "stats --format csv", "show --oneline"]


@pytest.mark.parametrize("command", [*COMMANDS, "convert", "inspect", "lint --rules loan"])
@pytest.mark.parametrize("words", [*HOSTILE[:4], "x\n  ::error::forged"])
def test_no_command_lets_a_trace_speak_to_the_runner(folder, cli, command, words):
    done = cli(*command.split(), folder("t.jsonl", hostile_run(words)), "--rules", folder("rules.yaml", TABLE))
    assert not FORGED.search(done.output)
    if "json" in command:
        assert json.loads(done.stdout)["findings"][0]["run"] == words
    if "github" in command:
        assert done.stdout.startswith("::error ")
