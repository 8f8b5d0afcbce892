"""docs/api.md, from the signatures and docstrings of the public names.

It reads the source, since that has the docstrings of attributes, and is the same in every version of Python.
"""

import ast
import inspect
import re
from collections.abc import Iterator
from itertools import pairwise

from markdown_parts import anchor, table

import tracekit
from tracekit.api.guard import Step
from tracekit.pytest_plugin.recorded import Traces

_INTRODUCTION = """\
<!-- Made by `make docs` from the docstrings of the names in tracekit.__all__. Edit those. -->
# Python API

This page lists all that is public. Import it from `tracekit` itself, since every module is private. `Step` and `Traces`
are not imported: you get them from a guard and from pytest. For examples, see [Analyses](analyses.md),
[the guard](guard.md) and [pytest](pytest.md).

In the signatures, `RulesSource` is the path of a rule file, the name of bundled rules, or a mapping with the
[keys of a rule file](keys.md). `GivenRules` is one of those, a `Rules`, a list of them, or `None`. `pl` is Polars."""
_FIRST = ["load", "Runs", "Run", "Rules", "Diagram", "Guard", "Step", "Finding", "Refused"]
_PROTOCOLS = {"__len__": "len({})", "__iter__": "iter({})", "__getitem__": "{}[id]"}
_WIDTH = 80


def api_markdown() -> str:
    public = {name: getattr(tracekit, name) for name in tracekit.__all__} | {"Step": Step, "Traces": Traces}
    overview, parts = [], []
    for name in dict.fromkeys([*_FIRST, *public]):
        node = ast.parse(inspect.getsource(public[name])).body[0]
        about = ast.get_docstring(node)
        overview.append([f"[`{name}`](#{anchor(name)})", re.split(r"(?<=\.)\s", about)[0]])
        parts.append(f"## {name}")
        if isinstance(node, ast.FunctionDef):
            parts += [_code(_signature(name, node)), about]
            continue
        if name in ("Guard", "FileExporter"):  # The other classes are made by tracekit.
            constructor = next(each for each in node.body if getattr(each, "name", "") == "__init__")
            parts.append(_code(_signature(name, constructor).removesuffix(" -> None")))
        parts.append(about)
        if attributes := list(_attributes(node)):
            parts.append(table(["Attribute", "Type", "Meaning"], attributes))
        parts += _methods(node)
    return "\n\n".join([_INTRODUCTION, table(["Name", "Purpose"], overview), *parts]) + "\n"


def _is_property(node: ast.AST) -> bool:
    return any(ast.unparse(each).endswith("property") for each in getattr(node, "decorator_list", ()))


def _attributes(owner: ast.ClassDef) -> Iterator[list[str]]:
    """Properties, and annotated assignments with the string that follows each."""
    constructor = [line for each in owner.body if getattr(each, "name", "") == "__init__" for line in each.body]
    for node, following in pairwise([*owner.body, *constructor, None]):
        if _is_property(node):
            name, kind, about = node.name, node.returns, ast.get_docstring(node)
        elif isinstance(node, ast.AnnAssign) and (node in owner.body or isinstance(node.target, ast.Attribute)):
            name, kind = ast.unparse(node.target).removeprefix("self."), node.annotation
            about = getattr(following.value, "value", None) if isinstance(following, ast.Expr) else None
        else:
            continue
        if not name.startswith("_"):
            yield [f"`{name}`", f"`{_annotation(kind)}`", " ".join(_required(about, owner, name).split())]


def _methods(owner: ast.ClassDef) -> Iterator[str]:
    functions = [each for each in owner.body if isinstance(each, ast.FunctionDef) and not _is_property(each)]
    for name in dict.fromkeys(each.name for each in functions):
        *overloads, method = (each for each in functions if each.name == name)
        if name in _PROTOCOLS and (about := ast.get_docstring(method)):
            yield from (f"### `{_PROTOCOLS[name].format(owner.name.lower())}`", about)
        elif not name.startswith("_"):
            signatures = "\n".join(_signature(name, each) for each in overloads or [method])
            about = _required(ast.get_docstring(method), owner, name)
            yield from (f"### {owner.name}.{name}", _code(signatures), about)


def _required(about: str | None, owner: ast.ClassDef, name: str) -> str:
    if not about:
        raise SystemExit(f"{owner.name}.{name} is public, and has no docstring; write one")
    return about


def _signature(name: str, function: ast.FunctionDef) -> str:
    given = function.args
    positional = [*given.posonlyargs, *given.args]
    defaults = [None] * (len(positional) - len(given.defaults)) + given.defaults
    words = [_argument(*each) for each in zip(positional, defaults, strict=True)]
    if given.posonlyargs:
        words.insert(len(given.posonlyargs), "/")
    if given.vararg or given.kwonlyargs:
        words.append("*" + (_argument(given.vararg) if given.vararg else ""))
    words += map(_argument, given.kwonlyargs, given.kw_defaults)
    words += ["**" + _argument(given.kwarg)] if given.kwarg else []
    words = [word for word in words if word not in ("self", "cls")]
    result = f" -> {_annotation(function.returns)}"
    line = f"{name}({', '.join(words)}){result}"
    return line if len(line) <= _WIDTH else "".join([f"{name}(\n", *(f"    {word},\n" for word in words), ")", result])


def _argument(argument: ast.arg, default: ast.expr | None = None) -> str:
    text = argument.arg + (f": {_annotation(argument.annotation)}" if argument.annotation else "")
    # A default that is a name is a private marker.
    return text if default is None else f"{text} = {'...' if isinstance(default, ast.Name) else _source(default)}"


def _annotation(node: ast.expr) -> str:
    text = node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else _source(node)
    return re.sub(r"\b_", "", text)  # Type variables are private names.


def _source(node: ast.expr) -> str:
    return ast.unparse(node).replace("'", '"')


def _code(text: str) -> str:
    return f"```py\n{text}\n```"
