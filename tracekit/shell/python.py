"""The files that Python code in a shell line writes, as far as the code spells out their names."""

import ast
import re
import warnings
from functools import lru_cache

from tracekit.shell.programs import PYTHON, operand_places
from tracekit.shell.script import Command
from tracekit.shell.tokens import VARIABLE

_MAY_WRITE = re.compile(r"open\(|write_(text|bytes)\(")


def written_by_python(command: Command) -> list[str]:
    """Agents often edit with `python -c` or `python - <<EOF`."""
    if not PYTHON.fullmatch(command.program):
        return []
    arguments = command.arguments
    places = operand_places(arguments, "-W -X")
    options = arguments[: places[0]] if places else arguments
    if not places or "-" in options:
        code = command.written.stdin
    else:
        code = arguments[places[0]] if any(re.fullmatch("-[A-Za-z]*c", each) for each in options) else None
    return _written(code) if code and _MAY_WRITE.search(code) else []


@lru_cache(maxsize=1024)
def _written(code: str) -> list[str]:
    writes = _Writes()
    try:
        with warnings.catch_warnings(action="ignore"):  # The agent's invalid escapes are no news to the user.
            writes.visit(ast.parse(code.replace(VARIABLE, "")))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return []
    return writes.paths


class _Writes(ast.NodeVisitor):
    def __init__(self) -> None:
        self.paths: list[str] = []
        self._names: dict[str, list[str]] = {}

    def visit_Assign(self, node: ast.Assign) -> None:
        self.visit(node.value)
        for target in node.targets:
            self._names[ast.unparse(target)] = self._texts(node.value)

    def visit_For(self, node: ast.For) -> None:
        self._names[ast.unparse(node.target)] = self._texts(node.iter)
        self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> None:
        self.generic_visit(node)
        match node:
            case ast.Call(ast.Attribute(path, "write_text" | "write_bytes")):
                self.paths += self._texts(path)
            case ast.Call(ast.Name("open"), [path, *rest]) | ast.Call(ast.Attribute(path, "open"), rest):
                modes = [*rest[:1], *(each.value for each in node.keywords if each.arg == "mode")]
                if any({*"wax+"} & {*text} for mode in modes for text in self._texts(mode)):
                    self.paths += self._texts(path)

    def _texts(self, node: ast.expr) -> list[str]:
        """The texts that an expression may stand for, or none if they are worked out as the code runs."""
        match node:
            case ast.Constant(str(text)):
                return [text]
            case ast.Name(name):
                return self._names.get(name, [])
            case ast.List(items) | ast.Tuple(items):
                return [*dict.fromkeys(text for item in items for text in self._texts(item))]
            case ast.Call(ast.Name("Path") | ast.Attribute(_, "Path"), [path]):
                return self._texts(path)
        return []
