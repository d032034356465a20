"""Where to start a fit, given starting values for all, some or none of the constants."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from paratope.data.observations import Observations
from paratope.fitting.descent import Accuracy
from paratope.fitting.draws import draw_constants
from paratope.fitting.locations import have_stayed, locations_in
from paratope.fitting.projection import linear_constants, projected
from paratope.fitting.separate_fits import SeparateFits
from paratope.fitting.solver import Solver
from paratope.fitting.unknowns import Unknowns
from paratope.formula.expression import operators
from paratope.formula.implicit import as_typed, solution_in
from paratope.formula.template import Template
from paratope.likelihood.base import Likelihood
from paratope.likelihood.summaries import root_mean_square

_ROWS, _ROWS_FOR_PEAKS, _ROWS_IF_ALL_GIVEN = 500, 4000, 10_000
_DRAWS, _NARROW_DRAWS = 1500, 200
_DESCENTS = 24
_IMPLICIT_ROWS = 48
_IMPLICIT_ROUNDS = (0, 200), (12, 40), (60, 3)  # iterations, and how many starts go on
_FROM_A_DRAW, _FROM_THE_START = Accuracy(60, 1e-7), Accuracy(1000, 1e-8)
_CAUTIOUS = 1.0  # the first damping, from the start as it was given
_NEARBY = 0.0137  # of the way to the next row: no simple fraction, which an alias might share


def best_start(template: Template, data: Observations, given: Mapping[str, float]) -> np.ndarray:
    """The best of several descents on a least-squares table, for a formula of shared constants.

    A peak or a step that the user has placed stays there. Among equal minima, it is the one
    nearest to the user's own start, or else the plainest.
    """
    first = np.array([given.get(key, 1.0) for key in template.labels], float).clip(*template.bounds)
    is_given = np.array([key in given for key in template.labels])
    locations = locations_in(template.keyed, data, given)
    rows = _ROWS_IF_ALL_GIVEN if is_given.all() else _ROWS_FOR_PEAKS if locations else _ROWS
    with np.errstate(all="ignore"):
        minima = _ImplicitMinima if solution_in(template.keyed) else _Minima
        search, ends = minima(template, replace(data.sample(rows), input_errors={})), []
        if locations:
            found = search.descents(first, given, narrow=[*locations])
            ends = search.least(
                [e for e in found if have_stayed(search.at(e), locations, given, data)]
            )
        ends = ends or search.least(search.descents(first, given))
        # A start so far off that its constant has no effect leads nowhere, and so is no guide.
        if ends and not search.has_effect(ends[0])[is_given].all():
            ends = search.least(ends + search.descents(np.ones_like(first), {}))
        if not ends:
            return first

        def oddness(end: np.ndarray) -> tuple[float, int]:
            distances = np.abs(end - first) / (np.abs(end) + np.abs(first)).clip(1e-300)
            return round(distances[is_given].sum(), 2), int(np.count_nonzero(end < 0))

        calm = ends[:1] if is_given.all() else search.without_aliases(ends)
        return min((search.plainest(end, ~is_given) for end in calm), key=oddness)


class _Minima:
    def __init__(self, template: Template, data: Observations) -> None:
        self._template, self._data, self._linear = template, data, linear_constants(template)
        self._unknowns = Unknowns(template, data, pools=False)
        self._descent = Solver(data, Likelihood()).descent(self._unknowns)
        self._scales = data.scales / (root_mean_square(data.scales * data.target) or 1.0)

    def at(self, values: np.ndarray) -> Template:
        return self._template.with_values(values)

    def _cost(self, values: np.ndarray) -> float:
        residuals = (self._data.target - self._unknowns.predicted(values)) * self._scales
        return cost if (cost := root_mean_square(residuals)) < math.inf else math.inf

    def least(self, ends: list[np.ndarray]) -> list[np.ndarray]:
        costs = [*map(self._cost, ends)]
        limit = min(costs, default=0.0) * (1 + 1e-6) + 1e-14
        return [end for end, cost in zip(ends, costs, strict=True) if cost <= limit]

    def has_effect(self, values: np.ndarray) -> np.ndarray:
        derivatives = self._unknowns.derivatives(values)[1]
        return np.array([np.any(np.nan_to_num(derivatives[key])) for key in self._template.labels])

    def draws(
        self, given: Mapping[str, float], count: int, narrow: list[str] | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Of the constants that are not given, with their sums of squares."""
        template = self._template
        draws = _within(template.bounds, draw_constants(template, self._data, given, count, narrow))
        return projected(template, self._linear, draws, self._data)

    def descents(
        self, first: np.ndarray, given: Mapping[str, float], narrow: list[str] | None = None
    ) -> list[np.ndarray]:
        """The minima below the start as it was given, and below draws of what it leaves open."""
        template, linear = self._template, self._linear
        starts, accuracy = projected(template, linear, first[None], self._data)[0], _FROM_THE_START
        if (~linear & [key not in given for key in template.labels]).any():
            draws, costs = self.draws(given, count := _NARROW_DRAWS if narrow else _DRAWS, narrow)
            ranked, half = draws[np.argsort(costs, kind="stable")], _DESCENTS // 2
            starts = np.vstack([starts, ranked[:half], ranked[half :: count // 75][:half]])
            accuracy = _FROM_A_DRAW
        separable = self._descent
        if linear.any() and not linear.all():
            separable = replace(separable, linear=linear)
        cautious = replace(self._descent, first_damping=_CAUTIOUS)
        pairs = [(cautious, first), *((separable, start) for start in starts)]
        return [by.run(start, accuracy) for by, start in pairs if self._cost(start) < math.inf]

    def without_aliases(self, ends: list[np.ndarray]) -> list[np.ndarray]:
        """Of fits that agree on the rows, those that swing least between them."""
        rows = self._data.inputs[np.lexsort(self._data.inputs.T)]
        nearby = rows[:-1] + _NEARBY * np.diff(rows, axis=0)
        fits = map(self.at, ends)
        moves = [np.abs(fit.evaluate(nearby) - fit.evaluate(rows[:-1])).sum() for fit in fits]
        swings = np.nan_to_num(moves, nan=1e300, posinf=1e300)
        return [
            end for end, swing in zip(ends, swings, strict=True) if swing <= 1.01 * swings.min()
        ]

    def plainest(self, values: np.ndarray, is_free: np.ndarray) -> np.ndarray:
        """With each constant positive whose sign makes no difference, as a width's, and each phase
        between -π and π. A phase is a constant that a whole turn does not change."""
        has_waves = bool({"sin", "cos"} & operators(self._template.keyed))
        for at in np.flatnonzero(is_free):
            options = [math.remainder(values[at], math.tau)] if has_waves else []
            for option in [*options, abs(values[at])]:
                if option != values[at]:
                    other = np.where(np.arange(len(values)) == at, option, values)
                    values = self.least([other.clip(*self._template.bounds), values])[0]
        return values


class _ImplicitMinima(_Minima):
    """With the measured target on its right side, an implicit equation is quick to fit. But it may
    then merely copy that target, so such fits only serve as starts."""

    def descents(
        self, first: np.ndarray, given: Mapping[str, float], narrow: list[str] | None = None
    ) -> list[np.ndarray]:
        right, names = as_typed(self._template.keyed, self._data.names)
        explicit = _Minima(Template(right), self._data.with_target_as_input(names[-1]))
        template, table = self._template, self._data.sample(_IMPLICIT_ROWS)
        draws = [explicit.draws(given, _DRAWS)[0], explicit.descents(first, given), [first]]
        starts = np.vstack([each for each in draws if len(each)])[:, None]
        fits = SeparateFits(template, template.labels, table, _IMPLICIT_ROWS, by_factors=True)
        for iterations, kept in _IMPLICIT_ROUNDS:
            starts, costs = fits.descend(starts, iterations)
            starts = starts[np.argsort(costs[:, 0])[:kept]]
        starts = [start for start in (first, *starts[:, 0]) if self._cost(start) < math.inf]
        return [self._descent.run(start, _FROM_A_DRAW) for start in starts]


def _within(bounds: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """Draws that fall outside are mirrored at the bound, and wrapped if there are two."""
    low, high = bounds
    inside = np.where(np.isfinite(low), low + np.abs(draws) % (high - low), high - np.abs(draws))
    return np.where((low <= draws) & (draws <= high), draws, inside)
