"""Lists and maps that grow with a run. A view shows one as it was at some moment, and costs the same at any size."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from msgspec import Struct

from tracekit.conditions.arithmetic import calculate
from tracekit.values import Value, canonical, number, parsed


class ValueLog:
    """Values in the order in which they became known. Its indexes are made when they are first needed."""

    def __init__(self) -> None:
        self.values: list[Value] = []
        self.clocks: list[int] = []
        self.times: list[int] = []
        self._sums: list[tuple[Value, int]] = [(0, 0)]
        """Before each value: the sum of the numbers, and the count of the other values."""
        self._places: dict[str | None, list[int]] = {}
        self._indexed = self._searched = 0
        self._texts: dict[str, int] = {}
        self._found: dict[str, int] = {}

    def append(self, value: Value, clock: int, time: int = 0) -> None:
        self.values.append(value)
        self.clocks.append(clock)
        self.times.append(time)

    def view(self, before: float, since: int | None = None) -> "ListView":
        stop = bisect_left(self.clocks, before)
        return ListView(self, 0 if since is None else bisect_left(self.times, since, hi=stop), stop)

    def texts(self, before: int) -> "TextsView":
        return TextsView(self, 0, bisect_left(self.clocks, before))

    def total(self, start: int, stop: int) -> Value:
        for value in self.values[len(self._sums) - 1 : stop]:
            amount, others = self._sums[-1]
            self._sums.append(
                (amount, others + 1) if number(value) is None else (calculate("+", amount, value), others)
            )
        (before, others), (after, more) = self._sums[start], self._sums[stop]
        return calculate("-", after, before) if others == more else None

    def has(self, key: str | None, start: int, stop: int) -> bool:
        """Whether a value has this canonical form."""
        for place in range(self._indexed, stop):
            self._places.setdefault(canonical(self.values[place]), []).append(place)
        self._indexed, places = max(self._indexed, stop), self._places.get(key, ())
        return bisect_left(places, start) < bisect_left(places, stop)

    def mentions(self, part: str, stop: int) -> bool:
        """Whether one of the first texts has this part. The latest are searched first, and each text only once."""
        for place in range(self._searched, stop):
            self._texts.setdefault(str(self.values[place]), place)
        self._searched = max(self._searched, stop)
        known = self._found.get(part, -1)  # The place of a text that has it, or below 0, how many have not.
        if 0 <= known < stop:
            return True
        for text, place in reversed(self._texts.items()):
            if place < ~known:
                break
            if place < stop and part in text:
                self._found[part] = place
                return True
        self._found[part] = min(known, ~stop)
        return False


class ListView:
    """It is no `Sequence` by inheritance, which would slow down every `isinstance`."""

    def __init__(self, log: ValueLog, start: int, stop: int) -> None:
        self.log, self.start, self.stop = log, start, stop

    def __len__(self) -> int:
        return self.stop - self.start

    def __iter__(self) -> Iterator[Value]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, index: int) -> Value:
        values, place = self.log.values, range(self.start, self.stop)[index]
        values[place] = value = parsed(values[place])
        return value


class TextsView(ListView):
    """Messages, which stay text even if they look like JSON."""

    def __getitem__(self, index: int) -> Value:
        return self.log.values[range(self.start, self.stop)[index]]


class KeyedLog:
    """A map of maps, as deep as there are keys. Each has a log of when it was set, and the innermost of the values."""

    def __init__(self) -> None:
        self.log = ValueLog()
        self.keys = ValueLog()
        self.inner: dict[str | None, KeyedLog] = {}

    def put(self, keys: Sequence[Value], value: Value, clock: int, time: int) -> None:
        self.log.append(None if keys else value, clock, time)
        if keys:
            if (key := canonical(keys[0])) not in self.inner:
                self.inner[key] = KeyedLog()
                self.keys.append(keys[0], clock)
            self.inner[key].put(keys[1:], value, clock, time)


class MapView(Struct, frozen=True):
    log: KeyedLog
    before: int
    since: int | None

    def has(self, key: Value) -> bool:
        inner = self.log.inner.get(canonical(key))
        return inner is not None and bool(inner.log.view(self.before, self.since))

    def get(self, key: Value) -> "Value | MapView":
        inner = self.log.inner.get(canonical(key))
        if inner is None or not (values := inner.log.view(self.before, self.since)):
            return None
        return MapView(inner, self.before, self.since) if inner.inner else values[-1]

    def keys(self) -> ListView | list[Value]:
        known = self.log.keys.view(self.before)
        return known if self.since is None else list(filter(self.has, known))


def plain(value: Any, most: int | None = None) -> Value:
    """The value, with a view made a list or an object: of all its elements, or of `most` of them."""
    if isinstance(value, MapView):
        return {str(key): plain(value.get(key), most) for key in islice(value.keys(), most)}
    return list(islice(value, most)) if isinstance(value, ListView) else value
