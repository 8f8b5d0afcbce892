"""The GitHub action, the pre-commit hooks, the GitLab job and shell completion, each under its real program."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from junitparser import JUnitXml
from ruamel.yaml import YAML

from tests.support.cases import ROOT, SAMPLES

BIN = Path(sys.executable).parent
ACTION = YAML(typ="safe").load(ROOT / "action.yml")
STEPS = {step["id"]: step for step in ACTION["runs"]["steps"]}
GOOD, BAD = str(SAMPLES / "loan/adk-ok.jsonl"), str(SAMPLES / "loan")


@pytest.fixture(autouse=True)
def in_a_project(folder, monkeypatch):
    monkeypatch.setenv("PATH", f"{BIN}{os.pathsep}{os.environ['PATH']}")


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"no {program}")


def call(*command, **options):
    return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options)


def documented(title):
    page = (ROOT / "docs/ci.md").read_text(encoding="utf-8")
    return re.search(rf'title="{re.escape(title)}"\n(.*?)```', page, re.DOTALL)[1]


def commit_all(folder):
    author = ["-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    for command in (["init", "-q"], ["add", "."], [*author, "commit", "-qm", "All"]):
        subprocess.run(["git", *command], cwd=folder, check=True)


def run_step(name, command=BIN / "tracekit", **inputs):
    """Run a step of the action as GitHub's runner does. Gives the process, its outputs and the job summary."""
    values = {f"inputs.{key}": inputs.get(key, each.get("default", "")) for key, each in ACTION["inputs"].items()}
    values |= {"steps.python.outputs.python-path": sys.executable, "steps.install.outputs.command": str(command)}
    env = {key: values[text.strip("${} ")] for key, text in STEPS[name]["env"].items()}
    temp = Path("runner temp").resolve()
    temp.mkdir(exist_ok=True)
    files = {key: temp / key for key in ("GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY")}
    for file in files.values():
        file.write_text("")
    env |= {key: str(path) for key, path in {**files, "RUNNER_TEMP": temp, "GITHUB_ACTION_PATH": ROOT}.items()}
    done = call("bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", STEPS[name]["run"], env=os.environ | env)
    outputs, summary = (file.read_text(encoding="utf-8") for file in files.values())
    return done, dict(line.split("=", 1) for line in outputs.splitlines()), summary


def test_the_action_annotates_summarises_and_writes_files():
    done, outputs, summary = run_step("lint", traces=BAD, rules="loan", sarif="a b.sarif", junit="j.xml")
    assert (done.returncode, outputs) == (1, {"exit-code": "1"}), done.stdout
    commands, _, text = done.stdout.partition("::stop-commands::")
    assert re.search(r"^::error .*pull_credit -> run_risk_rules", commands, re.MULTILINE)
    assert "error[illegal-transition]" in text
    assert text.endswith(f"\n::{text.split()[0]}::\n")
    assert "run_risk_rules" in summary
    assert json.loads(Path("a b.sarif").read_text())["version"] == "2.1.0"
    assert JUnitXml.fromfile("j.xml").failures == 1


@pytest.mark.parametrize(
    ("inputs", "code"),
    [
        ({"traces": f"{GOOD}\n\n  {SAMPLES}/loan/lang*.jsonl\n", "rules": "loan\nagent-loop", "coverage": "true"}, 0),
        ({"traces": BAD, "args": "--level=loop\n--rules\nagent-loop"}, 0),
        ({"traces": "", "rules": "loan"}, 2),
        ({"traces": "--help", "rules": "loan"}, 2),
        ({"traces": GOOD, "rules": "loan", "coverage": "yes"}, 2),
        ({"traces": "$(touch spliced)", "rules": '"; touch spliced; "'}, 2),
    ],
)
def test_the_action_exits_as_lint_does(inputs, code):
    done, outputs, _ = run_step("lint", **inputs)
    assert (done.returncode, outputs) == (code, {"exit-code": str(code)}), done.stdout
    assert ("::error" in done.stdout) == bool(code)
    assert not Path("spliced").exists()


def test_the_action_takes_a_baseline(cli):
    cli("lint", BAD, "--rules", "loan", "--write-baseline", "known.json")
    done, _, _ = run_step("lint", traces=BAD, rules="loan", baseline="known.json")
    assert done.returncode == 0, done.stdout


def test_no_input_is_spliced_into_a_script():
    assert [name for name, step in STEPS.items() if "${{" in step.get("run", "")] == []


@pytest.mark.external
def test_the_action_installs_itself():
    done, outputs, _ = run_step("install")
    assert done.returncode == 0, done.stdout
    done, _, _ = run_step("lint", outputs["command"], traces=GOOD, rules="loan")
    assert done.returncode == 0, done.stdout


@pytest.mark.external
@needs("actionlint")
def test_actionlint_accepts_the_action_and_its_workflow(folder):
    workflow = documented(".github/workflows/agent.yml").replace("OWNER/tracekit@REF", "./action")
    folder("action/action.yml", (ROOT / "action.yml").read_text())
    folder(".github/workflows/agent.yml", workflow)
    # actionlint does not look at a composite action's steps, so they are given to it as a workflow too.
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    job = {"runs-on": "ubuntu-latest", "steps": ACTION["runs"]["steps"]}
    steps = {"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"steps": job}}
    folder(".github/workflows/steps.yml", json.dumps(steps, indent=1))
    commit_all(".")
    done = call("actionlint")
    assert (done.returncode, done.stdout) == (0, "")
    folder(".github/workflows/agent.yml", workflow.replace("traces:", "tracs:"))
    assert 'input "tracs" is not defined' in call("actionlint").stdout


@pytest.mark.external
@needs("git")
def test_the_hooks_under_pre_commit(folder, tmp_path, monkeypatch):
    for name in ("tracekit", "rules"):
        shutil.copytree(ROOT / name, f"hooks/{name}", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", ".pre-commit-hooks.yaml"):
        shutil.copy(ROOT / name, "hooks")
    shutil.copytree(BAD, "project/traces")
    folder("project/tracekit.yaml", "extends: loan")
    folder("project/other.yaml", "- no rule file")
    folder("project/stuck.tracekit.yaml", "transitions: {a: [b], lost: [b]}")
    commit_all("hooks")
    commit_all("project")
    monkeypatch.setenv("PRE_COMMIT_HOME", str(tmp_path / "cache"))
    done = call(sys.executable, "-m", "pre_commit", "try-repo", "../hooks", "--all-files", cwd="project")
    codes = dict(re.findall(r"hook id: (\S+)\n- exit code: (\d)", done.stdout))
    assert codes == {"tracekit-lint": "1", "tracekit-check": "1"}, done.stdout
    assert "pull_credit -> run_risk_rules" in done.stdout
    assert "unreachable-state" in done.stdout


def test_the_documented_hooks_exist(folder):
    config = folder("config.yaml", documented(".pre-commit-config.yaml"))
    assert call(sys.executable, "-m", "pre_commit", "validate-config", config).returncode == 0
    used, offered = YAML().load(Path(config))["repos"][0]["hooks"], YAML().load(ROOT / ".pre-commit-hooks.yaml")
    assert [hook["id"] for hook in used] == [hook["id"] for hook in offered]


def test_the_gitlab_job_writes_the_report_that_it_names(folder):
    job = YAML().load(documented(".gitlab-ci.yml"))["tracekit"]
    shutil.copytree(BAD, "traces")
    folder("tracekit.yaml", "extends: loan")
    done = call("bash", "-ec", "\n".join(job["script"]))
    assert done.returncode == 1, done.stdout
    assert JUnitXml.fromfile(job["artifacts"]["reports"]["junit"]).failures == 1


@pytest.mark.external
@needs("bash")
def test_tab_completes_in_bash(folder):
    pexpect = pytest.importorskip("pexpect")
    for name in ("mine.yaml", "agent-mine.yaml", "deep/inner.yaml", "monday.jsonl"):
        folder(name, "")
    completed = {
        "li\t": "lint",
        "explain illegal-t\t": "explain illegal-transition",
        "explain dead\t": "explain dead-end",
        "init agent-l\t": "init agent-loop",
        "lint mond\t --rul\tloa\t": "lint monday.jsonl --rules loan",
        "lint --rules min\t": "lint --rules mine.yaml",
        "lint --rules agent-m\t": "lint --rules agent-mine.yaml",
        "stats -r dee\t\t": "stats -r deep/inner.yaml",
    }
    env = os.environ | {"TERM": "dumb", "HISTFILE": os.devnull, "INPUTRC": os.devnull}
    with pexpect.spawn("bash", ["--norc", "--noprofile"], env=env, encoding="utf-8") as shell:
        shell.sendline('eval "$(_TRACEKIT_COMPLETE=bash_source tracekit)"; echo "ready$?"')
        shell.expect("ready0")
        for typed, line in completed.items():
            # Ctrl-A goes to the start of the line, so that it is printed and not run.
            shell.sendline(f"tracekit {typed}\x01printf '%s ' BEGIN \x05 END")
            shell.expect(r"\nBEGIN tracekit (.*) END")
            assert shell.match[1] == line


def test_rules_completes_to_bundled_names_and_files_together(folder):
    folder("loans.yaml", "")
    env = {"_TRACEKIT_COMPLETE": "bash_complete", "COMP_WORDS": "tracekit lint --rules lo", "COMP_CWORD": "3"}
    assert call("tracekit", env=os.environ | env).stdout.split() == ["plain,loan", "plain,loans.yaml"]
