"""What a check is, and the list of them."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, ParamSpec

from tracekit.model import CHECK_NAMES, Place

Facts = ParamSpec("Facts")
# Where a pattern and a name, or a state and a move, say the same of a step by one of these, it is said once.
SAID_ONCE = ("wrong-actor", "not-recorded", "forbidden-after", "missing-follow-up", "duplicate-effect", "overlap")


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

    def given(self, **rule: object) -> "Check[...]":
        """The check with some arguments fixed, such as the rule that is being applied."""
        verdict: Callable[..., Breach | None] = self.verdict
        return self.by_way_of(functools.partial(verdict, **rule))

    def by_way_of(self, verdict: Callable[..., Breach | None]) -> "Check[...]":
        """The check with a function that turns plain facts into its arguments, and calls it."""
        return Check(self.name, self.keys, verdict)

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
