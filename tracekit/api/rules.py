"""The public `Rules` class."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

from tracekit.api.diagram import Diagram
from tracekit.api.overwrites import FilesRead
from tracekit.rulefiles.derived import with_trace
from tracekit.rulefiles.load import RulesSource, load_machine
from tracekit.rulefiles.locate import configured
from tracekit.rules.keys import RuleFile
from tracekit.rules.machine import Machine
from tracekit.rules.transitions import transition_kind


class Rules:
    """A loaded rule file. Make one with `Rules.load`."""

    def __init__(self, _machine: Machine, /) -> None:
        self._machine = _machine

    @classmethod
    def load(cls, source: RulesSource) -> Self:
        """Load rules from the path of a rule file, the name of bundled rules, or a mapping with a rule file's keys."""
        return cls(load_machine(source))

    @property
    def name(self) -> str:
        """The name that findings and reports give these rules."""
        return str(self._machine.name)

    @property
    def states(self) -> list[str]:
        """The declared states, in the order written."""
        return list(self._machine.states)

    def can_move(self, source: str | None, target: str) -> bool:
        """Whether `target` may follow a successful `source`. With None as `source`, whether a run may start there."""
        return bool(transition_kind(self._machine, source, False, target))

    def diagram(self) -> Diagram:
        """Draw the states and the moves between them."""
        from tracekit.render.diagram import build

        return Diagram(build.of_rules(self._machine), FilesRead([self._machine]))

    def _repr_mimebundle_(self, **options: object) -> object:
        return self.diagram()._repr_mimebundle_()

    def __repr__(self) -> str:
        return f"<Rules {self.name}: {len(self.states)} states>"


GivenRules = Rules | RulesSource | Sequence[Rules | RulesSource] | None


def machine_of(rules: Rules | RulesSource) -> Machine:
    return rules._machine if isinstance(rules, Rules) else load_machine(rules)


def machines_of(given: GivenRules, trace: Mapping[str, object]) -> list[Machine]:
    """The rules that were given, else the project's, else ones that allow everything; with the `trace` options."""
    listed = configured() if given is None else given if isinstance(given, list | tuple) else [given]
    machines = [machine_of(each) for each in listed] or [Machine(RuleFile())]  # type: ignore[arg-type]
    if given is None:
        machines[0].files = [*machines[0].files, (Path("pyproject.toml").absolute(), "pyproject.toml")]
    return [with_trace(machine, trace) for machine in machines]
