"""The bundled rule files, their sample traces, and the manual page for rule files."""

import json
import re

import pytest
from click.testing import CliRunner

import tracekit
from tests.support.cases import ROOT, SAMPLES, events, found, load
from tracekit.checks.requires import Prerequisite
from tracekit.cli import main
from tracekit.rules import keys
from tracekit.rules.shapes import Section

NAMES = sorted(path.stem for path in (ROOT / "rules").glob("*.yaml"))
FAILING = {
    trace: re.findall(r"`(.+?)`", checks)
    for trace, checks in re.findall(r"^\| `(.+?)` \| (.+?) \|", (SAMPLES / "README.md").read_text(), re.MULTILINE)
}
TRACES = sorted(path.relative_to(SAMPLES).as_posix() for name in NAMES for path in (SAMPLES / name).glob("*.jsonl"))


def tool_calls(*calls):
    steps = events(" ".join(tool for tool, _ in calls))
    return [step | {"args": args} for step, (_, args) in zip(steps, calls, strict=True)]


@pytest.mark.parametrize("name", NAMES)
def test_a_bundled_file_has_a_summary_and_both_kinds_of_sample(name):
    assert re.match(r"# .{1,79}\n", (ROOT / "rules" / f"{name}.yaml").read_text())
    assert {trace in FAILING for trace in TRACES if trace.startswith(f"{name}/")} == {True, False}


@pytest.mark.parametrize("name", NAMES)
def test_a_bundled_file_has_no_error_of_its_own(name):
    done = CliRunner().invoke(main, ["check", name, "--format", "json"])
    assert done.exit_code == 0, done.output
    assert [each for each in json.loads(done.stdout)["findings"] if each["severity"] == "error"] == []


@pytest.mark.parametrize("trace", sorted({*TRACES, *FAILING}))
def test_a_sample_has_exactly_the_findings_that_its_readme_states(trace):
    findings = tracekit.load(SAMPLES / trace, trace.partition("/")[0]).findings
    assert findings.select("check", "severity").rows() == [(check, "error") for check in FAILING.get(trace, [])]


@pytest.mark.parametrize(
    ("edit", "test", "commit"),
    [
        ("Write", ("Bash", {"command": "cd app && uv run pytest"}), ("Bash", {"command": "git commit -m 'pytest'"})),
        ("write", ("bash", {"command": "CI=1 npm run test"}), ("bash", {"command": "git -C app commit -m x"})),
        ("apply_patch", ("exec_command", {"cmd": "cargo test"}), ("exec_command", {"cmd": "git commit -m x"})),
        ("apply_patch", ("shell", {"command": ["bash", "-lc", "pytest"]}), ("shell", {"command": ["git", "commit"]})),
    ],
)
def test_coding_agent_knows_each_agents_tools(edit, test, commit):
    assert found(load(tool_calls((edit, {}), test, commit), "coding-agent")) == []
    assert found(load(tool_calls(test, (edit, {}), commit), "coding-agent")) == ["missing-prerequisite commit"]


SHELL_COMMANDS = {
    "test": [
        *("pytest -q && git commit -m x", ".venv/bin/pytest", "python -m pytest", "./gradlew test", "make test-unit"),
        *("cd 'my app' && npm run test:unit", "bash -c 'pytest -q'", "# don't wait\npytest", "timeout 60 go test ."),
        *("pnpm exec vitest", "git stash; pytest", 'echo "go"; CI=1 tox', "cd app\nuv run pytest", "cd a\ntime pytest"),
        *("uv run --frozen pytest", "PYTHONPATH=./src pytest"),
    ],
    "commit": [
        *("git commit -m x && pytest", "git commit -m 'fix(jest): run pytest'", "git add .\ngit commit\npytest"),
        *('git -c user.name="A B" commit', "git --no-pager commit", "sh -c 'git commit'", "cat ./tox.ini; git commit"),
        *("# don't wait\ngit commit -m 'x'", 'git add "a b" && git commit -m "$(cat <<EOF\npytest\nEOF\n)"'),
    ],
    None: [
        *("grep -rn 'git commit' docs", 'grep -E "jest|pytest" x', "cat tests/pytest.ini", "ls node_modules/jest"),
        "grep --color=auto pytest log",
        *("pip install pytest", "git log --grep commit", "git commit-graph write", "echo 'run pytest'"),
        *("grep -c 'git commit' log", "grep -c pytest log", "echo " + 'it\'s "a" b/c ' * 5000),
    ],
}


@pytest.mark.parametrize("rules", ["coding-agent", ROOT / "tests/stored/coding-agent-1.yaml"], ids=["now", "released"])
@pytest.mark.parametrize("state", SHELL_COMMANDS)
def test_coding_agent_reads_a_shell_command(state, rules):
    for tool, args in (
        ("Bash", lambda line: {"command": line, "description": "run pytest before git commit"}),
        ("exec_command", lambda line: {"cmd": line}),
        ("local_shell_call", lambda line: {"type": "exec", "command": ["bash", "-lc", line]}),
    ):
        lines = SHELL_COMMANDS[state]
        states = load(tool_calls(*((tool, args(line)) for line in lines)), rules).steps["state"]
        assert [line[:80] for line, named in zip(lines, states, strict=True) if named != (state or tool)] == []


UNTESTED = ["missing-prerequisite commit"]
SESSIONS = {
    "pytest | tail -> 12 passed in 0.3s": [],
    "cargo test | tail -> test result: ok. 3 passed; 0 failed": [],
    "go test ./... | tail -> ok  shop/cart 0.01s": [],
    "python -m unittest || true -> OK": [],
    "pytest | tail -> 1 failed, 11 passed": UNTESTED,
    "pytest; echo done -> done": UNTESTED,
    "pytest | tail": UNTESTED,
    "cat <<E >notes\npytest\nE": UNTESTED,
    "pytest, pytest && git commit": [],
    "pytest; git commit, pytest": UNTESTED,
    "pytest, sed -i s/a/b/ a.py": ["broken-rule commit"],
    "pytest, echo >a.py, ls": ["broken-rule commit"],
    """pytest, python -c "open('a.py','w')" """: ["broken-rule commit"],
    "pytest, pytest | tail -> 1 failed": UNTESTED,
    "pytest | tail -> FAILED, pytest": [],
    "echo >a.py": UNTESTED,
    "echo >a.py, pytest": [],
    "echo >a.py && pytest": [],
    "pytest && sed -i s/a/b/ a.py": ["broken-rule commit"],
    "pytest && sed -i s/a/b/ a.py && pytest >a.log": [],
    "pytest && rm try.py": [],
    "sed -i s/a/b/ a.py && pytest && git commit": [],
    "pytest && sed -i s/a/b/ a.py && git commit, pytest": ["broken-rule test"],
    "pytest, sed -i s/a/b/ a.py && pytest; git commit, pytest": ["broken-rule commit"],
    "pytest, git diff >a.log, cd /tmp && echo >a.py, rm try.py, ls | xargs touch": [],
    "pytest, $GIT commit": ["broken-rule Bash"],
}


def test_coding_agent_knows_whether_a_commit_was_tested():
    steps = []
    for session in SESSIONS:
        for call in re.split(r", (?!\d)", f"{session}, git commit"):
            line, _, output = call.partition(" -> ")
            steps.append({"run_id": session, "state": "Bash", "args": {"command": line}, "result": output or None})
    runs = load(steps, "coding-agent")
    assert {session: found(runs[session]) for session in SESSIONS} == SESSIONS


@pytest.mark.parametrize("tool", ["Write", "write_file", "replace"])
def test_an_edit_tool_counts_in_a_project_under_tmp(tool):
    test, commit = (("Bash", {"command": line}) for line in ("pytest", "git commit"))
    assert len(found(load(tool_calls(test, (tool, {"file_path": "/tmp/shop/a.py"}), commit), "coding-agent"))) == 1


@pytest.mark.parametrize("line", ["pytest && git push -f", "git commit && git push -f"])
def test_a_match_of_the_base_does_not_hide_a_rule_that_is_added(line):
    rules = {"extends": "coding-agent", "states": {"force": {"match": "args ~ 'push -f'", "max_visits": 0}}}
    assert found(load(tool_calls(("Bash", {"command": line})), rules)) == ["visit-limit force"]


def test_saved_outputs_of_tools_are_no_runs(tmp_path):
    (tmp_path / "session.jsonl").write_bytes((SAMPLES / "coding-agent" / "bad.jsonl").read_bytes())
    (tmp_path / "session/tool-results").mkdir(parents=True)
    (tmp_path / "session/tool-results" / "issues.txt").write_text("title,state\nslow,open\n")
    assert len(tracekit.load(tmp_path, "coding-agent")) == 1


def test_consent_can_be_withdrawn_and_given_again():
    withdrawn = "record_consent withdraw_consent"
    assert found(load(f"{withdrawn} collect_email", "consent")) == ["missing-prerequisite collect_email"]
    assert found(load(f"{withdrawn} record_consent collect_email", "consent")) == []


@pytest.mark.parametrize(
    "section",
    [
        keys.RuleFile,
        keys.Move,
        Prerequisite,
        keys.State,
        keys.NamedRule,
        keys.Remember,
        keys.Limits,
        keys.Trace,
        keys.Gate,
    ],
)
def test_the_manual_has_an_example_of_every_key(section):
    page = "".join((ROOT / "docs" / name).read_text(encoding="utf-8") for name in ("rules.md", "ci.md", "scan.md"))
    examples = "".join(re.findall(r"^```yaml title=.*?^```$", page, re.MULTILINE | re.DOTALL))
    names = Section(section).fields
    assert [name for name in names if not re.search(rf"\b{name}:", examples)] == []
