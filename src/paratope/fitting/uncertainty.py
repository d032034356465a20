"""The errors of a finished formula: its constants' covariance, and the scatter of new rows."""

import math
from dataclasses import replace

import numpy as np

from paratope.data.observations import Observations
from paratope.fitting.descent import AS_IT_STANDS
from paratope.fitting.fit import Covariance, Fit
from paratope.fitting.jump_errors import with_jump_errors
from paratope.fitting.linear import Blocks
from paratope.fitting.solver import Solver
from paratope.fitting.unknowns import LevelPrior, Unknowns
from paratope.formula.expression import Call, Constant, Expression, nodes
from paratope.formula.template import freed_name
from paratope.likelihood.base import Likelihood
from paratope.likelihood.scatter import Scatter
from paratope.likelihood.summaries import finite, r_squared, root_mean_square

# A number that the rows fix to this share of its size, and find exact, is no coincidence.
_BEYOND_DOUBT = 1e-3
_BEYOND_DOUBT_IF_COMMON = 7e-3  # for a square, a cube or a square root, within two errors
_MOST_FREED = 12
_LEAST_FREEDOM = 0.05  # of a row, beside the mean


def assessed(fit: Fit, solver: Solver, rows: int, doubts: bool) -> Fit:
    """With all that a model says of it. The solver may have a sample of the fitted `rows`.

    With `doubts`, its exact numbers are a search's hypothesis, and not the user's word. Those that
    could be otherwise are left free, and how far the rows would move them is one more error.
    """
    data, likelihood, count = solver.data, solver.likelihood, len(solver.data.target)
    freed = _nodes_to_free(fit, data, likelihood, rows) if doubts else ()
    unknowns = Unknowns(fit.template.freed(freed), data, solver.pools)
    with np.errstate(all="ignore"):
        values, prior = unknowns.start, None
        if len(unknowns.means):
            prior = solver.pooled(unknowns, values, AS_IT_STANDS).prior
        predicted, derivatives = unknowns.derivatives(values)
        residuals = finite(likelihood.residuals(data, predicted))
        scales, size = likelihood.scales(data, predicted), likelihood.effective_size(residuals)

        # In units of the noise, as far as a prior must be weighed against it.
        unit = solver.laplace(unknowns, values, prior, residuals, 0.0).noise if prior else 1.0
        weighted = residuals * likelihood.robust_scales(residuals) ** 2 / unit
        system = unknowns.least_squares(derivatives, scales / unit, weighted, values, prior)
        posterior = system.posterior()
        leverage, root = posterior.leverage[:count], posterior.root
        if (curvatures := likelihood.curvatures(data, predicted)) is not None:
            root = _sandwich_root(unknowns, derivatives, scales / unit, curvatures, prior)
        freedom = round(count - leverage.sum())
        widening = math.sqrt(count / max(freedom + len(freed), 1))
        has_bars = data.has_error_bars and np.array_equal(scales, data.scales)
        chi = root_mean_square(residuals) * widening if has_bars and freedom > 0 else None
        size = size if likelihood.has_known_size else size * widening
        if has_bars:  # Error bars are trusted, unless the scatter shows them to be too small.
            size = max(size, 1.0)
        size *= math.sqrt(likelihood.dispersion * count / rows)
        whole, null = unknowns.joined(root) * size / unit, unknowns.joined(posterior.null)
        if freedom < 1 and not (has_bars or likelihood.has_known_size):
            null = np.eye(len(null))  # No row is left to show the noise.

        if data.input_errors:  # A new row is predicted from its inputs as they are measured.
            predicted = fit.template.evaluate(data.inputs)
        raw = likelihood.raw_residuals(data, predicted)
        if freed:
            step = system.step(0.0, np.ones(len(unknowns.shared)))[0]
            whole = np.column_stack([whole, unknowns.joined(step) * math.sqrt(count / rows)])
            raw = raw - unknowns.along(derivatives, unknowns.joined(step))
        expected, scatter = likelihood.expected(predicted), Scatter()
        if freedom > 0:
            # A row that has a constant to itself says nothing of the noise.
            telling = 1 - leverage > _LEAST_FREEDOM * freedom / count
            studentized = finite(raw[telling] / np.sqrt(1 - leverage[telling]))
            crossover = likelihood.crossover_of_new_rows(studentized, finite(expected[telling]))
            scatter = Scatter.of(
                studentized, expected[telling], crossover, freedom + rows - count, chi
            )
    covariance = Covariance(whole[: unknowns.count], null[: unknowns.count, null.any(axis=0)])
    if fit.components and size > 0:
        covariance = with_jump_errors(covariance, unknowns.template, fit.laws, data, scales / size)
    rmse, r2 = root_mean_square(data.target - expected), r_squared(data.target, expected)
    return replace(fit, covariance=covariance, scatter=scatter, freed=freed, rmse=rmse, r2=r2)


def _sandwich_root(
    unknowns: Unknowns,
    derivatives: dict[str, np.ndarray],
    scales: np.ndarray,
    curvatures: np.ndarray,
    prior: LevelPrior | None,
) -> Blocks:
    """Of H⁻¹ JᵀJ H⁻¹, where H weighs each row of J by its curvature."""
    roots = np.sqrt(curvatures)
    system = unknowns.least_squares(derivatives, scales * roots, 0 * scales, unknowns.start, prior)
    posterior = system.posterior()
    scores = posterior.basis.copy()
    scores[: len(roots)] /= roots[:, None]
    return system.sandwiched(posterior.root, scores)


def _nodes_to_free(
    fit: Fit, data: Observations, likelihood: Likelihood, rows: int
) -> tuple[int, ...]:
    """The places of the numbers that could be otherwise, and that no constant stands in for. In a
    named law, only its own constants could."""
    template, own = fit.template, {c for each in fit.components for c in each.constants}
    places = [
        place
        for place, node in enumerate(nodes(template.expression))
        if _is_exact(node) and (node in own or not own)
    ]
    if not places:
        return ()
    loose = template.freed(places[:_MOST_FREED])
    predicted, derivatives = loose.derivatives(data.inputs)
    with np.errstate(all="ignore"):
        scales = likelihood.scales(data, predicted)
        residuals = likelihood.residuals(data, predicted)
    if not np.isfinite(residuals).all():
        return ()
    size = likelihood.effective_size(residuals) * math.sqrt(
        likelihood.dispersion * len(residuals) / rows
    )
    freed: list[int] = []
    for place in places[:_MOST_FREED]:
        name = freed_name(place)
        unknowns = Unknowns(template.freed([*freed, place]), data, False)
        # An exponent over a negative base must be whole. And some rows must be left to judge by.
        if not np.isfinite(derivatives[name]).all() or unknowns.count + 2 > len(residuals):
            continue
        with np.errstate(all="ignore"):
            system = unknowns.least_squares(derivatives, scales, residuals, unknowns.start, None)
        at, posterior = unknowns.template.spans[name].start, system.posterior()
        deviation = size * math.hypot(*posterior.root.shared[at])
        shift = system.step(0.0, np.ones(len(unknowns.shared)))[0].shared[at]
        value = abs(unknowns.start[at])
        is_common = value in (0.5, 2, 3) and abs(shift) < 2 * deviation
        least = _BEYOND_DOUBT_IF_COMMON if is_common else _BEYOND_DOUBT
        if not posterior.null.shared[at].any() and least * value < deviation < value:
            freed.append(place)
    return tuple(freed)


def _is_exact(node: Expression) -> bool:
    if isinstance(node, Constant):
        return not node.fitted
    return isinstance(node, Call) and node.operator == "sqrt"
