"""The options of `paratope dynamics`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from paratope.cli.fit_options import Definitions, Json, KeepsUnits, Many, Page, Unit
from paratope.cli.table_options import TableOptions
from paratope.cli.topics import Topic, flag, option


@dataclass
class DynamicsOptions(TableOptions):
    time: Annotated[
        str, option(Topic.COLUMNS, "NAME", "The column of numbers, dates or clock times.")
    ] = "t"
    states: Annotated[
        Many, option(Topic.COLUMNS, "A,B", "The columns to explain. Default: all others.")
    ] = None
    inputs: Annotated[
        Many, option(Topic.COLUMNS, "A,B", "Columns that drive them; the time may be one.")
    ] = None
    runs: Annotated[
        str | None, option(Topic.COLUMNS, "NAME", "The column that names each row's run.")
    ] = None
    order: Annotated[
        Many,
        option(
            Topic.KNOWLEDGE,
            "N",
            "1 or 2, or by state as in x=2. Default: 1, unless 2 fits far better.",
        ),
    ] = None

    equation: Annotated[
        Many,
        option(
            Topic.GIVEN,
            "TEXT",
            "As in 'dx/dt = -k*x'. Unknown names are fitted; k[run] for each run.",
            "--equation",
            "--equations",
        ),
    ] = None
    template: Annotated[
        Many,
        option(
            Topic.KNOWLEDGE,
            "TEXT",
            "An equation with functions to search for, as in 'dx/dt = u - f(x)'.",
        ),
    ] = None
    per_run: Annotated[
        bool | None,
        flag(
            Topic.KNOWLEDGE,
            "--per-run/--no-per-run",
            "Whether constants may differ between runs. Default: if that fits far better.",
        ),
    ] = None
    start: Annotated[
        Many, option(Topic.GIVEN, "NAME=VALUE", "A starting value for a typed constant.")
    ] = None
    bound: Annotated[
        Many, option(Topic.GIVEN, "NAME=LOW:HIGH", "Bounds on a typed constant, as in k=0:.")
    ] = None
    initial: Annotated[
        Many,
        option(
            Topic.KNOWLEDGE,
            "NAME=VALUE",
            "Known values at each start, and its time, as in t=0,B=0.",
        ),
    ] = None
    units: KeepsUnits = False
    unit: Unit = None
    loss: Annotated[
        str,
        option(
            Topic.NOISE,
            "NAME",
            "auto, squared, relative, huber, absolute, poisson, quantile; or a formula in y and p.",
        ),
    ] = "auto"
    quantile: Annotated[
        float | None,
        option(Topic.NOISE, "SHARE", "The share of rows below the solution, for --loss quantile."),
    ] = None
    sigma: Annotated[
        Many,
        option(Topic.NOISE, "BARS", "A column of error bars or a number; by state, A=dA,B=0.1."),
    ] = None
    operators: Annotated[
        Many, option(Topic.FORMS, "LIST", "What equations are built from, as in +,*.")
    ] = None
    function: Definitions = None

    effort: Annotated[float, option(Topic.RUNNING, "X", "The budget of work.")] = 1.0
    max_time: Annotated[
        float | None, option(Topic.RUNNING, "SECONDS", "Search for at most this long.")
    ] = None
    seed: Annotated[int, option(Topic.RUNNING, "N", "One seed gives one system.", min=0)] = 0
    checkpoint: Annotated[
        Path | None, option(Topic.RUNNING, "FILE", "Save the best system so far here, as it goes.")
    ] = None
    save: Annotated[Path | None, option(Topic.OUTPUT, "FILE", "Save the system, as JSON.")] = None
    report: Page = None
    json: Json = False
