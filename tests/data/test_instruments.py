"""Files laid out as instruments, archives and people lay them out. Each holds the same rows."""

import re

import pytest
from tables import read, rows_of, workbook_of

from paratope import InputError

ROWS = [[round(0.25 * n + 0.5, 2), round(3.125 + 0.375 * n * n, 3)] for n in range(14)]


def body(pattern, rows=ROWS):
    """A line for each row, from a pattern in x, y and the row's number n."""
    return "".join(pattern.format(x=x, y=y, n=n) + "\n" for n, (x, y) in enumerate(rows))


def tabs(text):
    return text.replace("|", "\t")


def labview(first_cell, segments=1):
    each = "Samples|14|14|\nDate|2024/03/05|2024/03/05|\nTime|10:15:00.25|10:15:00.25|\n"
    each += "Y_Unit_Label|Volts|Volts|\nX_Dimension|Time|Time|\nX0|0.0E+0|0.0E+0|\n"
    each += "Delta_X|0.001|0.001|\n***End_of_Header***|||\nX_Value|u|w|Comment\n"
    segment = "|\nChannels|2||\n" + each + body(first_cell + "|{x}|{y}")
    opening = "LabVIEW Measurement|\nWriter_Version|2\nSeparator|Tab\n***End_of_Header***|\n"
    return tabs(opening + segment * segments)


OTHER = [[x + 10, -y] for x, y in ROWS]
XY = "x,y\n" + body("{x},{y}")
NIST = """Dataset Name:  Example

Data:          1 Response  (y = volume)
               14 Observations
Model:  y = b1*x**b2  +  e

        Start 1     Start 2           Parameter     Standard Deviation
""" + body("  b{n} =   1     0.5     {x:.10E}  {y:.10E}", ROWS[:7])

# The file, the names of x and y, and whether they must be asked for among other columns.
FILES = {
    "LabVIEW with no times": (labview(""), "u", "w", False),
    "LabVIEW": (labview("{n}.000"), "u", "w", True),
    "Tektronix, settings beside the rows": (
        body("Record Length,2.5e+03,,{x},{y},", ROWS[:2])
        + body("Source,CH1,,{x},{y},", ROWS[2:4])
        + body(",,,{x},{y},", ROWS[4:]),
        "x3",
        "x4",
        False,
    ),
    "Tektronix, settings above": (
        "Model,MSO2024\nFirmware Version,1.56\n\nPoint Format,Y,\nHorizontal Scale,0.004,\n"
        "Sample Interval,3.2e-07,\nRecord Length,14,\nVertical Scale,2,\nLabel,,\nTIME,CH1\n"
        + body("{x:.4e},{y}"),
        "TIME",
        "CH1",
        False,
    ),
    "Rigol": (
        "CH1,CH2,Start,Increment,\nVolt,Volt,-1.0e-02,2.0e-04\n" + body("{x:e},{y:e},"),
        "CH1",
        "CH2",
        False,
    ),
    "Keysight": ("x-axis,1\nsecond,Volt\n" + body("{x:+E},{y:+E}"), "x-axis", "1", False),
    "LeCroy": (
        "LECROYWS3024,4711,Waveform\nSegments,1,SegmentSize,14\nSegment,TrigTime,TimeSince\n"
        "#1,05-Mar-2024 10:15:00,0\nTime,Ampl\n" + body("{x},{y}"),
        "Time",
        "Ampl",
        False,
    ),
    "PicoScope": ("Time,Channel A\n(ms),(V)\n\n" + body("{x},{y}"), "Time", "Channel A", False),
    "Ocean Optics": (
        "Data from scan.txt Node\n\nDate: Tue Mar 05 10:15:00 CET 2024\n"
        "Integration Time (sec): 1.0E-1\nScans to average: 1\nNumber of Pixels in Spectrum: 14\n"
        ">>>>>Begin Spectral Data<<<<<\n" + body("{x}\t{y}") + ">>>>>End Spectral Data<<<<<\n",
        "x0",
        "x1",
        False,
    ),
    "JASCO": (
        "TITLE,\nDATA TYPE,ULTRAVIOLET SPECTRUM\nDATE,24/03/05\nTIME,10:15:00\nDELTAX,0.25\n"
        "XUNITS,NANOMETERS\nYUNITS,ABSORBANCE\nFIRSTX,0.5\nLASTX,3.75\nNPOINTS,14\nXYDATA\n"
        + body("{x},{y}")
        + "\n##### Extended Information\n[Comments]\nSample name,\nBand width,2.0 nm\nCycles,1\n",
        "x0",
        "x1",
        False,
    ),
    "Cary": (
        "Sample 1,,\nWavelength (nm),Abs,\n"
        + body("{x},{y},")
        + "\nSample 1\nCollection Time: 3/5/2024 10:15:00 AM\nStart (nm)    800.0\n",
        "Wavelength (nm)",
        "Abs",
        False,
    ),
    "Shimadzu": (
        '"scan - RawData"\n"Wavelength nm.","Abs."\n' + body("{x},{y}"),
        "Wavelength nm.",
        "Abs.",
        False,
    ),
    "JCAMP-DX": (
        "##TITLE=film\n##NPOINTS=14\n##XYPOINTS=(XY..XY)\n" + body("{x}, {y}") + "##END=\n",
        "x0",
        "x1",
        False,
    ),
    "Touchstone": (
        "!Created 5 March\n# GHz S DB R 50\n!freq S11\n" + body("{x} {y}"),
        "freq",
        "S11",
        False,
    ),
    "diffractometer": (
        "[Measurement conditions]\nK-Alpha1 wavelength,1.5405980\nScan range,0.5,3.75\n"
        "No. of points,14\n[Scan points]\nAngle, Intensity\n" + body("{x}, {y}"),
        "Angle",
        "Intensity",
        False,
    ),
    "Campbell": (
        '"TOA5","Mast","CR1000","4711","Std.32","CPU:a.CR1","123","Hourly"\n'
        '"TIMESTAMP","RECORD","Batt","AirT"\n"TS","RN","Volts","Deg C"\n"","","Min","Avg"\n'
        + body('"2024-03-05 {n:02}:00:00",{n},{x},{y}'),
        "Batt",
        "AirT",
        True,
    ),
    "HOBO": (
        '"Plot Title: pond"\n"#","Date Time, GMT+01:00","Temp, °C","RH, %","Stopped"\n'
        + body("{n},03/05/24 01:{n:02}:00 PM,{x},{y},")
        + "14,03/05/24 01:14:30 PM,,,Logged\n",
        "Temp, °C",
        "RH, %",
        True,
    ),
    "terminal log": (
        "=~=~=~= PuTTY log 2024.03.05 10:15:00 =~=~=~=\nBooting 1 of 2\nt,V\n"
        + body("{x},{y}", ROWS[:6])
        + "sensor reset\n"
        + body("{x},{y}", ROWS[6:]),
        "t",
        "V",
        False,
    ),
    "NOAA, names in a comment": (
        "# Use of these data\n# is free.\n#\n# year  mean\n"
        + body("  {x}   {y}")
        + " 9.5 -999.99\n",
        "year",
        "mean",
        False,
    ),
    "NOAA, only sentences in comments": (
        "# Use of these data\n# Please cite the station\n#\n#   decimal   average\n#   date\n"
        + body("1990 {n} {x} {y}"),
        "x2",
        "x3",
        True,
    ),
    "buoy": (
        "#YY  MM DD WSPD  PRES\n#yr  mo dy m/s   hPa\n"
        + body("2024 03 {n:02} {x} {y}")
        + "2024 03 14 99.0 9999.0\n2024 03 15 MM MM\n",
        "WSPD",
        "PRES",
        True,
    ),
    "river gauge": (
        tabs("# Provisional\nagency|site|day|stage|flow|code\n5s|15s|20d|14n|14n|10s\n")
        + body(tabs("USGS|0164|2024-03-1{n}|{x}|{y}|P")),
        "stage",
        "flow",
        True,
    ),
    "NIST": (
        NIST
        + "\nDegrees of Freedom:   7\nNumber of Observations:   14\n\n\nData:  x      y\n"
        + body("   {x}E0    {y}E0"),
        "x",
        "y",
        False,
    ),
    "ruled": (
        "Results of run 7\n==========\n  T (K)    Cp\n-------  -----\n"
        + body("  {x}   {y}")
        + "-------  -----\n14 rows written in 2 s\n",
        "T (K)",
        "Cp",
        False,
    ),
    "Markdown": ("| x | y |\n|---|---|\n" + body("| {x} | {y} |"), "x", "y", False),
    "Gamry": (
        tabs("EXPLAIN\nTAG|CV\nVINIT|POTEN|0.0E+000|F|Initial E\nSCANRATE|QUANT|1.0E+002|Rate\n")
        + tabs("OCVCURVE|TABLE|3\n|Pt|T|Vm\n|#|s|V\n|0|0.25|0.1\n|1|0.5|0.1\n|2|0.75|0.1\n")
        + tabs("CURVE|TABLE\n|Pt|T|Vf|Im|Over\n|#|s|V vs. Ref.|A|bits\n")
        + body(tabs("|{n}|{n}.5|{x:E}|{y:E}|...........")),
        "Vf",
        "Im",
        True,
    ),
    "BioLogic": (
        "EC-Lab ASCII FILE\nNb header lines : 8\n\nEi (V)      0,000     1,000\n"
        "dE/dt       20,000    20,000\nnc cycles   0         2\n\nEwe/V\t<I>/mA\t\n"
        + body("{x:E}\t{y:E}").replace(".", ","),
        "Ewe/V",
        "<I>/mA",
        False,
    ),
    "CH Instruments": (
        "Mar. 5, 2024   10:15:00\nCyclic Voltammetry\n\nInit E (V) = 0\nHigh E (V) = 0.8\n"
        "Segment 1:\nEp = 0.25V\n\nPotential/V, Current/A\n\n" + body("{x}, {y:e}"),
        "Potential/V",
        "Current/A",
        False,
    ),
    "Instron": (
        'Results Table 1\n,Width,Thickness,Modulus\n,(mm),(mm),(MPa)\n"1","10.0","4.0","2100"\n\n'
        "Extension,Load\n(mm),(N)\n" + body('"{x}","{y}"'),
        "Extension",
        "Load",
        False,
    ),
    "Zwick": (
        '"Dicke";4,02;"mm"\n"Breite";9,98;"mm"\n"Probe 1";"Probe 1"\n"Dehnung";"Kraft"\n"%";"N"\n'
        + body("{x};{y}").replace(".", ","),
        "Dehnung",
        "Kraft",
        False,
    ),
    "calorimeter": (
        tabs("Sig1|Temperature (°C)\nSig2|Heat Flow (mW)\nSize|5.2|mg\nStartOfData\n")
        + body("{x}\t{y}"),
        "x0",
        "x1",
        False,
    ),
    "thermobalance": (
        "#SAMPLE MASS /mg:;10.2\n#RANGE:;25/10.0(K/min)/900\n\n##Temp./°C;Mass/%\n"
        + body("{x};{y}"),
        "Temp./°C",
        "Mass/%",
        False,
    ),
    "plate reader": (
        tabs("Plate Number|Plate 1\n\nTime|T 600|A1|A2|A3|A4\n")
        + body(tabs("0:{n:02}:00|30.0|{x}|{y}|0.1|0.1"))
        + tabs("\nResults\n|1|2|3\n" + "A|4.1|-3.2|5.6|Max V\n|1.0|1.0|1.0|R-Squared\n" * 2),
        "A1",
        "A2",
        True,
    ),
    "Yokogawa, settings in the margin": (
        '"BlockSize",14,14\n"HResolution",1e-3,1e-3\n"HOffset",0,0\n' + body(",{x},{y}"),
        "x1",
        "x2",
        False,
    ),
    "Graphtec": (
        "CH,Range,Span\nCH1,50,25\nCH2,50,25\nData\nNumber,Date&Time,ms,CH1,CH2\nNO.,Time,ms,V,V\n"
        + body("{n},2024/03/05 10:15:{n:02},0,+ {x},+{y}"),
        "CH1",
        "CH2",
        True,
    ),
    "well log": (
        "~Well\nSTRT.M 1670.0 :START\nNULL. -999.25 :NULL\n~A  DEPTH  DT\n"
        + body("{x} {y}")
        + "4.0 -999.25\n",
        "DEPTH",
        "DT",
        False,
    ),
    "Grace": ('@ title "Energy"\n@ s0 legend "Potential"\n' + body(" {x}  {y}"), "x0", "x1", False),
    "names with spaces": (
        "Time (s) Load cell (N)\n" + body("{x} {y}"),
        "Time (s)",
        "Load cell (N)",
        False,
    ),
    "a count above the rows": ("14\n" + body("{x} {y}"), "x0", "x1", False),
    "a setting above the rows": ("Points,14\n" + body("{x},{y}"), "x0", "x1", False),
    "settings right above the names": ("Rate,10\nOperator,Kim\n" + XY, "x", "y", False),
    "a long preamble": (body("Gain {n},{x}", ROWS * 60) + XY, "x", "y", False),
    "a long trailer": (XY + "\n" + body("Gain {n},{x}", ROWS * 60), "x", "y", False),
    "a fit below": (XY + "\nslope,intercept\n2.5,0.1\n", "x", "y", False),
    "statistics below": (
        "id,x,y\n" + body("s{n},{x},{y}") + "Min,1,2\nMax,3,4\nMean,2,3\nSD,1,1\nn,14,14\n",
        "x",
        "y",
        False,
    ),
    "totals with no label": (XY + "29.75,350.875\n", "x", "y", False),
    "subtotals": (
        "id,x,y\n"
        + body("a,{x},{y}", ROWS[:7])
        + "a Total,9,9\n"
        + body("b,{x},{y}", ROWS[7:])
        + "b Total,9,9\nGrand Total,18,18\n",
        "x",
        "y",
        False,
    ),
    "numbered samples": ("id,x,y\n" + body("#{n},{x},{y}"), "x", "y", False),
    "a row commented out": (XY + "#3,4\n", "x", "y", False),
    "files joined": (
        "Run 1\nx,y\n" + body("{x},{y}", ROWS[:7]) + "Run 1\nx,y\n" + body("{x},{y}", ROWS[7:]),
        "x",
        "y",
        False,
    ),
    "overloads": (
        "x,y\n0.1,OVER\n" + body("{x},{y}", ROWS[:7]) + "ERR,ERR\n" + body("{x},{y}", ROWS[7:]),
        "x",
        "y",
        False,
    ),
    "double spacing": (("x,y\ns,V\n" + body("{x},{y}")).replace("\n", "\r\r\n"), "x", "y", False),
    "a time between spaces": (
        "time x y\n" + body("2024-03-05 10:{n:02}:00 {x} {y}"),
        "x",
        "y",
        False,
    ),
}

REVISIONS = [["Report"], [], ["Revision", "Pages"], [1, 12], [2, 14]]
TABLE = [["x", "y"], *ROWS]
SHEETS = {
    "a cover": {"Cover": [["Sequence name:", "run 7"], ["Version:", 2]], "Data": TABLE},
    "a cover with a small table": {"Cover": REVISIONS, "Data": TABLE},
    "a larger sheet behind": {"Data": TABLE, "Raw": [["a", "b"], *OTHER * 20]},
    "merged names": {"S": [["x", "Output", ""], ["", "y", "note"], *([*r, "ok"] for r in ROWS)]},
    "groups, names and units": {"S": [["Run 1"], ["In", "Out"], ["x", "y"], ["s", "V"], *ROWS]},
    "a margin and summaries": {
        "S": [[], ["", "Run 1"], [], *(["", *row] for row in TABLE), [], ["Average", 2, 25]]
    },
    "notes beside": {
        "S": [
            [*row, "", *note]
            for row, note in zip(TABLE, [["k", "v"], ["slope", 2], ["R2", 1]], strict=False)
        ]
        + TABLE[3:]
    },
    "a note beside the names": {"S": [["x", "y", "slope", 2], [*ROWS[0], "offset", 3], *ROWS[1:]]},
    "labels of groups": {
        "S": [["group", "x", "y"], *([{0: "A", 7: "B"}.get(n, ""), *r] for n, r in enumerate(ROWS))]
    },
    "a fit under labelled rows": {
        "S": [["id", "x", "y"], *(["a", *r] for r in ROWS), [], ["Slope", 2, 3], ["Error", 1, 1]]
    },
    "means with no label": {"S": [*TABLE, [], [2.125, 25.06], [1.04, 20.9]]},
    "extremes in the margin": {"S": [*(["", *row] for row in TABLE), ["Max", 3.75, 66.5]]},
    "constants above": {"S": [["g", 9.81, "m/s2"], ["mass", 0.5, "kg"], [], *TABLE]},
    "a wider table below": {"S": [*TABLE, [], ["Fit"], ["a", "b", "c"], [1, 2, 3], [4, 5, 6]]},
}


@pytest.mark.parametrize(("text", "x", "y", "must_ask"), FILES.values(), ids=FILES)
def test_a_file_is_read_exactly(text, x, y, must_ask):
    for choices in [{"target": y, "inputs": [x]}, {}][: 2 - must_ask]:
        data, _ = read(text, **choices)
        assert (data.names, data.target_name, rows_of(data)) == ((x,), y, ROWS)


@pytest.mark.parametrize("sheets", SHEETS.values(), ids=SHEETS)
def test_a_workbook_is_read_exactly(sheets):
    data, _ = read(workbook_of(sheets))
    assert (data.names, data.target_name, rows_of(data)) == (("x",), "y", ROWS)


def test_a_hidden_sheet_is_read_only_if_asked_for():
    book = workbook_of({"Old": [["x", "y"], *OTHER], "New": TABLE}, hidden=["Old"])
    data, summary = read(book)
    assert rows_of(data) == ROWS and "'Old' (see --sheet)" in summary
    assert rows_of(read(book, sheet="old")[0]) == OTHER


def test_the_summary_says_which_lines_were_left_out():
    summary = read("Run 3\nRate,10\n" + XY + "# end\n\nslope,2\n")[1]
    assert "lines 1-2, above the table; lines 18-20, below the table" in summary


@pytest.mark.parametrize(
    "second", ["\nx,y\n", "Specimen 2\nx,y\n", "\nCooling\n", "u,v\n", "\nRun,2\n\nx,y\ns,V\n"]
)
def test_a_second_table_is_refused_with_the_flag_that_settles_it(second):
    text = XY + second + body("{x},{y}", OTHER)
    with pytest.raises(InputError, match="--rows") as refusal:
        read(text)
    spans = re.findall(r"(\d+)-(\d+)", str(refusal.value))
    for (first, last), expected in zip(spans, [ROWS, OTHER], strict=False):
        assert rows_of(read(text, rows=range(int(first), int(last) + 1))[0]) == expected


def test_rows_may_span_segments_or_take_a_part():
    assert rows_of(read(labview("", segments=2), rows=range(1, 999))[0]) == ROWS * 2
    data, _ = read(XY, rows=range(5, 9))
    assert (data.names, rows_of(data)) == (("x",), ROWS[3:7])


def test_names_that_are_asked_for_choose_among_tables_and_sheets():
    assert rows_of(read(XY + "u,v\n" + body("{x},{y}", OTHER), target="v")[0]) == OTHER
    book = workbook_of({"A": TABLE, "B": [["u", "v"], *OTHER]})
    assert rows_of(read(book, target="v")[0]) == OTHER


@pytest.mark.parametrize(
    ("top", "header", "names"),
    [
        ("400,410\n", 1, ("400", "410")),
        ("Run 3\nx,y\nfirst,second\n", 2, ("x", "y")),
        ("x,y\nGain,2\nOffset,3\nRate,4\n", 1, ("x", "y")),
        ("Operator,Kim\n", 0, ("x0", "x1")),
    ],
)
def test_the_line_of_the_header_can_be_given(top, header, names):
    data, _ = read(top + body("{x},{y}"), header=header)
    assert ((*data.names, data.target_name), rows_of(data)) == (names, ROWS)


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("id,400,410,420\n" + body("s{n},{x},{y},1.5"), "--header 1 or --header 0"),
        ("x,1,2,4,8,9,12\ny,2,4,8,16,18,24\n", "Transpose"),
        ("# x y\n" + body("{x} {y}") + "\n# u v\n" + body("{x} {y}", OTHER), "--rows 2-15"),
        (XY + "Average,Average\n2.125,25.06\n", "--rows 2-15"),
        (labview("") + labview("").replace("10:15", "10:16"), "--rows 16-29"),
    ],
    ids=["numbers as names", "transposed", "gnuplot", "a heading", "segments"],
)
def test_two_readings_are_refused(text, advice):
    with pytest.raises(InputError, match=advice):
        read(text)


def test_labels_that_resemble_statistics_are_data():
    assert len(read("state,x,y\nSD,1,2\nMax,2,3\nN,3,5\nTX,4,6\nSD,5,6\n")[0].target) == 5
    assert len(read("sex,x,y\n" + "men,1,2\nwomen,2,3\ntotal,3,5\n" * 3)[0].target) == 9


def test_tables_side_by_side_are_kept_apart():
    rows = [
        [*left, "", *right] for left, right in zip(ROWS, [*OTHER[:-3], [], [], []], strict=True)
    ]
    book = workbook_of({"S": [["Run 1", "", "", "Run 2"], ["x", "y", "", "x", "y"], *rows]})
    with pytest.raises(InputError, match=r"side by side.*--target"):
        read(book)
    assert rows_of(read(book, target="y")[0]) == rows_of(read(book, inputs=["x"])[0]) == ROWS
    assert rows_of(read(book, target="y_2")[0]) == OTHER[:-3]
