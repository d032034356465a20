"""The fillings of one hole that are worth fitting, as a linear form ranks them."""

import math
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np

from paratope.dynamics.library import Family, families, values_of
from paratope.dynamics.linearisation import LinearForm
from paratope.dynamics.subsets import Subset, SubsetRegression
from paratope.dynamics.terms import Filling, LibraryTerm
from paratope.fitting.exact_numbers import FITTED_NATS

_MOST_COLUMNS, _MOST_TERMS = 800, 8
_INNER_NATS = 2.0  # that the digits of a constant within a term are taken to cost
# A sum of plain terms is lost in a beam that ornate ones crowd, as each of those explains more.
# So there is a beam among the cheapest few, one among more, and one among all.
_TIERS = (4, 12, 40)  # terms for each argument
_BEAM = 60
# Nats from the best, within which a proposal could yet win, and the leader of a beam could: in a
# rough linear form, and in a sharp one.
_NEAR, _FAR = (14.0, 8.0), (math.inf, 30.0)
_TUNED, _TUNING_STEPS = 56, 3  # sums whose inner constants are moved off their grid
_NUDGE, _LONGEST_STEP = 1e-5, 0.6  # as shares of such a constant

_Column = tuple[LibraryTerm, np.ndarray]  # with the constants within it


class _Sum(NamedTuple):
    nats: float
    columns: list[_Column]
    coefficients: np.ndarray  # groups × columns

    @classmethod
    def of(cls, subset: Subset, columns: Sequence[_Column]) -> "_Sum":
        return cls(subset.nats, [columns[at] for at in subset.columns], subset.coefficients)

    @property
    def key(self) -> frozenset[LibraryTerm]:
        return frozenset(term for term, _ in self.columns)

    def filling(self) -> Filling:
        rows, pairs = len(self.coefficients), zip(self.columns, self.coefficients.T, strict=True)
        parts = ((term, np.c_[own, np.tile(inner, (rows, 1))]) for (term, inner), own in pairs)
        return Filling.of(parts, rows)


@dataclass(frozen=True)
class SumProposer:
    form: LinearForm
    hole: int
    cost: Callable[[LibraryTerm], float]

    def propose(
        self, searched: Collection[str], bred: Sequence[Family], count: int
    ) -> list[Filling]:
        """About `count`, the best first. `bred` are further terms to try."""
        around, arguments = self.form.around, np.vstack(self._arguments)
        if not np.isfinite(arguments).all():
            return []
        present = _families_of(around.fillings[self.hole])
        shared = [
            family
            for hole, filling in enumerate(around.fillings)
            if hole != self.hole
            and around.skeleton.arguments(hole) == around.skeleton.arguments(self.hole)
            for family in _families_of(filling)
        ]
        standard = sorted(families(arguments, searched), key=lambda each: self.cost(each.term))
        within = np.cumsum([len(each.inner) for each in standard]) <= _MOST_COLUMNS
        library = [*present, *shared, *bred, *standard[: within.sum()]]
        columns = [(each.term, inner) for each in library for inner in each.inner]
        if not (library and (regression := self._regression(columns, self._values(library)))):
            return []
        rows, groups = regression.draws * self.form.dispersion, len(regression.grams)
        most = min(_MOST_TERMS, max(int(rows) // (4 * groups), 1))
        beams = _beams(regression, len(present), arguments.shape[1], most)
        found = [[_Sum.of(subset, columns) for subset in beam] for beam in beams]
        # A linear form misjudges a sum that would change how stable the solution is. The
        # plainest are therefore tried whatever it says.
        plainest = [sums[0] for sums in found[: max(len(present), 1)]]
        if groups == 1:
            found += self._tuned(found)
        chosen = {
            each.key: each for each in (*_varied(found, count, self.form.is_sharp), *plainest)
        }
        return [each.filling() for each in chosen.values()]

    @property
    def _arguments(self) -> list[np.ndarray]:
        around = self.form.around
        return [around.arguments[site] for site in around.skeleton.holes[self.hole]]

    def _values(self, library: Sequence[Family]) -> np.ndarray:
        """Sites × rows × columns. A column that is not finite throughout is 0."""
        values = np.array([values_of(library, own) for own in self._arguments])
        values[:, :, ~(np.abs(values).max(axis=(0, 1)) < 1e100)] = 0.0
        return values

    def _regression(
        self, columns: Sequence[_Column], values: np.ndarray
    ) -> SubsetRegression | None:
        around = self.form.around
        if not len(touched := around.touched_by(self.hole)):
            return None
        forcing, nuisances = around.forcing(self.hole, values)
        with np.errstate(all="ignore"):
            rows, runs = self.form.rows(forcing, touched)
        if not np.abs(rows).max() < 1e140:
            return None
        groups = [rows]
        if around.skeleton.varies_by_run:
            groups = [rows[runs == run] for run in range(runs.max() + 1)]
        groups = [_without(group[:, :nuisances], group[:, nuisances:]) for group in groups]
        terms = {term: at for at, term in enumerate(dict.fromkeys(term for term, _ in columns))}
        kinds = np.array([terms[term] for term, _ in columns])
        counts = np.array([term.count for term in terms])
        costs = np.array([*map(self.cost, terms)]) + _INNER_NATS * (counts - 1)
        costs += FITTED_NATS * counts * (len(groups) - 1)
        return SubsetRegression.of(groups, costs[kinds], kinds, len(rows) / self.form.dispersion)

    def _tuned(self, found: Sequence[list[_Sum]]) -> list[list[_Sum]]:
        """By size: the beams' best sums, after Gauss-Newton steps on the constants within terms."""
        by_rank = sorted(
            (pair for beam in found for pair in enumerate(beam)),
            key=lambda p: (p[0] + 1) * (len(p[1].key) + 1),
        )
        chosen: dict[frozenset[LibraryTerm], list[_Column]] = {}
        for _, each in by_rank:
            if (len(chosen) < _TUNED or len(each.key) == 1) and any(
                term.count > 1 for term in each.key
            ):
                chosen.setdefault(each.key, [(term, inner.copy()) for term, inner in each.columns])
        sums = list(chosen.values())
        for _ in range(_TUNING_STEPS if sums else 0):
            self._step(sums)
        columns, places = _distinct(sums)
        library = [Family(term, inner[None]) for term, inner in columns]
        if not (sums and (regression := self._regression(columns, self._values(library)))):
            return []
        sizes = dict.fromkeys(map(len, places))
        scored = (regression.scored(np.array([p for p in places if len(p) == n])) for n in sizes)
        return [[_Sum.of(subset, columns) for subset in subsets] for subsets in scored]

    def _step(self, sums: Sequence[list[_Column]]) -> None:
        """Each inner constant's derivative is a column, whose coefficient tells its step."""
        columns, places = _distinct(sums)
        nudged = (np.vstack([inner, inner + np.diag(_NUDGE * inner)]) for _, inner in columns)
        library = [Family(term, inner) for (term, _), inner in zip(columns, nudged, strict=True)]
        values, counts = self._values(library), [term.count for term, _ in columns]
        firsts = np.cumsum([0, *counts])
        parents = np.repeat(firsts[:-1], counts)
        nudged_at = np.flatnonzero(parents < np.arange(len(parents)))
        # What merely rescales a term is left to its coefficient.
        plain, moved = values[:, :, parents[nudged_at]], values[:, :, nudged_at]
        ratios = (moved * plain).sum(axis=(0, 1)) / ((plain * plain).sum(axis=(0, 1)) + 1e-300)
        values[:, :, nudged_at] -= ratios * plain
        repeated = [column for column in columns for _ in range(column[0].count)]
        if (regression := self._regression(repeated, values)) is None:
            return
        for own, where in zip(sums, places, strict=True):
            used = np.concatenate([np.arange(firsts[at], firsts[at + 1]) for at in where])
            solved = np.split(regression.solved(used), np.cumsum([counts[at] for at in where]))
            for (_, inner), part in zip(own, solved, strict=False):
                if len(inner) and part[0]:
                    inner *= 1 + (_NUDGE * part[1:] / part[0]).clip(
                        -_LONGEST_STEP, 2 * _LONGEST_STEP
                    )


def _families_of(filling: Filling) -> list[Family]:
    return [Family(term, own[:, 1:].mean(axis=0)[None]) for term, own in filling.parts]


def _distinct(sums: Sequence[list[_Column]]) -> tuple[list[_Column], list[list[int]]]:
    """Their columns, with each plain term once; and each sum's places among those."""
    known: dict[tuple[LibraryTerm, bytes], tuple[int, _Column]] = {}
    places = [
        [known.setdefault((c[0], c[1].tobytes()), (len(known), c))[0] for c in own] for own in sums
    ]
    return [column for _, column in known.values()], places


def _without(nuisances: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """What is left of the columns once the nuisances have explained what they can."""
    if not nuisances.any():
        return columns
    unit = nuisances / (np.linalg.norm(nuisances, axis=0) + 1e-150)
    basis, singular, _ = np.linalg.svd(unit, full_matrices=False)
    basis = basis[:, singular > 1e-6]
    return columns - basis @ (basis.T @ columns)


def _beams(regression: SubsetRegression, present: int, width: int, most: int) -> list[list[Subset]]:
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


def _varied(found: Iterable[list[_Sum]], count: int, is_sharp: bool) -> list[_Sum]:
    """The best of all, and the leaders of the beams too, since a linear form may be wrong."""
    best: dict[frozenset[LibraryTerm], _Sum] = {}
    leaders = set()
    for sums in found:
        leaders.add(sums[0].key)
        for each in sums:
            if (key := each.key) not in best or each.nats < best[key].nats:
                best[key] = each
    ranked = sorted(best, key=lambda key: best[key].nats)
    behind = {key: best[key].nats - best[ranked[0]].nats for key in ranked}
    near = [key for key in ranked[:count] if behind[key] < _NEAR[is_sharp]]
    others = [k for k in ranked if k in leaders and k not in near and behind[k] < _FAR[is_sharp]]
    return [best[key] for key in (*near, *others[: count // 3 + 1])]
