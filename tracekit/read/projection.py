"""What the later stages need from the input, so that the rest is never decoded."""

import re
from collections.abc import Callable, Container, Iterable, Mapping
from functools import cache, cached_property, lru_cache

from msgspec import Struct

from tracekit.read.fields import CONVERTED, LIFECYCLE, RECORDED, STATE_KEYS, SYNONYMS, spellings


def roots(paths: Iterable[str]) -> frozenset[str]:
    """The keys that may hold these dotted paths: `a.b` is a key of its own, or lies inside `a`."""
    return frozenset(path[: dot.start()] for path in paths for dot in re.finditer(r"\.|$", path))


class _WithPrefixes:
    def __init__(self, keys: frozenset[str], prefixes: tuple[str, ...]) -> None:
        self._keys, self._prefixes = keys, prefixes

    def __contains__(self, key: object) -> bool:
        return key in self._keys or (isinstance(key, str) and key.startswith(self._prefixes))


class Projection(Struct, frozen=True, dict=True):
    attributes: frozenset[str]
    """The attributes that dialects read. `a.*` is one JSON object of all those that begin with `a.`."""
    named: frozenset[str]
    """The keys that the user named, in events, spans or a span's resource."""
    state_keys: frozenset[str]
    """The keys that the user said hold the state."""
    span_events: str
    """A regular expression for the names of the span events that dialects read."""
    everything: bool = False
    """Every key of an event is wanted."""
    time_keys: frozenset[str] = frozenset()
    """The keys that the user said hold a time."""
    message_events: frozenset[str] = frozenset()
    """The names of the span events and log records that hold messages, if those are wanted."""
    every_attribute: bool = False
    model_calls: bool = True
    """If not, a transcript with tool calls gives only those and its agents: no words, and no tokens."""
    by_span_name: tuple[tuple[str, str], ...] = ()
    """An attribute that matters only on spans in whose name this regular expression is found. A reader may use it."""
    needs_result: Callable[[str, bytes | None], bool] | None = None
    """Whether a call's result matters, by its tool and its arguments as JSON. A reader may leave the rest empty."""

    @cached_property
    def prefixes(self) -> tuple[str, ...]:
        return tuple(key[:-1] for key in self.attributes if key.endswith(".*"))

    @cached_property
    def span_keys(self) -> Container[str]:
        return self._with_prefixes(self.attributes)

    @cached_property
    def keys_of_span(self) -> Callable[[str], Container[str]]:
        """The `span_keys` that matter on a span with this name."""

        @lru_cache(1024)
        def keys(name: str) -> Container[str]:
            return without(frozenset(key for key, pattern in self.by_span_name if not re.search(pattern, name)))

        without = cache(lambda unneeded: self._with_prefixes(self.attributes - unneeded))
        return keys

    def _with_prefixes(self, attributes: frozenset[str]) -> Container[str]:
        keys = attributes | self.named
        prefixes = ("",) if self.every_attribute else self.prefixes
        return _WithPrefixes(keys, prefixes) if prefixes else keys

    @cached_property
    def event_keys(self) -> frozenset[str]:
        return self.named.union(CONVERTED, RECORDED, *map(spellings, SYNONYMS))

    @cached_property
    def event_marks(self) -> frozenset[str]:
        return self.state_keys.union(CONVERTED[:1], RECORDED[:1], STATE_KEYS)

    def reads_span_event(self, name: str) -> bool:
        return bool(self.span_events) and re.match(self.span_events, name) is not None

    def is_event(self, record: Mapping[str, object]) -> bool:
        if not self.event_marks.isdisjoint(record):
            return True
        return any(isinstance(name := record.get(key), str) and name in LIFECYCLE for key in spellings("type"))
