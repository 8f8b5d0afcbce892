"""What a query is."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from typing import Any, Generic, Protocol, TypeVar

from tracekit.facts.conversation import Conversation
from tracekit.facts.step import RunStep

Answer = TypeVar("Answer", covariant=True)
Memory = TypeVar("Memory")


class Facts(Protocol):
    """The answers about one step."""

    @property
    def state(self) -> str:
        """Empty at the end of a run that took no step."""

    def __getitem__(self, query: "Query[Answer]", /) -> Answer: ...


class History(dict["Fold[Any, Any]", Any]):
    """What each fold remembers of one run, and what the run has used."""

    def __init__(self, start: int, conversation: Conversation) -> None:
        self.start = start
        self.used: dict[str, float] = {}
        self.conversation = conversation
        self.latest: dict[Query[Any], tuple[RunStep, Any]] = {}
        """The last answer of each costly query."""

    def __getstate__(self) -> dict[str, object]:
        return self.__dict__ | {"latest": {}}

    def __missing__(self, fold: "Fold[Any, Any]") -> Any:
        self[fold] = memory = fold.empty()
        return memory


class Query(ABC, Generic[Answer]):
    parts: Sequence["Query[Any]"] = ()
    """The queries that it is answered from."""

    @abstractmethod
    def answer(self, step: RunStep, history: History) -> Answer:
        """Changes nothing, since the step may yet be refused."""

    def tree(self) -> list["Query[Any]"]:
        """Itself and all that it rests on. What is remembered may rest on itself."""
        found: list[Query[Any]] = [self]
        for query in found:
            found += [part for part in dict.fromkeys(query.parts) if part not in found]
        return found


class Fold(Query[Answer], Generic[Answer, Memory]):
    """A query that keeps a memory of the run. It is told of the steps in the states that it `follows`."""

    follows: Collection[str] = ()

    @abstractmethod
    def empty(self) -> Memory: ...

    def memory(self, history: History) -> Memory:
        return history[self]  # type: ignore[no-any-return]

    def began(self, step: RunStep, history: History) -> None:
        pass

    def ended(self, step: RunStep, history: History) -> None:
        pass


class Computed(Query[Answer]):
    """A pure function of other answers."""

    def __init__(self, function: Callable[..., Answer], *parts: Query[Any]) -> None:
        self.function, self.parts = function, parts

    def answer(self, step: RunStep, history: History) -> Answer:
        return self.function(*[part.answer(step, history) for part in self.parts])
