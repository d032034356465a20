"""Fitting a typed formula that has level constants, or a deviance for its loss."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

import numpy as np

from paratope.data.observations import Observations
from paratope.errors import InputError
from paratope.formula.expression import Expression
from paratope.formula.levels import labels_in, level_constants, with_levels
from paratope.formula.template import Template
from paratope.guided.joint_fit import EXACT, MOST_CROSSED, JointFit, JointFitter
from paratope.guided.samples import comparison_sample, extended
from paratope.guided.varying import Freedom, all_varying, with_fewer, with_more
from paratope.stats.deviance import Deviance
from paratope.stats.noise import Learned, Noise
from paratope.stats.noise_learning import learn_noise
from paratope.stats.summaries import root_mean_square

_ROUNDING = 1e-13  # of the target's size


def fit_jointly(
    template: Template,
    by_level: Mapping[str, int],
    bounds: Mapping[str, tuple[float, float]],
    data: Observations,
    noise: Noise,
    start: Callable[[Observations], Template],
) -> tuple[JointFit, Noise]:
    """`start` gives the template with good constants for a least-squares table.

    Where no constant is marked as varying `by_level`, the evidence decides which of them do.
    """

    def fitter(rows: Observations, noise: Noise, pools: bool) -> JointFitter:
        size = root_mean_square(rows.target * noise.scales(rows, rows.target))
        return JointFitter(
            rows, noise, _ROUNDING * size * (not isinstance(noise, Deviance)), pools, bounds
        )

    sample = comparison_sample(data.take(np.random.default_rng(0).permutation(len(data.target))))
    judge = fitter(sample, noise, not by_level)
    starts = (_within(each, bounds) for each in _starts(template, by_level, judge, start))
    fits = [
        fit if by_level else _best_levels(fit, judge) for fit in filter(None, map(judge, starts))
    ]
    if not fits:
        raise InputError(
            f"No start was found at which the formula, and its {noise.loss} loss, have a value in "
            f"every row. Give starting values, or let at most {MOST_CROSSED} values vary by a "
            "second category."
        )
    # The user's own constants need no defending, so where those are given the closest fit wins.
    best = min(fits, key=lambda fit: noise.error(sample, fit.predicted) if by_level else fit.nats)
    formula = _within(extended(best.expression, sample, data, noise), bounds)
    if isinstance(noise, Learned):

        def best_under(other: Noise) -> tuple[float, Expression] | None:
            fit = fitter(sample, other, False)(best.expression)
            residuals = fit and other.residuals(sample, fit.predicted)
            return fit and (other.nats(residuals, 0.0) + other.stretch_nats(sample), fit.expression)  # type: ignore[arg-type,return-value]

        noise = learn_noise(sample, best_under)
    if (fit := fitter(data, noise, False)(formula, EXACT)) is None:
        raise InputError("The formula has no value in some rows. Give other starting values.")
    return fit, noise.learned(data, fit.predicted, fit.freedom) if isinstance(
        noise, Deviance
    ) else noise


def _starts(
    template: Template,
    by_level: Mapping[str, int],
    fitter: JointFitter,
    start: Callable[[Observations], Template],
) -> Iterator[Expression]:
    """From a fit to all rows, and from one to a single level's, as a wave's phase may differ."""
    data, noise = fitter.data, fitter.noise
    pooled = start(noise.weighed(data)).expression
    if isinstance(noise, Deviance) and not fitter(pooled):  # as where a mean count is below 0
        flat = replace(data, target=np.full(len(data.target), data.target.mean()))
        pooled = start(noise.weighed(flat)).expression
    if not by_level:
        yield pooled
    for column in dict.fromkeys(by_level.values()) or list(fitter.levels)[:3]:
        index = fitter.levels[column].of_row
        rows = data.take(index == np.bincount(index).argmax())
        is_rich = len(rows.target) > len(template.labels) and not noise.has_known_size
        for base in [pooled, *([start(noise.weighed(rows)).expression] if is_rich else [])]:
            if not by_level:
                yield all_varying(base, column, template.labels, fitter)
                continue
            for each in dict.fromkeys([column, *by_level.values()]):
                base = all_varying(base, each, [n for n in by_level if by_level[n] == each], fitter)
            yield base


def _within(expression: Expression, bounds: Mapping[str, tuple[float, float]]) -> Expression:
    bounded = (each for each in level_constants(expression) if each.label in bounds)
    return with_levels(
        expression, (replace(c, values=c.values.clip(*bounds[c.label])) for c in bounded)
    )


def _best_levels(fit: JointFit, fitter: JointFitter) -> JointFit:
    """One constant at a time comes to vary, or ceases to, while that raises the evidence."""
    freedom = Freedom(lambda _: fitter.levels, {})
    for _ in range(3 * len(labels_in(fit.expression))):
        changes = [*with_fewer(fit, fitter, ()), *with_more(fit, fitter, freedom)]
        better = next((f for f in filter(None, map(fitter, changes)) if f.nats < fit.nats), None)
        if better is None:
            break
        fit = better
    return fit
