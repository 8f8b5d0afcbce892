import gzip
import io
import json
import re
from datetime import UTC, datetime, timedelta

import pandas as pd
import polars as pl
import pytest
import xlsxwriter
import zstandard

import tracekit
from tests.support.cases import ABC, events, figures, found, load, trail

NOON = datetime(2026, 3, 25, 12, tzinfo=UTC)
PACKERS = pytest.mark.parametrize("pack", [gzip.compress, zstandard.compress], ids=["gzip", "zstd"])


def lines_of(records):
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def faults(runs):
    return runs.findings.filter(check="unreadable-record")["line"].to_list()


def workbook(*sheets):
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"default_date_format": "yyyy-mm-dd hh:mm", "remove_timezone": True}) as book:
        for rows in sheets:
            sheet = book.add_worksheet()
            for number, row in rows.items():
                sheet.write_row(number - 1, 0, row)
    return content.getvalue()


@pytest.mark.parametrize(
    ("content", "lines"),
    [
        ("run,state\n007,a\n007,b\n007,c", [2, 3, 4]),
        ("\ufeffsep=;\r\nRun ID;STATE\r\n007;a\r\n;\r\n\r\n007;b\r\n007;c\r\n", [3, 6, 7]),
        ("run\tstate\n007\ta\n007\tb\n007\tc".encode("utf-16"), [2, 3, 4]),
        ('State,\n\nrun, state, note\n007, a, "x,\ny"\n"007" , b, x\n007, c, 5" disk,', [4, 6, 7]),
        ("run|state\n007|a\nrun|state\n007|b\n007|c", [2, 4, 5]),
        ('up\nrun=007 state=a\nrun=007 msg="not state=c" state=b\nport=1 state=open\nx run=007 state="c"', [2, 3, 5]),
        (workbook({1: ["Notes"]}, {2: ["Runs"], 4: ["RUN", "State"], 5: ["007", "a"], 7: ["007", "b"]},
                  {1: ["state", "run"], 2: ["c", "007"]}), [5, 7, 2]),
    ],
    ids=range(7),
)  # fmt: skip
def test_each_row_knows_its_line(folder, content, lines):
    runs = tracekit.load(folder("t.txt", content), ABC)
    assert runs.steps.select("run", "state", "line").rows() == list(zip(["007"] * 3, "abc", lines, strict=True))
    assert found(runs) == []


@pytest.mark.parametrize("row", ["1", "1,x,y", '1,"x'])
def test_a_ragged_row_is_one_finding(folder, row):
    runs = tracekit.load(folder("t.csv", f"run,state\n1,a\n{row}\n1,b\n1,c\n"), ABC)
    assert (trail(runs), faults(runs)) == ("a b c", [3])


def test_cells_are_taken_as_they_are_and_headers_loosely(folder):
    runs = tracekit.load(
        folder("t.csv", "JOB NO,Where At\n#1,'a\n1e5,b\n"), fields={"run": "job_no", "state": "where at"}
    )
    assert runs.steps.select("run", "state").rows() == [("#1", "'a"), ("1e5", "b")]


def test_prose_and_code_in_a_folder_are_no_tables(folder):
    for name in ("README", "notes.md", "agent.py"):
        folder("in/" + name, "run,state\n1,x\nrun=1 state=x\n")
    folder("in/t.csv", "state\na\nb\nc\n")
    runs = tracekit.load("in", ABC)
    assert (trail(runs), runs.notes) == ("a b c", ["skipped 3 files with no trace"])


@pytest.mark.parametrize("note", ["x", '"x,y"', '"x\ny\nz"'])
def test_blocks_cut_no_row_and_share_what_they_show_of_dates(folder, monkeypatch, note):
    monkeypatch.setattr("tracekit.read.io.blocks.BLOCK_BYTES", 101)
    rows = "".join(f"{day},a,{day}/03/2026,{note}\n" for day in range(1, 15))
    steps = tracekit.load(folder("t.csv", "run,state,time,note\n" + rows)).steps.sort("line")
    assert steps["line"].to_list() == [2 + row * (1 + note.count("\n")) for row in range(14)]
    assert set(steps["start"].dt.month()) == {3}


@pytest.mark.parametrize("kind", ["polars", "lazy", "pandas", "parquet"])
def test_typed_columns(folder, kind):
    columns = {
        "Run": [7.0, 7.0],
        "State": ["b", "a"],
        "Time": [NOON + timedelta(seconds=5), NOON],
        "duration_s": [timedelta(milliseconds=1.5), None],
        "args": [{"n": 1}, {"n": 2}],
    }
    folder("unused", "")
    (frame := pl.DataFrame(columns)).write_parquet("t.parquet")
    given = {"polars": frame, "lazy": frame.lazy(), "pandas": pd.DataFrame(columns), "parquet": "t.parquet"}[kind]
    runs = tracekit.load(given, {"states": {"*": {"when": "args.n = 2"}}})
    assert runs.steps.select("run", "duration_ms", "line").rows() == [("7", 5000, 2), ("7", 1.5, 1)]
    assert (found(runs), runs.steps["start"][0]) == (["guard-failed b"], NOON)


def test_dates_in_a_workbook(folder):
    sheet = {1: ["state", "time", "run"], 2: ["a", NOON + timedelta(milliseconds=250), 7], 3: ["b", 46106.75, 7]}
    steps = tracekit.load(folder("t.xlsx", workbook(sheet))).steps
    assert steps.select("run", "duration_ms").rows() == [("7", 6 * 3_600_000 - 250), ("7", None)]


@pytest.mark.parametrize(
    "time",
    [
        "25.03.2026 12:00", "3/25/26 12:00 PM", "25-Mar-26 12:00:00", "March 25th, 2026 at 1:00 p.m. +01:00",
        "Wed, 25 Mar 2026 12:00:00 GMT", "2026-03-25 12:00:00 PM",
    ],
)  # fmt: skip
def test_local_times(time):
    assert load([{"state": "a", "time": time}]).steps["start"][0] == NOON


def test_days_and_seconds_are_never_guessed(folder):
    with pytest.raises(tracekit.TracekitError, match="--time-format excel"):
        tracekit.load(folder("t.csv", "state,time\na,46106.5\n"))
    assert tracekit.load("t.csv", time_format="excel").steps["start"][0] == NOON


def test_day_and_month_are_never_guessed():
    records = [{"state": "a", "time": "03/04/2026"}]
    with pytest.raises(tracekit.TracekitError, match=r"jsonl:1: .*--time-format"):
        load(records)
    assert load(records, time_format="%d/%m/%Y").steps["start"][0].month == 4


@pytest.mark.parametrize(
    ("field", "values", "first", "lines"),
    [
        ("duration", ["1,234", "2,5"], 1.234, []),
        ("duration", ["1,234", "2.5"], 1234, []),
        ("duration", ["1.234,5", "n/a"], 1234.5, []),
        ("duration", ["1.5s", "0:00:01"], 1500, []),
        ("duration", ["2", "1,234", "slow"], 2, [2, 3]),
        ("tokens", ["12.000", "1 200", "1,200,000"], 12000, []),
        ("tokens", ["12", "many"], 12, [2]),
    ],
)
def test_amounts(field, values, first, lines):
    runs = load([{"state": state, field: value} for state, value in zip("abc", values, strict=False)], ABC)
    assert (figures(runs, "tokens" if field == "tokens" else "total_ms")["a"], faults(runs)) == (first, lines)


@PACKERS
@pytest.mark.parametrize(("tail", "lines"), [(b"", []), (b"junk after it", [4]), (None, [4])])
def test_packed_members_and_what_follows_them(folder, pack, tail, lines):
    text = lines_of(events("a b c"))
    tail = pack(text)[:14] if tail is None else tail
    runs = tracekit.load(folder("t", pack(text[:70]) + pack(text[70:]) + tail), ABC)
    assert (trail(runs), faults(runs)) == ("a b c", lines)


@PACKERS
def test_a_bomb_is_refused(folder, pack):
    runs = tracekit.load(folder("t", pack(lines_of(events("a b c"))) + pack(b"x" * (8 << 20)) * 500), ABC)
    assert (trail(runs), faults(runs)) == ("a b c", [4])


def test_a_line_that_is_too_long_is_refused(folder, monkeypatch):
    monkeypatch.setattr("tracekit.read.io.blocks.BLOCK_BYTES", 500)
    monkeypatch.setattr("tracekit.read.io.blocks.MAX_RECORD_BYTES", 1000)
    monkeypatch.setattr("tracekit.read.io.blocks._MAX_LINE_SEARCH", 500)
    monkeypatch.setattr("tracekit.read.files._SMALL_BYTES", 500)
    assert faults(tracekit.load(folder("t", lines_of(events("a b c")) + b"x" * 5000), ABC)) == [4]


def test_a_vast_sheet_is_refused(folder):
    with pytest.raises(tracekit.TracekitError, match="save it as CSV"):
        tracekit.load(folder("t.xlsx", workbook({1: ["state"] * 9000, 1_000_000: ["a"]})))


def recorded_amounts(given, expected):
    """The findings of a rule that each row's `amount` is spelled as expected."""
    states = {f"s{row}": {"when": f"amount ~ '^{re.escape(text)}$'"} for row, text in enumerate(expected)}
    return found(tracekit.load(given, {"states": states}))


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ("12,5|-0,25|7|n/a", "12.5|-0.25|7|n/a"),
        ("1.234,50|1,234|2.000|1 000,5", "1234.50|1.234|2000|1000.5"),
        ("1,234|-2,500", "1,234|-2,500"),
        ("1,550.00|007|1e5", "1,550.00|007|1e5"),
        ("1,2|1,2,3", "1,2|1,2,3"),
        ("1e-05|2.5E+3", "0.00001|2500"),
        ("1,5E-03", "0.0015"),
    ],
)
def test_numbers_in_text_become_plain_decimals_where_their_column_is_clear(folder, cells, expected):
    rows = "".join(f"s{row};{cell}\n" for row, cell in enumerate(cells.split("|")))
    assert recorded_amounts(folder("t.csv", "state;amount\n" + rows), expected.split("|")) == []


@pytest.mark.parametrize("kind", ["polars", "pandas", "objects", "excel"])
def test_floats_become_plain_decimals(folder, kind):
    expected = ["0.000000000015", "123456789.1", "-0.1", "1" + "0" * 21]
    columns = {"state": [f"s{row}" for row in range(4)], "amount": list(map(float, expected))}
    sheet = dict(enumerate([list(columns), *zip(*columns.values(), strict=True)], 1))
    given = {"polars": pl.DataFrame(columns), "pandas": pd.DataFrame(columns)}
    given |= {"objects": pd.DataFrame(columns, dtype=object), "excel": folder("t.xlsx", workbook(sheet))}
    assert recorded_amounts(given[kind], expected) == []


def test_text_in_a_workbook_keeps_its_digits(folder):
    texts = ["007", "9.50", "18446744073709551617", "0.1234567890123456789"]
    sheet = {1: ["state", "amount"]} | {row + 2: [f"s{row}", text] for row, text in enumerate(texts)}
    assert recorded_amounts(folder("t.xlsx", workbook(sheet)), texts) == []


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
@pytest.mark.parametrize("text", ["run;state\n1;a\n1;prêt €\n", '\n\n{"state": "a"}\n{"state": "prêt €"}'])
def test_encodings(folder, text, encoding):
    assert tracekit.load(folder("t.txt", text.encode(encoding))).steps["state"].to_list() == ["a", "prêt €"]


@pytest.mark.parametrize(
    ("content", "states"),
    [
        ("run,state\n1,prêt\n1,aé".encode()[:-1], ["prêt", "a"]),
        ('{"state": "prêt"}\n'.encode() + b'{"state": "a\xff"}\n', ["prêt", "aÿ"]),
        (b"run,state,note\n1,a," + b"x" * 300_000 + b"\n1,pr\xeat,\n", ["a", "prêt"]),
        ("run=1 state=prêt\nrun=1 state=café\n".encode("cp1252"), ["prêt", "café"]),
    ],
    ids=["cut", "damaged", "late", "last in its line"],
)
def test_a_byte_that_is_not_utf8_loses_no_row(folder, content, states):
    assert tracekit.load(folder("t.txt", content)).steps["state"].to_list() == states


def test_a_large_file_in_windows_1252_is_read_with_a_named_field(folder):
    line = '{"run": 1, "stop": "prêt", "note": "' + "x" * 30_000 + '"}\n'
    steps = tracekit.load(folder("t.jsonl", line.encode("cp1252") * 3), fields={"state": "stop"}).steps
    assert steps["state"].to_list() == ["prêt"] * 3


def test_a_process_mining_log_with_a_start_is_timed_from_it(tmp_path):
    path = tmp_path / "log.csv"
    path.write_text("concept:name,time:timestamp,start_timestamp\npack,2026-03-02 09:10,2026-03-02 09:00\n")
    assert tracekit.load(path).states["total_ms"].to_list() == [600_000]


def test_blocks_that_are_read_at_once_keep_their_lines_and_late_keys(folder, monkeypatch):
    for module in ("io.blocks", "text"):
        monkeypatch.setattr(f"tracekit.read.{module}.BLOCK_BYTES", 1 << 17)
    monkeypatch.setattr("tracekit.read.io.blocks.MAX_RECORD_BYTES", 1 << 21)
    lines = [b'{"run_id": "%d", "state": "a"}\n' % number for number in range(40_000)]
    lines[20_000], lines[39_000] = b'{"run_id": \n', b'{"run_id": "late", "state": "a", "status": "error"}\n'
    runs = tracekit.load(folder("t", b"".join(lines) + b"x" * (1 << 22)), ABC)
    assert faults(runs) == [20_001, 40_001]
    assert len(runs.steps) == 39_999
    assert runs.steps.filter(status="error")["run"].to_list() == ["late"]
