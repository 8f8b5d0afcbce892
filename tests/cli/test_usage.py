"""Every command speaks with one voice."""

import re
import shlex

import click
import pytest

from tests.support.cases import SAMPLES, events
from tracekit.cli import main
from tracekit.cli.sections import SharedOption

CONTEXT = click.Context(main)
COMMANDS = {name: main.get_command(CONTEXT, name) for name in main.list_commands(CONTEXT)}
LOAN = SAMPLES / "loan"


@pytest.mark.parametrize("name", COMMANDS)
def test_the_help_has_examples_that_parse(cli, name):
    examples = re.findall(r"^    tracekit (.*)", cli(name, "--help").stdout, re.MULTILINE)
    assert examples
    for command, *arguments in map(shlex.split, examples):
        assert command == name
        COMMANDS[name].make_context(name, arguments)


def test_no_summary_is_cut_short(cli):
    assert "..." not in cli("--help").stdout.partition("Check runs:")[2]


def test_the_help_lists_each_command_once_under_its_task(cli):
    listed = cli("--help").stdout.partition("\nCheck runs:")[2]
    assert re.findall(r"^  (\w+)", listed, re.MULTILINE) == list(COMMANDS)
    assert "\nGuard a live agent:\n  hook " in listed


@pytest.mark.parametrize("name", COMMANDS)
def test_own_options_come_before_the_shared_ones(cli, name):
    own, _, shared = cli(name, "-h").stdout.partition("  -h, --help")
    flags = {
        each.opts[-1]: isinstance(each, SharedOption) for each in COMMANDS[name].params if getattr(each, "help", "")
    }
    listed = r"^  (?:-\w, )?(--[\w-]+)"
    assert re.findall(listed, own, re.MULTILINE) == [flag for flag in flags if not flags[flag]]
    assert re.findall(listed, shared, re.MULTILINE) == [flag for flag in flags if flags[flag]]
    assert ("\nReading traces:\n" in shared) == ("--level" in flags)


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("lnt", "unknown command `lnt`; did you mean `lint`?"),
        ("--verison", "unknown option `--verison`; did you mean `--version`?"),
        ("lint", "lint needs TRACES, as in: tracekit lint traces/ --rules loan.yaml"),
        ("lint x --rule a", "unknown option `--rule`; did you mean `--rules`?"),
        ("lint x --zzz", "unknown option `--zzz`; see `tracekit lint --help`"),
        ("lint x --rename a", "--rename: a name or a value is missing; write it as OLD=NEW"),
        ("lint x -r", "option '-r' requires an argument; see `tracekit --help`"),
        ("report x", "report needs --output, as in: tracekit report traces/ --rules agent-loop -o report.html"),
        ("stats x --view path", "--view: cannot be `path`; did you mean `paths`?"),
        ("show x --limit 0", "--limit: 0 is not in the range x>=1; see `tracekit show --help`"),
        ("init a b", "got unexpected extra argument (b); see `tracekit init --help`"),
    ],
)
def test_a_wrong_command_line_names_its_cause_and_fix(cli, line, said):
    done = cli(*line.split())
    assert (done.exit_code, done.stderr.replace("`main", "`tracekit")) == (2, f"error: {said}\n")


@pytest.mark.parametrize(
    ("name", "begins"), [("learn", "#"), ("convert", "{"), ("diagram", "stateDiagram"), ("report", "<!")]
)
def test_a_dash_is_stdout(cli, folder, tmp_path, name, begins):
    assert cli(name, LOAN, "-o", "-").stdout.lstrip().startswith(begins)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ("--limit 1 --limit=2", ["--limit was given 2 times; only the last, `2`, is used"]),
        ("--dearest 1 --costliest 2 --check overlap", ["--costliest was given 2 times; only the last, `2`, is used"]),
        ("--rename a=x --rename a=y", ["--rename takes one value for `a`; only the last, `y`, is used"]),
        ("--rename a=x --rename b=y --state x --state y --oneline --oneline", []),
    ],
)
def test_no_value_of_a_flag_is_dropped_in_silence(cli, folder, flags, said):
    done = cli("show", folder("t.jsonl", events("a b")), *flags.split())
    assert (done.exit_code, done.stderr.splitlines()) == (0, [f"note: {each}" for each in said])


def test_each_error_condition_marks_its_steps(cli, folder):
    trace = folder("t.jsonl", [event | {"code": code} for code, event in enumerate(events("a b c"))])
    done = cli("show", trace, "--oneline", "--error-when", "code = 0", "--error-when", "code = 2")
    assert "a! > b > c!" in done.stdout
