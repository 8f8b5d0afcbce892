"""What a guard was told of the conversation, and where the next step stands in it."""

from collections.abc import Collection

from tracekit.conditions.names import HEARD, RESULTS, SAID, SAID_NEXT
from tracekit.facts.conversation import Conversation
from tracekit.values import as_text


class Dialogue:
    """The agent's latest message goes with the calls that begin before anything else happens."""

    def __init__(self, paths: Collection[str]) -> None:
        self.conversation = Conversation()
        self.is_needed = not {HEARD, SAID, SAID_NEXT}.isdisjoint(paths)
        self._keeps_messages, self._keeps_results = HEARD in paths, RESULTS in paths
        self._said: str | None = None
        self._heard = 0

    def add(self, role: str, text: str) -> None:
        before = self.conversation.length
        if text and self._keeps_messages:
            self.conversation.add(role, text)
        self._said, self._heard = (text, before) if role == "assistant" else ("", self.conversation.length)

    def end_call(self, result: object) -> None:
        if self._keeps_results and (text := as_text(result)):
            self.conversation.add("result", text)
        self._said, self._heard = self._said and "", self.conversation.length

    def values(self) -> dict[str, str | None]:
        return {SAID: self._said, HEARD: str(self._heard)}
