"""Starting values for named laws, from the priors of their constants."""

import math
from collections.abc import Iterator, Mapping
from copy import copy
from typing import Self

import numpy as np

from paratope.data.observations import Observations
from paratope.fitting.draws import draw_constants
from paratope.fitting.projection import linear_constants, projected
from paratope.fitting.separate_fits import SeparateFits
from paratope.formula.components import Component, Components, summed, with_replaced
from paratope.formula.expression import Expression, Parameter, columns
from paratope.formula.levels import Category
from paratope.formula.parameters import parameters_in, with_parameters
from paratope.formula.template import Template
from paratope.likelihood.summaries import finite

_ROWS, _ROWS_TO_DRAW, _ROWS_OF_A_LEVEL = 192, 48, 24
_DRAWS = (1, 16, 48, 96, 128)  # by the number of constants that cannot be solved for
_UNINFORMED = 4  # times as many, if one has no prior
_DRAWS_TO_ADD = 256
_PLACES, _ALIKE = 3, 0.5  # Shapes that are more correlated lie at one place.
_LIKE_THE_OTHERS = 0.3  # the standard deviation of a factor's logarithm


class LawScan:
    """A quick fit of a formula that holds these components, on the first rows of a least-squares
    table. It begins with draws, of which the best few `descend`."""

    def __init__(
        self,
        components: Components,
        table: Observations,
        formula: Expression | None = None,
        given: Mapping[str, float] | None = None,
        rows: int | None = None,
    ) -> None:
        """By default, the formula is their sum, and it is fitted to few `rows`."""
        self._components, self._table = components, table
        self._rows, self._rows_to_draw = (rows, rows) if rows else (_ROWS, _ROWS_TO_DRAW)
        self._template = Template(formula or summed(components))
        self._keys = self._template.labels
        self._fits: SeparateFits | None = None
        self._starts, self.cost = self._best_draws(given or {})

    def _best_draws(self, given: Mapping[str, float]) -> tuple[np.ndarray, float]:
        template, table, random = self._template, self._table, np.random.default_rng(0)
        linear = linear_constants(template)
        bent = [key for key, solved in zip(self._keys, linear, strict=True) if not solved]
        priors = {key: template.parameters[key].prior for key in bent if key not in given}
        count = _DRAWS[min(len(priors), len(_DRAWS) - 1)]
        count *= 1 if all(priors.values()) else _UNINFORMED
        known = {key: prior.draws(count, random) for key, prior in priors.items() if prior}
        known |= {key: np.full(count, value) for key, value in given.items()}
        if all(priors.values()):
            draws = np.column_stack([known.get(key, np.zeros(count)) for key in self._keys])
        else:
            draws = draw_constants(template, table, known, count)
        few = _with_extremes(table, self._rows_to_draw)
        draws, costs = projected(template, linear, draws.clip(*template.bounds), few)
        costs = self._as_required(draws, costs)
        # Each further constant that bends the curve brings further minima.
        best = np.argsort(costs)[: min(2 * len(priors) or 1, np.isfinite(costs).sum())]
        return draws[best, None], float(costs.min())

    def _as_required(self, values: np.ndarray, costs: np.ndarray) -> np.ndarray:
        """Infinite costs for the values that break a law's convention, unless all do."""
        by_key, kept = dict(zip(self._keys, np.moveaxis(values, -1, 0), strict=True)), costs
        for each in self._components:
            requirement = each.written(each.law.requirement) if each.law.requires else None
            if requirement and not columns(requirement):
                holds = Template(requirement).tape.forward((), by_key)[0] > 0
                kept = np.where(holds, kept, math.inf)
        return np.where(np.isfinite(kept).any(axis=0), kept, costs)

    def descend(self, iterations: int) -> Self:
        """After this, the best start is the only one left."""
        if len(self._starts):
            self._fits = self._fits or SeparateFits(
                self._template, self._keys, self._table, self._rows
            )
            ends, costs = self._fits.descend(self._starts, iterations)
            costs = self._as_required(ends, costs)
            best = costs.argmin(axis=0), np.arange(costs.shape[1])
            self._starts, self.cost = ends[best][None], float(costs[best].sum())
        return self

    def by_level(self, column: int, category: Category) -> Self:
        """Another, in which each level has its own value of every constant."""
        other, fitted = copy(self), self.template
        varying = (each.by_level(column, category) for each in fitted.parameters.values())
        other._template = Template(with_parameters(fitted.expression, varying))
        other._fits = SeparateFits(other._template, self._keys, self._table, _ROWS_OF_A_LEVEL)
        other._starts = self._starts.repeat(len(other._fits.rows), axis=1)
        return other

    @property
    def rows(self) -> int:
        return int(self._fits.rows.sum()) if self._fits else self._rows_to_draw

    @property
    def count(self) -> int:
        """Of the values that are fitted."""
        return int(self._starts[0].size)

    @property
    def _places(self) -> np.ndarray:
        """In the template's vector, for each level and each constant."""
        return self._fits.places if self._fits else np.arange(len(self._keys))[None]

    @property
    def values(self) -> np.ndarray:
        values = self._template.values
        values[self._places] = self._starts[0]
        return values

    @property
    def template(self) -> Template:
        return self._template.with_values(self.values)

    @property
    def components(self) -> Components:
        return with_replaced(self._components, parameters_in(self.template.expression))

    @property
    def is_at_bound(self) -> bool:
        """A law whose constant is at its bound is a simpler law in truth."""
        low, high = self._template.bounds[:, self._places[0]]
        return bool(((self._starts[0] <= low) | (self._starts[0] >= high)).all(axis=0).any())


def _with_extremes(table: Observations, count: int) -> Observations:
    """The first rows, and those at the ends of each column, where a law may have no value."""
    if len(table.target) <= count:
        return table
    ends = (pick(table.inputs, axis=0) for pick in (np.argmin, np.argmax))
    return table.take(np.unique(np.concatenate([np.arange(count), *ends])))


def joined(
    present: Components, new: Component, table: Observations, given: Mapping[str, float]
) -> Iterator[tuple[float, Component]]:
    """The `new` component at the few different places where it best matches what the `present` ones
    leave, each after the share of their sum of squares that it should remove. Its first constant
    must be its size."""
    old, template = Template(summed(present)), Template(new.expression)
    scales = table.scales / table.scales.max()
    predicted, derivatives = old.derivatives(table.inputs)
    residuals = finite((table.target - predicted) * scales)
    jacobian = np.column_stack([finite(each * scales) for each in derivatives.values()])
    basis = np.linalg.qr(finite(jacobian / np.abs(jacobian).max(axis=0)))[0]
    (_, size), *others = new.parameters
    sign = np.sign(sum(np.sign(size.bounds)))  # 0 if it may have either
    random = np.random.default_rng(len(present))
    draws = {
        each.name: np.full(_DRAWS_TO_ADD, given[each.name])
        if each.name in given
        else _draws_beside(each, role.kind, new, present, table, sign * residuals, random)
        for role, each in others
        if each.name not in old.parameters
    }
    by_key = {key: each[:, None] for key, each in draws.items()}
    shapes = template.derivatives(table.inputs, by_key)[1][size.name] * scales
    shapes = finite(np.broadcast_to(shapes, (_DRAWS_TO_ADD, len(scales))))
    left = residuals - basis @ (basis.T @ residuals)
    with np.errstate(all="ignore"):
        squares, matches = np.einsum("ij,ij->i", shapes, shapes), shapes @ left
        # The others make room for it, but a shape that they could nearly replace is no new one.
        own = 1.001 * squares - np.sum((shapes @ basis) ** 2, axis=1)
        gains = finite(np.where(sign * matches >= 0, matches**2 / own, 0.0))
        draws[size.name] = finite(matches / np.sqrt(own * squares))
        shares = finite(gains / (residuals @ residuals))
        units = finite(shapes / np.sqrt(squares)[:, None])
    for _ in range(_PLACES):
        if shares[best := shares.argmax()] > 0:
            found = {
                key: template.parameters[key].with_values([v[best]]) for key, v in draws.items()
            }
            yield float(shares[best]), new.with_named(found)
            shares[np.abs(units @ units[best]) > _ALIKE] = 0.0


def _draws_beside(
    parameter: Parameter,
    kind: str,
    new: Component,
    present: Components,
    table: Observations,
    residuals: np.ndarray,
    random: np.random.Generator,
) -> np.ndarray:
    """Half are from its prior. For the rest, a place lies where the residuals are highest, and a
    width is like those of the other components."""
    assert parameter.prior is not None
    draws, half = parameter.prior.draws(_DRAWS_TO_ADD, random), _DRAWS_TO_ADD // 2
    if kind == "place" and residuals.max() > 0:
        odds = (residuals.clip(0) / residuals.max()) ** 4
        along = Template(new.arguments[0]).evaluate(table.inputs)
        draws[:half] = random.choice(along, half, p=odds / odds.sum())
    elif kind == "width" and (widths := [w.value for each in present for w in each.of_kind(kind)]):
        draws[:half] = random.choice(widths, half) * random.lognormal(0, _LIKE_THE_OTHERS, half)
    return draws.clip(*parameter.bounds)
