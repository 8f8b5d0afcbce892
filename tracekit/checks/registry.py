"""What a check is, and the list of them."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, ParamSpec

from tracekit.model import CHECK_NAMES, Place

Facts = ParamSpec("Facts")


@dataclass(frozen=True)
class Breach:
    """What a check found: the fault, what to do, and the rule with its place."""

    message: str
    help: str
    rule: str | None = None
    place: Place | None = None


@dataclass(frozen=True)
class Check(Generic[Facts]):
    name: str
    keys: tuple[str, ...]
    verdict: Callable[Facts, Breach | None]

    def __call__(self, *args: Facts.args, **kwargs: Facts.kwargs) -> Breach | None:
        return self.verdict(*args, **kwargs)

    @property
    def explanation(self) -> str:
        return inspect.getdoc(self.verdict) or ""


CHECKS: dict[str, Check[...]] = {}


def check(name: str, *keys: str) -> Callable[[Callable[Facts, Breach | None]], Check[Facts]]:
    """Register a verdict under the name that findings carry. Its docstring is its page in the manual."""
    assert name in CHECK_NAMES

    def register(verdict: Callable[Facts, Breach | None]) -> Check[Facts]:
        CHECKS[name] = made = Check(name, keys, verdict)
        return made

    return register
