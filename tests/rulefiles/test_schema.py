"""The schema for editors, and `init`, which writes it and the first rule file."""

import json
import os
from pathlib import Path

import pytest
from jsonschema import Draft7Validator
from ruamel.yaml import YAML

from tracekit.errors import TracekitError
from tracekit.rulefiles.load import load_machine
from tracekit.rulefiles.locate import bundled
from tracekit.rulefiles.schema import schema_text
from tracekit.saving import write_whole

SCHEMA = Draft7Validator(json.loads(schema_text()))
parse = YAML(typ="safe", pure=True).load


def test_the_schema_is_draft_7():
    Draft7Validator.check_schema(SCHEMA.schema)


@pytest.mark.parametrize("name", bundled())
def test_bundled_rules_fit(name):
    SCHEMA.validate(parse(bundled()[name].read_text(encoding="utf-8")))


@pytest.mark.parametrize(
    "text",
    [
        "{a: [b, {to: c, max: 2}], b: c, c: null, name: [404]}",
        "states: {a: {requires: [b, [c, d], {state: e, since: b}], timeout: 1h 30m}}",
        "{limits: {cost: $2.50, tokens: '200,000'}, trace: {level: 'attribute:x'}, checks: {bypass: off}}",
    ],
)
def test_both_accept(text):
    load_machine(parse(text))
    SCHEMA.validate(parse(text))


@pytest.mark.parametrize(
    "text",
    [
        "{}",
        "transition: {a: [b]}",
        "a: [{max: 2}]",
        "states: {a: {max_retrys: 2}}",
        "states: {a: {max_retries: -1}}",
        "states: {a: {timeout: 5}}",
        "states: {a: {exclusive: maybe}}",
        "states: {a: {requires: {since: b}}}",
        "limits: {cost: much}",
        "trace: {level: tool}",
        "checks: {bypas: off}",
        "checks: {bypass: loud}",
        "version: 2",
    ],
)
def test_both_reject(text):
    assert not SCHEMA.is_valid(parse(text))
    with pytest.raises(TracekitError):
        load_machine(parse(text))


def test_init_lists_copies_and_never_overwrites(cli, folder):
    assert "A loan decision" in cli("init").stdout
    assert "did you mean `loan`?" in cli("init", "loans").stderr
    assert cli("init", "loan").exit_code == 0
    assert cli("init", "agent-loop").exit_code == 2
    assert Path("tracekit.yaml").read_bytes() == bundled()["loan"].read_bytes()
    assert "# yaml-language-server: $schema=tracekit.schema.json" in cli("init", "--schema").stdout
    assert Path("tracekit.schema.json").read_text() == schema_text()


def test_a_file_is_written_with_ordinary_permissions_and_no_litter(folder):
    write_whole("new", "text")
    assert os.stat("new").st_mode == os.stat(folder("plain", "")).st_mode
    with pytest.raises(TracekitError, match="create the folder missing"):
        write_whole("missing/new", b"")
    assert sorted(os.listdir()) == ["new", "plain"]
