"""The experiment behind each cell of the rs-IGP paper's tables."""

from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

import numpy as np

from paratope.engine.antibody import decode
from paratope.engine.chance import stream_from
from paratope.formula.expression import Expression, evaluate
from paratope.formula.parse import parse
from paratope.papers.rs_igp_tables import (
    CELLS,
    IMMUNE_PROGRAMMING,
    RS_IGP,
    STACK_GP,
    Figures,
    PublishedResult,
)
from paratope.papers.stack_baselines import Programs, immune_programming, stack_gp
from paratope.search.antigen import Antigen
from paratope.search.published import Populations, evolve

SAMPLES = 5
FRESH_ROWS = 100
GENERATION_FACTOR, SUCCESS_MARGIN = 3, 0.2  # How far behind the paper still agrees with it.


@dataclass(frozen=True)
class Result(Figures):
    general: float  # The share of runs whose solution also holds on fresh rows.


class Success(NamedTuple):
    generations: int
    evaluations: int
    general: bool


def measure(cell: PublishedResult, runs: int, seed: int) -> Result:
    names = sorted({letter for letter in cell.formula if letter.isalpha()})
    law = parse(cell.formula, names)
    attempts = (_solve(cell, law, len(names), run) for run in range(seed, seed + runs))
    solutions = [solution for solution in attempts if solution]
    if not solutions:
        return Result(None, None, 0.0, 0.0)
    generations, evaluations, general = zip(*solutions, strict=True)
    return Result(
        fmean(generations), fmean(evaluations), len(solutions) / runs, sum(general) / runs
    )


def generations_agree(cell: PublishedResult, ours: Figures) -> bool:
    theirs = cell.published.generations or np.inf
    return (ours.generations or np.inf) <= GENERATION_FACTOR * theirs


def success_agrees(cell: PublishedResult, ours: Figures) -> bool:
    return round(cell.published.success - ours.success, 9) <= SUCCESS_MARGIN


def _solve(cell: PublishedResult, law: Expression, columns: int, run: int) -> Success | None:
    """One run, on five fresh rows of whole numbers from 1 to 99."""
    random, stream = np.random.default_rng(run), stream_from(run, CELLS.index(cell) + 1)
    rows = random.integers(1, 100, (SAMPLES + FRESH_ROWS, columns)).astype(float)
    outputs = evaluate(law, rows)
    antigen = Antigen.of(rows[:SAMPLES], outputs[:SAMPLES])
    if cell.algorithm == RS_IGP:
        populations = Populations.random(cell.population, cell.head, columns, stream)
        evolve(populations, antigen, cell.max_generations, np.iinfo(np.int64).max)
        generations = int(populations.counts["generation"])
    else:
        skips = cell.algorithm == STACK_GP
        programs = Programs.random(cell.population, cell.head, columns, stream, skips)
        baseline = immune_programming if cell.algorithm == IMMUNE_PROGRAMMING else stack_gp
        generations = baseline(programs, antigen, cell.max_generations)
    if not antigen.tally["solved"]:
        return None
    general = np.array_equal(evaluate(decode(antigen.best), rows), outputs)
    return Success(generations, int(antigen.tally["evaluations"]), general)
