"""`paratope compare`. Its work is imported only once it runs, so that `--help` is quick."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from typer import Argument

from paratope.cli.fit_options import (
    Definitions,
    InputCorrelation,
    InputSigma,
    Json,
    Loss,
    Many,
    Page,
    Sigma,
)
from paratope.cli.table_options import TableOptions, Target
from paratope.cli.topics import Topic, option


@dataclass
class CompareCommand(TableOptions):
    """Compare formulas of the same rows, or test whether groups differ in a constant.

    FILE is a table if --formula is given, and otherwise the first of the saved models.
    """

    models: Annotated[
        list[Path] | None, Argument(metavar="MODEL", help="Files from `fit --save`.")
    ] = None
    formula: Annotated[
        Many, option(Topic.GIVEN, "TEXT", "A formula to fit to the table. Repeat it for each.")
    ] = None
    by: Annotated[
        str | None,
        option(Topic.ANSWERS, "NAME", "Test which constants of one model differ by this column."),
    ] = None
    constant: Annotated[
        Many, option(Topic.ANSWERS, "A,B", "The constants that --by tests. Default: all.")
    ] = None
    start: Annotated[Many, option(Topic.GIVEN, "NAME=VALUE", "A constant's starting value.")] = None
    bound: Annotated[Many, option(Topic.GIVEN, "NAME=LOW:HIGH", "A constant's bounds: k=0:.")] = (
        None
    )
    function: Definitions = None
    target: Target = None
    sigma: Sigma = None
    input_sigma: InputSigma = None
    input_correlation: InputCorrelation = None
    loss: Loss = None
    report: Page = None
    json: Json = False

    def __post_init__(self) -> None:
        from paratope.cli.comparing import run

        run(self)
