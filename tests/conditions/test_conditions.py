import pytest
from hypothesis import given
from hypothesis import strategies as st

from tracekit.conditions.condition import Condition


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
        ("x = null", "is null"),
        ("x ~ '('", "not a regular expression"),
        ("(" * 500 + "x", "nests too deeply"),
    ],
)
def test_what_is_no_condition_is_refused_with_advice(text, says):
    with pytest.raises(ValueError, match=says):
        Condition(text)


WORDS = "x y.z 1 1e999 .5 'a' ' ( ) , + - * / % = < ~ and or not in is null like length true ` é".split()  # noqa: SIM905


@given(st.lists(st.lists(st.sampled_from(WORDS), max_size=7), min_size=20), st.none() | st.text())
def test_any_text_is_refused_or_has_a_verdict(texts, value):
    for words in texts:
        try:
            condition = Condition(" ".join(words))
        except ValueError:
            continue
        assert condition.holds(*[value] * len(condition.names)) in (True, False, None)
