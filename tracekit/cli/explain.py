import sys

import click

from tracekit.cli.completion import rule_sources
from tracekit.cli.terminal import print_result, style_for


def _check_names(context: click.Context, argument: click.Parameter, prefix: str) -> list[str]:
    from tracekit.checks.manual import pages

    return [name for name in pages() if name.startswith(prefix)]


@click.command()
@click.argument("name", metavar="[NAME]", required=False, shell_complete=_check_names)
@click.option(
    "-r",
    "--rules",
    multiple=True,
    metavar="FILE",
    type=click.Path(readable=False),
    shell_complete=rule_sources,
    help="The rule file that has the named rule, or the name of bundled rules. Default: tracekit.yaml.",
)
def explain(name: str | None, rules: tuple[str, ...]) -> None:
    """Explain a check or a named rule, and what to do about it.

    Without NAME, it lists all checks and named rules.

    \b
    Examples:
      tracekit explain illegal-transition
      tracekit explain pending-only --rules tau-retail
    """
    from tracekit.api.rules import machines_of
    from tracekit.checks.manual import page, pages
    from tracekit.render.manual import index_text, page_text
    from tracekit.render.named_rules import named_rules, rule_pages, rule_text

    style = style_for(sys.stdout)
    # A check is explained even while the project's rule file has a mistake.
    machines = [] if name in pages() else machines_of(rules or None, {})
    own = {rule_name: each for machine in machines for rule_name, each in rule_pages(machine).items()}
    if name is None:
        print_result(index_text([*pages().values(), *own.values()], style))
    elif name in own:
        found = (each for machine in machines for each in named_rules(machine) if each[0] == name)
        print_result("\n\n".join(rule_text(*each, style) for each in found))
    else:
        print_result(page_text(page(name, own), style))
