"""Tables II, III and IV of the rs-IGP paper: each cell's problem, and its published figures."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import repeat

RS_IGP, IMMUNE_PROGRAMMING = "rs-IGP", "Immune Programming"
# Skipping an instruction that lacks operands is Perkis's rule, but makes the problem far easier
# than Table III found it. So stack GP is run both ways.
STACK_GP, STRICT_STACK_GP = "stack GP", "stack GP with no skipping"


@dataclass(frozen=True)
class Figures:
    """Means over the runs that succeeded; None where there are none, or the paper gives none."""

    generations: float | None
    evaluations: float | None
    success: float  # The share of runs.


@dataclass(frozen=True)
class PublishedResult:
    table: str
    algorithm: str
    formula: str
    head: int
    population: int
    max_generations: int
    published: Figures


def _by_head(
    table: str,
    formula: str,
    limit: int,
    generations: dict[int, float],
    successes: Iterable[float] = repeat(1.0),
) -> list[PublishedResult]:
    return [
        PublishedResult(table, RS_IGP, formula, head, 20, limit, Figures(mean, None, success))
        for (head, mean), success in zip(generations.items(), successes, strict=False)
    ]


def _by_population(algorithm: str, *rows: tuple) -> list[PublishedResult]:
    return [
        PublishedResult("III", algorithm, "(x + y)**3", 10, population, 1000, Figures(*figures))
        for population, *figures in zip((10, 50, 100, 200, 300, 400, 500), *rows, strict=True)
    ]


_PUBLISHED_GP = (
    (None, 468, 266, 103, 130, 130, 32),
    (None, 23400, 26600, 20600, 39000, 52000, 16000),
    (0, 0.4, 0.6, 0.6, 0.9, 0.9, 0.9),
)
# The paper states no limit on generations for Table II, so it has that of Table III.
CELLS = [
    *_by_head("II", "x**8", 1000, {9: 76.9, 10: 24.3, 11: 16, 12: 14.5, 13: 9.9}),
    *_by_head("II", "x*y + y**2 + z", 1000, {6: 24.4, 7: 16.8, 8: 27, 9: 18.5, 10: 13.9}),
    *_by_head("II", "(x*y)**2", 1000, {4: 13.3, 6: 2.9, 8: 4, 10: 4.7, 12: 5.8}),
    *_by_head("II", "(x + y)**2", 1000, {4: 17.9, 6: 8.9, 8: 6.1, 10: 7.1, 12: 11}),
    *_by_head("II", "x**2 + y**2 + x + y", 1000, {8: 25.7, 10: 15.7, 12: 11.6, 14: 17.2, 16: 12.1}),
    *_by_population(STACK_GP, *_PUBLISHED_GP),
    *_by_population(STRICT_STACK_GP, *_PUBLISHED_GP),
    *_by_population(
        IMMUNE_PROGRAMMING,
        (553, 76, 30, 28, 17, 18, 19),
        (5530, 3800, 3000, 5600, 5100, 7200, 9500),
        (0.9, 1, 1, 1, 1, 1, 1),
    ),
    *_by_population(
        RS_IGP,
        (52.7, 9.9, 7.3, 2.8, 4, 3.5, 2.4),
        (2337, 2304, 2070, 1625, 3654, 4444, 3408),
        (1, 1, 1, 1, 1, 1, 1),
    ),
    *_by_head("IV", "a*b + c*d", 300, {6: 50.8, 8: 79.6, 10: 46.9, 12: 113.3, 14: 74}),
    *_by_head(
        "IV",
        "a**2 + b**2 + c**2 + a*b + b*c + c*a",
        10_000,
        {10: 3212.8, 12: 6055.8, 14: 3956.4, 16: 4272.4, 18: 2952},
        (0.5, 0.6, 0.9, 1, 1),
    ),
]
