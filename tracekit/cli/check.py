import sys

import click

from tracekit.cli.options import format_option
from tracekit.cli.terminal import note, print_result, style_for
from tracekit.errors import NO_RULES, TracekitError


@click.command()
@click.argument("rules", nargs=-1, type=click.Path(readable=False))
@format_option("text", "json")
def check(rules: tuple[str, ...], form: str) -> None:
    """Find mistakes in a rule file, without any traces.

    RULES are rule files, or names of bundled rules. Default: tracekit.yaml.

    \b
    Example:
      tracekit check loan.yaml
    """
    from tracekit.checks.soundness import faults_in
    from tracekit.render.rule_faults import faults_json, faults_text
    from tracekit.rulefiles.load import load_machine
    from tracekit.rulefiles.locate import configured

    machines = [load_machine(source) for source in rules or configured()]
    if not machines:
        raise TracekitError(NO_RULES.format(flag="a "))
    faults = faults_in(machines)
    note(dict.fromkeys(line for machine in machines for line in machine.notes))
    print_result(faults_json(faults) if form == "json" else faults_text(faults, machines, style_for(sys.stdout)))
    sys.exit(1 if any(fault.severity == "error" for fault in faults) else 0)
