"""One meaning for a value, however it was written."""

from decimal import Decimal

import pytest

from tracekit import values

LONG = 10**30


@pytest.mark.parametrize(
    ("left", "right", "equal", "order"),
    [
        (7, "7", True, 0),
        ("7.0", " 7 ", True, 0),
        ("-0.0", 0, True, 0),
        (".5", Decimal("0.50"), True, 0),
        ("10", "9", False, 1),
        (100, "1", False, 1),
        (Decimal("0.1") + Decimal("0.2"), "0.3", True, 0),
        ("0.30000000000000004", "0.3", False, 1),
        (LONG, LONG + 1, False, -1),
        (str(LONG + 1), LONG + 1, True, 0),
        ("007", 7, False, None),
        ("007", "7", False, None),
        ("1e5", 100000, False, None),
        ("1,550.00", 40, False, None),
        ("\u0667", 7, False, None),
        ("apple", "pear", False, -1),
        ("Zoë", "zoë", False, -1),
        ("2026-03-02T09:00:00Z", "2026-03-02T10:00:00+01:00", True, 0),
        ("2026-03-02T09:30:00+02:00", "2026-03-02 09:00", False, -1),
        ("2026-03-02", "2026-03-02T00:00:00.000Z", True, 0),
        ("2026-03-02T09:00:00.000000001Z", "2026-03-02T09:00:00Z", False, 1),
        ("1970-01-01T00:00:07Z", 7, False, None),
        (True, "TRUE", True, 0),
        (False, 1, False, -1),
        (True, "yes", False, None),
        ({"a": 1, "b": [2]}, {"b": ["2.0"], "a": 1}, True, None),
        ({"a": "é"}, ' {"a": "\\u00e9"}', True, None),
        ({"a": {"b": 1}}, {"a": '{"b":1}'}, True, None),
        ({"a": None}, {}, False, None),
        ([1, 2], [2, 1], False, None),
        (None, None, None, None),
        (None, 1, None, None),
    ],
)
def test_equality_and_order(left, right, equal, order):
    assert values.equal(left, right) is values.equal(right, left) is equal
    assert values.order(left, right) == order
    assert values.order(right, left) == (order and -order)
    if equal is not None and not isinstance(left, bool):
        assert (values.canonical(left) == values.canonical(right)) is equal


@pytest.mark.parametrize(
    ("value", "path", "found"),
    [
        ({"a": {"b": 0}}, "a.b", 0),
        ({"a": '{"b": 0.10}'}, "a.b", Decimal("0.1")),
        ({"a.b": {"c": False}}, "a.b.c", False),
        ({"a.b": {}, "a": {"b": {"c": 2}}}, "a.b.c", 2),
        ({"a": [1, 2, 3]}, "a.0", 1),
        ({"a": [1, 2, 3]}, "a.-1", 3),
        ({"a": [1, 2, 3]}, "a.3", None),
        ({"a": [1, 2, 3]}, "a.-4", None),
        ({"a": [1]}, "a.b", None),
        ({"a": "text"}, "a.0", None),
        ('{"a": NaN, "b": "two\nlines"}', "a", None),
        ('{"a": NaN, "b": "two\nlines"}', "b", "two\nlines"),
        ('{"a": 1', "a", None),
        pytest.param("[" * 100_000, "0", None, id="too deep"),
    ],
)
def test_a_path_finds_its_value(value, path, found):
    assert values.value_at(value, path.split(".")) == found


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (None, None),
        ("007", "007"),
        (True, "true"),
        (1e-7, "0.0000001"),
        (1e21, "1000000000000000000000"),
        (LONG + 1, "1000000000000000000000000000001"),
        (float("nan"), None),
        (float("inf"), None),
        (Decimal("1e999999"), "1E+999999"),
        ({"b": "é", "a": [Decimal("1.50")]}, '{"b":"é","a":[1.50]}'),
        (["\ud83d"], '["\ufffd"]'),
    ],
)
def test_a_value_as_text(value, text):
    assert values.as_text(value) == text


@pytest.mark.parametrize(
    ("read", "value", "meaning"),
    [
        (values.number, True, None),
        (values.number, "", None),
        (values.number, "NaN", None),
        (values.number, Decimal("1e999999"), None),
        (values.instant, "1970-01-01T01:00:00,5+0100", Decimal("0.5")),
        (values.instant, "1969-12-31T23:59:59.5Z", Decimal("-0.5")),
        (values.instant, "2026-02-30", None),
        (values.truth, "0", False),
        (values.truth, 2, None),
        (values.well_formed, "\ud83d\ude42", "🙂"),
        (values.well_formed, {"\udc00": ("a\ud83d", 1)}, {"\ufffd": ["a\ufffd", 1]}),
    ],
)
def test_what_a_value_is_read_as(read, value, meaning):
    assert read(value) == meaning
