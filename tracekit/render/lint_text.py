"""Findings as a compiler gives them."""

from tracekit.batch.results import Results
from tracekit.render.groups import Group, grouped
from tracekit.render.paint import Paint, short_id, width
from tracekit.wording import count, listing, percent

_MOST_BLOCKS = 50


def lint_text(results: Results, paint: Paint) -> str:
    groups, left_out = grouped(results, _MOST_BLOCKS)
    blocks = ["\n".join(_block(group, len(results.run_names), paint)) for group in groups]
    if left_out:
        blocks.append(f"... and {count(left_out, 'rarer kind')} of finding; --format json lists them all")
    failed = not results.errors.is_empty()
    return "\n\n".join([*blocks, paint(verdict(results), "error" if failed else "good")])


def verdict(results: Results) -> str:
    runs, bad = len(results.run_names), results.errors["run"].drop_nulls().n_unique()
    against = listing((f"{layer.rules.name} (level {layer.level})" for layer in results.layers), "and")
    parts = [f"{bad:,} with errors ({percent(bad / runs)})"]
    if unreadable := results.errors["run"].null_count():
        parts.append(count(unreadable, "unreadable record"))
    if warnings := len(results.findings) - len(results.errors):
        parts.append(count(warnings, "warning"))
    return f"Checked {count(runs, 'run')} against {against}: {', '.join(parts)}"


def _block(group: Group, all_runs: int, paint: Paint) -> list[str]:
    where = str(group.place)
    if group.run is not None:
        where += f"  run {short_id(group.run)}" + (f", step {group.step}" if group.step else "")
    lines = [
        paint(f"{group.severity}[{group.check}]", group.severity) + paint(f": {group.message}", "bold"),
        f"  {paint('-->', 'guide')} {paint(where)}",
    ]
    if group.around:
        before, step, after = group.around
        bar = "   " + paint("|", "guide") + "  "
        lines.append(bar + paint(before) + paint(step, group.severity) + paint(after))
        lines.append(bar + " " * width(before) + paint("^" * width(step), group.severity))
    rule = group.rule and group.rule + (f"  ({group.rule_place})" if group.rule_place and group.rule_place.line else "")
    notes = [rule, f"help: {group.help}", group.extent(all_runs)]
    return lines + [f"   {paint('=', 'guide')} {paint(note)}" for note in notes if note]
