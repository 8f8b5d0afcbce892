import json
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tracekit.conditions.condition import Condition
from tracekit.conditions.evaluate import UNSEEN
from tracekit.conditions.logs import ValueLog
from tracekit.conditions.search import like, longest_word, search
from tracekit.values import as_text
from tracekit.wording import clipped


@pytest.mark.parametrize(
    ("text", "values", "verdict"),
    [
        ("x > 9", ["10"], True),
        ("x = 7", ["007"], False),
        ("x + 0.2 <= 0.3", ["0.1"], True),
        ("x <= 40", ["1,550.00"], None),
        ("x ~ 'löschen' and x like '%a \"b\"%'", [r'{"c": "l\u00f6schen a \"b\""}'], True),
        ("x = '7'", ["007"], False),
        ("x < y", ["9", "10"], True),
        ("x < y", ["b", "a"], False),
        ("x = 9007199254740993", ["9007199254740992"], False),
        ("x > 1", ["many"], None),
        ("x != 1", ["many"], True),
        ("x > 1", ["NaN"], None),
        ("x > 1", [None], None),
        ("not x > 1", [None], None),
        ("x > 1 or y = 1", [None, "1"], True),
        ("x > 1 and y = 1", [None, "2"], False),
        ("x > 1 and y = 1", [None, "1"], None),
        ("x is null or x < 5", [None], True),
        ("x IS NOT NULL", [""], True),
        ("1 + 2 * x - -1 = 8 and (1 + 2) * x % 5 = 4", ["3"], True),
        ("1 / x > 0", ["0"], None),
        ("x in ('a', 2)", ["2.0"], True),
        ("x not in ('a', y)", ["b", None], None),
        ("x like 'Err_r%: %.'", ["Error 5: a\nb."], True),
        ("x like 'error%'", ["Error"], False),
        ("x ilike 'error%'", ["Error"], True),
        (r"x like '100\%'", ["1000"], False),
        ("x like '%a%a%a%a%a%a%b'", ["a" * 5000], False),
        ("x ~ 'git (commit|push)' and x !~ 'dry'", ["cd a; git push"], True),
        ("length(x) = 2 and length(y) = 3", ['["a", "b"]', "abc"], True),
        ("x = true and not y", ["True", "false"], True),
        ("x = 'it''s' or `a-b`.c[0] = \"q\"", ["it's", None], True),
        ("(x)[-1] = 3 and x[y] = 1 and x[1 + 1] = 3 and (x)[9] is null", ["[1, 2, 3]", "0"], True),
        ("""('{"gold": 3, "basic": 1}')[x] = 3""", ["gold"], True),
        ("x[y].n = 1", ['{"7": {"n": 1}}', "7.0"], True),
        ("x[*].n = [1, 2]", ['[{"n": 1}, {"n": 2}]'], True),
        ("sum(x[*].a[*].n) = 6", ['[{"a": [{"n": 1}, {"n": 2}]}, {"a": [{"n": 3}]}]'], True),
        ("x in y", ["7", "[7.0]"], True),
        ("x in y", ["a", '{"a": null}'], True),
        ("x in y", ["ell", "hello"], True),
        ("x in y", ["a", '["b", null]'], None),
        ("x in (y)", ["ell", "hello"], False),
        ("x not in (y)", ["a", '["a", "b"]'], False),
        ("all(n > 0 for n in x)", ["[]"], True),
        ("all(n > 0 for n in x)", [None], None),
        ("all(n > 0 for n in x)", ["[1, null]"], None),
        ("all(n > 0 for n in x)", ["[0, null]"], False),
        ("any(n > 0 for n in x)", ["[1, null]"], True),
        ("all(e.n > 0 for e in x if e.on)", ['[{"n": 0, "on": false}, {"n": 1}]'], True),
        ("all(e.n > 0 for e in x if e.on)", ['[{"n": 0}]'], None),
        ("count(a = b for a in x for b in y) = 2", ["[1, 2]", "[1, 1, 3]"], True),
        ("count(e.kind = 'gift' for e in x) <= 1", ['[{"type": "gift"}, {"type": "gift"}]'], None),
        ("count(e.n > 0 for e in x if e.on) = 0", ['[{"n": 1}]'], None),
        ("count(e.n > 0 for e in x if e.on) = 0", ['[{"n": 0}]'], True),
        ("count(n > 0 for n in x if n is not null) = 1", ["[1, null]"], True),
        ("count([x, y]) = 1", ["true", None], None),
        ("x - y = 24 * 3600", ["2026-03-02T10:00:00+01:00", "2026-03-01T09:00:00"], True),
        ("x - y < 0", ["2026-03-01", "2026-03-01T00:00:00.5Z"], True),
        ("x - y > 0", ["2026-03-02", "5"], None),
        ("x + y > 0", ["2026-03-02", "2026-03-01"], None),
        ("count(n > 0 for n in x) = 0", [None], None),
        ("count(x) = 2", ['["a", "b"]'], None),
        ("any(a = b for a, b in zip(x, y))", ["[1, 2]", "[2, 1, 0]"], False),
        ("any(x > 1 for x in x)", ["[2]"], True),
        ("sum(x) = 0.3 and min(x) = 0.1 and max(min(x), 5) = 5", ["[0.1, 0.2]"], True),
        ("sum(x) > 0", ["[1, null]"], None),
        ("sum([]) = 0 and max([]) is null", [], True),
        ("coalesce(x, y, 1) = 2", [None, "2"], True),
        ("lower(x) = 'é' and replace(y, '#', '') = 'W1'", ["É", "#W1"], True),
        ("abs(x) = 2.5 and round(x) = -3 and round(1.005, 2) = 1.01", ["-2.5"], True),
        ("for + if + count = 6", ["1", "2", "3"], True),
    ],
)
def test_a_condition_means_what_it_does_in_sql(text, values, verdict):
    assert Condition(text).holds(*values) is verdict


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("x in (select 1)", "only its run's data"),
        ("open('f') = 1", "no function `open`"),
        ("x = 1 junk", "found `junk`"),
        ("x = 1 && y", "write `and`"),
        ("lenght(x) > 1", "did you mean `length`"),
        ("replace(x, 'a')", "takes 3 values, and here it has 2"),
        ("all(x for 1 in y)", "a name for the element"),
        ("x[" * 500, "nests too deeply"),
        ("x" + "[y]" * 500, "nests too deeply"),
        ("x = null", "is null"),
        ("x = (case when y then 1 else 0 end)", "to choose a value"),
        ("x = (1 if y else 0)", "to choose a value"),
        ("x = {'a': 1}[y]", "to choose a value"),
        ("x between 1 and 5", "x >= 1 and x <= 5"),
        ("x ~ '('", "not a regular expression"),
        ("(" * 500 + "x", "nests too deeply"),
    ],
)
def test_what_is_no_condition_is_refused_with_advice(text, says):
    with pytest.raises(ValueError, match=says):
        Condition(text)


@pytest.mark.parametrize(
    ("text", "value", "names"),
    [
        ("all(e.n > 0 for e in x if e.onn)", '[{"n": 0, "on": true}]', ["e.onn"]),
        ("all(e.n > e.m for e in x if e.on)", '[{"on": true, "n": 1}, {"on": false}]', ["e.m"]),
        ("sum(i.n * e.k for e in x for i in e.items) > 0", '[{"k": 1, "items": [{"n": 1}, {}]}]', ["i.n"]),
        ("all(e.n > e.m for e in x)", '[{"n": "many", "m": 1}]', ["e.n", "e.m"]),
    ],
)
def test_an_unknown_loop_names_only_what_its_elements_lack(text, value, names):
    assert (Condition(text).holds(value), Condition(text).lacking([value])) == (None, names)


def test_the_words_of_a_finding_read_only_the_start_of_a_long_conversation():
    log = ValueLog()
    for clock in range(1000):
        log.append(str(clock % 10), clock)
    condition, values = Condition("any(args.id in text for text in user.texts)"), {"user.texts": log.texts(1000)}
    given = [values.get(name) for name in condition.names]
    shown, whole = condition.shown(given)["user.texts"], as_text(log.values)
    assert (clipped(shown), condition.lacking(given)) == (clipped(whole), ["args.id"])
    assert len(shown) < 200


WORDS = "x y.z 1 1e999 .5 'a' ' ( ) , + - * / % = < ~ and or not in is null like length true ` é".split()  # noqa: SIM905
WORDS += ["all", "sum", "round", "zip", "for", "if", "[", "]", "[*]", ".a"]


@given(st.lists(st.lists(st.sampled_from(WORDS), max_size=7), min_size=20), st.none() | st.text())
def test_any_text_is_refused_or_has_a_verdict(texts, value):
    for words in texts:
        try:
            condition = Condition(" ".join(words))
        except ValueError:
            continue
        assert condition.holds(*[value] * len(condition.names)) in (True, False, None)


@pytest.mark.parametrize(
    ("text", "name", "expected"),
    [
        ("runs('ls')", "Read", False),
        ("runs('ls') is not null", "Read", True),
        ("runs('ls')", "Bash", UNSEEN),
        ("length(changed_after('ls')) = 0", "Think", True),
        ("length(changed_after('ls')) = 0", "Edit", UNSEEN),
        ("name = 'pay' and args.amount > 5", "look", False),
        ("name = 'pay' and args.amount > 5", "pay", UNSEEN),
        ("coalesce(result is null, true)", "pay", UNSEEN),
        ("name > 5", "pay", None),
    ],
)
def test_a_tools_name_alone_may_settle_a_condition(text, name, expected):
    assert Condition(text).holds_given(name=name) is expected


@pytest.mark.parametrize(
    ("text", "name", "words", "expected"),
    [
        ("args like '%git_commit%'", "Read", ["commit"], True),
        ("args not like '%a/bc%' and not runs('ls')", "Read", ["bc"], True),
        ("args not like '%a/bc%' and not runs('ls')", "Bash", ["bc"], False),
        ("args like '%x%' and args.amount > 5", "pay", ["x"], True),
        ("args like '%x%' or args.amount > 5", "pay", ["x"], False),
        ("args like '%x%' or length(args) > 5", "pay", ["x"], False),
        ("args ilike '%x%' or args ~ 'x' or args like '%'", "pay", [], False),
        ("args.note like '%x%' or lower(args) like '%x%'", "pay", [], False),
    ],
)
def test_a_condition_may_ask_only_whether_arguments_have_some_words(text, name, words, expected):
    condition = Condition(text)
    assert (condition.words_sought("args"), condition.seeks_only_words("args", name)) == (words, expected)


def test_looking_for_a_patterns_word_first_changes_no_answer():
    luck, letters, answers = random.Random(0), ["\\", "n", "u", "A", '"', "/", "\n", "é"], set()
    for _ in range(3000):
        written = json.dumps(["".join(luck.choices(letters, k=6))], ensure_ascii=luck.random() < 0.5)
        written = written.replace("/", luck.choice(["/", "\\/"])).replace("A", luck.choice(["A", "\\u0041"]))
        pattern = f"%{''.join(luck.choices([*letters, '_'], k=2))}%"
        answers.add(expected := search(finds := like(pattern, any_case=False), written))
        assert search(finds, written, longest_word(pattern)) == expected, (pattern, written)
    assert answers == {True, False}


def test_a_pattern_sees_the_text_of_every_escape():
    luck = random.Random(0)
    for _ in range(500):
        text = "".join(luck.choices(["\\", "n", "u", "0041", '"', "/", "\n", "é", "😀", "\x1b"], k=8))
        written = json.dumps([text], ensure_ascii=luck.random() < 0.5).replace("/", luck.choice(["/", "\\/"]))
        seen = []
        search(seen.append, written)
        assert {*seen} == {json.dumps([text], ensure_ascii=False), f'["{text}"]'}
