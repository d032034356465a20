import datetime
import io
import os
from unittest import mock

import numpy as np
import pandas as pd
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st
from tables import read, rows_of

from paratope import InputError
from paratope.data.files import read_table
from paratope.data.growing import open_shared
from paratope.data.live import open_feed
from paratope.data.options import ReadOptions
from paratope.data.rows import Wanted
from paratope.data.table import MAX_BYTES

ROWS = [[1.5, 20.25, 1307.5], [-2.25, 3.5, 13.781], [0.125, 1200.0, 90000.5], [4.0, 5.75, 66.125]]
BODY = "".join(f"{a},{b},{c}\n" for a, b, c in ROWS)
CLEAN = "m,v,E\n" + BODY
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
SPACED = BODY.replace(",", "   ")

SAME_AS_CLEAN = {
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": CLEAN.replace(",", ";"),
    "bars": CLEAN.replace(",", " | "),
    "spaces": "m v E\n" + SPACED,
    "space after comma": CLEAN.replace(",", ", "),
    "decimal commas": GERMAN,
    "decimal commas and tabs": GERMAN.replace(";", "\t"),
    "decimal commas and spaces": GERMAN.replace(";", " "),
    "decimal commas in quotes": '"' + GERMAN.replace(";", '","').replace("\n", '"\n"')[:-1],
    "thousands points": GERMAN.replace("1307", "1.307").replace("90000", "90.000"),
    "thousands spaces": GERMAN.replace("1307", "1\u202f307"),
    "thousands commas": CLEAN.replace("1307.5", '"1,307.5"').replace("1200.0", '"1,200"'),
    "minus sign": CLEAN.replace("-", "−"),
    "accountants": CLEAN.replace("-2.25", "(2.25)"),
    "Fortran": CLEAN.replace("1307.5", "1.3075D+03"),
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "title": "Run 3, on the 5th floor\n\n" + CLEAN,
    "padded title": "Run 3,,\n,,\n" + CLEAN,
    "title over spaces": "A drop test\nm v E\n" + SPACED,
    "export details": "Operator,A. N. Other\nRate,1000\nDate,2024-03-01\n1,2,3\n" + CLEAN,
    "comments": '# "open\nm,v,E\n# 1,2,3\n' + BODY + "// end\n",
    "header in a comment": "# made by savetxt, with care\n# m v E\n" + SPACED,
    "units row": "m,v,E\nkg,m/s,J\n" + BODY,
    "units row in brackets": "m v E\n[kg] [furlongs] [-]\n" + SPACED,
    "units row with gaps": "m,v,E\nkg,,\n" + BODY,
    "units row and title": "Run 3\nm,v,E\nkg,m s-1,a.u.\n" + BODY,
    "groups over names": "in,in,out\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n,,\n \n"),
    "empty columns": "\n".join(f",{line.replace(',', ',,')}," for line in CLEAN.splitlines()),
    "spaces in names": " m , v,E \n" + BODY,
    "text column": "note,m,v,E\n" + "".join(f'"a, b",{line}\n' for line in BODY.split()),
    "numbered text": "id\tm\tv\tE\n"
    + "".join(f"run 12 3,{x}\n" for x in BODY.split()).replace(",", "\t"),
    "long preamble": "Gain: 10\n" * 40 + CLEAN,
    "total": "id,m,v,E\n" + "".join(f"a,{line}\n" for line in BODY.split()) + "Total,3,4,5\n",
    "files joined": "\ufeff" + CLEAN.replace("0.125", "\ufeff0.125"),
    "footer": CLEAN + "End of file\n",
    "header repeated": CLEAN + "m,v,E\n",
    "pandas index": pd.DataFrame(ROWS, columns=[*"mvE"]).to_csv(),
    "R row names": '"m" "v" "E"\n'
    + "".join(f'"{n}" {row}\n' for n, row in enumerate(SPACED.splitlines(), 1)),
}


@pytest.mark.parametrize("text", SAME_AS_CLEAN.values(), ids=SAME_AS_CLEAN)
def test_a_table_as_people_save_it(text):
    data, _ = read(text)
    assert (data.names, data.target_name) == (("m", "v"), "E")
    assert rows_of(data) == ROWS


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_encodings(encoding):
    data, _ = read(("T (°C),µ,Größe\n" + BODY).encode(encoding))
    assert (*data.names, data.target_name) == ("T (°C)", "µ", "Größe")


@pytest.mark.parametrize(("encoding", "name"), [("cp1250", "Dĺžka ťahu"), ("shift_jis", "温度")])
def test_an_encoding_can_be_named(tmp_path, encoding, name):
    (path := tmp_path / "log.csv").write_text(f"m,v,{name}\n" + BODY, encoding)
    assert read(path.read_bytes(), encoding=encoding)[0].target_name == name
    with open_feed(str(path), Wanted(options=ReadOptions(encoding=encoding))) as feed:
        assert feed.chosen.target_name == name
    with pytest.raises(InputError, match="not in that encoding"):
        read(path.read_bytes(), encoding="utf-8")


def test_on_windows_a_log_is_opened_so_that_it_can_be_renamed(tmp_path):
    (path := tmp_path / "log.csv").write_text(CLEAN)
    library = mock.Mock()
    create = library.return_value.CreateFileW
    create.side_effect = lambda name, *_: os.open(name, os.O_RDONLY)
    with (
        mock.patch("paratope.data.growing.sys", platform="win32"),
        mock.patch("ctypes.WinDLL", library, create=True),
        mock.patch.dict("sys.modules", msvcrt=mock.Mock(open_osfhandle=lambda handle, _: handle)),
        open_shared(path) as file,
    ):
        assert file.read() == path.read_bytes()
    share_read, share_write, share_delete = 1, 2, 4
    assert create.call_args.args[2] == share_read | share_write | share_delete


@pytest.mark.parametrize("name", ["Δp (Pa)", "−x", "€"])
def test_utf_8_that_looks_messy_is_still_utf_8(name):
    assert read(f"x,{name}\n1,2\n2,3\n")[0].target_name == name


@pytest.mark.parametrize(
    "text", [BODY, SPACED, "A title\n" + SPACED, "Title\n" + BODY, GERMAN.partition("\n")[2]]
)
def test_no_header(text):
    data, summary = read(text)
    assert (data.names, rows_of(data)) == (("x0", "x1"), ROWS)
    assert "no header" in summary


@pytest.mark.parametrize(
    ("header", "body", "names"),
    [
        ("t (s) x (m) y\n", SPACED, ("t (s)", "x (m)")),
        ("flow rate   inlet p   y\n", SPACED, ("flow rate", "inlet p")),
        ("0,1,y\n", BODY, ("0", "1")),
        ("0,1,2\n", BODY, ("0", "1")),
        ("a,a,y\n", BODY, ("a", "a_2")),
        ('"two\nlines",,y\n', BODY, ("two lines", "x1")),
    ],
)
def test_awkward_headers(header, body, names):
    data, _ = read(header + body)
    assert (data.names, rows_of(data)) == (names, ROWS)


@pytest.mark.parametrize(("text", "values"), [("x\n1,5\n2,25\n", [1.5, 2.25]), ("x\n3\n", [3])])
def test_one_column(tmp_path, text, values):
    (tmp_path / "x").write_text(text)
    assert [
        column.values.tolist() for column in read_table(tmp_path / "x", ReadOptions()).columns
    ] == [values]


@pytest.mark.parametrize("mark", ".,")
def test_a_long_file_keeps_every_bit_and_its_line_numbers(mark):
    numbers = np.random.default_rng(0).normal(size=(6000, 10)) * 10.0 ** np.arange(-100, 100, 20)
    lines = [";".join(map(repr, row)).replace(".", mark) for row in numbers.tolist()]
    lines.insert(5000, "1;2;oops")
    data, summary = read("\n".join(lines))
    assert rows_of(data) == numbers.tolist()
    assert "line 5001" in summary


@pytest.mark.parametrize("text", ["x;y\n1,234;2\n5,678;3\n", "x;y\n1.234;2\n987;3\n"])
def test_an_ambiguous_number_names_the_flag_that_settles_it(text):
    with pytest.raises(InputError, match=r"'1[.,]234' is ambiguous.*--decimal"):
        read(text)
    assert {read(text, decimal=mark)[0].inputs[0, 0] for mark in ".,"} == {1.234, 1234}


def test_bad_cells_drop_their_rows_and_say_why():
    data, summary = read("m,v,E\n#DIV/0!,1,1\n" + BODY + "1,n/a,1\n1,1,\n1,2,3,4\n")
    assert rows_of(data) == ROWS
    for part in (
        "4 rows;",
        "4 rows (",
        "'#DIV/0!' in 'm', line 2",
        "'n/a' in 'v'",
        "nothing in 'E'",
    ):
        assert part in summary


def test_a_stray_quotation_mark_costs_no_other_row():
    data, summary = read('x,y\n1,2\n3,"4\n5,6\n')
    assert rows_of(data) == [[1, 2], [5, 6]]
    assert """'"4' in 'y', line 3""" in summary
    for marked in [50, 150], [50, 60], [50, 51], [200]:
        lines = (f"""{x},{2 * x},{'"' if x in marked else "ok"}\n""" for x in range(1, 201))
        assert rows_of(read("x,y,note\n" + "".join(lines))[0]) == [
            [x, 2 * x] for x in range(1, 201)
        ]
    assert rows_of(read('x,note,y\n1,"two, 2\n\nlines",2\n3,,4\n')[0]) == [[1, 2], [3, 4]]


def test_gaps_in_columns_that_are_not_used_cost_no_rows():
    text = "m,note,v,E\n1,,2,3\n4,,,6\n7,8,9,1\n"
    assert "'note' (mostly empty)" in read(text)[1]
    assert rows_of(read(text, target=" e", inputs=["M "])[0]) == [[1, 3], [4, 6], [7, 1]]


def test_error_bars_are_no_input():
    data, _ = read("x,y,dy\n1,2,0.5\n2,4,0.25\n", sigma="DY")
    assert (data.names, data.target_name, data.weights.tolist()) == (("x",), "y", [4, 16])


@pytest.mark.parametrize(
    "dates",
    [
        ["2024-02-01", "2024-02-13", "2024-03-02 12:00"],
        ["01/02/2024", "13/02/2024", "02/03/2024 12:00"],
        ["2/1/24", "2/13/24", "3/2/24 12:00 PM"],
        ["01.02.2024", "13.02.2024", "02.03.2024 12:00:00"],
        ["1 Feb 2024", "February 13, 2024", "2024-03-02T13:00+01:00"],
    ],
)
def test_dates_become_days_when_asked_for(dates):
    text = "day;x;y\n" + "".join(f"{date};1;2\n" for date in dates)
    assert read(text)[0].names == ("x",)
    data, summary = read(text, inputs=["day"])
    assert (data.inputs[:, 0].tolist(), data.origins) == ([0, 12, 30.5], {"day": "2024-02-01"})
    assert "days since 2024-02-01" in summary


def test_an_ambiguous_date_names_the_flags_that_settle_it():
    text = "day,y\n01/02/2024,1\n01/03/2024,2\n"
    with pytest.raises(InputError, match="--day-first or --month-first"):
        read(text, inputs=["day"])
    days = [
        read(text, inputs=["day"], date_order=order)[0].inputs[1, 0] for order in ("dmy", "mdy")
    ]
    assert days == [29, 1]


@pytest.fixture
def workbook():
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as book:
        book.add_worksheet("Cover").write(0, 0, "Results")
        sheet = book.add_worksheet("Run 1")
        sheet.write(1, 1, "A title")
        sheet.write_row(3, 1, ["day", "m", "v", "E"])
        sheet.write_row(4, 1, ["", "kg", "m/s", "J"])
        date_format = book.add_format({"num_format": "dd/mm/yyyy"})
        for at, row in enumerate(ROWS):
            sheet.write_datetime(5 + at, 1, datetime.date(2024, 2, 1 + at), date_format)
            sheet.write_row(5 + at, 2, row)
        sheet.write_row(9, 2, [1, 1])
        sheet.write_formula(9, 4, "=1/0", None, "#DIV/0!")
        other = book.add_worksheet("Run 2")
        for at, row in enumerate([["x", "y"], [1.234, "2,5"], [5.678, "3,5"]]):
            other.write_row(at, 0, row)
    return file.getvalue()


def test_workbooks(workbook):
    data, summary = read(workbook)
    assert (rows_of(data), data.units) == (ROWS, {"m": "kg", "v": "m/s", "E": "J"})
    assert data.places == (2, 3)
    assert "line 10" in summary
    assert "'Run 2' (see --sheet)" in summary
    assert read(workbook, inputs=["day"])[0].inputs[:, 0].tolist() == [0, 1, 2, 3]
    assert rows_of(read(workbook, sheet="run 2")[0]) == [[1.234, 2.5], [5.678, 3.5]]
    with pytest.raises(InputError, match="The sheets are 'Cover'"):
        read(workbook, sheet="Run 3")
    with pytest.raises(InputError, match="cannot be opened"):
        read(workbook[:500])


def test_parquet():
    frame = pd.DataFrame(ROWS, columns=[*"mvE"], index=pd.date_range("2024-01-01", periods=4))
    content = frame.rename_axis("day").assign(note="a").to_parquet()
    assert rows_of(read(content)[0]) == ROWS
    assert read(content, inputs=["day"])[0].inputs[:, 0].tolist() == [0, 1, 2, 3]
    with pytest.raises(InputError, match="cannot be opened"):
        read(content[:100])


@pytest.mark.parametrize(
    ("content", "choices", "cause"),
    [
        ("", {}, "is empty"),
        ("x,y\n", {}, "No row of numbers"),
        ("x,y\n1,5,2,5\n3,5,4,5\n", {}, "separator also used inside numbers"),
        ("x,y\na,1\nb,2\n", {}, r"no column of numbers beside 'y'.*'x' \(text\)"),
        ("x,y\na,1\nb,2\n", {"target": "x"}, "no column of numbers beside|holds text"),
        (CLEAN, {"target": "E", "inputs": ["E"]}, "cannot be the target and"),
        ("speed,y\n1,2\n", {"inputs": ["sped"]}, "Did you mean 'speed'"),
        ("x,z,y\n1,2,3 mm\n2,3,4.5 mm\n", {}, "'y' has units in its cells"),
        ("\ns V\n1 2\n3 4\n", {"header": 1}, "header on line 1 has 0 cells"),
        ("x,y,s\n1,2,0\n", {"sigma": "s"}, "must be above 0"),
        ("x,y (V),s (mV)\n1,2,3\n", {"sigma": "s"}, "is in mV, but the target is in V"),
        ("1," * 3000, {}, "limit is 2,000"),
        ("1" * 200_000, {}, "limit of 100,000 characters"),
        (bytes(range(128, 256)) * 3, {}, "not text"),
    ],
    ids=lambda value: str(value)[:25],
)
def test_refusals_name_their_cause(content, choices, cause):
    with pytest.raises(InputError, match=cause):
        read(content, **choices)


def test_a_file_over_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(MAX_BYTES + 1)
    with pytest.raises(InputError, match="limit of 512 MB"):
        read_table(tmp_path / "huge", ReadOptions())


PIECES = [*',;\t \n\n\n"#.-', "1", "2.5", "1,234", "x", "n/a", "2024-01-02", "13/13/13", "\0"]


@settings(max_examples=400, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES), max_size=30))
def test_any_text_is_read_or_refused_clearly(pieces):
    try:
        data, _ = read("".join(pieces))
    except InputError:
        return
    assert np.isfinite(rows_of(data)).all()


@pytest.mark.parametrize("kind", ["xlsx", "parquet"])
def test_a_damaged_binary_file_is_read_or_refused_clearly(tmp_path, kind):
    frame, path = pd.DataFrame(ROWS, columns=["m", "v", "E"]), tmp_path / f"table.{kind}"
    (frame.to_excel if kind == "xlsx" else frame.to_parquet)(path, index=False)
    data, draws, refused = path.read_bytes(), np.random.default_rng(0), 0
    for at, byte in draws.integers([len(data), 128], size=(300, 2)).tolist():
        path.write_bytes(data[:at] + bytes([byte]) + data[at + 1 :])
        try:
            assert np.isfinite(rows_of(read(path.read_bytes())[0])).all()
        except InputError:
            refused += 1
    assert refused > 50
