"""Tools as frameworks hold them: their names, the arguments of a call, and how a call pauses."""

import inspect
from collections.abc import Mapping

from tracekit.errors import TracekitError
from tracekit.wording import clipped

# Known by name, so that no framework is imported.
_PAUSES = {("langgraph", "GraphInterrupt")}


def is_pause(kind: type[BaseException]) -> bool:
    """Whether a framework raises this to wait for a person, and then calls the same function again."""
    return any((each.__module__.partition(".")[0], each.__name__) in _PAUSES for each in kind.__mro__)


def tool_name(tool: object) -> str:
    """Of a name, a function, a framework's tool object, or a definition for a model's API."""
    if isinstance(tool, str):
        return tool
    if isinstance(tool, Mapping):
        inner = tool.get("function") or tool.get("toolSpec")
        name = tool_name(inner) if inner else tool.get("name") or tool.get("type")
    else:
        name = getattr(tool, "name", None) or getattr(tool, "__name__", None)
    if not isinstance(name, str):
        raise TracekitError(f"cannot tell the name of the tool {clipped(repr(tool))}; give it a `name`")
    return name


def named_arguments(signature: inspect.Signature, args: tuple[object, ...], kwargs: Mapping[str, object]) -> object:
    """Raises TypeError, as the call would, if they do not fit."""
    bound = signature.bind(*args, **kwargs)
    bound.apply_defaults()
    named = dict(bound.arguments)
    for name, parameter in signature.parameters.items():
        if parameter.kind is parameter.VAR_KEYWORD:
            named |= named.pop(name)
    return named
