"""An argument looks like an id, and the agent was never told it.

The value does not appear in the instructions, a user's message or a successful result. Case and punctuation are ignored
in this search. So the model may have guessed it. An id is a value with a digit under a name such as `order_id`, or a
code such as `W4410` under any name. Have the agent look the id up first. If the agent may choose an id itself, list the
field in `new_ids`.

Example:
    extends: recommended
    get_order (gives card_9921) > refund (payment_id card_1234)
"""

import re
from collections.abc import Callable, Iterator, Sequence

from tracekit.checks.rule import Breach, Check, Requirement, Rule, Scope, is_on
from tracekit.conditions.names import HEARD, RESULTS, SAID, SEEN
from tracekit.facts.conditions import Heard
from tracekit.facts.own import IS_CALL, Matches
from tracekit.facts.query import Facts, Fold, History
from tracekit.facts.step import RunStep
from tracekit.rules.keys import State
from tracekit.rules.machine import Machine
from tracekit.rules.shapes import NAMES, RuleKey
from tracekit.values import as_text, parsed
from tracekit.wording import clipped

_ID_NAME = r"(?:(?:^|[_\W])(?i:(?:uu|gu)?ids?)|[a-z](?:Id|ID)s?)$"
_ID = re.compile(r"(?=.*\d)#?[\w-]{4,80}")
_CODE = r"#?[A-Z]{1,4}[-_]?\d{4,}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_STANDARD = re.compile(r"(?:ISO|RFC|PEP|CVE|IEEE|FY|ES)[-_]?\d+")
_SIGN = rf'(?i:ids?)"\s*:\s*(?:\[|"?#?[\w-]{{4}})|"(?:{_CODE})"'
KEY = RuleKey[tuple[str, ...]](
    State, "new_ids", NAMES, "For `invented-id`: the arguments whose ids the agent may choose, such as args.key."
)
CHECK = Check(
    "invented-id",
    [KEY.name],
    __doc__,
    default="off",
    reads=["args", "result", HEARD, SAID, RESULTS],
    needs=Requirement(["args", SAID], "the messages and the calls' arguments"),
    sign=_SIGN,
)


def _ids(value: object, path: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key, each in value.items():
            yield from _ids(each, f"{path}.{key}")
    elif isinstance(value, list):
        for each in value:
            yield from _ids(each, path)
    elif _ID.fullmatch(text := as_text(value) or "") and (
        re.search(_ID_NAME, path) or (re.fullmatch(_CODE, text) and not _STANDARD.fullmatch(text))
    ):
        yield path, text


class _Unseen(Fold[Sequence[tuple[str, str]], list[RunStep]]):
    """The path and text of each id in the arguments that the agent was not told.

    Some logs put calls that were made one after another into one reply. So the results of its earlier calls count too.
    """

    follows = ("*",)

    def __init__(self, machine: Machine) -> None:
        self._machine, self._heard = machine, Heard(SEEN)

    def empty(self) -> list[RunStep]:
        return []

    def _beside(self, step: RunStep, history: History) -> list[RunStep]:
        earlier = self.memory(history)
        return earlier if earlier and earlier[0].values.get(HEARD) == step.values.get(HEARD) else []

    def began(self, step: RunStep, history: History) -> None:
        history[self] = earlier = self._beside(step, history)
        earlier.append(step)

    def answer(self, step: RunStep, history: History) -> Sequence[tuple[str, str]]:
        def is_seen(text: str) -> bool:
            if sources.log.mentions(text, sources.stop):
                return True
            results = (each.values.get("result") or "" for each in self._beside(step, history) if not each.failed)
            return any(map(_loosely(text), [*results, *sources.log.values[: sources.stop]]))

        if not (heard := self._heard.answer(step, history)) or not heard[1]:
            return []  # With no messages, the user may have said anything.
        sources = heard[0]
        own = [name for each in self._machine.profile(step.state).entries.values() for name in each.get(KEY) or ()]
        ids = _ids(parsed(step.values.get("args")), "args")
        return [(path, text) for path, text in ids if path not in own and not is_seen(text)]


def _loosely(text: str) -> Callable[[str], object]:
    """People leave out the letter before a long number, as in 9502127 for #W9502127."""
    letters = "".join(filter(str.isalnum, text))
    letters = re.sub(r"^[A-Za-z](?=\d{5,}$)", "", letters)
    return re.compile(r"[\W_]{0,3}".join(letters), re.IGNORECASE).search


class InventedId(Rule):
    of_calls = True

    def __init__(self, machine: Machine) -> None:
        self.screen = Matches("args", _SIGN)
        super().__init__(machine, Scope(where=[IS_CALL]))
        self.unseen = self.ask(_Unseen(machine))

    def verdict(self, step: Facts) -> Iterator[Breach]:
        for path, text in step[self.unseen][:1]:
            yield Breach(
                CHECK,
                f"Invented id: {step.state} with {clipped(path)} = {text}, which no message or result had",
                "have the agent look the id up first; if it may choose the id, list the field in `new_ids`",
                once=text,
            )


def rules(machine: Machine) -> Iterator[Rule]:
    if is_on(CHECK, machine):
        yield InventedId(machine)
