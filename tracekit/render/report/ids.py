"""The shortest form of each run's id that no other run has."""

import polars as pl

_DIGITS = (6, 8, 12, 16, 24)
_ID = pl.col("id")


def short_ids(ids: pl.Series) -> pl.Series:
    """Leaves out the folder or file that all ids begin with, or else the end of a long hexadecimal id.

    Never both, so that `tracekit show --id` finds the run by what is left.
    """
    first, last = str(ids.min()), str(ids.max())
    shared = [at + 1 for at, letter in enumerate(first) if letter in "/#" and last.startswith(first[: at + 1])]
    forms = [_rest(shared[-1])] if shared else map(_cut, _DIGITS)
    usable = (pl.when(form.is_unique() & (form != "") & ~form.is_in(_ID.implode())).then(form) for form in forms)
    return ids.to_frame("id").select(short=pl.coalesce(*usable, _ID)).to_series()


def _rest(start: int) -> pl.Expr:
    rest = _ID.str.slice(start)
    # `show` would find both `logs/1` and `logs/old/1` by `1`.
    inner = rest.str.extract(r"[/#](.*)")
    return pl.when(~rest.is_in(inner.drop_nulls().implode())).then(rest)


def _cut(digits: int) -> pl.Expr:
    beginning = _ID.str.replace(rf"([0-9a-f][0-9a-f-]{{{digits - 1}}})[0-9a-f-]+$", "$1")
    return pl.when(_ID.str.contains(r"[0-9a-f][0-9a-f-]{15,}$")).then(beginning).otherwise(_ID)
