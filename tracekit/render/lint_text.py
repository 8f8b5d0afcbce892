"""Findings as a compiler gives them, and the verdict, rates and coverage in words."""

import textwrap

from tracekit.render.groups import FindingGroup, grouped, omitted_kinds
from tracekit.render.style import Style, diagnostic, located, table
from tracekit.results.gate import asked
from tracekit.results.results import Results
from tracekit.wording import count, listing, percent

_MAX_BLOCKS = 50
_VERDICTS = {"within": "ok", "unsure": "over, but may be chance", "over": "over"}


def lint_text(results: Results, style: Style) -> str:
    groups, left_out = grouped(results, _MAX_BLOCKS, as_faults=True)
    blocks = [_block(group, style) for group in groups] + omitted_kinds(left_out)
    heads, rates = rate_rows(results)
    parts = [
        table(style, heads, rates, left=(0, 3, 5)) if rates else [],
        [style(line) for line in coverage_lines(results)],
        [style(line) for each in judged_lines(results) for line in _wrapped(each)],
        *([diagnostic(style, a.severity, a.name, a.message, str(a.place), f"help: {a.help}")] for a in results.alarms),
        [style(f"No longer occurs, and can leave the baseline: {entry}") for entry in results.stale],
        [style(verdict(results), "good" if results.passed else "error")],
    ]
    return "\n\n".join([*blocks, *("\n".join(lines) for lines in parts if lines)])


def verdict(results: Results) -> str:
    runs, bad = results.run_count, results.errors["run"].drop_nulls().n_unique()
    against = listing((f"{layer.rules.name} (level {layer.level})" for layer in results.layers), "and")
    parts = [f"{bad:,} with errors ({percent(bad / runs)})"]
    missing = len(results.errors.filter(check="incomplete-input"))
    if unreadable := results.errors["run"].null_count() - missing:
        parts.append(count(unreadable, "unreadable record"))
    if missing:
        parts.append("incomplete input")
    if warnings := len(results.findings) - len(results.errors):
        parts.append(count(warnings, "warning"))
    text = f"Checked {count(runs, 'run')} against {against}: {', '.join(parts)}"
    is_gated = results.baseline is not None or any(layer.rules.keys.gate.places for layer in results.layers)
    if not is_gated and not results.gaps:
        return text
    if accepted := results.findings["accepted"].count():
        text += f"; {count(accepted, 'finding')} accepted"
    return f"{text}; {'passed' if results.passed else 'failed'}"


def _block(group: FindingGroup, style: Style) -> str:
    label, where = "accepted" if group.accepted else group.severity, located(group.place, group.run, group.step)
    notes = group.placed_rule, *group.advice, group.extent, group.acceptance
    return diagnostic(style, label, group.label, group.message, where, *notes, trail=group.around or ())


def rate_rows(results: Results) -> tuple[list[str], list[list[str]]]:
    rows = [
        [
            str(rate.name) + f" ({results.layers[rate.layer].rules.name})" * (len(results.layers) > 1),
            f"{rate.runs:,}",
            percent(rate.share),
            f"{percent(rate.low)} to {percent(rate.high)} ({asked(rate.confidence)})",
            asked(rate.allowed),
            _VERDICTS[rate.verdict],
        ]
        for rate in results.gate.rates
    ]
    return ["gate", "runs", "rate", "interval", "allowed", "verdict"], rows


def judged_lines(results: Results) -> list[str]:
    return [
        f"Steps judged by {layer.rules.name}: " + ", ".join(f"{name}={steps:,}" for name, steps in layer.judged.items())
        for layer in results.layers
        if layer.judged
    ]


def _wrapped(line: str) -> list[str]:
    return textwrap.wrap(line, 100, subsequent_indent="  ", break_on_hyphens=False, break_long_words=False)


def coverage_lines(results: Results) -> list[str]:
    lines = []
    for coverage in results.gate.coverages:
        moves = count(len(coverage.moves), "move")
        lines.append(f"Coverage of {coverage.rules.name}: {coverage.taken:,} of {moves} ({percent(coverage.share)})")
        if coverage.untaken:
            lines.append(f"  no run took: {listing((' -> '.join(move) for move in coverage.untaken), most=30)}")
        if coverage.states:
            lines.append(f"  no run visited: {listing(coverage.states, most=30)}")
    return lines
