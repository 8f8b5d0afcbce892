"""The model called a tool that it was not given.

It made the name up, or the prompt names a tool that the agent lacks. The tools are those that the trace lists, or else
those in the file that `trace.tools` names. Offer the tool, or take it out of the prompt.

Example:
    {extends: recommended, trace: {tools: tools.json}}
    undo_refund (tools.json has only refund)
"""

from collections.abc import Iterator

from tracekit.checks.rule import Breach, Check, Requirement, Rule, Scope, is_on
from tracekit.conditions.names import SCHEMA
from tracekit.facts.own import IS_CALL, Matches, ValueAt
from tracekit.facts.query import Facts
from tracekit.rules.machine import Machine
from tracekit.wording import nearest

ABSENT = "absent"
ON_OFFER = Requirement([SCHEMA], "the tools on offer; name a file of them in `trace.tools`", unless="tools")
CHECK = Check("unknown-tool", ["trace.tools"], __doc__, default="off", reads=[SCHEMA, "args"], needs=ON_OFFER)


class ToolRule(Rule):
    """Judges each call by its tool's definition."""

    of_calls = True

    def __init__(self, machine: Machine) -> None:
        has_schema = [Matches(SCHEMA, "")] if machine.trace.offered is None else []
        super().__init__(machine, Scope(where=[IS_CALL, *has_schema]))
        self._recorded = self.ask(ValueAt(SCHEMA))

    def schema(self, step: Facts) -> str | None:
        """As JSON text. None if nothing says what was on offer. A declared state need not be a tool."""
        offered = self.machine.trace.offered
        if (recorded := step[self._recorded]) is not None or offered is None:
            return recorded
        return offered.get(step.state, None if step.state in self.machine.states else ABSENT)


class UnknownTool(ToolRule):
    def verdict(self, step: Facts) -> Iterator[Breach]:
        if self.schema(step) == ABSENT:
            close = nearest(step.state, self.machine.trace.offered or ())
            yield Breach(
                CHECK,
                f"Unknown tool: {step.state} was not on offer",
                f"did the model mean {close}?" if close else f"offer {step.state}, or take it out of the prompt",
            )


def rules(machine: Machine) -> Iterator[Rule]:
    if is_on(CHECK, machine):
        yield UnknownTool(machine)
