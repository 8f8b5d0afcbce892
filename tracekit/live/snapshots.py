"""A live run as bytes, so that opening a long run need not replay it.

The rules are not stored. They are named by their places in a list, which is the same in every process that has the same
rules and code.
"""

import hashlib
import io
import os
import pickle
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from tracekit.checks.registry import rules_of
from tracekit.conditions.condition import Condition, Template
from tracekit.live.calls import call_index
from tracekit.live.instance import rule_index
from tracekit.live.run import LiveRun
from tracekit.rules.machine import Machine
from tracekit.rules.shapes import Keys

_CODE = ("checks", "conditions", "facts", "live", "rules", "shell", "")
_PLAIN = {("builtins", "object"), ("collections", "Counter"), ("collections", "deque"), ("decimal", "Decimal")}
_OF_A_RUN = {
    *(f"tracekit.live.{name}" for name in ("calls", "dialogue", "finding", "groups", "instance", "monitor", "run")),
    *(f"tracekit.rules.{name}" for name in ("document", "frontier", "shapes", "transitions")),
    *("tracekit.conditions.logs", "tracekit.model"),
}


def _shared(place: int) -> object:
    """Only a name in the bytes. `_Unpickler` puts the list in its place."""
    raise NotImplementedError


class _Pickler(pickle.Pickler):
    places: Mapping[int, int]

    def reducer_override(self, value: Any) -> Any:
        return NotImplemented if (place := self.places.get(id(value))) is None else (_shared, (place,))


class _Unpickler(pickle.Unpickler):
    """A store may come from anywhere, so it can make only the classes that hold a run's state."""

    shared: list[object]

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == (__name__, _shared.__name__):
            return self.shared.__getitem__
        is_ours = module in _OF_A_RUN or module.startswith(("tracekit.facts.", "tracekit.checks."))
        found = super().find_class(module, name) if (is_ours and "." not in name) or (module, name) in _PLAIN else None
        if not isinstance(found, type) or found.__module__ != module:
            raise pickle.UnpicklingError(f"{module}.{name} is no part of a run")
        return found


def _written(value: object) -> object:
    if isinstance(value, Keys):
        return _written(value.values), value.places
    if isinstance(value, Mapping):
        return [(key, _written(each)) for key, each in value.items()]
    if isinstance(value, tuple):
        return list(map(_written, value))
    return value.text if isinstance(value, Template) else value.source if isinstance(value, Condition) else value


class Snapshots:
    def __init__(self, rules: Machine) -> None:
        self._rules = rules
        self._shared: list[object] = []
        for machine in rules.family:
            own = rules_of(machine)
            self._shared += [machine, rule_index(machine), call_index(machine), *own]
            self._shared += [query for rule in own for query in rule.queries()]

    @cached_property
    def fingerprint(self) -> str:
        package = os.path.dirname(os.path.dirname(__file__))
        files = (file for name in _CODE for file in os.scandir(os.path.join(package, name)) if file.is_file())
        code = sorted((file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files)
        rules = [(_written(each.keys), each.trace.offered) for each in self._rules.family]
        return hashlib.sha256(ascii((code, rules)).encode()).hexdigest()

    def dumps(self, state: object) -> bytes:
        dumper = _Pickler(file := io.BytesIO(), pickle.HIGHEST_PROTOCOL)
        dumper.places = {id(each): place for place, each in enumerate(self._shared)}
        dumper.dump(state)
        return file.getvalue()

    def loads(self, data: bytes) -> Any:
        loader = _Unpickler(io.BytesIO(data))
        loader.shared = self._shared
        return loader.load()

    def copy(self, run: LiveRun) -> LiveRun:
        return self.loads(self.dumps(run))  # type: ignore[no-any-return]
