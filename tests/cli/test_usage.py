"""Every command speaks with one voice."""

import re
import shlex

import click
import pytest

from tests.support.cases import SAMPLES
from tracekit.cli import main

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
    assert "..." not in cli("--help").stdout.partition("Commands:")[2]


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
