"""How reliably tasks pass when each is tried several times."""

from math import comb

import polars as pl

from tracekit.wording import count, listing

_COLUMNS = {"k": pl.UInt32, "pass_all": pl.Float64, "pass_any": pl.Float64}
_MAX_K = 100


def trials(runs: pl.DataFrame) -> pl.DataFrame:
    """pass^k and pass@k: the chance that all, or any, of k trials of a task pass. Every task counts for every k."""
    tasks = _tasks(runs)
    kinds = tasks.group_by("trials", "passes").len().sort(pl.all()).rows()

    def chance(k: int, of_passes: bool) -> float:
        each = (size * comb(good if of_passes else tries - good, k) / comb(tries, k) for tries, good, size in kinds)
        return sum(each, 0.0) / len(tasks)

    most = min(min((tries for tries, _, _ in kinds), default=0), _MAX_K)
    rows = [(k, round(chance(k, True), 9), round(1 - chance(k, False), 9)) for k in range(1, most + 1)]
    return pl.DataFrame(rows, _COLUMNS, orient="row")


def flaky_tasks(runs: pl.DataFrame) -> pl.DataFrame:
    """The tasks that pass only sometimes."""
    return _tasks(runs).filter(pl.col("passes").is_between(1, pl.col("trials") - 1)).select("task", "trials", "passes")


def trial_remarks(runs: pl.DataFrame) -> list[str]:
    """What the figures rest on, and the tasks that pass only sometimes."""
    if not runs["passed"].count():
        return ["no run has a score; name its field with --score"]
    if (tasks := _tasks(runs)).is_empty():
        return ["no run with a score has a task; name its field with --task"]
    mixed = flaky_tasks(runs)
    never = int((tasks["passes"] == 0).sum())
    always = len(tasks) - len(mixed) - never
    lines = [f"{count(len(tasks), 'task')}: {always:,} always pass, {len(mixed):,} sometimes, {never:,} never"]
    if len(mixed):
        named = (f"{task} ({passes} of {tries})" for task, tries, passes in mixed.rows())
        lines.append(f"pass only sometimes: {listing(named, most=10)}")
    if tasks["trials"].n_unique() > 1:
        lines.append(f"k ends at {min(tasks['trials'])}, the fewest scored trials of any task")
    if taskless := runs.drop_nulls("passed")["task"].null_count():
        lines.append(f"left out: {count(taskless, 'run')} with no task")
    if (tasks["files"].is_between(2, tasks["trials"] - 1)).any():
        lines.append("tasks of one name in several files count as one; check different benchmarks or models apart")
    return lines


def _tasks(runs: pl.DataFrame) -> pl.DataFrame:
    tasks = runs.drop_nulls(["task", "passed"]).group_by("task")
    counts = tasks.agg(trials=pl.len(), passes=pl.col("passed").sum(), files=pl.col("file").n_unique())
    return counts.sort(pl.col("task").str.len_chars(), "task")
