"""The fillings of one hole that are worth fitting, as a linear view ranks them."""

from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import combinations

import numpy as np

from paratope.dynamics.library import Family, families
from paratope.dynamics.linear_views import View
from paratope.dynamics.subsets import Regression, Subset
from paratope.dynamics.terms import CONSTANT_NATS, Filling, Term

_MOST_COLUMNS = 700
_INNER_NATS = 1.5  # that the digits of a constant within a term are taken to cost
_MOST_TERMS = 8
# A sum of plain terms is lost in a beam that ornate ones crowd, as each of those explains more.
# So there is a beam among the cheapest few, one among more, and one among all.
_TIERS = (4, 12, 40)  # terms for each argument
_BEAM = 60
_NEAR = 14.0  # nats from the best, within which a proposal could yet win


def propose(
    view: View,
    hole: int,
    searched: Collection[str],
    cost: Callable[[Term], float],
    bred: Sequence[Family],
    count: int,
) -> list[Filling]:
    """About so many, the best first. `bred` are further terms to try."""
    around = view.around
    present = [Family(t, v[:, 1:].mean(axis=0)[None]) for t, v in around.fillings[hole].parts]
    arguments = [around.arguments[use] for use in around.skeleton.holes[hole]]
    if not (np.isfinite(arguments).all() and len(touched := around.touched_by(hole))):
        return []
    standard = sorted(families(np.vstack(arguments), searched), key=lambda each: cost(each.term))
    within = np.cumsum([len(each.inner) for each in standard]) <= _MOST_COLUMNS
    library = [*present, *bred, *standard[: within.sum()]]
    columns = [(each.term, inner) for each in library for inner in each.inner]
    values = [np.hstack([each.values(own) for each in library]) for own in arguments]
    costs = np.array([cost(term) + _INNER_NATS * len(inner) for term, inner in columns])
    usable = np.isfinite(costs) & np.all([np.abs(own).max(axis=0) < 1e100 for own in values], 0)
    columns = [column for column, is_usable in zip(columns, usable, strict=True) if is_usable]
    forcing, nuisances = around.forcing(hole, [own[:, usable] for own in values])
    with np.errstate(all="ignore"):
        rows, runs = view.rows(forcing, touched)
    if not (columns and np.abs(rows).max() < 1e140):
        return []
    groups = [rows]
    if around.skeleton.varies_by_run:
        groups = [rows[runs == run] for run in range(runs.max() + 1)]
    terms = dict.fromkeys(term for term, _ in columns)
    kinds = np.array(
        [*map({term: at for at, term in enumerate(terms)}.get, (t for t, _ in columns))]
    )
    groups = [_without(group[:, :nuisances], group[:, nuisances:]) for group in groups]
    costs = costs[usable] + [CONSTANT_NATS * term.count * (len(groups) - 1) for term, _ in columns]
    regression = Regression.of(groups, costs, kinds, len(rows) / view.rows_per_draw)
    most = min(_MOST_TERMS, max(len(rows) // (4 * len(groups)), 1))
    found = _searched(regression, int(usable[: len(present)].sum()), arguments[0].shape[1], most)

    def filling(subset: Subset) -> Filling:
        parts = (
            (columns[at][0], np.column_stack([own, np.tile(columns[at][1], (len(own), 1))]))
            for at, own in zip(subset.columns, subset.coefficients.T, strict=True)
        )
        return Filling.of(parts, len(groups))

    return [filling(subset) for subset in _varied(found, kinds, count)]


def _without(nuisances: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """What is left of the columns once the nuisances have explained what they can."""
    if not nuisances.any():
        return columns
    unit = nuisances / (np.linalg.norm(nuisances, axis=0) + 1e-150)
    basis, singular, _ = np.linalg.svd(unit, full_matrices=False)
    basis = basis[:, singular > 1e-6]
    return columns - basis @ (basis.T @ columns)


def _searched(regression: Regression, present: int, width: int, most: int) -> list[list[Subset]]:
    """The best of each size, from each beam. The first columns are the terms now in the hole."""
    every, nothing = np.arange(len(regression.costs)), np.empty((1, 0), int)
    cheapest = np.argsort(regression.costs, kind="stable")
    found: list[list[Subset]] = []
    beam = max(_BEAM // len(regression.grams), 20)
    for among in (cheapest[: size * (width + 1)] for size in _TIERS):
        found += regression.grow(np.sort(among), nothing, most, 2 * beam)
    found += regression.grow(every, nothing, most, beam)
    for dropped in range(min(3, present)):
        starts = np.array([*combinations(range(present), present - dropped)])
        found += regression.grow(every, starts, min(2, most - present + dropped), beam // 2)
    return found


def _varied(found: Iterable[list[Subset]], kinds: np.ndarray, count: int) -> list[Subset]:
    """The best of all, and the leaders of the beams too, since a linear view may be wrong."""
    best: dict[frozenset, Subset] = {}
    leaders = set()
    for subsets in found:
        for rank, subset in enumerate(subsets):
            key = frozenset(kinds[list(subset.columns)].tolist())
            if key not in best or subset.nats < best[key].nats:
                best[key] = subset
            if rank == 0:
                leaders.add(key)
    ranked = sorted(best, key=lambda key: best[key].nats)
    near = [key for key in ranked[:count] if best[key].nats < best[ranked[0]].nats + _NEAR]
    others = [key for key in ranked if key in leaders and key not in near]
    return [best[key] for key in (*near, *others[: count // 3 + 1])]
