"""From a test's markers to the arguments of `tracekit.load`."""

import contextlib
import inspect
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pytest

from tracekit.api.rules import Rules, machine_of, machines_of
from tracekit.api.runs import load
from tracekit.errors import NO_RULES, TracekitError
from tracekit.rulefiles.derived import without_gate
from tracekit.rulefiles.locate import configured
from tracekit.wording import suggestion

_NAMES = list(inspect.signature(load).parameters)[1:]


def marked_options(item: pytest.Item) -> dict[str, Any]:
    """The markers of the module, class and test together; the nearest wins each option."""
    markers = list(item.iter_markers("tracekit"))
    given: dict[str, Any] = {}
    for marker in reversed(markers):
        if len(marker.args) + ("rules" in marker.kwargs) > 1:
            raise TracekitError("the marker takes `rules` once; for several files, write rules=[FIRST, SECOND]")
        given |= dict(zip(["rules"], marker.args, strict=False), **marker.kwargs)
    options = with_loaded_rules(item, {"rules": None} | given)
    if markers and not options["rules"]:
        raise TracekitError(NO_RULES.format(flag="rules="))
    return options


def with_loaded_rules(item: pytest.Item, options: Mapping[str, Any]) -> dict[str, Any]:
    """The options with their rules read, so that a mistake shows before the agent runs."""
    for name in options:
        if name not in _NAMES:
            raise TracekitError(f"unknown option `{name}`; {suggestion(name, _NAMES)}")
    given, root = options["rules"], item.config.rootpath
    if given is None:
        with contextlib.chdir(root):
            rules = [Rules.load(name) for name in configured()]
    else:
        listed = given if isinstance(given, list | tuple) else [given]
        rules = [_load_rules(each, (item.path.parent, root)) for each in listed]
    machines_of(rules, {name: value for name, value in options.items() if name not in ("rules", "content", "baseline")})
    return {**options, "rules": [Rules(without_gate(machine_of(each))) for each in rules]}


def _load_rules(source: object, folders: tuple[Path, ...]) -> Rules:
    if isinstance(source, Rules):
        return source
    if isinstance(source, Mapping):
        return Rules.load(source)
    if not isinstance(source, str | os.PathLike):
        raise TracekitError(f"`rules` takes a path, a bundled name, a mapping or Rules, not {type(source).__name__}")
    path = next((folder / source for folder in folders if (folder / source).is_file()), None)
    if path is None:
        return Rules.load(source)
    return Rules.load(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
