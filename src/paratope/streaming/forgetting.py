"""Recursive least squares at many rates of forgetting, and the test for a change.

Each rate has a fit with its own constants, and the one that has lately predicted best leads.
Half of them also fit each constant's speed, so that they do not trail a drift. A fit takes one
lane of the machine's block, so a single run serves them all.

Fits are scored, and alarms raised, on innovations: the errors, less what the error before
predicts of them. Otherwise a short memory would chase autocorrelated noise, and call it drift.

Where targets come late, a fit is scored on what it predicted before the latest ones had come.
"""

import math

import numpy as np

from paratope.engine.genes import CONSTANT, VARIABLE
from paratope.engine.machine import BLOCK, WEIGHT, differentiate, load, read, result_slot, run
from paratope.kernel import Record, bare_kernel, kernel
from paratope.linear_algebra import cholesky_row, cholesky_solve

# In rows. The first LEVELS fits take the constants to be still; the others, to be moving.
SPANS = np.array([20000, 2000, 500, 150, 50, 16, 5, 1.5, 4000, 1500, 600, 250, 100, 40, 16, 6])
LEVELS = 8
OUTLIER = 3.0  # in standard deviations; a row beyond it counts for less and less

# Page's cumulative sums, for a sudden and for a slight rise of the errors' variance. A row's
# share is capped, so that no lone row raises an alarm.
_RISES = np.array([4.0, 1.7])
_CAPS = np.array([16.0, 9.0])
_IN_CONTROL = 3.0  # nats

# The statistics. From CUSUM on there is one for each sum, and so too from RUN_LENGTH on.
LEADER, VARIANCE, LEAST_VARIANCE, ROWS, BASELINE_VARIANCE, CUSUM = range(6)
RUN_LENGTH = CUSUM + len(_RISES)  # rows since the sum was calm
STATISTICS = RUN_LENGTH + len(_RISES)

# For each fit: its last error, and the sums that regress an error on the one before.
LAST_ERROR, PRODUCTS, SQUARES = range(3)
# A weaker autocorrelation may be chance, and gains under 6%. A stronger one is a drift.
_WEAKEST, _STRONGEST = 0.25, 0.98

_NOISE_SPAN, _SCORE_SPAN = 2000.0, 300.0
DAMPING = 0.05  # typical rows that are never forgotten: they steady what stuck inputs leave open
_STRAY = 10.0  # Standard deviations: a fit with such an error takes the leader's constants.


@kernel
def predict(tree: Record, machine: Record, constants: np.ndarray, row: np.ndarray) -> float:
    """The formula's value under the first of `constants`."""
    block = np.empty((len(row) + 2, BLOCK))
    load(machine, tree)
    _evaluate(tree, machine, constants, row, block)
    return read(machine, block, result_slot(machine))[0]


@kernel
def learn(
    tree: Record,
    machine: Record,
    constants: np.ndarray,  # fits × (values, speeds) × constants
    moments: np.ndarray,  # fits × 3: sums of the gradients' outer products, by 1, age, age²
    typical: np.ndarray,  # the mean of those products
    scores: np.ndarray,
    serial: np.ndarray,  # fits × (LAST_ERROR, PRODUCTS, SQUARES)
    outstanding: np.ndarray,  # rows × fits × 1: the constants and last error that predicted each
    baseline: np.ndarray,  # the leader's constants when its errors were last in control
    statistics: np.ndarray,
    shortest: float,  # the least span of a fit that may lead
    inputs: np.ndarray,
    target: np.ndarray,
) -> np.ndarray:
    """Predict each row and then learn it. Returns the innovations: NaN for a missing input."""
    count = len(baseline)
    block, errors = np.empty((inputs.shape[1] + 2, BLOCK)), np.empty(len(target))
    gradient, system = np.empty(count), np.empty((2 * count + 1, 2 * count))
    predictions, last_errors = np.empty(len(SPANS)), np.empty(len(SPANS))
    load(machine, tree)
    for row in range(len(target)):
        errors[row] = math.nan
        used = outstanding[0] if len(outstanding) else constants
        if not _evaluate(tree, machine, used, inputs[row], block):
            continue
        _assign(predictions, read(machine, block, result_slot(machine)))
        for fit in range(len(SPANS)):
            last_errors[fit] = used[fit, 0, count] if len(outstanding) else serial[fit, LAST_ERROR]
        if len(outstanding):
            _enqueue(outstanding, constants, serial)
            _evaluate(tree, machine, constants, inputs[row], block)
        values, leader = read(machine, block, result_slot(machine)), int(statistics[LEADER])
        carried = autocorrelation(serial[leader]) * last_errors[leader]
        error = target[row] - predictions[leader] - carried
        variance = statistics[VARIANCE]
        errors[row] = error = error if math.isfinite(error) else math.inf
        _update_alarms(statistics, error * error / variance)
        if statistics[RUN_LENGTH] == 0:
            _assign(baseline, constants[leader, 0])
            statistics[BASELINE_VARIANCE] = variance
        weight = min(1.0, OUTLIER**2 * variance / (error * error))
        differentiate(machine, tree, block, False)
        if weight == 0.0 or not _gather(gradient, tree, machine, leader):
            continue
        for i in range(count):
            for j in range(count):
                typical[i, j] += (weight * gradient[i] * gradient[j] - typical[i, j]) / _NOISE_SPAN
        for fit in range(len(SPANS)):
            own = target[row] - values[fit]
            innovation = (
                target[row] - predictions[fit] - autocorrelation(serial[fit]) * last_errors[fit]
            )
            square = innovation * innovation
            _carry(serial[fit], last_errors[fit], innovation, OUTLIER * math.sqrt(variance))
            cap = _STRAY**2 * variance if weight == 1.0 else OUTLIER**2 * variance
            loss = square if square < cap else cap
            scores[fit] += loss - scores[fit] / _SCORE_SPAN
            strayed = not (square < _STRAY**2 * max(variance, error * error))
            if strayed or not _gather(gradient, tree, machine, fit):
                _assign(constants[fit, 0], constants[leader, 0])
                _assign(constants[fit, 1], constants[leader if fit >= LEVELS else 0, 1])
            else:
                _remember(moments[fit], SPANS[fit], gradient, weight)
                _solve(system, moments[fit], typical, fit, gradient)
                _move(constants[fit], system[-1], fit, weight * own)
        for fit in range(len(SPANS)):
            if SPANS[fit] >= shortest and scores[fit] < scores[int(statistics[LEADER])]:
                statistics[LEADER] = fit
    return errors


@bare_kernel
def autocorrelation(serial: np.ndarray) -> float:
    """Of one fit's errors, from the last that is known to the one predicted."""
    if not serial[PRODUCTS] > _WEAKEST * serial[SQUARES] > 0:
        return 0.0
    return min(serial[PRODUCTS] / serial[SQUARES], _STRONGEST)


@bare_kernel
def _enqueue(outstanding: np.ndarray, constants: np.ndarray, serial: np.ndarray) -> None:
    """Drop the oldest, and add what the fits now expect of the row at the horizon."""
    horizon, count = len(outstanding), constants.shape[2]
    for fit in range(len(SPANS)):
        for place in range(horizon - 1):
            _assign(outstanding[place, fit, 0], outstanding[place + 1, fit, 0])
        for i in range(count):
            outstanding[-1, fit, 0, i] = constants[fit, 0, i] + horizon * constants[fit, 1, i]
        outstanding[-1, fit, 0, count] = serial[fit, LAST_ERROR]


@bare_kernel
def _carry(serial: np.ndarray, last: float, innovation: float, limit: float) -> None:
    """An outlier is cut down to size, so that it does not spoil the next row too."""
    kept = innovation if abs(innovation) < limit else math.copysign(limit, innovation)
    error = autocorrelation(serial) * last + kept
    serial[PRODUCTS] += last * error - serial[PRODUCTS] / _SCORE_SPAN
    serial[SQUARES] += last * last - serial[SQUARES] / _SCORE_SPAN
    serial[LAST_ERROR] = error


@bare_kernel
def _evaluate(
    tree: Record, machine: Record, constants: np.ndarray, row: np.ndarray, block: np.ndarray
) -> bool:
    """Run one row, with each fit's constants in its lane. False if an input is missing."""
    index, complete = 0, True
    for lane in range(BLOCK):
        block[WEIGHT, lane] = 1.0
    for position in range(tree.length):
        if tree.head[position] == VARIABLE:
            column = int(tree.tail[position])
            complete &= math.isfinite(row[column])
            for lane in range(BLOCK):
                block[column, lane] = row[column]
        elif tree.head[position] == CONSTANT:
            for lane in range(BLOCK):
                machine.values[position, lane] = constants[min(lane, len(constants) - 1), 0, index]
            index += 1
    run(machine, tree, block)
    return complete


@bare_kernel
def _gather(gradient: np.ndarray, tree: Record, machine: Record, lane: int) -> bool:
    """One fit's gradient by its constants, and whether it is finite."""
    index, total = 0, 0.0
    for position in range(tree.length):
        if tree.head[position] == CONSTANT:
            gradient[index] = machine.adjoints[position, lane]
            total += gradient[index] ** 2
            index += 1
    return math.isfinite(total)


@bare_kernel
def _assign(out: np.ndarray, values: np.ndarray) -> None:
    for index in range(len(out)):
        out[index] = values[index]


@bare_kernel
def _update_alarms(statistics: np.ndarray, ratio: float) -> None:
    """Take in one squared error, in units of the variance."""
    for test in range(len(_RISES)):
        rise = _RISES[test]
        evidence = 0.5 * (min(ratio, _CAPS[test]) * (1 - 1 / rise) - math.log(rise))
        cusum = statistics[CUSUM + test] = max(0.0, statistics[CUSUM + test] + evidence)
        statistics[RUN_LENGTH + test] = (
            statistics[RUN_LENGTH + test] + 1 if cusum > _IN_CONTROL else 0
        )
    statistics[ROWS] = min(statistics[ROWS] + 1, _NOISE_SPAN)
    variance = statistics[VARIANCE] * (1 + (min(ratio, OUTLIER**2) - 1) / statistics[ROWS])
    statistics[VARIANCE] = max(variance, statistics[LEAST_VARIANCE])


@bare_kernel
def _remember(moments: np.ndarray, span: float, gradient: np.ndarray, weight: float) -> None:
    """Age every earlier row by one, and add the new one."""
    kept = 1 - 1 / span
    for i in range(len(gradient)):
        for j in range(i + 1):
            level, first, second = moments[0, i, j], moments[1, i, j], moments[2, i, j]
            moments[0, i, j] = kept * level + weight * gradient[i] * gradient[j]
            moments[1, i, j] = kept * (first + level)
            moments[2, i, j] = kept * (second + 2 * first + level)


@bare_kernel
def _solve(
    system: np.ndarray, moments: np.ndarray, typical: np.ndarray, fit: int, gradient: np.ndarray
) -> None:
    """The gain for a unit error, by Cholesky's method, into the last row of `system`."""
    count, gain = len(gradient), system[-1]
    size = count if fit < LEVELS else 2 * count
    for i in range(count):
        gain[i], gain[count + i] = gradient[i], 0.0
        for j in range(i + 1):
            damping = DAMPING * typical[i, j]
            system[i, j] = moments[0, i, j] + damping
            system[count + i, j] = system[count + j, i] = -moments[1, i, j]
            system[count + i, count + j] = moments[2, i, j] + damping * SPANS[fit] ** 2
    for i in range(size):
        least, pivot = 1e-13 * system[i, i], cholesky_row(system, i)
        # A constant that adds nothing stays as it is.
        system[i, i] = math.sqrt(pivot) if pivot > least else math.inf
    cholesky_solve(system, gain, size)


@bare_kernel
def _move(constants: np.ndarray, gain: np.ndarray, fit: int, error: float) -> None:
    """Correct the constants, and carry them on to the next row."""
    count = constants.shape[1]
    for i in range(count):
        if fit >= LEVELS:
            constants[1, i] += gain[count + i] * error
        constants[0, i] += gain[i] * error + constants[1, i]
