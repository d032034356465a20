"""The minima of a formula's sum of squares, below a start and below random draws."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np

from paratope.data.observations import Observations
from paratope.fitting.descent import Accuracy, Descent
from paratope.fitting.draws import draw_constants
from paratope.fitting.jumps import has_jumps
from paratope.fitting.projection import linear_constants, projected
from paratope.fitting.separate_fits import SeparateFits
from paratope.fitting.solver import Solver
from paratope.fitting.unknowns import Unknowns
from paratope.formula.expression import operators
from paratope.formula.implicit import as_typed
from paratope.formula.template import Template
from paratope.likelihood.base import Likelihood
from paratope.likelihood.dispersion import is_only_noise
from paratope.likelihood.summaries import root_mean_square

_DRAWS, _NARROW_DRAWS = 1500, 200
_DESCENTS = 24
_FROM_A_DRAW, _FROM_THE_START = Accuracy(60, 1e-7), Accuracy(1000, 1e-8)
_CAUTIOUS = 1.0  # the first damping, from the start as it was given
_NEARBY = 0.0137  # of the way to the next row: no simple fraction, which an alias might share
# The first look, which most fits need no more than.
_FIRST_DRAWS, _FIRST_ROWS, _FIRST_STEPS = 300, 64, 16
_AGREEING, _SAME_MINIMUM = 3, 1.01  # starts, and the ratio of their sums of squares
_FROM_A_GOOD_START = Accuracy(15, 1e-7)
_IMPLICIT_ROWS = 48
_IMPLICIT_ROUNDS = (0, 200), (12, 40), (60, 3)  # iterations, and how many starts go on


class Minima:
    def __init__(self, template: Template, data: Observations) -> None:
        self._template, self._data = template, data
        self._unknowns = Unknowns(template, data, pools=False)
        self._descent = Solver(data, Likelihood()).descent(self._unknowns)
        self._scales = data.scales / (root_mean_square(data.scales * data.target) or 1.0)

    @cached_property
    def _linear(self) -> np.ndarray:
        return linear_constants(self._template)

    @cached_property
    def _separable(self) -> Descent:
        is_separable = self._linear.any() and not self._linear.all()
        return replace(self._descent, linear=self._linear if is_separable else None)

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
        return np.array([np.any(abs(derivatives[key]) > 0) for key in self._template.labels])

    def beyond_doubt(self, first: np.ndarray, given: Mapping[str, float]) -> np.ndarray | None:
        """A minimum that is soon reached, and leaves nothing that another could explain."""
        if len(given) == len(first):
            start, descent = first, self._descent
        elif (agreed := self._agreed(given)) is not None:
            start, descent = agreed, self._separable
        else:
            return None
        if self._cost(start) == math.inf:
            return None
        end = descent.run(start, _FROM_A_GOOD_START)
        residuals = (self._data.target - self._unknowns.predicted(end)) * self._data.scales
        is_sure = descent.has_converged and is_only_noise(residuals, self._data, len(end))
        return end if is_sure and self.has_effect(end).all() else None

    def _agreed(self, given: Mapping[str, float]) -> np.ndarray | None:
        """The best end of some quick descents, if several have reached it."""
        template, few = self._template, self._data.sample(_FIRST_ROWS)
        if given or has_waves(template) or has_jumps(template.keyed):  # Such minima are narrow.
            return None
        draws, costs = Minima(template, few).draws(given, _FIRST_DRAWS)
        starts = draws[np.argsort(costs, kind="stable")[:_DESCENTS], None]
        fits = SeparateFits(template, template.labels, few, _FIRST_ROWS)
        ends, costs = (each[:, 0] for each in fits.descend(starts, _FIRST_STEPS))
        best = ends[costs <= _SAME_MINIMUM * costs.min() + 1e-20]
        return best[(best < 0).sum(axis=1).argmin()] if len(best) >= _AGREEING else None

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
        cautious = replace(self._descent, first_damping=_CAUTIOUS)
        pairs = [(cautious, first), *((self._separable, start) for start in starts)]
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
        has_phases = has_waves(self._template)
        for at in np.flatnonzero(is_free):
            options = [math.remainder(values[at], math.tau)] if has_phases else []
            for option in [*options, abs(values[at])]:
                if option != values[at]:
                    other = np.where(np.arange(len(values)) == at, option, values)
                    values = self.least([other.clip(*self._template.bounds), values])[0]
        return values


class ImplicitMinima(Minima):
    """With the measured target on its right side, an implicit equation is quick to fit. But it may
    then merely copy that target, so such fits only serve as starts."""

    def descents(
        self, first: np.ndarray, given: Mapping[str, float], narrow: list[str] | None = None
    ) -> list[np.ndarray]:
        right, names = as_typed(self._template.keyed, self._data.names)
        explicit = Minima(Template(right), self._data.with_target_as_input(names[-1]))
        template, table = self._template, self._data.sample(_IMPLICIT_ROWS)
        draws = explicit.draws(given, _DRAWS if len(given) < len(first) else 1)[0]
        starts = np.vstack([draws, *explicit.descents(first, given), first])[:, None]
        fits = SeparateFits(template, template.labels, table, _IMPLICIT_ROWS, by_factors=True)
        for iterations, kept in _IMPLICIT_ROUNDS:
            starts, costs = fits.descend(starts, iterations)
            starts = starts[np.argsort(costs[:, 0])[:kept]]
        best = (start for start in (first, *starts[:, 0]) if self._cost(start) < math.inf)
        return [self._descent.run(start, _FROM_A_DRAW) for start in best]

    def _agreed(self, given: Mapping[str, float]) -> None:
        return None


def has_waves(template: Template) -> bool:
    return not {"sin", "cos"}.isdisjoint(operators(template.keyed))


def _within(bounds: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """Draws that fall outside are mirrored at the bound, and wrapped if there are two."""
    low, high = bounds
    inside = np.where(np.isfinite(low), low + np.abs(draws) % (high - low), high - np.abs(draws))
    return np.where((low <= draws) & (draws <= high), draws, inside)
