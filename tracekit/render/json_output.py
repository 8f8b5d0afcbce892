"""Results as JSON. Frames are written by Polars, so a million findings cost no Python."""

import msgspec
import polars as pl

from tracekit.results.results import Results
from tracekit.results.tables import finding_table


def document(**parts: object) -> str:
    encoded = {
        name: msgspec.Raw(part.write_json().encode()) if isinstance(part, pl.DataFrame) else part
        for name, part in parts.items()
    }
    return msgspec.json.format(msgspec.json.encode(encoded, enc_hook=str)).decode()


def lint_json(results: Results) -> str:
    rates = [rate._asdict() for rate in results.gate.rates]
    for rate in rates:
        rate["rules"] = results.layers[rate.pop("layer")].rules.name
    return document(
        summary=results.summary,
        findings=finding_table(results),
        rates=rates,
        coverage=[
            {
                "rules": each.rules.name,
                "share": each.share,
                "untaken_transitions": [{"from": source, "to": target} for source, target in each.untaken],
                "unvisited_states": each.states,
            }
            for each in results.gate.coverages
        ],
        gate=[
            {"check": name, "severity": severity, "message": message, "help": hint, **place._asdict()}
            for name, severity, message, hint, place in results.alarms
        ],
        stale_baseline=results.stale,
    )


def with_iso_times(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.with_columns(pl.selectors.datetime().dt.to_string("%Y-%m-%dT%H:%M:%S%.fZ"))
