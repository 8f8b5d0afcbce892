"""A tool was called during a state that does not list it.

For example, a stage that should only read has written something. Offer the model only the state's own tools, or add the
tool.

Example:
    states: {analyze: {tools: [read_*]}}
    analyze (calls write_file)
"""

from collections.abc import Iterator, Sequence

from tracekit.checks.rule import Breach, Check, Moment, Rule, Scope
from tracekit.facts.own import TOOL
from tracekit.facts.query import Facts
from tracekit.rules.keys import StateRuleKeys
from tracekit.rules.machine import Machine
from tracekit.rules.patterns import fits_any
from tracekit.rules.shapes import NAMES, RuleKey
from tracekit.wording import listing

KEY = RuleKey[tuple[str, ...]](StateRuleKeys, "tools", NAMES, "The tools that may be called during it.")
CHECK = Check("forbidden-tool", [KEY.name], __doc__, identity="message")


class AllowedTools(Rule):
    def __init__(self, machine: Machine, name: str, entry: StateRuleKeys, allowed: Sequence[str]) -> None:
        super().__init__(machine, Scope([name], Moment.CALL))
        self.allowed, self.place, self.tool = allowed, entry.places[KEY.name], self.ask(TOOL)

    def verdict(self, step: Facts) -> Iterator[Breach]:
        if (tool := step[self.tool]) and not fits_any(tool, self.allowed):
            yield Breach(
                CHECK,
                f"Forbidden tool: {tool} was called during {step.state}",
                f"do not offer {tool} in {step.state}, or add it to `tools`",
                f"allowed during {step.state}: {listing(self.allowed) or 'no tool'}",
                self.place,
            )


def rules(machine: Machine) -> Iterator[Rule]:
    return (AllowedTools(machine, *each) for each in machine.having(KEY))
