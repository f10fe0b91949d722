import datetime
import tracemalloc
import zipfile

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from dugong_core.errors import DugongError
from dugong_core.tables import read_table

SAVED = {
    "clean": "file,id,start_s\na.mp4,007,1.5\nb.mp4,010,62.5\n",
    "semicolons": "file;id;start_s\r\na.mp4;007;1,5\r\nb.mp4;010;62,5\r\n",
    "byte-order mark": "\ufefffile,id,start_s\na.mp4,007,1.5\nb.mp4,010,62.5",
    "case and spaces": " FILE , Id ,Start (s)\n a.mp4 , 007, 1.5\nb.mp4 ,010 ,62.5 \n",
    "empty rows": "\nfile,id,start_s\n\na.mp4,007,1.5\n,,\nb.mp4,010,62.5\n\n",
    "title": "Falls, ward 3\n\nfile,id,start_s\na.mp4,007,1.5\nb.mp4,010,62.5\n",
    "padded title": "Falls;;\nBy:;ward 3;\nfile;id;start_s\na.mp4;007;1,5\nb.mp4;010;62,5\n",
    "clock times": "file\tid\tstart_s\na.mp4\t007\t0:01.5\nb.mp4\t010\t00:01:02,5\n",
    "quoted commas": 'file,id,start_s\na.mp4,"=""007""","1,5"\nb.mp4,010,"62,5"\n',
    "index column": ",file,id,start_s,\n0,a.mp4,007,1.5,\n1,b.mp4,010,62.5,\n",
    "separator line": "sep=;\nfile;id;start_s\na.mp4;007;1.5\nb.mp4;010;62.5\n",
}


def table_of(tmp_path, text, **options):
    path = tmp_path / "table.csv"
    path.write_bytes(text.encode() if isinstance(text, str) else text)
    return read_table(path, **options)


def contents(table):
    file, code, start = (table.require(name) for name in ("file", "id", "start_s"))
    return table.text(file), table.text(code), table.seconds(start).tolist()


CLEAN = (["a.mp4", "b.mp4"], ["007", "010"], [1.5, 62.5])


@pytest.mark.parametrize("form", SAVED)
def test_a_table_as_people_save_it_reads_like_a_clean_one(tmp_path, form):
    assert contents(table_of(tmp_path, SAVED[form])) == CLEAN


def test_a_workbook_is_read_from_the_sheet_that_holds_the_table(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet()
    for row in (["Falls"], [], ["file", "id", "start_s"], ["a.mp4", 7, 1.5]):
        sheet.append(row)
    sheet.append(["b.mp4", "010", datetime.time(0, 1, 2, 500_000)])
    sheet["B4"].number_format = "000"
    book.save(tmp_path / "table.xlsx")
    assert contents(read_table(tmp_path / "table.xlsx")) == CLEAN


def test_parquet(tmp_path):
    columns = dict(zip(("file", "id", "start_s"), CLEAN, strict=True))
    pq.write_table(pa.table(columns), tmp_path / "table.parquet")
    assert contents(read_table(tmp_path / "table.parquet")) == CLEAN


@pytest.mark.parametrize("numeric", [False, True])
@pytest.mark.parametrize(
    "row", ["{} {}.5 -3\n", "{:8} {:8}.5  -3\n", "{};{},5;-3\n", "{} {},5 -3\n"]
)
def test_a_long_table_with_no_header_keeps_its_first_row(tmp_path, row, numeric):
    text = "".join(row.format(i, i) for i in range(20_000)) + "\n"
    table = table_of(tmp_path, text, numeric=numeric)
    assert not table.has_header
    assert table.columns == ("column 1", "column 2", "column 3")
    np.testing.assert_array_equal(table.numbers("column 2"), np.arange(20_000) + 0.5)


@pytest.mark.parametrize("numeric", [False, True])
def test_a_fault_deep_in_a_long_table_is_named_by_its_line(tmp_path, numeric):
    text = "Trial 4\n\ntime,x\n" + "1000.25,20.5\n" * 20_000 + "\n7,loose\n"
    with pytest.raises(DugongError, match=r"line 20005: 'x' holds 'loose'"):
        table_of(tmp_path, text, numeric=numeric).numbers("x")


def test_a_preview_reads_only_the_first_rows(tmp_path):
    assert table_of(tmp_path, "x,y\n" + "1,2\n" * 100, rows=3).numbers("y").tolist() == [2] * 3


def test_one_column_of_text_is_not_split_at_its_spaces(tmp_path):
    assert table_of(tmp_path, "file name\nmy clip.mp4\n").text("file name") == ["my clip.mp4"]


def test_missing_numbers_are_nan(tmp_path):
    assert np.isnan(table_of(tmp_path, "a,b\nx,\ny,n/a\nz,NA\n").numbers("b")).all()


def test_the_rest_of_the_table_settles_a_thousands_mark(tmp_path):
    assert table_of(tmp_path, 'a,b\n"1,234",0.5\n').numbers("a").tolist() == [1234]
    assert table_of(tmp_path, "a;b\n1,234;7\n").numbers("a").tolist() == [1.234]


def test_counts_have_no_decimals_to_mistake_a_thousands_mark_for(tmp_path):
    table = table_of(tmp_path, "a;b;c\n15;15.000;0.500\n20.000;20.000;1.500\n")
    assert [table.counts(c).tolist() for c in "abc"] == [[15, 20_000], [15, 20], [0.5, 1.5]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('a,b\n"1,234",7\n', "could be 1234 or 1.234"),
        ("a;b\n1.234;0,5\n", "could be 1.234 or 1234"),
        ("a,b\n1,5,7\n", "line 2 has 3 cells"),
        ("b,c\n1,2\n", "no column named 'a'"),
        ("", "is empty"),
        ("a,b\né,1\n".encode("cp1252"), "CSV UTF-8"),
        ("a,b\n1,1\n".encode("utf-16-le"), "CSV UTF-8"),
    ],
)
def test_a_message_names_the_cause(tmp_path, text, cause):
    def read():
        table = table_of(tmp_path, text)
        return table.numbers(table.require("a"))

    with pytest.raises(DugongError, match=cause):
        read()


@pytest.mark.parametrize("name", ["table.xlsx", "table.parquet", "table.xls"])
def test_a_damaged_file_is_refused_by_name(tmp_path, name):
    (tmp_path / name).write_text("not a table")
    with pytest.raises(DugongError, match=name):
        read_table(tmp_path / name)


@pytest.mark.parametrize("kind", ["rows", "text"])
def test_a_small_parquet_file_that_unpacks_hugely_is_refused(kind, tmp_path, monkeypatch):
    monkeypatch.setattr("dugong_core.tables.reading.MAX_ROWS", 10_000)
    monkeypatch.setattr("dugong_core.tables.reading.MAX_PARQUET_BYTES", 2**20)
    column = [0] * 20_000 if kind == "rows" else ["x" * 10_000] * 1000
    pq.write_table(pa.table({"a": column}), tmp_path / "a.parquet")
    with pytest.raises(DugongError, match="limit"):
        read_table(tmp_path / "a.parquet")


def test_a_workbook_that_unpacks_hugely_is_refused(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["name", "HUGE"])
    book.save(tmp_path / "small.xlsx")
    with (
        zipfile.ZipFile(tmp_path / "small.xlsx") as small,
        zipfile.ZipFile(tmp_path / "a.xlsx", "w", zipfile.ZIP_DEFLATED) as huge,
    ):
        for name in small.namelist():
            huge.writestr(name, small.read(name).replace(b"HUGE", b"x" * 20_000_000))
    with pytest.raises(DugongError, match=r"a\.xlsx unpacks to"):
        read_table(tmp_path / "a.xlsx")


def test_formatted_empty_cells_far_to_the_right_take_no_memory(tmp_path):
    book = openpyxl.Workbook()
    for row in range(1, 201):
        book.active.append(["a", "b"] if row == 1 else [row, 2])
        book.active[f"XFD{row}"].number_format = "0.00"
    book.save(tmp_path / "a.xlsx")
    tracemalloc.start()
    table = read_table(tmp_path / "a.xlsx")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (table.columns, len(table)) == (("a", "b"), 199)
    assert peak < 10_000_000
