"""One connection's tool calls, as steps of a guard."""

import os
from collections import deque
from collections.abc import Callable
from functools import partial

from tracekit.api.guard import Guard
from tracekit.errors import TracekitError
from tracekit.live.finding import Refused
from tracekit.servers.mcp.messages import JsonObject, Log
from tracekit.store import StoreError
from tracekit.values import parsed


class GuardedCalls:
    def __init__(self, guard: Guard, actor: str | None, enforce: bool, log: Log) -> None:
        self._guard, self._actor, self._enforce, self._log = guard, actor, enforce, log
        self.has_begun = False
        """A connection that calls no tool is no run."""
        self._unwritten: deque[Callable[[], None]] = deque()
        """Ends that the store has not taken yet. Those calls have run, so their results were not held back."""
        self._is_behind = False

    def allowed(self, names: list[str]) -> list[str]:
        return self._guard.allowed_tools(names, actor=self._actor) if self._enforce and names else names

    def start(self, name: str, arguments: object) -> str | None:
        """Returns the step's id, or raises `Refused` or `TracekitError`."""
        step = os.urandom(8).hex()  # The ids of requests are not unique among the connections of a run.
        self.has_begun = True
        try:
            self._flush()
            self._guard.start(name, arguments, id=step, actor=self._actor)
        except (Refused, TracekitError) as error:
            if self._enforce:
                raise
            self._log([f"{name} was not recorded: {error}"])
            return None
        return step

    def end(self, step: str, result: JsonObject | None) -> None:
        """None stands for an error of the protocol."""
        succeeded = result is not None and not result.get("isError")
        self._unwritten.append(partial(self._guard.end, step, result and result_value(result), succeeded=succeeded))
        self.write_ends()

    def abandon(self, step: str, name: str, on_doubt: Callable[[], None]) -> None:
        """The call was sent, and how it ended is not known."""

        def write() -> None:
            if self._guard._session.abandon_called(step):
                on_doubt()
                self._log([f"{name} may have taken effect, so it stays running in the run `{self._guard.run}`"])

        self._unwritten.append(write)
        self.write_ends()

    def write_ends(self) -> None:
        try:
            self._flush()
            self._is_behind = False
        except StoreError as error:
            self._log([] if self._is_behind else [f"the end of a call is not recorded yet: {error}"])
            self._is_behind = True

    def _flush(self) -> None:
        while self._unwritten:
            try:
                self._unwritten[0]()
            except StoreError:
                raise
            except TracekitError as error:  # Someone has settled the step, or pruned its run.
                self._log([str(error)])
            self._unwritten.popleft()


def result_value(result: JsonObject) -> object:
    """What conditions see as `result`: the structured content, or else the text."""
    blocks = content if isinstance(content := result.get("content"), list) else []
    texts = [each["text"] for each in blocks if isinstance(each, dict) and isinstance(each.get("text"), str)]
    text = "\n".join(texts) if texts else None
    if (structured := result.get("structuredContent")) is None:
        return text
    # Structured content must be an object, so servers wrap any other value. Their text shows it without the wrapper.
    if isinstance(structured, dict) and structured.keys() == {"result"} and text and parsed(text) != structured:
        return structured["result"]
    return structured
