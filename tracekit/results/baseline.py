"""The kinds of finding that a team has accepted. A kind names no run or line, so it holds for tomorrow's runs."""

import os
import re
from pathlib import Path

import msgspec
import polars as pl

from tracekit.checks.not_recorded import OF_A_LIMIT
from tracekit.checks.registry import RUN_CHECKS
from tracekit.errors import TracekitError
from tracekit.rules.document import read_text
from tracekit.wording import suggestion

FORMAT_VERSION = 2  # It adds `rule_name`. A file with no such entry is written as format 1, which older versions read.
_CHECK = pl.col("check")


def identified_by(identity: str) -> pl.Expr:
    return _CHECK.is_in([name for name, check in RUN_CHECKS.items() if check.identity == identity])


# The step at which a run passes a budget is chance.
_OF_THE_RUN = identified_by("run") | pl.col("rule").str.starts_with(OF_A_LIMIT).fill_null(False)
_WORDS = pl.when(identified_by("rule") | _OF_THE_RUN).then("rule").when(identified_by("message")).then("message")
_KIND = {
    "check": _CHECK,
    "rule_name": pl.col("rule_name"),
    "from": pl.when(identified_by("move")).then("from"),
    "state": pl.when(~_OF_THE_RUN).then("state"),
    "detail": pl.when(pl.col("rule_name").is_null()).then(_WORDS),
}
# An editor may save an accented letter in its other Unicode form, which looks the same.
_COMPOSED = pl.all().str.normalize("NFC")


class _AcceptedKind(msgspec.Struct, omit_defaults=True, forbid_unknown_fields=True):
    check: str
    rule_name: str | None = None
    source: str | None = msgspec.field(default=None, name="from")
    state: str | None = None
    detail: str | None = None


class _Head(msgspec.Struct):
    tracekit_baseline: int


class _BaselineFile(_Head):
    accepted: list[_AcceptedKind]


def _kinds(findings: pl.DataFrame) -> pl.DataFrame:
    return findings.select(**_KIND).select(_COMPOSED)


def _refusal(path: str, text: str, error: Exception) -> str:
    """The file is edited by hand, and an editor shows lines, not the decoder's byte offsets."""
    cause, offset, rest = str(error).partition(" (byte ")
    if conflict := re.search(r"^<{7} ", text, re.MULTILINE):
        cause, before = "it holds a merge conflict", text[: conflict.start()].encode()
    elif offset and rest[:-1].isdecimal():
        before = text.encode()[: int(rest[:-1])]
        if "trailing comma" in cause:
            before = before.rpartition(b",")[0]
    else:
        return f"{path}: not a baseline: {error if text.strip() else 'the file is empty'}"
    line = before.count(b"\n") + 1
    return f"{path}:{line}: not a baseline: {cause}"


class Baseline:
    def __init__(self, kinds: pl.DataFrame) -> None:
        self.kinds = kinds.select(_COMPOSED).unique().sort(pl.all())

    @classmethod
    def of(cls, findings: pl.DataFrame) -> "Baseline":
        """An unreadable record may hide any finding, so it is never accepted."""
        return cls(findings.filter(_CHECK.is_in(list(RUN_CHECKS))).select(**_KIND))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Baseline":
        fix = "write one with `tracekit lint --write-baseline FILE`"
        if not os.path.exists(path):
            raise TracekitError(f"{path}: no such baseline; {fix}")
        text = read_text(Path(path), os.fspath(path), "baseline", most=64 << 20)
        try:
            if (version := msgspec.json.decode(text, type=_Head).tracekit_baseline) > FORMAT_VERSION:
                raise TracekitError(
                    f"{path}: this baseline is of format {version}, and this tracekit reads up to {FORMAT_VERSION}; "
                    "upgrade tracekit"
                )
            entries = msgspec.json.decode(text, type=_BaselineFile).accepted
        except (msgspec.DecodeError, RecursionError) as error:
            raise TracekitError(f"{_refusal(os.fspath(path), text, error)}; mend it, or {fix}") from None
        for entry in entries:
            if entry.check not in RUN_CHECKS:
                raise TracekitError(f"{path}: cannot accept `{entry.check}`; {suggestion(entry.check, RUN_CHECKS)}")
        rows = [msgspec.structs.astuple(entry) for entry in entries]
        return cls(pl.DataFrame(rows, dict.fromkeys(_KIND, pl.String), orient="row"))

    def text(self) -> str:
        """Sorted, an entry to a line, so that a change to it reads well in a review."""
        entries = (msgspec.json.format(msgspec.json.encode(_AcceptedKind(*row)), indent=0) for row in self.kinds.rows())
        lines = ",".join(f"\n    {entry.decode()}" for entry in entries)
        version = FORMAT_VERSION if self.kinds["rule_name"].count() else 1
        return f'{{\n  "tracekit_baseline": {version},\n  "accepted": [{lines}\n  ]\n}}\n'

    def holds(self, findings: pl.DataFrame) -> pl.Series:
        known = self.kinds.with_columns(known=True)
        kinds = _kinds(findings).join(known, on=list(_KIND), how="left", nulls_equal=True, maintain_order="left")
        return kinds["known"].is_not_null()

    def absent_from(self, findings: pl.DataFrame) -> list[str]:
        absent = self.kinds.join(_kinds(findings), on=list(_KIND), how="anti", nulls_equal=True, maintain_order="left")
        move = pl.concat_str("from", "state", separator=" -> ", ignore_nulls=True)
        detail = "(" + pl.coalesce("rule_name", "detail") + ")"
        words = pl.concat_str("check", pl.when(move != "").then(move), detail, separator=" ", ignore_nulls=True)
        return absent.select(words).to_series().to_list()
