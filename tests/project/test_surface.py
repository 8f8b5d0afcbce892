"""What a release offers is kept for good. Lines of surface.txt are added, and never changed or removed."""

import pytest

from tests.support.surface import offered, pinned


def test_all_that_was_promised_is_there_and_nothing_is_offered_by_accident():
    today = offered()
    assert sorted(pinned() - today) == [], "this breaks users' programs"
    assert sorted(today - pinned()) == [], "make it private, or promise it with `python -m tests.support.surface`"


@pytest.mark.parametrize(("trace", "status"), [('["a", "b"]', 0), ('["b"]', 1), ("", 2)])
def test_exit_statuses(cli, folder, trace, status):
    assert cli("lint", folder("trace.json", trace), "--rules", folder("rules.yaml", "a: [b]")).exit_code == status
