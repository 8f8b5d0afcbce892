import json
import subprocess
import sys

import pytest
from ruamel.yaml import YAML

from tracekit.checks.soundness import faults_in
from tracekit.rulefiles.load import load_machine
from tracekit.rulefiles.locate import bundled

LOOP = "transitions: {a: [b], b: [a, c]}"
FAILING = "transitions: {a: [b, Failed], Failed: [a]}"
FORK = "transitions: {a: [v, w], v: [pay], w: [pay]"


def faults(rules):
    rules = YAML(typ="safe", pure=True).load(f"{{{rules}}}") if isinstance(rules, str) else rules
    return [f"{fault.check} {fault.state}" for fault in faults_in([load_machine(rules)])]


@pytest.mark.parametrize(
    ("rules", "found"),
    [
        ("a: [b], x: [y], y: [z]", ["unreachable-state x"]),
        ("a: [b], x: [y], y: [x]", ["unreachable-state x"]),
        ("a: [b], '*': [x], x: [b]", ["unbounded-loop x"]),
        ("a: [s_web], 's_*': [b]", []),
        ("final: b, transitions: {a: ['s_*'], s_web: [b]}", []),
        ("transitions: {a: [b], x: [b]}, states: {a: {on_error: x}}", []),
        ("transitions: {a: [x], y: [b]}, states: {g: {any_of: [x, y]}}", []),
        ("final: b, transitions: {a: [b, x], x: [y]}", ["dead-end y"]),
        ("final: b, transitions: {a: [b, Failed]}", []),
        ("a: [b, x], x: [y], y: [x]", ["dead-end x"]),
        ("a: [b], b: [a]", ["unbounded-loop a"]),
        ("a: [a, b], b: [b, c]", ["unbounded-loop a", "unbounded-loop b"]),
        (LOOP + ", states: {b: {max_visits: 2}}", []),
        (LOOP + ", states: {b: {max_retries: 2}}", ["unbounded-loop a"]),
        (LOOP + ", limits: {steps: 9}", []),
        (LOOP + ", limits: {retries: 9}", ["unbounded-loop a"]),
        (LOOP + ", checks: {unbounded-loop: 'off'}", []),
        (FAILING + ", states: {a: {max_visits: 2}}", ["unbounded-loop a"]),
        (FAILING + ", states: {Failed: {max_retries: 2}}", []),
        (FAILING + ", limits: {retries: 2}", []),
        (FORK + "}, states: {pay: {requires: [v, w]}}", ["bypass pay"]),
        (FORK + "}, states: {pay: {requires: [[v, w]]}}", []),
        (FORK + ", pay: [ship]}, states: {pay: {requires: v}, ship: {requires: v}}", ["bypass pay"]),
        ("transitions: {v: [pay]}, states: {v: {on_error: pay}, pay: {requires: v}}", ["bypass pay"]),
        ("transitions: {v: [pay], '*': [pay]}, states: {pay: {requires: v}}", ["bypass pay"]),
        ("transitions: {g: [pay]}, states: {g: {any_of: [v, w]}, pay: {requires: v}}", ["bypass pay"]),
        ("transitions: {g: [pay]}, states: {g: {all_of: [v, w]}, pay: {requires: v}}", []),
        ("transitions: {g: [b]}, states: {g: {any_of: [v, pay]}, pay: {requires: v}}", []),
        ("states: {pay: {requires: v}}", []),
    ],
)
def test_one_fault_is_one_finding(rules, found):
    assert faults(rules) == found


def test_a_long_table_needs_no_recursion():
    table = {f"s{number}": [f"s{number + 1}"] for number in range(2000)} | {"s2000": ["s0", "end"]}
    states = {f"s{number + 1}": {"requires": f"s{number}"} for number in range(2000)}
    assert faults({"transitions": table, "states": states}) == ["unbounded-loop s0"]


@pytest.mark.parametrize("name", bundled())
def test_bundled_rules_have_no_error(cli, name):
    assert cli("check", name).exit_code == 0


def test_a_bypass_in_a_nested_machine_has_its_path_and_line(cli, folder):
    folder("tracekit.yaml", "transitions: {a: [b]}\nstates: {a: {machine: inner.yaml}}")
    folder("inner.yaml", FORK + "}\nstates: {pay: {requires: v}}")
    done = cli("check")
    assert done.exit_code == 1
    assert "error[bypass]: Bypass: a -> w -> pay" in done.stdout
    [finding] = json.loads(cli("check", "--format", "json").stdout)["findings"]
    assert (finding["file"], finding["line"], finding["path"]) == ("inner.yaml", 2, ["a", "w", "pay"])


def test_warnings_pass_and_no_rules_do_not(cli, folder):
    assert cli("check").exit_code == 2
    assert cli("check", folder("loop.yaml", LOOP)).exit_code == 0
    assert cli("check", folder("loop.yaml", LOOP + "\nchecks: {unbounded-loop: error}")).exit_code == 1


@pytest.mark.parametrize("arguments", [["check", "loan"], ["explain"], ["init"]])
def test_commands_on_rules_do_not_load_polars(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "tracekit", *arguments]
    assert "polars" not in subprocess.run(command, capture_output=True, text=True, check=True).stderr
