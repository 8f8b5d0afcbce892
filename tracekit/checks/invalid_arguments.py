"""A call's arguments break the JSON Schema of its tool.

The tool may fail, or do something else than the model meant. The schema is the one that the trace records, or else the
one in the file that `trace.tools` names. Describe the parameter better, or turn on the model's strict mode. A `null`
for an optional parameter counts as leaving it out, and a `$ref` is followed only inside the schema.

Example:
    {extends: recommended, trace: {tools: tools.json}}
    refund (amount "all", where tools.json asks for a number)
"""

from collections.abc import Iterator

from tracekit.checks.not_recorded import CHECK as NOT_RECORDED
from tracekit.checks.rule import Breach, Check, Rule, is_on
from tracekit.checks.unknown_tool import ABSENT, ON_OFFER, ToolRule
from tracekit.conditions.names import ARGS_GAP, SCHEMA
from tracekit.facts.own import ValueAt
from tracekit.facts.query import Facts
from tracekit.rules.machine import Machine

CHECK = Check(
    "invalid-arguments", ["trace.tools"], __doc__, default="off", reads=[SCHEMA, "args", ARGS_GAP], needs=ON_OFFER
)


class InvalidArguments(ToolRule):
    def __init__(self, machine: Machine) -> None:
        super().__init__(machine)
        self.args, self.gap = self.ask(ValueAt("args")), self.ask(ValueAt(ARGS_GAP))

    def verdict(self, step: Facts) -> Iterator[Breach]:
        schema, args = self.schema(step), step[self.args]
        if schema is None or schema == ABSENT or args is None or step[self.gap]:
            return
        from tracekit.facts.schemas import first_misfit

        try:
            misfit = first_misfit(args, schema)
        except ValueError as error:
            message = f"Not judged: the schema of {step.state} cannot be used: {error}"
            yield Breach(NOT_RECORDED, message, "mend the tool's definition", f"`{CHECK.name}` needs it", once="schema")
            return
        if misfit:
            yield Breach(
                CHECK,
                f"Invalid arguments: {step.state} with {misfit}",
                "describe the parameter better in the tool's definition, or turn on the model's strict mode",
            )


def rules(machine: Machine) -> Iterator[Rule]:
    if is_on(CHECK, machine):
        yield InvalidArguments(machine)
