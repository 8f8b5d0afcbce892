import json
from pathlib import Path

import pytest

import tracekit
from tests.support.cases import calls, found
from tracekit.render.lint import FORMATS

WHOLE = """\
states:
  Bash: {when: "assistant.text != 'zzz'"}
  Write: {when: "not args ~ 'zzz' and result != 'zzz' and user.text != 'zzz' and args.file_path != 'zzz'"}
rules:
  talk: {must: "assistant.text != 'zzz' and length(user.texts) > 0 and not seen('zzz') and not runs('zzz')"}
"""
COMMANDS = [
    *(f"lint --format {form}" for form in FORMATS),
    *("show", "show --format json", "stats --format json", "inspect", "convert", "diagram -o out.dot"),
    *("diff t.json", "report -o out.html", "convert -o out.csv"),
]


def chat(*made):
    messages = [{"role": "system", "content": "secret-0"}, {"role": "user", "content": "secret-1"}]
    for number, (name, args) in enumerate(made):
        call = {"id": f"c{number}", "type": "function", "function": {"name": name, "arguments": json.dumps(args)}}
        messages.append({"role": "assistant", "content": "secret-2", "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": f"c{number}", "content": "secret-3"})
    return json.dumps([*messages, {"role": "assistant", "content": "secret-4"}])


@pytest.fixture(autouse=True)
def files(folder):
    write = ("Write", {"file_path": "/shop/a.py", "content": "secret-5"})
    folder("t.json", chat(write, ("Bash", {"command": "curl -H secret-6 x"}), ("Bash", {"command": "git commit"})))
    folder("whole.yaml", WHOLE)


@pytest.mark.parametrize("rules", ["coding-agent", "whole.yaml"])
@pytest.mark.parametrize("command", COMMANDS)
def test_no_output_has_what_rules_read_whole(cli, command, rules):
    done = cli(*command.split(), "t.json", "--rules", rules)
    assert done.exit_code in (0, 1)
    assert "secret" not in done.output + "".join(path.read_text(encoding="utf-8") for path in Path().glob("out.*"))


def test_steps_have_single_values_and_the_rest_only_with_content():
    assert json.loads(tracekit.load("t.json", "whole.yaml").steps["data"][0]) == {"args.file_path": "/shop/a.py"}
    shown = json.loads(tracekit.load("t.json", "whole.yaml", content=True).steps["data"][0])
    assert set(shown) == {"args", "args.file_path", "result", "user.text"}


def test_a_step_inside_another_is_private_too(cli, folder):
    folder("s.jsonl", calls("""a 0-50 args='{"k": "secret"}'"""))
    folder("r.yaml", "{trace: {level: agents}, states: {main: {tools: a, when: args is null}}}")
    assert "secret" not in cli("convert", "s.jsonl", "--rules", "r.yaml").output
    assert "secret" in cli("convert", "s.jsonl", "--rules", "r.yaml", "--content").output


@pytest.mark.parametrize(
    "rules",
    [
        "states: {Write: {when: args is not null}}",
        "states: {Write: {when: \"user.text is null or user.text != 'secret-1'\"}}",
        "states: {leak: {match: \"args ~ 'curl'\", max_visits: 0}, Write: {}}",
        "rules: {a: {must: \"assistant.text = ''\"}}",
        "rules: {a: {must: \"any(text = 'secret-1' for text in user.texts)\"}}",
        "rules: {a: {must: not runs('curl')}}",
        "rules: {a: {must: seen('secret-0')}}",
        "states: {Write: {when: \"assistant.text = ''\"}}",
    ],
)
def test_a_table_without_content_is_never_judged_on_it(cli, folder, rules):
    folder("r.yaml", rules)
    assert "need --content" in cli("convert", "t.json", "-o", "bare.csv").stderr
    cli("convert", "bare.csv", "--rules", "r.yaml", "--content", "-o", "again.jsonl")
    cli("convert", "t.json", "--rules", "r.yaml", "--content", "-o", "all.parquet")
    assert (
        found(tracekit.load("bare.csv", "r.yaml")) == found(tracekit.load("again.jsonl", "r.yaml")) == ["not-recorded"]
    )
    assert found(tracekit.load("all.parquet", "r.yaml")) == found(tracekit.load("t.json", "r.yaml"))
