"""The options of `paratope fit`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from typer import Option

from paratope.cli.table_options import (
    DayFirst,
    DecimalMark,
    Encoding,
    File,
    HeaderLine,
    Inputs,
    Missing,
    Rows,
    Sheet,
    YearFirst,
)


def option(metavar: str, text: str) -> object:
    return Option(metavar=metavar, help=text)


@dataclass
class FitOptions:
    file: File
    target: Annotated[
        str | None, option("A,B", "The columns to explain. Default: the last one of numbers.")
    ] = None
    inputs: Inputs = None
    sigma: Annotated[str | None, option("NAME", "The column of the target's error bars.")] = None
    sheet: Sheet = None
    encoding: Encoding = None
    header: HeaderLine = None
    rows: Rows = None
    decimal: DecimalMark = None
    day_first: DayFirst = None
    year_first: YearFirst = False
    missing: Missing = None

    units: Annotated[
        bool, Option("--units", help="Keep to the units in headers such as 'F (N)', or under them.")
    ] = False
    unit: Annotated[
        list[str] | None, option("NAME=UNIT", "A column's unit, as in v=m/s. Implies --units.")
    ] = None
    loss: Annotated[
        str | None,
        option(
            "NAME",
            "auto, as a search has by default; squared, relative, huber, absolute, "
            "poisson, logistic, quantile; or a formula in y and p.",
        ),
    ] = None
    quantile: Annotated[
        float | None, option("SHARE", "The share of rows below the formula, for --loss quantile.")
    ] = None
    categorical: Annotated[
        list[str] | None, option("A,B", "Numbered columns that sort the rows into groups.")
    ] = None
    template: Annotated[
        str | None, option("TEXT", "A known form with functions to find, as in 'x*(1 + f(T))'.")
    ] = None
    increasing: Annotated[
        list[str] | None, option("A,B", "Columns in which the formula must never fall.")
    ] = None
    decreasing: Annotated[
        list[str] | None, option("A,B", "Columns in which it must never rise.")
    ] = None
    output_range: Annotated[
        str | None, option("LOW:HIGH", "A range that it must keep to, as in 0:1 or 0:.")
    ] = None
    domain: Annotated[
        list[str] | None, option("NAME=LOW:HIGH", "Where those shapes must hold, as in T=200:600.")
    ] = None
    add_levels: Annotated[
        Path | None, option("MODEL", "Only fit this saved model's constants for new levels.")
    ] = None
    formula: Annotated[
        str | None,
        option("TEXT", "Fit this formula's constants, as in 'a*exp(-k*t)'."),
    ] = None
    start: Annotated[
        list[str] | None, option("NAME=VALUE", "A starting value for a constant of --formula.")
    ] = None
    bound: Annotated[
        list[str] | None,
        option("NAME=LOW:HIGH", "Bounds on a constant of --formula or --template: k=0:."),
    ] = None
    guess: Annotated[list[str] | None, option("TEXT", "A formula to start the search from.")] = None
    require: Annotated[list[str] | None, option("A,B", "Columns that must appear.")] = None
    operators: Annotated[
        list[str] | None, option("LIST", "What formulas are built from, as in +,*,exp,max.")
    ] = None
    function: Annotated[
        list[str] | None,
        option("TEXT", "A function of your own, as in 'gate(z) = 1/(1 + exp(-z))'."),
    ] = None
    max_size: Annotated[int | None, option("N", "The most nodes in a formula.")] = None
    max_nesting: Annotated[int | None, option("N", "The most functions within functions.")] = None
    preset: Annotated[str | None, option("NAME", "paper, for rs-IGP as published.")] = None

    max_time: Annotated[
        float | None, option("SECONDS", "Search for this long, instead of for --effort.")
    ] = None
    effort: Annotated[
        float | None, option("X", "The budget of work. The default, 1, takes about 10 s.")
    ] = None
    seed: Annotated[int, Option(metavar="N", min=0, help="One seed gives one formula.")] = 0
    jobs: Annotated[int, option("N", "Threads; -1 for one on each core.")] = -1
    scheduler: Annotated[
        str | None, option("ADDRESS", "Search on this Dask cluster, as in tcp://host:8786.")
    ] = None
    checkpoint: Annotated[Path | None, option("FILE", "Save the search here as it goes.")] = None
    resume: Annotated[
        bool, Option("--resume", help="Go on from --checkpoint, which may be any saved model.")
    ] = False

    holdout: Annotated[
        float, Option(metavar="SHARE", min=0, max=0.9, help="Keep this share of rows for a test.")
    ] = 0.0
    suggest: Annotated[
        int, Option(metavar="N", min=0, max=100, help="Say at which N points to measure next.")
    ] = 0
    save: Annotated[Path | None, option("FILE", "Save the model, as JSON.")] = None
    report: Annotated[Path | None, option("FILE", "Write a self-contained HTML page.")] = None
    json: Annotated[bool, Option("--json", help="Print the result as one JSON object.")] = False
