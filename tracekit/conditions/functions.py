"""What the operators and functions of a condition mean. None is SQL's unknown."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial, reduce
from importlib import import_module
from typing import Any

from msgspec import Struct

from tracekit.conditions.arithmetic import calculate
from tracekit.conditions.logs import ListView, MapView, plain
from tracekit.conditions.names import SEEN
from tracekit.errors import ConditionLimitError
from tracekit.values import Value, as_text, canonical, equal, number, order, parsed, truth, value_at

_LONGEST_TEXT = 50_000_000
_CALL = ("name", "args")
_is_index = re.compile("-?[0-9]{1,9}").fullmatch


class Function(Struct, frozen=True):
    call: Callable[..., Any]
    least: int = 1
    most: int | None = 1
    """How many arguments it takes."""
    implicit: tuple[str, ...] = ()
    """The names of values that are passed before those arguments."""
    takes_views: bool = False
    """It can work on a view of a log. Other functions get a copy."""
    reads_args: Callable[[Value], bool] | None = None
    """For a function of a call: whether it looks at the arguments of a tool with this name."""


def negate(value: Value) -> bool | None:
    known = truth(value)
    return None if known is None else not known


def decided_by(decisive: bool, values: Iterable[Value]) -> bool | None:
    """`or` is decided by a true value, and `and` by a false one."""
    result: bool | None = not decisive
    for known in map(truth, values):
        if known is decisive:
            return decisive
        result = None if known is None else result
    return result


def elements(value: Any) -> ListView | list[Any] | None:
    """The elements of a list, or the keys of a map."""
    inside: Any = parsed(value)
    if type(inside) is list:
        return inside
    if isinstance(inside, dict | MapView):
        return list(inside) if isinstance(inside, dict) else inside.keys()
    return inside if isinstance(inside, list | ListView) else None


def at_keys(value: Any, keys: Sequence[str]) -> Any:
    if type(value) is dict and len(keys) == 1:
        return value.get(keys[0])
    while keys and isinstance(value, (ListView, MapView)):
        value, keys = _at(value, keys[0]), keys[1:]
    return value_at(value, keys)


def _at(container: Any, key: Value) -> Any:
    inside: Any = parsed(container)
    if key is None or isinstance(inside, MapView):
        return None if key is None else inside.get(key)
    if isinstance(inside, dict):
        return inside[text] if (text := as_text(key)) in inside else inside.get(canonical(key))
    if isinstance(inside, list | ListView) and _is_index(index := canonical(key) or ""):
        return inside[int(index)] if -len(inside) <= int(index) < len(inside) else None
    return None


def _every(container: Any) -> ListView | list[Any] | None:
    """What `[*]` picks: the elements of a list, or the values of a map."""
    inside: Any = parsed(container)
    return (
        [_at(inside, key) for key in elements(inside) or ()] if isinstance(inside, dict | MapView) else elements(inside)
    )


def _is_in(value: Any, container: Any) -> bool | None:
    value, inside = plain(value), parsed(container)
    if value is None or inside is None:
        return None
    if isinstance(inside, MapView):
        return inside.has(value)
    if isinstance(inside, ListView):
        has = partial(inside.log.has, start=inside.start, stop=inside.stop)
        return has(canonical(value)) or (None if has(None) else False)
    if isinstance(inside, dict | list):
        return (isinstance(value, str) and value in inside) or decided_by(True, (equal(value, each) for each in inside))
    return (as_text(value) or "") in (as_text(inside) or "")


def _is_one_of(value: Any, *options: Any) -> bool | None:
    """`x in (a, b)`. A lone list is searched."""
    if len(options) == 1 and isinstance(parsed(options[0]), list | dict | ListView | MapView):
        is_equal = isinstance(options[0], str) and equal(plain(value), options[0])
        return is_equal or _is_in(value, options[0])
    return decided_by(True, (equal(plain(value), plain(option)) for option in options))


def _ordered(*wanted: int) -> Function:
    return Function(lambda left, right: None if (found := order(left, right)) is None else found in wanted)


def _coalesce(*values: Any) -> Any:
    for value in values:
        if value is not None:
            return value
    return None


def _length(value: Any) -> int | None:
    listed = elements(value)
    return None if value is None else len(as_text(value) or "" if listed is None else listed)


def _count(values: Iterable[Value]) -> int | None:
    """It is unknown if any element is. Leaving that element out would let `count(...) <= 1` pass on a guess."""
    truths = list(map(truth, values))
    return None if None in truths else truths.count(True)


def _sum(values: Iterable[Value]) -> Value:
    if isinstance(values, ListView):
        return values.log.total(values.start, values.stop)
    nothing: Value = 0
    return reduce(partial(calculate, "+"), values, nothing)


def _extreme(sign: int, values: Iterable[Value]) -> Value:
    def better(best: Value, value: Value) -> Value:
        return None if (found := order(value, best)) is None else value if found == sign else best

    listed = list(values)
    return reduce(better, listed) if listed else None


REDUCERS: dict[str, Callable[[Iterable[Value]], Value]] = {
    "all": partial(decided_by, False),
    "any": partial(decided_by, True),
    "count": _count,
    "sum": _sum,
    "min": partial(_extreme, -1),
    "max": partial(_extreme, 1),
}


def _reduced(reducer: str, *values: Any) -> Value:
    listed = elements(values[0]) if len(values) == 1 else list(map(plain, values))
    return None if listed is None else REDUCERS[reducer](listed)


def _zip(*lists: Any) -> Value:
    listed = [found for each in lists if (found := elements(each)) is not None]
    return [list(row) for row in zip(*listed, strict=False)] if len(listed) == len(lists) else None


def _of_texts(call: Callable[..., str]) -> Callable[..., str | None]:
    return lambda *values: None if None in values else call(*map(as_text, values))


def _replace(text: str, old: str, new: str) -> str:
    if old and text.count(old) * len(new) > _LONGEST_TEXT:
        raise ConditionLimitError(f"`replace` would make a text of over {_LONGEST_TEXT:,} characters", "replace less")
    return text.replace(old, new) if old else text


def _seen(sources: tuple[ListView, bool] | None, value: Any) -> bool | None:
    """Without the messages, what no result has may still have been said. Of a list, each element must be seen."""
    if sources is None or value is None:
        return None
    if isinstance(inside := parsed(plain(value)), list):
        return decided_by(False, (_seen(sources, each) for each in inside))
    texts, has_messages = sources
    return texts.log.mentions(as_text(plain(value)) or "", texts.stop) or (False if has_messages else None)


OPERATORS = {
    "=": Function(equal),
    "!=": Function(lambda left, right: negate(equal(left, right))),
    "<": _ordered(-1),
    "<=": _ordered(-1, 0),
    ">": _ordered(1),
    ">=": _ordered(0, 1),
    "not": Function(negate),
    "in": Function(_is_in, takes_views=True),
    "in ()": Function(_is_one_of, takes_views=True),
    "[]": Function(lambda *values: list(values)),
    "[key]": Function(_at, takes_views=True),
    "[*]": Function(_every, takes_views=True),
}


def _of_the_shell(module: str, name: str) -> Callable[..., Any]:
    """Most rules ask nothing about commands, so their parsers are imported at the first call."""
    imported = cache(lambda: getattr(import_module(f"tracekit.shell.{module}"), name))
    return lambda *values: imported()(*values)


def _of_a_call(module: str, name: str, least: int, most: int | None) -> Function:
    return Function(_of_the_shell(module, name), least, most, _CALL, reads_args=_of_the_shell(module, "reads_args"))


FUNCTIONS = {
    **{
        name: Function(partial(_reduced, name), 1, None if name in ("min", "max") else 1, (), True) for name in REDUCERS
    },
    "abs": Function(lambda value: None if (amount := number(value)) is None else amount.copy_abs()),
    "changed_after": _of_a_call("paths", "changed_after", 1, None),
    "coalesce": Function(_coalesce, 1, None, (), True),
    "hides_status": _of_a_call("commands", "hides_status", 1, None),
    "length": Function(_length, takes_views=True),
    "lower": Function(_of_texts(str.lower)),
    "replace": Function(_of_texts(_replace), 3, 3),
    "round": Function(lambda value, digits=0: calculate("round", value, digits), 1, 2),
    "runs": _of_a_call("commands", "runs", 1, None),
    "runs_after": _of_a_call("commands", "runs_after", 2, 2),
    "seen": Function(_seen, implicit=(SEEN,), takes_views=True),
    "zip": Function(_zip, 2, None),
}
# Names that stand for a function of the step's own values.
DERIVED = {name: _of_a_call("paths", name, 0, 0) for name in ("changed_paths", "read_paths")}
