"""What was said in a run, and what its tools gave back."""

from tracekit.conditions.logs import ValueLog
from tracekit.conditions.search import unescaped


class Conversation:
    """A message's clock is the number of messages before it."""

    def __init__(self) -> None:
        self.length = 0
        self.user, self.assistant = ValueLog(), ValueLog()
        self.sources = ValueLog()
        """All that the agent was told: its instructions, the user's messages, and the results of its calls."""

    def add(self, role: str, text: str) -> None:
        if role == "assistant":
            self.assistant.append(text, self.length)
        else:
            self.sources.append(unescaped(text), self.length)
        if role == "user":
            self.user.append(text, self.length)
        self.length += 1
