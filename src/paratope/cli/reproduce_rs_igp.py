"""Tables II, III and IV of the rs-IGP paper, as `paratope reproduce` lays them out."""

from collections import defaultdict
from itertools import groupby

import numpy as np
from matplotlib.figure import Figure
from rich.box import SIMPLE_HEAD
from rich.progress import track
from rich.table import Column, Table

from paratope.cli.terminal import console, note, say
from paratope.papers.rs_igp import (
    GENERATION_FACTOR,
    SUCCESS_MARGIN,
    Result,
    generations_agree,
    measure,
    success_agrees,
)
from paratope.papers.rs_igp_tables import CELLS, RS_IGP, PublishedResult
from paratope.report.papers import plot_rs_igp

_TITLES = ("generations", "paper", "evaluations", "paper", "success", "paper", "fresh rows")


def print_tables(runs: int, seed: int) -> dict[PublishedResult, Result]:
    note(f"Running {len(CELLS)} cells, {runs} times each. The first time, this also compiles.")
    cells = track(CELLS, "Evolving", console=console(stderr=True), transient=True)
    results = {cell: measure(cell, runs, seed) for cell in cells}
    for (table, formula, algorithm), group in groupby(
        CELLS, lambda cell: (cell.table, cell.formula, cell.algorithm)
    ):
        origin = "" if algorithm == RS_IGP else " (reconstructed)"
        say(f"Table {table}: {formula} by {algorithm}{origin}")
        console().print(_table({cell: results[cell] for cell in group}))
    ours = [(cell, result) for cell, result in results.items() if cell.algorithm == RS_IGP]
    quick = sum(generations_agree(*pair) for pair in ours)
    sure = sum(success_agrees(*pair) for pair in ours)
    say("Means are over the runs that fit the five samples exactly; the paper's are of 10 runs.")
    say('"Fresh rows" is the share of runs whose formula also holds on new samples.')
    say(f"Of the {len(ours)} cells of rs-IGP, over {runs} runs each:")
    say(f"  {quick} take at most {GENERATION_FACTOR} times the paper's generations;")
    say(f"  {sure} succeed at most {100 * SUCCESS_MARGIN:.0f} points less often than in the paper.")
    return results


def picture(results: dict[PublishedResult, Result]) -> Figure:
    generations, evaluations = defaultdict(list), defaultdict(list)
    for cell, ours in results.items():
        if cell.algorithm == RS_IGP:
            generations[cell.table].append((cell.published.generations, ours.generations))
        if cell.table == "III":
            row = cell.population, cell.published.evaluations, ours.evaluations
            evaluations[cell.algorithm].append(row)
    return plot_rs_igp(
        {table: np.array(rows, dtype=float) for table, rows in generations.items()},
        {algorithm: np.array(rows, dtype=float) for algorithm, rows in evaluations.items()},
        GENERATION_FACTOR,
    )


def _table(results: dict[PublishedResult, Result]) -> Table:
    by_population = next(iter(results)).table == "III"
    titles = ("population" if by_population else "head", *_TITLES)
    columns = (Column(title, justify="right", min_width=6) for title in titles)
    table = Table(*columns, box=SIMPLE_HEAD, padding=0)
    for cell, ours in results.items():
        theirs = cell.published
        table.add_row(
            str(cell.population if by_population else cell.head),
            *(_mean(figures.generations, 1) for figures in (ours, theirs)),
            *(_mean(figures.evaluations, 0) for figures in (ours, theirs)),
            *(f"{share:.0%}" for share in (ours.success, theirs.success, ours.general)),
        )
    return table


def _mean(value: float | None, decimals: int) -> str:
    return "–" if value is None else f"{value:,.{decimals}f}"
