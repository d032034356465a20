"""Fitting every standard curve to a table, along the few arguments that explain most of it."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial, reduce
from itertools import islice, product

import numpy as np

from paratope.data.observations import Observations
from paratope.discovery.finishing import found_keys
from paratope.discovery.links import IDENTITY
from paratope.discovery.tables import WorkingTable
from paratope.engine.blocks import mean_blocks, unit_scales
from paratope.engine.compiled_fitter import CompiledFitter
from paratope.engine.rules import FLOOR
from paratope.fitting.level_changes import MOST_CATEGORIES, all_varying
from paratope.fitting.projection import linear_constants, projected
from paratope.formula import expression as tree
from paratope.formula.expression import Expression, Variable, call
from paratope.formula.holes import holes
from paratope.formula.numbers import ONE
from paratope.formula.parameters import as_numbers
from paratope.formula.template import Template
from paratope.scoring.standard_curves import CURVES, as_curve, curve_nats

_ARGUMENTS, _MOST_FACTORS = 2, 5
_DEGREE = 4  # of the polynomial that ranks the arguments
_ROWS, _ROWS_TO_START = 1024, 128
_DRAWS, _PASSES = 48, 100
_WAVE_DRAWS, _MOST_TURNS = 400, 20
_NEAR_ONE = 2.0  # Within this factor, a constant is tried at 1.


_LINEAR = {name: linear_constants(curve) for name, curve in CURVES.items()}


class Catalogue:
    """The standard curves, once for each kind of table."""

    name = "catalogue"

    def __init__(self, count: int) -> None:
        self._count, self._seen = count, set[object]()

    def propose(self, table: WorkingTable) -> Iterator[Expression]:
        turn = table.turn
        kind = turn.hole, table.level_of is None, turn.is_own_table
        is_due = (turn.until or turn.is_one_level) and turn.is_first and turn.link is IDENTITY
        if is_due and kind not in self._seen and not table.scorer.likelihood.is_log_odds:
            self._seen.add(kind)
            is_many = table.level_of is None and not turn.is_own_table
            yield from islice(_curves(table), self._count if is_many else max(self._count // 2, 4))


def _curves(table: WorkingTable) -> Iterator[Expression]:
    """The best first. On all rows of several levels, each may differ by level in its height."""
    scorer, hole, data = table.scorer, table.hole, table.problem.data
    is_pooled = table.level_of is None and not table.turn.is_own_table
    categories = hole.categories[:MOST_CATEGORIES] if is_pooled else ()
    for column in categories:
        inputs = scorer.data.inputs[: len(data.target)]
        index = scorer.data.categories_by_column[column].places(inputs[:, column])
        data = _at_one_height(data, index, tree.evaluate(as_numbers(hole.filling), inputs))
    snaps = table.level_of is None and not categories
    curves = fitted_curves(data, len(hole.quantities), CompiledFitter(table.compiled), snaps)
    for curve in filter(scorer.limits.allows_operators, curves):
        yield from table.embedded(curve, tidies=False)
        proposal, found = table.filled(curve), as_curve(curve)
        for column in categories if found else ():
            template, own = Template(proposal), holes(proposal)[hole.name]
            heights = [
                key
                for key in found_keys(template)
                if template.owners[key] == (own, found and found.constants["a"])
            ]
            yield all_varying(proposal, heights[:1], column, scorer.solver)


def _at_one_height(table: Observations, index: np.ndarray, typical: np.ndarray) -> Observations:
    """With each level's target divided by the factor that brings the `typical` values nearest."""
    weighted = (table.scales / table.scales.max()) ** 2 * typical
    heights = np.bincount(index, weighted * table.target) / np.bincount(index, weighted * typical)
    heights = np.where(np.isfinite(heights) & (np.abs(heights) > 1e-12), heights, 1.0)[index]
    return replace(table, target=table.target / heights).with_scales(table.scales * np.abs(heights))


def fitted_curves(
    table: Observations, width: int, fitter: CompiledFitter, snaps: bool
) -> list[Expression]:
    """Of the table's first `width` inputs, the shortest descriptions first. If it `snaps`, a
    constant near 1 may be made exact."""
    table = table.take(table.scales > 0).first(_ROWS)
    table, rows = table.with_scales(table.scales), len(table.target)
    blocks = mean_blocks(table.inputs, table.target, unit_scales(table))

    def fitted(start: Expression) -> tuple[float, Expression]:
        """With its nats, as by Schwarz's criterion."""
        if (found := fitter.fit(start, blocks, _PASSES)) is None:
            return math.inf, start
        formula, error = found
        misfit = rows * math.log(max(error, FLOOR)) + len(tree.constants(formula)) * math.log(rows)
        return misfit / 2 + curve_nats(formula, table.inputs[:, :width]), formula

    def simplest(fit: tuple[float, Expression]) -> tuple[float, Expression]:
        best = min([fit, *map(fitted, _with_a_one(fit[1]))], key=_nats)
        return fit if best is fit else simplest(best)

    fits, few = list[tuple[float, Expression]](), table.first(_ROWS_TO_START)
    for argument in _likely_arguments(table, width):
        along = tree.evaluate(argument, table.inputs)
        for name in (name for name, curve in CURVES.items() if len(curve.labels) < rows - 1):
            starts = (tree.with_inputs(each, [argument]) for each in _best_draws(name, along, few))
            fits += sorted(map(fitted, starts), key=_nats)[:1]
    sound = [fit for fit in fits if fit[0] < math.inf and fitter.inspect(fit[1]).is_sound]
    ranked = sorted(map(simplest, sound) if snaps else sound, key=_nats)
    return [_with_positive_widths(formula, few.inputs) for _, formula in ranked]


def _with_positive_widths(formula: Expression, inputs: np.ndarray) -> Expression:
    """Where a constant stands only in a square, its sign is the fit's accident."""
    values, before = [*tree.constants(formula)], tree.evaluate(formula, inputs)
    for at in np.flatnonzero(np.array(values) < 0):
        flipped = [*values[:at], -values[at], *values[at + 1 :]]
        if np.array_equal(tree.evaluate(tree.with_constants(formula, flipped), inputs), before):
            values = flipped
    return tree.with_constants(formula, values)


def _nats(fit: tuple[float, Expression]) -> float:
    return fit[0]


def _with_a_one(formula: Expression) -> Iterator[Expression]:
    values = tree.constants(formula)
    for at, value in enumerate(values):
        if 1 / _NEAR_ONE < value < _NEAR_ONE:
            yield tree.with_constants(formula, [*values[:at], ONE, *values[at + 1 :]])


def _likely_arguments(table: Observations, width: int) -> list[Expression]:
    """Those along which the rows lie nearest to some smooth curve."""
    varying = [at for at in range(width) if np.ptp(table.inputs[:, at]) > 0]
    positive = [at for at in varying if table.inputs[:, at].min() > 0]
    scales = table.scales

    def misfit(argument: Expression) -> float:
        values = tree.evaluate(argument, table.inputs)
        values = np.log(values) if values.min() > 0 else values
        if not 0 < (reach := np.ptp(values)) < math.inf:
            return math.inf
        design = np.vander((values - values.mean()) / reach, _DEGREE + 1) * scales[:, None]
        fit = design @ np.linalg.lstsq(design, table.target * scales)[0]
        return float(np.sum((table.target * scales - fit) ** 2))

    options = [*map(Variable, varying), *(_products(positive))]
    misfits = {each: misfit(each) for each in options}
    # A product and its reciprocal tie, and so come together.
    best = sorted(misfits, key=misfits.__getitem__)[:_ARGUMENTS]
    return [each for each in best if misfits[each] < math.inf]


def _products(columns: list[int]) -> Iterator[Expression]:
    for powers in product((0, 1, -1), repeat=len(columns)) if len(columns) <= _MOST_FACTORS else ():
        above, below = (
            [Variable(at) for at, power in zip(columns, powers, strict=True) if power == sign]
            for sign in (1, -1)
        )
        if above and len(above + below) > 1:
            top = _product(above)
            yield call("/", top, _product(below)) if below else top


def _product(factors: list[Variable]) -> Expression:
    first: Expression = factors[0]
    return reduce(partial(call, "*"), factors[1:], first)


def _best_draws(name: str, along: np.ndarray, few: Observations) -> list[Expression]:
    """Heights are solved for, and other constants drawn from what suits the values `along`."""
    curve, linear, random = CURVES[name], _LINEAR[name], np.random.default_rng(0)
    count = _WAVE_DRAWS if "w" in curve.labels else _DRAWS
    draws = np.column_stack([_draws(key, along, count, random) for key in curve.labels])
    if {"k", "q"} <= {*curve.labels}:  # Two rates could change places: the slower comes first.
        rates = [*map(curve.labels.index, "kq")]
        draws[:, rates] = np.sort(draws[:, rates], axis=1)
    # Two rows of no weight make sure that it has a value at the ends.
    inputs = np.r_[along[: len(few.target)], along.min(), along.max()][:, None]
    table = Observations(inputs, np.r_[few.target, 0, 0]).with_scales(np.r_[few.scales, 0, 0])
    starts, costs = projected(curve, linear, draws, table)
    if name.startswith("rise and decay"):  # With a height of the other sign, the two change places.
        heights = starts[:, curve.labels.index("a")]
        costs = np.where(heights * few.target.sum() < 0, math.inf, costs)
    # Each further constant that bends the curve brings further minima.
    best = np.argsort(costs)[: min(2 * np.count_nonzero(~linear) - 1, np.isfinite(costs).sum())]
    return [as_numbers(curve.with_values(each).expression) for each in starts[best]]


def _draws(name: str, along: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    typical, reach = np.quantile(along, random.uniform(size=count)), np.ptp(along)
    factors = np.exp(random.normal(size=count)) * random.choice([1, 1, 1, -1], count)
    sizes, shares = np.abs(typical) + 1e-3 * reach, random.uniform(size=count)
    turns = 0.5 * min(len(along) / 2, 2 * _MOST_TURNS) ** shares
    by_name = {"b": sizes * factors, "m": typical, "s": reach * factors / 5, "n": factors}
    by_name |= {"w": math.tau * turns / reach, "p": math.pi * (shares - 0.5)}
    return by_name.get(name, factors / sizes)
