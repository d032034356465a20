"""A line gives the names only if it plainly does, and no note or packed value passes for a row."""

import gzip
import io
import math

import numpy as np
import pytest
import xlsxwriter
from commands import paratope
from tables import read, rows_of

from paratope import InputError, read_table


def table(width, count=24):
    return [
        [n / 2, *(round(10 * c + math.sin(n * c) + n * c / 10, 3) for c in range(1, width))]
        for n in range(count)
    ]


def text(top, width, separator):
    """In the top, a bar stands for a tab. With no separator, the columns are 12 wide."""
    cells = ([str(v) if separator else f"{v:12}" for v in row] for row in table(width))
    return top.replace("|", "\t") + "\n" + "".join(separator.join(row) + "\n" for row in cells)


def fit(content, *flags):
    return paratope("fit", "-", *flags, "--json", stdin=content.encode())


GRACE = '# made by a tool\n@    xaxis  label "Time (ps)"\n@TYPE xy\n'
LEGENDS = GRACE + '@ legend on\n@ s0 legend "Potential"\n@ s1 legend "Pressure"'
SETTINGS = "CLOSED\nModule|DSC\nSize|8.100|mg\nTempCal|1|pts|158.10|156.60\nThresholds|0.0|0.0\n"
SIGNALS = "Nsig|3\nSig1|Time (min)\nSig2|Temperature (C)\nSig3|Heat Flow (mW)\n"
SPLIT = "1) Scan\n|Time  |Unsubtracted|Program  |Sample \n|      |Weight|Temperature|Temperature"
LONG = ["x", "y", "ht.Qtot (W/m^3) @ power=10", "ht.tfluxx (W/m^2) @ power=10"]

# The lines above the rows, the number of columns, their separator, and why there are no names.
UNNAMED = {
    "legends": (LEGENDS, 3, "", "line 6 reads as a setting"),
    "a subtitle": (GRACE + '@ subtitle "Main chain after alignment"', 2, "", "line 4 reads as a"),
    "a directive": (GRACE.strip(), 2, "", "line 3 reads as a setting"),
    "settings and a mark": (
        SETTINGS + SIGNALS + "Operator|nobody\nStartOfData",
        3,
        "\t",
        "2 cells",
    ),
    "settings as wide as the rows": (SIGNALS + "Operator|nobody\nStartOfData", 2, "\t", "line 5"),
    "a numbered list": (SIGNALS.strip(), 2, "\t", "line 4 reads as a setting"),
    "a list in comments": ("# Column 1: energy\n# Column 2: mu", 3, " ", "setting"),
    "a quantity": ("Size,8.1,mg", 3, ",", "setting"),
    "numbers under a setting": ("Gain,1.05\nThresholds,0.5,0.25", 3, ",", "setting"),
    "padded settings": ("Operator,Kim,\nSample,wax,", 3, ",", "setting"),
    "a setting over two columns": ("Operator,Kim", 2, ",", "line 1 reads as a setting"),
    "a remark over two columns": ("Comment|dry run", 2, "\t", "line 1 reads as a setting"),
    "a padded setting": ("Operator,Kim,,", 4, ",", "title"),
    "an assignment": ("# file_type = ascii\n*END*", 3, " ", "setting"),
    "an assignment with a comma": ("##OWNER=Museum, Oslo", 2, ", ", "setting"),
    "a zone": ('VARIABLES = "X", "Y"\nZONE T="a"', 2, " ", "setting"),
    "quoted settings": ('*UNIT_X "deg"\n*UNIT_Y "counts"\n*START', 2, " ", "setting"),
    "a sentence": ("Cyclic voltammetry test", 3, " ", "title"),
    "a numbered title": ("Run 3 results", 3, " ", "setting"),
    "a heading": ("Begin Data", 2, " ", "title"),
    "a section": ("[Scan points]", 2, " ", "title"),
    "a mark and two words": ("; Angle Counts", 3, " ", "2 cells for 3 columns"),
    "another table": ("Channel,Range,Offset\nCH1,10,0\n", 3, ",", "setting"),
    "keys over their values": ("Sample|Channel|Date\nstd|Ch1|1/2/2024", 2, "\t", "setting"),
}
# The same, and the names.
NAMED = {
    "over two lines": (
        "Time|Unsubtracted|Program|Sample\n|Weight|Temperature|Temperature",
        "\t",
        ["Time", "Unsubtracted Weight", "Program Temperature", "Sample Temperature"],
    ),
    "over two lines, by position": (
        "        Time      Sample     Program\n                    Temp        Temp",
        "",
        ["Time", "Sample Temp", "Program Temp"],
    ),
    "with a unit in the lower line": (
        "Time,Sample,Heat\n(min),Temp,Flow",
        ",",
        ["Time (min)", "Sample Temp", "Heat Flow"],
    ),
    "too long for their columns": (
        "% Length unit:  m\n% " + "".join(f"{name:<11} " for name in LONG),
        "",
        LONG,
    ),
    "over trade units": ("pressure,flow\npsig,scfm", ",", ["pressure", "flow"]),
    "over an unknown unit": ("depth,turbidity\nm,FNU", ",", ["depth", "turbidity"]),
    "over unknown ratios": ("titre,dose\npfu/mL,drops/h", ",", ["titre", "dose"]),
    "over mostly unknown units": (
        "TOA5,Mast,CR1000,4711\nStamp,Record,Wind,Rain\nTS,RN,m/s,tips\n,,Avg,Tot",
        ",",
        ["Stamp", "Record", "Wind", "Rain"],
    ),
    "over units and remarks": ("t,u,w\ns,mV,mV\nrun a,first,second", ",", ["t", "u", "w"]),
    "over doses": ("Time|left|right\n||\n|5|5", "\t", ["Time", "left", "right"]),
    "over labelled notes": ("Time,left,right\ndose,5,10\nrep,1,2", ",", ["Time", "left", "right"]),
    "that are doses": ("Plate,1\nTime,0,1,10", ",", ["Time", "0", "1", "10"]),
    "that are wavelengths": ("400,410,420,y", ",", ["400", "410", "420", "y"]),
    "with slashes": ("E / V i / A", " ", ["E / V", "i / A"]),
    "in brackets": ('"report"\n("Time Step" "drag")', " ", ["Time Step", "drag"]),
    "after a mark with its own cell": ("#|x|y", "\t", ["x", "y"]),
    "after a mark": ("; Angle Counts", " ", ["Angle", "Counts"]),
    "that are partly units": ("Station,Oslo\nday,sales", ",", ["day", "sales"]),
    "that are partly units, under notes": ("Site,Oslo,N\nyear,t,rain", ",", ["year", "t", "rain"]),
    "over a setting": ("x,y\nOperator,Kim", ",", ["x", "y"]),
    "with signs": ("T=300,a:b,=c", ",", ["T=300", "a:b", "=c"]),
    "like short words": ("Bx By Bz", " ", ["Bx", "By", "Bz"]),
    "but for the last": ("x,y,", ",", ["x", "y", "x2"]),
}


@pytest.mark.parametrize(("top", "width", "separator", "why"), UNNAMED.values(), ids=UNNAMED)
def test_what_is_not_plainly_names_gives_none_and_the_summary_says_why(top, width, separator, why):
    data, summary = read(text(top, width, separator))
    assert [*data.names, data.target_name] == [f"x{at}" for at in range(width)]
    assert rows_of(data) == table(width) and why in summary


@pytest.mark.parametrize(("top", "separator", "names"), NAMED.values(), ids=NAMED)
def test_names(top, separator, names):
    content, rows = text(top, len(names), separator), table(len(names))
    data, _ = read(content)
    assert ([*data.names, data.target_name], rows_of(data)) == (names, rows)
    data, _ = read(content, target=names[-1], inputs=[names[-2]])
    assert rows_of(data) == [row[-2:] for row in rows]


@pytest.mark.parametrize("asked", ["Potential", "Pressure"])
def test_a_legend_is_never_taken_for_another_column(asked):
    for top in LEGENDS, LEGENDS.rpartition("\n")[0]:
        done = fit(text(top, 3, ""), "--target", asked, "--formula", "a*x0 + b")
        assert done.status == 2 and "'x0', 'x1', 'x2'" in done.err and "setting" in done.err


def test_half_of_a_split_name_is_no_column_unless_its_line_is_given():
    content = SPLIT.replace("|", "\t") + text("", 4, "\t").replace("\n", "\n\t").rstrip()
    assert read(content, "Sample Temperature")[0].target.tolist() == [r[3] for r in table(4)]
    with pytest.raises(InputError, match="no column 'Temperature'"):
        read(content, "Temperature")
    assert read(content, header=3)[0].target_name == "Temperature_2"


def test_the_names_that_are_asked_for_settle_what_the_file_leaves_open():
    assert read(text("load,wear\nzork,blip", 2, ","), "wear")[0].names == ("load",)
    assert read(text("Sample,Heat\nTemp,Flow", 2, ","), "Heat Flow")[0].names == ("Sample Temp",)
    assert read(text("Time load wear", 3, " "), "wear")[0].names == ("Time", "load")


def test_a_word_that_names_no_quantity_heads_whole_numbers_or_what_is_asked_for():
    assert read("Operator,Yield\n1,2.5\n2,3.5\n1,2.4\n")[0].names == ("Operator",)
    assert read(text("Note,pitch", 2, ","), "pitch")[0].names == ("Note",)


def test_units_lie_under_their_names_where_some_have_none():
    top = "       Index           t          Ts\n                     [s]        [°C]"
    assert read(text(top, 3, ""))[0].units == {"t": "s", "Ts": "°C"}


@pytest.mark.parametrize("first", ["", "start"])
def test_a_first_reading_that_lacks_its_first_cell_is_kept(first):
    content = text(f"Time|left|right\n{first}|9.5|19.2", 3, "\t")
    assert rows_of(read(content, "right", ["left"])[0])[0] == [9.5, 19.2]


def test_read_table_names_the_rows_that_it_leaves_out(tmp_path):
    (path := tmp_path / "t.txt").write_text(text("Time|left|right\nGain|5|5", 3, "\t"))
    with pytest.warns(UserWarning, match=r"1 row \(1 with notes on the columns.*, line 2\)"):
        assert read_table(path).index[0] == 3


def test_a_line_of_doses_is_named_and_can_be_kept():
    content = text("Time|left|right\n||\n|5|5", 3, "\t")
    assert "notes on the columns (see --rows), line 3" in read(content, "right", ["left"])[1]
    assert rows_of(read(content, "right", ["left"], rows=range(3, 99))[0])[0] == [5, 5]
    assert len(read(content + "\t1\t2\n", "right", ["left"])[0].target) == 26


@pytest.mark.parametrize(
    "pattern",
    ["{:<12} (({} {}) ({} {}))", "{}\t({} {} {} {})", "[{}, {}, {}, {}, {}]", "{},({},{}),({},{})"],
)
def test_each_number_of_a_vector_is_a_column(pattern):
    lines = [pattern.format(*row) for row in table(5)]
    data, _ = read("# Forces\n# Time       forces(pressure viscous)\n" + "\n".join(lines))
    assert (data.target_name, rows_of(data)) == ("x4", table(5))


def test_vectors_may_be_named_but_are_refused_within_one_cell():
    lines = "".join("{}\t({} {})\n".format(*row) for row in table(3))
    assert read("# t\t(u v)\n" + lines)[0].names == ("t", "u")
    with pytest.raises(InputError, match="'F' has numbers in brackets"):
        read("t,y,F\n" + "".join("{},1,({} {})\n".format(*row) for row in table(3)))


JCAMP = "##TITLE=ramp\n##JCAMP-DX=4.24\n"
PEAKS = 100 + 900 * np.exp(-((np.arange(500) % 97 - 50) ** 2) / 40)
WRAPPED = [" ".join(f"{value:7.1f}" for value in line) for line in PEAKS.reshape(-1, 10)]


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (text(JCAMP + "##YFACTOR=1e-6\n##XYDATA=(X++(Y..Y))", 6, " "), "JCAMP"),
        (JCAMP + "##XYDATA= (X++(Y..Y))\n500A1J2%Tk\n510B3j1%U\n", "JCAMP"),
        (text(JCAMP + "##YFACTOR=0.001\n##XYPOINTS=(XY..XY)", 2, ","), "JCAMP"),
        (JCAMP + "##PEAK TABLE=(XY..XY)\n" + "12,20 13,80 14,5\n" * 5, "JCAMP"),
        (text("~V\n WRAP.  YES : wrapped\n~A", 3, " "), "LAS"),
        (text("quartz\nBANK 1 240 24 CONST 1000 2 0 0 STD", 10, " "), "GSAS"),
        ('{"x": [\n1,\n2\n]}', "JSON"),
        ("<?xml version='1.0'?>\n<counts>\n1 2\n3 4\n</counts>", "XML"),
        (gzip.compress(b"x,y\n1,2\n", mtime=0), "compressed"),
        (b"\x89HDF\r\n\x1a\n1 2\n3 4\n", "HDF5"),
    ],
    ids=lambda value: value if len(value) < 12 else "",
)
def test_a_packed_format_is_refused_by_name(content, name):
    for command in "fit", "watch":
        done = paratope(
            command, "-", stdin=content.encode() if isinstance(content, str) else content
        )
        assert done.status == 2 and name in done.err


@pytest.mark.parametrize("start", ["", "{} "])
def test_a_series_that_is_wrapped_over_lines_is_refused(start):
    content = "".join(start.format(10 * n) + line + "\n" for n, line in enumerate(WRAPPED))
    with pytest.raises(InputError, match=r"packed 10 values to a line.*--header 0"):
        read(content)
    assert len(read(content, header=0)[0].target) == 50


def test_columns_that_are_alike_are_no_wrapped_series():
    draw = np.random.default_rng(0)
    walk = draw.normal(size=60).cumsum()
    lags = np.lib.stride_tricks.sliding_window_view(walk, 5)
    replicates = draw.normal(size=(40, 1)) + draw.normal(0, 0.01, (40, 6))
    for rows in lags, lags[:, ::-1], replicates, *draw.normal(size=(100, 10, 4)):
        content = "".join(" ".join(map(str, row)) + "\n" for row in rows.tolist())
        assert rows_of(read(content)[0]) == rows.tolist()


@pytest.mark.parametrize(
    ("first", "is_kept"),
    [
        (range(1_700_000_000, 1_700_000_080, 10), True),
        (range(1990, 1998), True),
        (range(800, 792, -1), True),
        (range(0, 80, 10), True),
        (range(8), False),
        ([1, 2, 5, 6, 9, 12, 13, 20], False),
        ([412, 37, 958, 11, 630, 75, 204, 871], False),
    ],
)
def test_an_unnamed_first_column_is_left_out_only_if_it_numbers_the_rows(first, is_kept):
    content = '"","u","y"\n' + "".join(f'"{n}","{n % 3}.5","{n % 7}.25"\n' for n in first)
    assert read(content)[0].names == (("x0", "u") if is_kept else ("u",))


@pytest.mark.parametrize("date_1904", [False, True])
@pytest.mark.parametrize("hours", [range(30), range(6, 2400, 6)])
def test_a_workbook_s_clock_runs_on_past_midnight(hours, date_1904):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"date_1904": date_1904}) as book:
        sheet, clock = book.add_worksheet(), book.add_format({"num_format": "h:mm:ss"})
        sheet.write_column(0, 0, ["t", *(hour / 24 for hour in hours)], clock)
        sheet.write_column(0, 1, ["y", *hours])
    assert rows_of(read(file.getvalue())[0]) == [[3600 * hour, hour] for hour in hours]
