"""The options of `paratope dynamics`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from typer import Option

from paratope.cli.fit_options import option
from paratope.cli.table_options import (
    DayFirst,
    DecimalMark,
    Encoding,
    File,
    HeaderLine,
    Missing,
    Rows,
    Sheet,
    YearFirst,
)

_Many = list[str] | None


@dataclass
class DynamicsOptions:
    file: File
    time: Annotated[str, option("NAME", "The column of numbers, dates or clock times.")] = "t"
    states: Annotated[_Many, option("A,B", "The columns to explain. Default: all others.")] = None
    inputs: Annotated[_Many, option("A,B", "Columns that drive them; the time may be one.")] = None
    runs: Annotated[str | None, option("NAME", "The column that names each row's run.")] = None
    order: Annotated[
        _Many, option("N", "1 or 2, or by state as in x=2. Default: 1, unless 2 fits far better.")
    ] = None
    sheet: Sheet = None
    encoding: Encoding = None
    header: HeaderLine = None
    rows: Rows = None
    decimal: DecimalMark = None
    day_first: DayFirst = None
    year_first: YearFirst = False
    missing: Missing = None

    equation: Annotated[
        _Many,
        Option(
            "--equation",
            "--equations",
            metavar="TEXT",
            help="As in 'dx/dt = -k*x'. Unknown names are fitted; k[run] for each run.",
        ),
    ] = None
    template: Annotated[
        _Many, option("TEXT", "An equation with functions to search for, as in 'dx/dt = u - f(x)'.")
    ] = None
    per_run: Annotated[
        bool | None,
        Option(
            "--per-run/--no-per-run",
            help="Whether constants may differ between runs. Default: if that fits far better.",
            show_default=False,
        ),
    ] = None
    start: Annotated[_Many, option("NAME=VALUE", "A starting value for a typed constant.")] = None
    bound: Annotated[_Many, option("NAME=LOW:HIGH", "Bounds on one, as in k=0:.")] = None
    initial: Annotated[
        _Many, option("NAME=VALUE", "Known values at each start, and its time, as in t=0,B=0.")
    ] = None
    units: Annotated[
        bool, Option("--units", help="Keep to the units in headers such as 'x (m)', or under them.")
    ] = False
    unit: Annotated[_Many, option("NAME=UNIT", "A column's unit. Implies --units.")] = None
    operators: Annotated[_Many, option("LIST", "What equations are built from, as in +,*.")] = None
    function: Annotated[_Many, option("TEXT", "Your own, as in 'gate(z) = 1/(1 + exp(-z))'.")] = (
        None
    )

    effort: Annotated[float, option("X", "The budget of work.")] = 1.0
    max_time: Annotated[float | None, option("SECONDS", "Search for at most this long.")] = None
    seed: Annotated[int, Option(metavar="N", min=0, help="One seed gives one system.")] = 0
    save: Annotated[Path | None, option("FILE", "Save the system, as JSON.")] = None
    report: Annotated[Path | None, option("FILE", "Write a self-contained HTML page.")] = None
    json: Annotated[bool, Option("--json", help="Print the result as one JSON object.")] = False
