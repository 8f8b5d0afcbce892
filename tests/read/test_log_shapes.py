"""A log's lines are decoded into a shape that names only what its reader needs."""

import json
from unittest.mock import patch

import pytest

import tracekit
from tests.read.test_coding_agents import audit, codex, pi, pi_call, ran, script, shell
from tests.read.test_transcripts import ANY, DONE, SPELLINGS, USER, write
from tests.support.cases import PUBLIC, needs_public
from tracekit.read import text
from tracekit.read.documents import decode_json

# Python refuses to decode a whole number of so many digits, so a line that holds it is read only if it is passed over.
MARK, TOO_LONG = '"passed over"', "9" * 5000
UNNEEDED = {
    "Codex": codex(USER, {"type": "reasoning", "encrypted_content": "passed over"}, *shell("git commit")),
    "Pi": pi(USER, *pi_call("bash", {"command": "git commit"}, details="passed over")),
    "chat": [
        USER,
        {"role": "assistant", "reasoning": "passed over", "function_call": {"name": "bash", "arguments": "git commit"}},
        {"role": "function", "name": "bash", "content": ""},
    ],
}


@pytest.mark.parametrize("records", UNNEEDED.values(), ids=UNNEEDED)
def test_what_no_reader_needs_is_not_decoded(records, tmp_path):
    path = write(tmp_path, log=records) / "log.jsonl"
    assert MARK in path.read_text()
    path.write_text(path.read_text().replace(MARK, TOO_LONG))
    assert audit(path) == ["missing-prerequisite"]


def assert_same_as_decoded_whole(path):
    def read():
        runs = tracekit.load(path, rules=ANY, level="spans", content=True)
        return runs.steps.to_dicts(), runs.runs.to_dicts(), runs.findings.to_dicts()

    with patch.object(text, "object_decoder", lambda _: decode_json):
        whole = read()
    assert whole[0]
    assert read() == whole


def test_the_shapes_of_plain_keys_leave_out_nothing_that_is_read(tmp_path):
    chats = {name: [each | {"thread_id": name} for each in messages] for name, messages in SPELLINGS.items()}
    coded = codex(USER, *script('await tools.exec_command({cmd: "pytest"});', ran("pytest", 1)), DONE, cwd="/")
    assert_same_as_decoded_whole(write(tmp_path, codex=coded, **chats))


@needs_public
def test_the_shape_of_codex_leaves_out_nothing_of_real_logs():
    assert_same_as_decoded_whole(PUBLIC / "codex")


@pytest.mark.parametrize("odd", ["caf\udce9", "\\ud83d"])
def test_text_that_is_not_unicode_costs_no_call_of_pi(odd, tmp_path):
    records = pi({"role": "user", "content": "ODD"}, *pi_call("bash", {"command": "git commit -m ODD"}, content="ODD"))
    written = "\n".join(map(json.dumps, records)).replace("ODD", odd)
    (tmp_path / "log.jsonl").write_bytes(written.encode(errors="surrogateescape"))
    assert audit(tmp_path) == ["missing-prerequisite"]
