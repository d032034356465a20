"""Fitting every standard curve to a table, along the few arguments that explain most of it."""

import math
from collections.abc import Iterator
from functools import partial, reduce
from itertools import product

import numpy as np

from paratope.choice.fitting import CompiledFitter, Fitted
from paratope.data.observations import Observations
from paratope.engine.blocks import mean_blocks, unit_scales
from paratope.engine.rules import FLOOR
from paratope.formula import expression as tree
from paratope.formula.expression import Expression, Variable, call
from paratope.formula.numbers import ONE
from paratope.formula.template import Template
from paratope.guided.standard_curves import CURVES, HEIGHTS, curve_nats

_ARGUMENTS, _MOST_FACTORS = 2, 5
_DEGREE = 4  # of the polynomial that ranks the arguments
_ROWS, _ROWS_TO_START = 1024, 128
_DRAWS, _PASSES = 48, 100
_WAVE_DRAWS, _MOST_TURNS = 400, 20
_NEAR_ONE = 2.0  # Within this factor, a constant is tried at 1.


def fitted_curves(
    table: Observations, width: int, fitter: CompiledFitter, snaps: bool
) -> list[Expression]:
    """Of the table's first `width` inputs, the shortest descriptions first. If it `snaps`, a
    constant near 1 may be made exact."""
    table = table.take(table.scales > 0).first(_ROWS)
    table, rows = table.with_scales(table.scales), len(table.target)
    blocks = mean_blocks(table.inputs, table.target, unit_scales(table))

    def nats(fit: Fitted) -> float:
        """As by Schwarz's criterion."""
        misfit = rows * math.log(max(fit.error, FLOOR)) + len(fit.inverse) * math.log(rows)
        return misfit / 2 + curve_nats(fit.expression, table.inputs[:, :width])

    def simplest(fit: Fitted) -> Fitted:
        trials = (fitter(each, blocks, _PASSES) for each in _with_a_one(fit.expression))
        best = min([fit, *filter(None, trials)], key=nats)
        return fit if best is fit else simplest(best)

    fits, few = list[Fitted](), table.first(_ROWS_TO_START)
    for argument in _likely_arguments(table, width):
        along = tree.evaluate(argument, table.inputs)
        for curve in (each for each in CURVES.values() if len(each.labels) < rows - 1):
            starts = (tree.with_inputs(each, [argument]) for each in _best_draws(curve, along, few))
            ends = (fit for start in starts if (fit := fitter(start, blocks, _PASSES)))
            fits += sorted(ends, key=lambda fit: fit.error)[:1]
    sound = [fit for fit in fits if fit.sound]
    return [fit.expression for fit in sorted(map(simplest, sound) if snaps else sound, key=nats)]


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


def _best_draws(curve: Template, along: np.ndarray, few: Observations) -> list[Expression]:
    """Heights are solved for, and other constants drawn from what suits the values `along`."""
    random, symbolic = np.random.default_rng(0), curve.symbolic(["x"]).expression
    count = _WAVE_DRAWS if "w" in curve.labels else _DRAWS
    values = {name: _draws(name, along, count, random) for name in curve.labels}
    heights = [name for name in curve.labels if name in HEIGHTS]
    ends = np.r_[along[: len(few.target)], along.min(), along.max()]

    def basis(height: str) -> np.ndarray:
        own = values | {name: np.full(count, float(name == height)) for name in heights}
        return tree.value_at(symbolic, [ends, *(own[name][:, None] for name in curve.labels)])

    with np.errstate(all="ignore"):
        designs = np.stack([*map(basis, heights)], axis=2)
        is_defined = (np.abs(designs) < 1e100).all(axis=(1, 2))
        designs = np.where(is_defined[:, None, None], designs, 0.0)[:, :-2] * few.scales[:, None]
        target = few.target * few.scales
        solved = np.linalg.pinv(designs) @ target
        errors = (((designs @ solved[..., None])[..., 0] - target) ** 2).sum(axis=1)
    values |= dict(zip(heights, solved.T, strict=True))
    usable = np.flatnonzero(is_defined & np.isfinite(errors))
    # Each further constant that bends the curve brings further minima.
    best = usable[errors[usable].argsort()[: 2 * (len(curve.labels) - len(heights)) - 1]]
    starts = np.column_stack([values[name] for name in curve.labels])[best]
    return [curve.with_values(each).expression for each in starts]


def _draws(name: str, along: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    typical, reach = np.quantile(along, random.uniform(size=count)), np.ptp(along)
    factors = np.exp(random.normal(size=count)) * random.choice([1, 1, 1, -1], count)
    sizes, shares = np.abs(typical) + 1e-3 * reach, random.uniform(size=count)
    turns = 0.5 * min(len(along) / 2, 2 * _MOST_TURNS) ** shares
    by_name = {"b": sizes * factors, "m": typical, "s": reach * factors / 5, "n": factors}
    by_name |= {"w": math.tau * turns / reach, "p": math.pi * (shares - 0.5)}
    return by_name.get(name, factors / sizes)
