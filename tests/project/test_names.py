"""One name means one thing."""

import ast
from collections import defaultdict

from tests.support.cases import ROOT


def test_no_two_classes_share_a_name():
    places = defaultdict(list)
    for path in sorted((ROOT / "tracekit").rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.ClassDef):
                places[node.name].append(f"{path.relative_to(ROOT)}:{node.lineno}")

    assert "Guard" in places
    assert {name: found for name, found in places.items() if len(found) > 1} == {}
