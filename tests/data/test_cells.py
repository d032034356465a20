"""What cells mean, in `fit`, `predict` and `watch`: codes, percentages, dates and clock times."""

import datetime
import io
import json
from pathlib import Path

import exported
import numpy as np
import pandas as pd
import pytest
import xlsxwriter
from commands import paratope
from tables import read, rows_of

from paratope import InputError, load
from paratope.data.options import ReadOptions
from paratope.data.rows import RowReader, Wanted


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def table_of(cells, name="x"):
    return f"{name};y\n" + "".join(f"{cell};{2 * n}\n" for n, cell in enumerate(cells))


def read_column(cells, **flags):
    return read(table_of(cells), inputs=["x"], **flags)[0].inputs[:, 0].tolist()


def fitted(cells):
    arguments = "fit", "-", "--formula", "a*x + b", "--save", "m.json"
    done = paratope(*arguments, stdin=table_of(cells).encode())
    assert done.status == 0, done.err


def predicted(text, *flags, model="m.json"):
    done = paratope("predict", model, "-", *flags, stdin=text.encode())
    assert done.status == 0, done.err
    return pytest.approx([*map(float, done.out.split()[1:])], nan_ok=True, abs=1e-9)


def row_by_row(text, **flags):
    """As `watch` reads it, with only the first lines known beforehand."""
    lines = text.splitlines()
    reader = RowReader(lines[:12], Wanted(inputs=["x"], options=ReadOptions(**flags)))
    rows = (reader.read(line, number) for number, line in enumerate(lines, 1))
    return [row[0] for row in rows if row]


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        (np.linspace(340, 410, 40), [-999.99] * 3),
        (np.linspace(0, 360, 40), [999, 9999]),
        (np.linspace(2, 1479, 400), [-200] * 5),
        (np.linspace(-400, 400, 90), [-999]),
        (np.linspace(0, 6000, 90), [9999] * 2),
        (np.linspace(0, 12, 30), [99]),
        (np.linspace(-5, 5, 30), [9.9e37, -32768]),
        (np.zeros(20), [-9999]),
    ],
)
def test_codes_far_outside_their_column_are_left_out(values, codes):
    cells = [*values.tolist(), *codes]
    data, summary = read(table_of(cells))
    assert data.inputs[:, 0].tolist() == values.tolist()
    assert f"missing-value code '{codes[0]:g}' in 'x' (see --missing)" in summary
    assert read_column(cells, missing=["None"]) == cells


@pytest.mark.parametrize(
    "values",
    [
        range(100),
        range(-200, 900, 100),
        [-200, *range(0, 400, 10)],
        [-200, 0, 200] * 5,
        [1, 9, 99, 999, 9999],
        [1, 3, 10, 30, 100, 300, 999],
        [50, 80, 90, 95, 99, 99.9, 99.99],
        [*range(40, 89), 99, 99],
        [996, 997, 998, 999, 1000],
        [3, 4, 5, 4, 3, 9.99],
        [1, 2, 3, 4, 5000],
    ],
)
def test_measurements_that_look_like_codes_are_kept(values):
    assert read_column(values) == [*values]


def test_codes_can_be_named_for_all_columns_or_for_one():
    cells = [0, 1, -1, 3, 4, -999]
    assert read_column(cells, missing=["-1"]) == [0, 1, 3, 4]
    assert read_column(cells, missing=["x=4", "none"]) == [0, 1, -1, 3, -999]
    with pytest.raises(InputError, match="--missing takes"):
        read_column(cells, missing=["low"])


def test_predict_and_watch_leave_codes_out():
    fitted(range(10))
    assert predicted("x\n-999\n2\n") == [np.nan, 4]
    assert predicted("x\n-999\n2\n", "--missing", "none,2") == [-1998, np.nan]
    assert predicted("x\n" + "".join(f"{x}\n" for x in range(100))) == [*range(0, 200, 2)]
    with pytest.warns(UserWarning, match="-999.99 in 'x'"):
        values = row_by_row(table_of([*range(120), -999.99, 7]), missing=["7"])
    np.testing.assert_equal(values, [*range(7), np.nan, *range(8, 120), np.nan, np.nan])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("sample,x\nA,\nB,2\nC,3\n", [np.nan, 4, 6]),
        ("sample,x\nA,oops\nB,2\nC,\n", [np.nan, 4, np.nan]),
        ('x\n1\n""\n3\n', [2, np.nan, 6]),
        ("x\n1\n\n3\n\n", [2, np.nan, 6]),
        ("x\n\n2\n", [np.nan, 4]),
        ("x\nlost\n2\n3\nlost\n", [np.nan, 4, 6, np.nan]),
        ("id,x\n1,1\n2,2\n3,3\nA,4\nB,5\n", [2, 4, 6, 8, 10]),
        ("id,x\nA,1\nB,2\n3,3\n4,4\n5,5\n", [2, 4, 6, 8, 10]),
        ("x,z\n1,1\n,\n3,1\n", [2, np.nan, 6]),
        ("x,z\n,\n1,1\n,\n", [np.nan, 2, np.nan]),
        ("x,z\n1,1\n,\n,\n", [2]),
        ("x,z\noops,1\n2,1\n3,1,7\n4\n", [np.nan, 4, np.nan, 8]),
        ("x,z\n1,1\nlost,lost\n3,1\n4,1\n", [2, np.nan, 6, 8]),
        ("x,z\n1,1\n2,1\n3,1\nbad,1\nbad,1\n", [2, 4, 6, np.nan, np.nan]),
        ("x,z\n1,\n2,\n3,1\n4,1\n5,1\n\n6,\n", [2, 4, 6, 8, 10, 12]),
        ("id,x\nA,1\nTotal,2\nB,3\n", [2, 4, 6]),
        ("id,x\nA,1\nB,2\nTotal,3\n", [2, 4]),
        ("Run 3\n\nx,z\n# late\n1,1\n\n2,1\nEnd\n", [2, 4]),
        ("x\n1\n1\n2\n4\n8\n", [2, 2, 4, 8, 16]),
    ],
)
def test_predict_gives_one_line_for_each_row(text, expected):
    fitted(range(10))
    assert predicted(text) == expected


def test_predict_refuses_what_may_be_a_damaged_row_or_new_names():
    fitted(range(10))
    text = "x,z\n1,1\nlost,broken\n3,1\n"
    assert "--rows 2-4 for both" in paratope("predict", "m.json", "-", stdin=text.encode()).err
    assert predicted(text, "--rows", "2-4") == [2, np.nan, 6]


def test_a_percentage_is_one_value_in_text_in_a_workbook_and_in_the_export():
    shares, file = [0.123, 0.5, 0.071, 1.2], io.BytesIO()
    with xlsxwriter.Workbook(file) as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["x", *shares], book.add_format({"num_format": "0.0%"}))
        sheet.write_column(0, 1, ["y", 0, 2, 4, 6])
    cells = ["12,3%", "50 %", "7,1%", "120%"]
    assert rows_of(read(table_of(cells))[0]) == rows_of(read(file.getvalue())[0])
    assert row_by_row(table_of(cells * 5)) == shares * 5
    fitted(["0%", "10%", "20%"])
    assert predicted("x\n50%\n0.5\n") == [10, 10]
    assert exported.in_spreadsheet(load("m.json").export("excel"), [[0.5]]) == pytest.approx([10])


def test_percentages_beside_bare_numbers_are_refused():
    with pytest.raises(InputError, match="on line 3 a plain number"):
        read_column(["50%", "45", "60%"])
    fitted([10, 40, 90])
    assert "Remove the % signs" in paratope("predict", "m.json", "-", stdin=b"x\n50%\n").err


def test_a_model_of_version_1_takes_percentages_as_it_learned_them():
    old = Path(__file__).parents[1] / "saved" / "version1" / "typed.json"
    names = json.loads(old.read_text())["content"]["names"]
    load(old).save("again.json")
    head, row = ",".join(names) + "\n", ",".join(["2{0}"] * len(names))
    for model in old, "again.json":
        bare = predicted(head + row.format(""), model=model)
        assert predicted(head + row.format("%"), model=model).expected == bare


@pytest.mark.parametrize(
    ("cells", "first", "days"),
    [
        (["Dec-23", "Jan-24", "Feb-24"], "2023-12-01", [0, 31, 62]),
        (["Nov 2023", "12/2023", "2024-01"], "2023-11-01", [0, 30, 61]),
        (["15-Jan-70", "15-Jan-71"], "1970-01-15", [0, 365]),
        (["15-Jan-68", "15-Jan-69", "15-Jan-70"], "1968-01-15", [0, 366, 731]),
        (["31/12/49", "01/01/50"], "1949-12-31", [0, 1]),
        (["31/12/99", "01/01/00"], "1999-12-31", [0, 1]),
        (["98-01-05", "98-01-06"], "1998-01-05", [0, 1]),
        (["13/02/24", "14/02/24"], "2024-02-13", [0, 1]),
        (["01.02.24", "02.02.24"], "2024-02-01", [0, 1]),
        (["1850-01-01", "1850-01-02 12:00"], "1850-01-01", [0, 1.5]),
    ],
)
def test_dates(cells, first, days):
    data, _ = read(table_of(cells))
    assert (data.origins, data.inputs[:, 0].tolist()) == ({"x": first}, days)


@pytest.mark.parametrize("cells", [["24-01-05", "24-01-13"], ["24/01/13", "24/01/14"]])
def test_a_year_that_may_come_first_is_refused_until_told(cells):
    with pytest.raises(InputError, match="--year-first"):
        read_column(cells)
    assert read_column(cells, date_order="ymd")[1] == int(cells[1][-2:]) - int(cells[0][-2:])
    assert read_column(cells, date_order="dmy")[1] >= 365


def test_days_with_no_year_are_not_taken_for_years():
    with pytest.raises(InputError, match="a day or a month"):
        read_column(["Jan-23", "Jan-24", "Jan-25"])


def test_new_dates_keep_to_the_century_of_the_fit():
    fitted(["15-Jan-48", "15-Jan-50", "15-Jan-52"])
    assert predicted("x\n15-Jan-48\n") == predicted("x\n1948-01-15\n").expected


@pytest.mark.parametrize(
    ("cells", "origin", "values"),
    [
        (["0:00:00", "0:10:30", "26:00:00"], "0:00:00", [0, 630, 93600]),
        (["23:59:58", "23:59:59,5", "00:00:01"], "0:00:00", [86398, 86399.5, 86401]),
        (["11:30 AM", "12:30 PM", "12:30 am"], "0:00", [690, 750, 30]),
        (["23:00", "1:00", "0:30"], "0:00", [1380, 60, 30]),
        (["0:59.5", "1:00.5"], "0:00:00", [59.5, 60.5]),
        (["23:00:00", "1.01:00:00", "2 days, 0:00:00"], "0:00:00", [82800, 90000, 172800]),
    ],
)
def test_clock_times(cells, origin, values):
    data, _ = read(table_of(cells))
    assert (data.origins, data.inputs[:, 0].tolist()) == ({"x": origin}, values)


def test_clock_times_in_a_saved_model_its_export_a_workbook_and_a_live_log():
    fitted(["0:00:00", "0:01:00", "0:02:00"])
    assert predicted("x\n0:05:00\n0:06\n") == [10, 12]
    assert load("m.json").predict(pd.DataFrame({"x": ["0:05:00"]})) == pytest.approx([10])
    formula = load("m.json").export("excel")
    assert exported.in_spreadsheet(formula, [[5 / 1440]]) == pytest.approx([10])
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as book:
        sheet, times = book.add_worksheet(), [datetime.time(1, 30), datetime.time(2)]
        sheet.write_column(0, 0, ["x", *times], book.add_format({"num_format": "h:mm"}))
        sheet.write_column(0, 1, ["y", 1, 2])
    assert rows_of(read(file.getvalue())[0]) == [[5400, 1], [7200, 2]]
    hours = range(8, 60)
    assert row_by_row(table_of(f"{hour % 24}:00" for hour in hours)) == [60 * h for h in hours]


def test_a_live_log_leaves_out_another_table_until_its_own_names_return():
    rows = table_of(range(20))
    with pytest.warns(UserWarning, match="Line 22 begins another table"):
        assert row_by_row(rows + "u;v\n7;8\n" + rows) == [*range(20)] * 2


def test_parquet_with_a_binary_column():
    frame = pd.DataFrame({"x": [1, 2], "raw": [b"\xff\xfe", None], "list": [[1], []], "y": [3, 4]})
    data, summary = read(frame.to_parquet())
    assert rows_of(data) == [[1, 3], [2, 4]] and "'raw', 'list' (text)" in summary
