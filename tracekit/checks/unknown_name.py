"""A condition has a name that the rules do not define, and that looks like a typo.

Any such name is read from the run's data, so a misspelt one is never recorded. It is reported if it is close to a name
of `let` or `remember` or to a built-in one, or if a key is looked up in it. If it is a field of your traces, put it in
backticks.

Example:
    let: {order: "get_order.result"}
    rules: {pending: {must: "ordr.status = 'pending'"}}
"""

from collections.abc import Iterator

from tracekit.checks.rule import Breach, Check
from tracekit.conditions.ast import Operation, Variable, walk
from tracekit.conditions.condition import Condition
from tracekit.conditions.functions import DERIVED
from tracekit.conditions.names import CONVERSATION, LATEST, PAYLOADS, reference
from tracekit.rules.machine import Machine
from tracekit.wording import nearest

CHECK = Check("unknown-name", ["let", "remember", "rules"], __doc__)
_OF_MESSAGES = ["user.text", *CONVERSATION]


def breaches(machine: Machine) -> Iterator[tuple[str, Breach]]:
    keys = machine.keys
    defined = [*keys.let, *keys.remember]
    named = [each for rule in keys.rules.values() for each in rule.find(Condition)]
    fields = {name for entry in keys.remember.values() for each in entry.find(Condition) for name in each.names}
    for condition in (*keys.let.values(), *(machine.conditions if defined else named)):
        nodes = list(walk(condition.written))
        maps = [each.operands[0] for each in nodes if isinstance(each, Operation) and each.name == "[key]"]
        for name in (each for each in nodes if isinstance(each, Variable) and not each.is_quoted):
            head, pair = name.path.partition(".")[0], ".".join(name.path.split(".")[:2])
            is_known = head in (*defined, *DERIVED) or pair in _OF_MESSAGES or name.path in fields
            if is_known or reference(name.path, machine.states) != (LATEST + name.path, None, None):
                continue
            if head in ("user", "assistant"):
                key = nearest(
                    pair.removeprefix(f"{head}."), [each.partition(".")[2] for each in _OF_MESSAGES if head in each]
                )
                word, close = pair, key and f"{head}.{key}"
            else:
                word, close = head, nearest(head, [*defined, *DERIVED, *(PAYLOADS if head != name.path else ())])
            if close or name in maps:
                hint = f"did you mean `{close}`? If" if close else "define it in `remember` or `let`. If"
                hint += " it is a field of your traces, put it in backticks"
                yield word, Breach(CHECK, f"Unknown name: {word}", hint, condition.text, condition.place)
