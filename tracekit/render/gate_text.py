"""Rates and coverage in words, for text and for Markdown."""

from tracekit.results.gate import asked
from tracekit.results.results import Results
from tracekit.wording import count, listing, percent

_VERDICTS = {"within": "ok", "unsure": "over, but may be chance", "over": "over"}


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
