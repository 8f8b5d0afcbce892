"""Questions about a whole file of events: whether it has run ids, and whether its dates put the day first."""

from collections.abc import Sequence

import polars as pl

from tracekit.errors import TracekitError
from tracekit.frames import changed_where
from tracekit.read.diagnostics import ReadDiagnostics
from tracekit.rules.keys import Trace
from tracekit.steps.activities import RUN
from tracekit.steps.events.times import TIME_FIELDS
from tracekit.wording import clipped


class FileEvidence:
    """What the batches so far say of their files."""

    def __init__(self) -> None:
        self.with_run_ids: set[int] = set()
        self.day_first: set[int] = set()
        self.month_first: set[int] = set()
        self.unclear: dict[int, tuple[int | None, str]] = {}
        """Each file's first date that can be read in two ways."""

    def see(self, events: pl.DataFrame) -> None:
        if "run" in events.columns:
            files = events["file"].filter(events["run"].is_not_null()) if events["run"].has_nulls() else events["file"]
            self.with_run_ids.update(files.unique())
        for name in _ambiguous_fields(events):
            dates = events.select("file", "line", date=f"{name}?").drop_nulls("date").unnest("date")
            self.day_first.update(dates.filter(pl.col("by_month").is_null())["file"].unique())
            self.month_first.update(dates.filter(pl.col("by_day").is_null())["file"].unique())
            firsts = dates.filter(pl.col("by_day") != pl.col("by_month")).unique("file", keep="first")
            self.unclear = {file: (line, text) for file, line, text, *_ in firsts.rows()} | self.unclear

    def add(self, other: "FileEvidence") -> None:
        self.with_run_ids |= other.with_run_ids
        self.day_first |= other.day_first
        self.month_first |= other.month_first
        self.unclear = other.unclear | self.unclear

    def require_clear_dates(self, files: Sequence[str]) -> None:
        for file, (line, text) in sorted(self.unclear.items()):
            if (file in self.day_first) == (file in self.month_first):
                raise TracekitError(
                    f"{files[file]}:{line}: cannot tell the day from the month in `{clipped(text, 40)}`; "
                    "say how times are written, as in --time-format '%d/%m/%Y %H:%M:%S' or '%m/%d/%Y %I:%M %p'"
                )


def _ambiguous_fields(events: pl.DataFrame) -> list[str]:
    return [name for name in TIME_FIELDS if f"{name}?" in events.columns]


def with_days_settled(events: pl.DataFrame, evidence: FileEvidence) -> pl.DataFrame:
    for name in _ambiguous_fields(events):
        by_day, by_month = (pl.col(f"{name}?").struct[reading] for reading in ("by_day", "by_month"))
        settled = pl.coalesce(name, pl.when(pl.col("file").is_in(evidence.day_first)).then(by_day), by_month, by_day)
        events = events.with_columns(settled).drop(f"{name}?")
    return events


def with_runs(events: pl.DataFrame, trace: Trace, evidence: FileEvidence, diagnostics: ReadDiagnostics) -> pl.DataFrame:
    """A file with no run ids is one run. In a file with some, an event without one belongs to no run."""
    if "run" not in events.columns:
        events = events.with_columns(run=pl.lit(None, RUN))
    if not events["run"].has_nulls():
        return events
    field = trace.fields.get("run") or (None if trace.run in ("trace", "conversation") else trace.run)
    if field is None:
        whole_file = pl.Series(diagnostics.files, dtype=pl.String).cast(RUN).gather(events["file"])
        events = events.with_columns(changed_where(~pl.col("file").is_in(evidence.with_run_ids), run=whole_file))
    diagnostics.skip(events["run"].null_count(), "event", f"with no `{field}`" if field else "with no run id")
    return events.drop_nulls("run")
