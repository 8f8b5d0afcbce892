import polars as pl
import pytest

from tests.support.cases import events
from tracekit.render.report.ids import short_ids

CASES = [
    (["good", "bad"], ["good", "bad"]),
    (["4bf92f3577b34da6a3ce929d0e0e4736", "a3ce929d0e0e47364bf92f3577b34da6"], ["4bf92f", "a3ce92"]),
    (["4bf92f3577b34da6", "4bf92f4077b34da6", "a3ce929d0e0e4736"], ["4bf92f35", "4bf92f40", "a3ce92"]),
    (["run_123e4567-e89b-12d3-a456-426614174000", "x"], ["run_123e45", "x"]),
    (["4bf92f3577b34da6", "4bf92f"], ["4bf92f35", "4bf92f"]),
    ([f"{1:032x}", f"{2:032x}"], [f"{1:032x}", f"{2:032x}"]),
    (["logs/é.json#task1", "logs/é.json#task10"], ["task1", "task10"]),
    (["logs/a.json#1", "logs/ab.json#1"], ["a.json#1", "ab.json#1"]),
    (["logs/", "logs/a"], ["logs/", "a"]),
    (["a/b", "a/a/b"], ["a/b", "a/a/b"]),
]


@pytest.mark.parametrize(("ids", "short"), CASES)
def test_an_id_is_as_short_as_it_can_be(ids, short):
    assert short_ids(pl.Series(ids)).to_list() == short


@pytest.mark.parametrize(("ids", "short"), CASES)
def test_show_finds_a_run_by_its_short_id(cli, folder, ids, short):
    trace = folder("trace.jsonl", [event for at, run in enumerate(ids) for event in events(f"state{at}", run)])
    for at, name in enumerate(short):
        assert f"state{at}" in cli("show", trace, "--id", name).stdout
