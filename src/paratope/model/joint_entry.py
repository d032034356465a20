"""The errors of a formula that has level constants, or that is fitted under a deviance."""

import math
from collections.abc import Mapping

import numpy as np

from paratope.data.observations import Observations
from paratope.formula.expression import Expression, evaluate
from paratope.formula.levels import level_constants, without_levels
from paratope.formula.template import Template
from paratope.guided.joint_fit import AS_IT_STANDS, JointFit, JointFitter
from paratope.model.constant_units import constant_units
from paratope.model.entry import Entry
from paratope.stats.deviance import Deviance
from paratope.stats.noise import Noise
from paratope.stats.summaries import r_squared, root_mean_square
from paratope.stats.uncertainty import Uncertainty, noise_of_new_rows

_ROWS = 20_000  # Without level constants, a sample serves.


def needs_joint_fit(expression: Expression, noise: Noise) -> bool:
    return isinstance(noise, Deviance) or bool(level_constants(expression))


def make_joint_entry(
    expression: Expression,
    error: float,
    data: Observations,
    noise: Noise,
    pools: bool,
    bounds: Mapping[str, tuple[float, float]] | None = None,
) -> Entry:
    rows, varying = len(data.target), level_constants(expression)
    data = data if varying else data.sample(_ROWS)
    template = Template(expression).with_bounds(bounds or {})
    fitter = JointFitter(data, noise, 0.0, pools)
    if fit := fitter(expression, AS_IT_STANDS):
        uncertainty = _uncertainty(fit, fitter, rows)
    else:
        count = len(template.labels) + sum(len(each.values) for each in varying)
        uncertainty = Uncertainty(
            0, np.zeros((count, 0)), np.zeros(count, bool), 0, 0, np.empty(0), None
        )
    units: tuple[str, ...] = ()
    if data.keeps_to_units:
        plain = Template(without_levels(expression))
        known = dict(zip(plain.labels, constant_units(plain, data.all_units()), strict=True))
        units = tuple(known[label] for label in (*template.labels, *(v.label for v in varying)))
    expected = noise.expected(evaluate(expression, data.inputs))
    figures = root_mean_square(data.target - expected), r_squared(data.target, expected)
    return Entry(template, error, *figures, uncertainty, units)


def _uncertainty(fit: JointFit, fitter: JointFitter, rows: int) -> Uncertainty:
    data, noise, count = fitter.data, fitter.noise, len(fit.predicted)
    spread, determined = _with_absent_levels(fit, fitter)
    with np.errstate(all="ignore"):
        residuals = noise.residuals(data, fit.predicted)
        if isinstance(noise, Deviance):
            misses = noise.misses(data, fit.predicted)
        else:
            misses = residuals / noise.scales(data, fit.predicted)
    is_spent = fit.freedom < 1 and not (noise.has_known_size or data.has_error_bars)
    chi = root_mean_square(residuals) * math.sqrt(count / fit.freedom)
    return Uncertainty(
        0 if fit.freedom < 1 else round(fit.freedom) + rows - count,
        spread * math.sqrt(count / rows),
        determined & (not is_spent),
        *noise_of_new_rows(misses, fit.leverage, noise.expected(fit.predicted), noise),
        chi if data.has_error_bars else None,
    )


def _with_absent_levels(fit: JointFit, fitter: JointFitter) -> tuple[np.ndarray, np.ndarray]:
    """A level that had no rows, as after a split, may lie anywhere among the others."""
    shared = len(Template(fit.expression).labels)
    has_rows, scatter = [np.ones(shared, bool)], [np.zeros(shared)]
    for each in level_constants(fit.expression):
        has_rows.append(np.isin(np.arange(len(each.values)), fitter.levels[each.column].present))
        scatter.append(~has_rows[-1] * each.values[has_rows[-1]].std())
    known = np.concatenate(has_rows)
    if known.all():
        return fit.spread, fit.determined
    spread, determined = np.zeros((len(known), fit.spread.shape[1])), known.copy()
    spread[known], determined[known] = fit.spread, fit.determined
    return np.column_stack([spread, np.concatenate(scatter)]), determined
