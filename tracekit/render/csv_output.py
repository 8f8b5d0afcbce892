"""A frame as CSV that is safe to open in a spreadsheet."""

import polars as pl

# A spreadsheet runs a cell that begins with one of these, after blanks too. An apostrophe makes it text.
_FORMULA = r"^(\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r\n])"
# Where the list separator is a semicolon or a tab, a cell can also begin inside one of our fields.
_INNER_FORMULA = r'([;\t\r\n])([\s"]*[=+\-@])'
_NUMBER = r"^-\d+(\.\d+)?$"
_CONTROLS = {chr(code): f"\\x{code:02x}" for code in (*range(0x20), *range(0x7F, 0xA0)) if chr(code) not in "\t\r\n"}


def csv_text(frame: pl.DataFrame) -> str:
    """With no line break at the end, like the other outputs."""
    texts = [name for name, dtype in frame.schema.items() if dtype in (pl.String, pl.Categorical, pl.Enum)]
    safe = frame.with_columns(_spreadsheet_safe(frame[name]) for name in texts)
    safe.columns = _spreadsheet_safe(pl.Series(frame.columns)).to_list()
    return safe.write_csv().removesuffix("\n")


def _spreadsheet_safe(cells: pl.Series) -> pl.Series:
    text = cells.cast(pl.String).str.replace_many(_CONTROLS).str.replace_all(_INNER_FORMULA, "${1}'${2}")
    return text.zip_with(~text.str.contains(_FORMULA) | text.str.contains(_NUMBER), "'" + text)
