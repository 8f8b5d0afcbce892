import pytest

from tracekit import Rules, TracekitError


def test_a_bundled_file_is_found_by_name():
    rules = Rules.load("agent-loop")
    assert (
        rules.can_move("Idle", "Reasoning"),
        rules.can_move("Idle", "Completion"),
        rules.can_move(None, "Idle"),
    ) == (True, False, True)


@pytest.mark.parametrize(
    "content",
    [
        "on: off\noff: [007]",
        "```yaml\non:\xa0off\noff: [007]\n```\n",
        '{\n\t"on": ["off"],\n\t"off": ["007"]\n}',
        "on: off\r\noff: 007".encode("utf-16"),
        "\ufefftransitions: {on: &x [off], off: 007}",
    ],
)
def test_names_stay_text_however_the_file_was_saved(folder, content):
    assert Rules.load(folder("r.yaml", content)).states == ["on", "off", "007"]


@pytest.mark.parametrize(
    ("content", "says"),
    [
        ("transitions: {a: [b]}\nfinl: b", "r.yaml:2: unknown key `finl`; did you mean `final`?"),
        (
            "transitions: {verify: [b]}\n\nfinal: verfy",
            "r.yaml:3: `verfy` is not a state of the table; did you mean `verify`?",
        ),
        ("a: [b]\na: [c]", "r.yaml:2: `a` is already given on line 1"),
        ("states:\n  a: {max_retries: many}", "r.yaml:2: `max_retries` takes a whole number, 0 or more, not `many`"),
        ("trace: {level: tool}", "did you mean `tools`?"),
        ("trace: {edge: 5}", "a time with its unit"),
        ("checks: {unknown_state: off}", "did you mean `unknown-state`?"),
        ("a: [b]\n*: [c]", "r.yaml:2: not valid YAML or JSON: .* in quotes"),
        ("a: [b\nb: [c]", "r.yaml:2: not valid YAML"),
        ("", "no rules here"),
        ("version: 2\ntransitions: {a: b}", "upgrade tracekit"),
        ("a: &a [*a]", "an alias holds itself"),
    ],
)
def test_a_mistake_has_its_line_and_its_fix(folder, content, says):
    with pytest.raises(TracekitError, match=says.replace("?", r"\?")):
        Rules.load(folder("r.yaml", content))


def test_all_mistakes_are_reported_at_once(folder):
    with pytest.raises(TracekitError) as raised:
        Rules.load(folder("r.yaml", "transitions: {a: [b]}\ninitial: x\nstates:\n  a: {retries: 1}\ntrace: []"))
    assert [problem.split(": ")[0] for problem in raised.value.args] == ["r.yaml:2", "r.yaml:4", "r.yaml:5"]
