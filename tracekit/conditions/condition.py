"""A condition, as rules hold it."""

from tracekit.conditions.ast import variables
from tracekit.conditions.evaluate import UNSEEN, Unseen, compiled
from tracekit.conditions.names import is_of
from tracekit.conditions.parse import parse
from tracekit.errors import ConditionLimitError
from tracekit.model import Place
from tracekit.values import Value, truth


class Condition:
    """Raises ValueError, with advice, if the text is not a condition."""

    def __init__(self, text: str, place: Place | None = None) -> None:
        self.tree = parse(text)
        self.names = variables(self.tree)
        self.text = " ".join(text.split())
        self.place = place or Place("rules")
        self.source = str(text)
        self._evaluate = compiled(self.tree, self.names)

    def holds(self, *values: Value | Unseen) -> bool | None:
        """For a value of each of `names`. None is unknown."""
        try:
            return truth(self._evaluate(values))
        except ConditionLimitError as error:
            raise ConditionLimitError(error.cause, error.fix, self.place) from None

    def holds_without_args(self, *values: Value) -> bool | None:
        """For a step whose arguments were not recorded, or only in part."""
        return self.holds(*(UNSEEN if is_of("args", [name]) else values[at] for at, name in enumerate(self.names)))

    def __reduce__(self) -> tuple[type["Condition"], tuple[str, Place]]:
        return Condition, (self.source, self.place)
