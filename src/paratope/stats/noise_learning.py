"""Which noise the rows have: its size, its tails, and how far neighbouring errors are alike."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from paratope.data.observations import Observations
from paratope.formula.derivatives import jacobian
from paratope.formula.expression import Expression, columns, evaluate
from paratope.stats.noise import Learned, Noise
from paratope.stats.summaries import root_mean_square
from paratope.stats.uncertainty import linearised

# Minus the log of how much rarer each kind is than constant Gaussian noise.
_PROPORTIONAL_NATS, _BETWEEN_NATS, _HEAVY_TAILS_NATS = 0.5, 2.0, 3.0
_NEIGHBOURS = 32
_ROWS_FOR_NEIGHBOURS = 4096
_ROUGH, _DECADE = 0.08, 10.0  # a share of the variance, and the largest row over the median
_MILD = 0.5  # Rows that are near copies give most real tables so much likeness.
_CLEAR = 2.5  # standard errors of a correlation

# The best formula under a noise, refitted, with the length of its description.
BestUnder = Callable[[Noise], tuple[float, Expression] | None]


class _Trial(NamedTuple):
    nats: float
    noise: Learned
    formula: Expression


def learn_noise(data: Observations, best_under: BestUnder) -> Learned:
    """The noise under which some formula describes the rows most briefly."""

    def ranked(options: Sequence[tuple[Learned, float]]) -> list[_Trial]:
        found = ((best_under(noise), noise, nats) for noise, nats in options)
        trials = (_Trial(best[0] + nats, noise, best[1]) for best, noise, nats in found if best)
        return sorted(trials, key=lambda trial: trial.nats)

    has_ties = _has_ties(data.target)
    sizes = _sizes(data.target)[: 1 if has_ties else None]
    if not (light := ranked(sizes)):
        return Learned()
    best = light[0]
    # Outliers may have misled the choice of a size, so the two plainest sizes are tried again too.
    likely = [(n, nats) for n, nats in sizes if n in (sizes[0][0], best.noise) or n.is_proportional]
    tails = [(replace(n, has_heavy_tails=True), nats + _HEAVY_TAILS_NATS) for n, nats in likely]
    heavy = [] if has_ties else ranked(tails)
    if heavy and heavy[0].nats < best.nats and not _foresees_outliers(best, heavy[0], data):
        best = heavy[0]
    noise = replace(best.noise, rows_per_draw=_rows_per_draw(best, data))
    return replace(noise, knee=math.inf, is_proportional=False) if _is_rough(best, data) else noise


def _is_rough(best: _Trial, data: Observations) -> bool:
    """Whether much of the noise is lack of fit, of a target that spans no decades. Weights would
    then only move the misfit to the largest rows, so those of least squares stay."""
    residuals, sizes = (
        best.noise.residuals(data, evaluate(best.formula, data.inputs)),
        np.abs(data.target),
    )
    spread = np.std(best.noise.levelled(data.target) * data.scales)
    unexplained = (best.noise.effective_size(residuals) / (spread or 1.0)) ** 2
    return bool(unexplained > _ROUGH and sizes.max() < _DECADE * np.median(sizes))


def proportional_noise(target: np.ndarray, span: float) -> Learned | None:
    """The most nearly proportional noise that the target allows, if it spans so large a factor."""
    sizes = np.abs(target[target != 0])
    if (target > 0).all() or (target < 0).all():
        knee = float(max(1e-3 * sizes.min(), 1e-100 * sizes.max()))
        is_wide = sizes.max() > span * np.quantile(sizes, 0.1)
        return Learned(knee=knee, is_proportional=True) if is_wide else None
    if len(sizes) and sizes.max() > span * np.median(sizes):  # Any target has some rows near 0.
        return Learned(knee=float(max(np.quantile(sizes, 0.1), 1e-100 * sizes.max())))
    return None


def _sizes(target: np.ndarray) -> list[tuple[Learned, float]]:
    options = [(Learned(), 0.0)]
    if proportional := proportional_noise(target, 1.5):
        sizes = np.abs(target[target != 0])
        options += [
            (proportional, _PROPORTIONAL_NATS if proportional.is_proportional else _BETWEEN_NATS)
        ]
        low, high = max(np.quantile(sizes, 0.1), proportional.knee), sizes.max()
        count = min(int(math.log(high / low) / math.log(4)), 3)
        knees = np.geomspace(low, high, count + 2)[1:-1].tolist()
        options += [(Learned(knee=knee), _BETWEEN_NATS) for knee in knees]
    return options


def _has_ties(target: np.ndarray) -> bool:
    """A floor or a count. A formula that hits the commonest value must not pass for a precise one
    with outliers."""
    return bool(np.unique(target, return_counts=True)[1].max() > max(2, len(target) / 4))


def _foresees_outliers(light: _Trial, heavy: _Trial, data: Observations) -> bool:
    """Rows that a formula predicts without having seen them are signal, however far out."""
    predicted, slopes = jacobian(light.formula, data.inputs)
    leverage = linearised(slopes, light.noise.scales(data, predicted)).leverage
    left_out = light.noise.residuals(data, predicted) / np.maximum(1 - leverage, 1e-9)
    ignored = light.noise.residuals(data, evaluate(heavy.formula, data.inputs))
    return root_mean_square(left_out) < 0.5 * root_mean_square(ignored)


def _ranks(values: np.ndarray) -> np.ndarray:
    """Equal values share the mean of theirs. SciPy's own takes a second to import."""
    ordered = np.sort(values)
    return (ordered.searchsorted(values, "left") + ordered.searchsorted(values, "right") + 1) / 2


def _rows_per_draw(best: _Trial, data: Observations) -> float:
    """The residuals' integrated correlation, over each row's nearest neighbours among the inputs.

    Smooth errors, as of tabulated or filtered values, are fewer than their rows.
    """
    data = data.first(_ROWS_FOR_NEIGHBOURS)
    rows, used = len(data.target), sorted(columns(best.formula)) or range(data.inputs.shape[1])
    residuals = best.noise.residuals(data, evaluate(best.formula, data.inputs))
    residuals = residuals * best.noise.discounts(residuals)
    if (most := min(_NEIGHBOURS, rows // 8)) < 1 or not np.ptp(residuals):
        return 1.0
    from scipy.spatial import KDTree

    places = np.column_stack([_ranks(data.inputs[:, column]) for column in used])
    # Ties are broken at random, or a few rows would stand in for all the copies of a point.
    places += np.random.default_rng(0).uniform(0, 1e-3, places.shape)
    nearest = KDTree(places).query(places, most + 1, eps=0.5)[1][:, 1:]
    standard = (residuals - residuals.mean()) / root_mean_square(residuals - residuals.mean())
    correlations = (standard[:, None] * standard[nearest]).mean(axis=0)
    # Each partial sum less its own chance size. Pairs count twice, hence the 2.
    chance = _MILD + _CLEAR * np.sqrt(2 * np.arange(1, most + 1) / rows)
    return 1.0 + max(float((np.cumsum(correlations) - chance).max()), 0.0)
