"""The compiled steps of the filter in `quadratic`, whose fields are their arguments.

Coefficients lie in this order: 1, t, each z, t², each t·z, and the products of two z.
"""

import math

import numpy as np

from paratope.kernel import kernel

LEVEL, TREND, GRADIENT, VELOCITY, CURVATURE = range(5)  # The kinds of coefficient.
KINDS = 5
NOISE, MISFIT, REST = range(3)  # The variances in `scatter`.
OUTLIER, TAME = 4.5, 2.5  # Standard deviations: to be left out, and to count in full for a rate.
RATE_LEARNING, NOISE_LEARNING, POWER_LEARNING, REST_LEARNING = 0.11, 0.04, 0.05, 0.1
LEAST_MISFIT, LEAST_BLAME = 0.01, 0.1  # Shares that let the misfit and the noise grow back.
SLOWEST, FASTEST = 6e-4, 0.5  # What one evaluation may add to a variance, as a share of it.
ACCELERATION = 1e-4  # How fast the coefficient of t² wanders, against that of t.
MEAN_LOG_SQUARE = -1.27  # Of a standard normal variable.


@kernel
def age(
    covariance: np.ndarray, process_noise: np.ndarray, stiffness: np.ndarray, curvature: float
) -> None:
    """The prediction step: add one evaluation's process noise to the covariance."""
    size = len(stiffness)
    covariance[0, 0] += process_noise[LEVEL]
    covariance[1, 1] += process_noise[TREND]
    covariance[2 + size, 2 + size] += process_noise[TREND] * ACCELERATION
    for i in range(size):
        for j in range(size):
            covariance[2 + i, 2 + j] += process_noise[GRADIENT] * stiffness[i, j]
            covariance[3 + size + i, 3 + size + j] += process_noise[VELOCITY] * stiffness[i, j]
    for k in range(3 + 2 * size, len(covariance)):
        covariance[k, k] += process_noise[CURVATURE] * curvature**2


@kernel
def update(
    terms: np.ndarray,
    theta: np.ndarray,
    covariance: np.ndarray,
    process_noise: np.ndarray,
    sensitivity: np.ndarray,
    power: np.ndarray,
    scatter: np.ndarray,
    time: float,
    z: np.ndarray,
    loss: float,
) -> tuple[float, float]:
    """Correct the model by a reading; return the error, also in standard deviations."""
    size, squared = theta.size, 0.0
    v = np.empty(z.size + 2)
    v[0], v[1] = 1.0, time
    for i in range(z.size):
        v[2 + i] = z[i]
        squared += z[i] ** 2
    misfit = scatter[MISFIT] * squared**3  # What a parabola leaves out grows with the cube of z.
    features, gain = np.empty(size), np.zeros(size)
    error, prior_variance = loss, 0.0
    for k in range(size):
        features[k] = v[terms[k, 0]] * v[terms[k, 1]]
        error -= features[k] * theta[k]
        for m in range(size):
            gain[m] += covariance[k, m] * features[k]
    for k in range(size):
        prior_variance += features[k] * gain[k]
    prior_variance = max(prior_variance, 0.0)
    variance = prior_variance + scatter[NOISE] + misfit
    surprise = error / math.sqrt(variance)

    # Errors larger than expected raise each source of variance, by its share of the blame.
    blame = NOISE_LEARNING * _clip(math.log(surprise**2) - MEAN_LOG_SQUARE, 5.0)
    scatter[REST] *= ((prior_variance + scatter[NOISE]) / scatter[REST]) ** REST_LEARNING
    scatter[MISFIT] *= math.exp(2 * blame * math.sqrt(misfit / variance))
    scatter[MISFIT] = max(scatter[MISFIT], LEAST_MISFIT * scatter[REST])
    scatter[NOISE] *= math.exp(blame * max(scatter[NOISE] / variance, LEAST_BLAME))
    scatter[NOISE] = max(scatter[NOISE], 1e-26)
    if abs(surprise) > OUTLIER:
        return error, surprise

    # A kind should wander faster if more of its past corrections would have lessened this error.
    for kind in range(KINDS):
        effect = 0.0
        for k in range(size):
            effect += features[k] * sensitivity[kind, k]
        for k in range(size):
            own = error if terms[k, 2] == kind else 0.0
            sensitivity[kind, k] += gain[k] / variance * (own - effect)
        power[kind] += POWER_LEARNING * (effect**2 / variance - power[kind])
        relief = effect / math.sqrt(variance * power[kind] + 1e-300)
        lag = _clip(surprise, TAME) * _clip(relief, TAME)
        process_noise[kind] *= math.exp(RATE_LEARNING * lag + blame * prior_variance / variance)
    for k in range(size):
        share = gain[k] / variance
        theta[k] += share * error
        for m in range(size):
            covariance[k, m] -= share * gain[m]
    return error, surprise


@kernel
def change_of_terms(
    terms: np.ndarray, time: float, shift: np.ndarray, turn: np.ndarray
) -> np.ndarray:
    """The matrix that takes θ to coordinates where t → time + t and z → shift + turn·z."""
    mapping = np.zeros((shift.size + 2, shift.size + 2))
    mapping[0, 0], mapping[1, 0], mapping[1, 1] = 1.0, time, 1.0
    for i in range(shift.size):
        mapping[2 + i, 0] = shift[i]
        for j in range(shift.size):
            mapping[2 + i, 2 + j] = turn[i, j]
    change = np.empty((len(terms), len(terms)))
    for new in range(len(terms)):
        a, b = terms[new, 0], terms[new, 1]
        for old in range(len(terms)):
            i, j = terms[old, 0], terms[old, 1]
            crossed = mapping[i, b] * mapping[j, a] if a != b else 0.0
            change[new, old] = mapping[i, a] * mapping[j, b] + crossed
    return change


@kernel
def tidy(
    terms: np.ndarray,
    covariance: np.ndarray,
    process_noise: np.ndarray,
    stiffness: np.ndarray,
    curvature: float,
) -> None:
    """Undo rounding in the covariance, and keep each rate where its effect can still be felt."""
    size, held, stiff = len(stiffness), np.zeros(KINDS), 0.0
    for k in range(len(terms)):
        covariance[k, k] = abs(covariance[k, k]) * (1 + 1e-10)
        held[terms[k, 2]] += covariance[k, k]
        for m in range(k):
            covariance[m, k] = covariance[k, m]
    for i in range(size):
        stiff += stiffness[i, i]
    held[GRADIENT] /= stiff
    held[VELOCITY] /= stiff
    held[CURVATURE] /= (len(terms) - 3 - 2 * size) * curvature**2
    for kind in range(KINDS):
        process_noise[kind] = min(
            max(process_noise[kind], SLOWEST * held[kind]), FASTEST * held[kind]
        )


@kernel
def _clip(value: float, limit: float) -> float:
    return min(limit, max(-limit, value))
