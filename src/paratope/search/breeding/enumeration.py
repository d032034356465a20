"""Filling a library from the bottom up, the likeliest expressions first."""

from collections import defaultdict

import numpy as np

from paratope.engine import genes
from paratope.engine.chance import stream_from
from paratope.engine.compiled_task import REQUESTED_DRAWS
from paratope.engine.machine import define
from paratope.kernel import Record, records
from paratope.search.breeding.library import DRAFTING, RECIPE, Library, follow_recipes

# How many levels each step climbs. Products are the commonest thing in a law, so they come early.
_BINARY = {genes.MUL: 1, genes.DIV: 1, genes.ADD: 2, genes.SUB: 2}
_UNARY = {
    (genes.RAISE, 2.0): 1,
    (genes.RAISE, -1.0): 1,
    (genes.RAISE, 3.0): 2,
    (genes.RAISE, 0.5): 2,
    (genes.CONSTANT, 1.0): 2,
    (genes.CONSTANT, -1.0): 2,
}
_WRAP = 3
_WRAPS_PER_RECIPE = (0.03, 0.1, 0.3)
_LEVELS = 24


def _steps(rules: Record) -> tuple[dict[tuple[int, float], int], dict[int, int]]:
    """Those of one operand and of two, with the functions that are allowed."""
    unary, binary = dict(_UNARY), dict(_BINARY)
    for gene in np.intersect1d(np.flatnonzero(rules["allowed"]), rules["wrappers"]).tolist():
        if gene >= genes.FIRST_FUNCTION and genes.ARITY[gene] == 1:
            is_requested = (rules["wrappers"] == gene).sum() >= REQUESTED_DRAWS
            unary[gene, 0.0] = _WRAP if is_requested else 2 * int(genes.COST[gene]) - 1
        elif gene >= genes.FIRST_FUNCTION and genes.ARITY[gene] == 2:
            binary[gene] = int(genes.COST[gene])
    return unary, binary


def fill(
    library: Library,
    few: np.ndarray,
    rules: Record,
    columns: np.ndarray,
    definitions: np.ndarray,
    seed: int,
) -> None:
    """The level that overflows the library is sampled at random."""
    drafting, rng, stream = records(1, DRAFTING)[0], np.random.default_rng(seed), stream_from(seed)
    define(drafting, definitions)
    wraps = rng.choice(_WRAPS_PER_RECIPE)
    levels: dict[int, np.ndarray] = defaultdict(lambda: np.zeros(0, int))

    def add_fragment(recipes: np.ndarray, level: int) -> None:
        start = library.counts[-1]
        follow_recipes(recipes, library, drafting, few, rules, columns, stream)
        levels[level] = np.r_[levels[level], start : library.counts[-1]]

    inputs = np.arange(len(columns))
    add_fragment(_recipes(genes.VARIABLE, inputs, 0 * inputs, 0 * inputs), 1)
    for level in range(2, _LEVELS):
        if not (room := len(library.fragments) - library.counts[-1]):
            break
        recipes = _next_recipes(rules, levels, level, 3 * room, rng)
        if len(bases := levels[level - _WRAP]):
            # Random constants are seldom right, so little is built upon them until much later.
            drawn = rng.choice(bases, int(min(wraps * max(len(recipes), 600), wraps * room + 1)))
            add_fragment(_recipes(genes.TERM, 0.0, drawn, drawn), level + _WRAP)
        add_fragment(recipes, level)


def _next_recipes(
    rules: Record, levels: dict[int, np.ndarray], level: int, most: int, rng: np.random.Generator
) -> np.ndarray:
    unary, binary = _steps(rules)
    groups = [
        (gene, operand, levels[level - climb], np.zeros(1, int))
        for (gene, operand), climb in unary.items()
    ]
    for gene, climb in binary.items():
        for lower in range(1, level - climb):
            upper = level - climb - lower
            if gene not in (genes.ADD, genes.SUB, genes.MUL) or lower <= upper:
                groups.append((gene, 0.0, levels[lower], levels[upper]))
    count = sum(len(left) * len(right) for *_, left, right in groups)
    parts = []
    for gene, operand, left, right in groups:
        pairs = len(left) * len(right)
        kept = (
            np.arange(pairs)
            if count <= most
            else rng.integers(0, pairs or 1, pairs * most // count)
        )
        parts.append(_recipes(gene, operand, left[kept // len(right)], right[kept % len(right)]))
    recipes = np.concatenate(parts)
    return recipes[rng.permutation(len(recipes))]


def _recipes(
    gene: int, operand: float | np.ndarray, left: np.ndarray, right: np.ndarray
) -> np.ndarray:
    recipes = np.empty(len(left), RECIPE)
    recipes["gene"], recipes["operand"] = gene, operand
    recipes["left"], recipes["right"] = left, right
    return recipes
