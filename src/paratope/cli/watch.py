"""`paratope watch`: keep a formula right as rows arrive."""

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
    Target,
    YearFirst,
    names_in,
    read_options,
)


def watch(
    file: File,
    target: Target = None,
    inputs: Inputs = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
    header: HeaderLine = None,
    rows: Rows = None,
    decimal: DecimalMark = None,
    day_first: DayFirst = None,
    year_first: YearFirst = False,
    missing: Missing = None,
    follow: Annotated[
        bool, Option("--follow", help="At the end of the file, wait for more, until Ctrl-C.")
    ] = False,
    delay: Annotated[
        int | None,
        Option(metavar="ROWS", help="Each line's target is that of ROWS rows before. Default: 0."),
    ] = None,
    predict: Annotated[
        bool, Option("--predict", help="Print a prediction for each row that has no target yet.")
    ] = False,
    interval: Annotated[
        float | None,
        Option(metavar="LEVEL", help="The odds of its bounds. Default: 0.9. Implies --predict."),
    ] = None,
    operators: Annotated[
        list[str] | None, Option(metavar="LIST", help="As in `paratope fit`.")
    ] = None,
    max_size: Annotated[
        int | None, Option(metavar="N", help="The most nodes in a formula. Default: 40.")
    ] = None,
    effort: Annotated[
        float | None,
        Option(metavar="X", help="The work of one search. Default: 0.1, about a second."),
    ] = None,
    seed: Annotated[int, Option(metavar="N", min=0, help="One seed gives one result.")] = 0,
    checkpoint: Annotated[
        Path | None, Option(metavar="FILE", help="Save the state here, as it goes and at the end.")
    ] = None,
    resume: Annotated[
        bool, Option("--resume", help="Go on from --checkpoint, past any rows that it has seen.")
    ] = False,
    plot: Annotated[
        Path | None, Option(metavar="FILE", help="Draw the timeline at the end.")
    ] = None,
    json: Annotated[bool, Option("--json", help="Print one line of JSON for each result.")] = False,
) -> None:
    """Follow the formula behind a stream of rows, and report when it changes.

    \b
    paratope watch log.csv --target flow --plot timeline.png
    ./logger | paratope watch - --json
    """
    from paratope.cli.watching import WatchRun
    from paratope.data.rows import Wanted
    from paratope.streaming.intervals import as_level

    expected = [target, *names_in(inputs)]
    options = read_options(
        sheet, header, rows, decimal, day_first, year_first, missing, expected, encoding
    )
    wanted = Wanted(target, names_in(inputs), options)
    given = {"operators": operators, "max_size": max_size, "effort": effort}
    changes = {name: value for name, value in given.items() if value is not None}
    level = as_level(interval) if interval is not None else 0.9 if predict else None
    WatchRun(
        file, wanted, follow, changes, seed, checkpoint, resume, plot, json, level, delay
    ).run()
