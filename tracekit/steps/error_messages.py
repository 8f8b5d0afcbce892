"""The messages of failed steps. They show without `--content`, so the values in them are masked."""

import polars as pl

from tracekit.frames import left_join
from tracekit.steps.activities import DATA, OWN_ERROR

_LONGEST = 200
_SECRET = r"[\w-]*(?:password|passwd|pwd|passphrase|secret|token|key|credentials?|authorization|cookie)"
# In this order, since an address holds a path, and a path holds numbers. A quote that was cut off ends with the text.
_MASKS = {
    r"(?s)-----BEGIN.*": "<secret>",
    r"\b[a-zA-Z][\w+.-]*://[^\s\"'`]+": "<url>",
    r"[\w.+%-]+@[\w-]+(?:\.[\w-]+)*": "<email>",
    r"(?i)\b(bearer|basic)\s+\S{8,}": "${1} <secret>",
    rf"(?i)\b({_SECRET}(?:\s*[:=]\s*|\s+is\s+))(?:\"[^\"]*\"|'[^']*'|\S+)": "${1}<secret>",
    r"(?s)\{.*(?:\}|$)": "<data>",
    r'"(?:[^"\\]|\\.)*(?:"|$)|`[^`]*(?:`|$)|\u201c[^\u201d]*\u201d|\u2018[^\u2019]*\u2019': "<text>",
    r"(^|\W)[bu]?'(?:[^']|\b'\b)*(?:'|$)": "${1}<text>",
    r"(?:\b[A-Za-z]:)?[\w.~-]*(?:[/\\]+[\w.~@+-]+)+[/\\]?": "<path>",
    r"\b(\w+=)[^\s<,;)]+": "${1}<text>",
    r"#?\b[\w-]*(?:\p{L}[\w-]*\d|\d[\w-]*\p{L})[\w-]*|\b(?:\p{Ll}*\p{Lu}{2,}\p{Ll}+){2,}\w*|[\w+-]{40,}=*": "<id>",
    r"\B-\d+(?:[.,:-]\d+)*|\d+(?:[.,:-]\d+)*": "<n>",
    r"\s+": " ",
}


def error_messages(steps: pl.DataFrame) -> pl.Series:
    """For each step, its masked message if it failed with one. A step that `error_when` marked has its result."""
    sources = [DATA + path for path in (OWN_ERROR, "result") if DATA + path in steps.columns]
    texts = steps.select(text=pl.when(pl.col("status") == "error").then(pl.coalesce(sources)))
    distinct = texts.drop_nulls().unique()
    return left_join(texts, distinct.with_columns(error=masked(distinct["text"])), "text")["error"]


def masked(texts: pl.Series) -> pl.Series:
    """The part of each text that says what went wrong, on one line, with a placeholder for each value."""
    if texts.is_empty():  # The patterns take long to compile.
        return texts
    for path in ("$[0].text", "$.content[0].text", "$.error", "$.message", "$.detail", "$.stderr", "$.output"):
        texts = texts.str.json_path_match(path).replace("", None).fill_null(texts)
    texts = texts.str.replace_all(r"\x1b\[[0-9;]*m|</?\w*error>", "").str.strip_chars()
    raised = texts.str.extract(r"(?s)Traceback \(most recent call last\).*\n([\w.]+(?:Error|Exception)\b[^\n]*)")
    # What follows the first line is often a program's output, which may hold anything.
    texts = raised.fill_null(texts.str.extract(r"^((?:[^\n]*[:{\[]\s*\n)?[^\n]*)")).str.head(10 * _LONGEST)
    for pattern, mask in _MASKS.items():
        texts = texts.str.replace_all(pattern, mask)
    return texts.str.head(_LONGEST).str.strip_chars().replace("", None)
