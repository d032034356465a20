"""Constants that place a jump, as in `step(t - t0)`. They have no slope, so they are scanned."""

from collections.abc import Callable

import numpy as np

from paratope.formula.expression import Expression, operator_of, operators, written_out
from paratope.formula.operators import Shape

_STEPS = 0.7 ** np.arange(60)  # of a constant's size


def has_jumps(formula: Expression) -> bool:
    return any(operator_of(name).shape == Shape.JUMP for name in operators(written_out(formula)))


def scanned(cost: Callable[[np.ndarray], float], values: np.ndarray, index: int) -> np.ndarray:
    """With one constant at the shortest decimal in the middle of its best gap between rows."""

    def cost_at(value: float) -> float:
        return cost(np.where(np.arange(len(values)) == index, value, values))

    best, least = float(values[index]), cost(values)
    size = abs(best) or 1.0
    for step in size * _STEPS:
        for trial in (best - step, best + step):
            if (trial_cost := cost_at(trial)) < least:
                best, least = trial, trial_cost
    low = high = best
    for step in size * _STEPS[::2]:
        low -= step * (cost_at(low - step) <= least)
        high += step * (cost_at(high + step) <= least)
    decimals = (float(f"{(low + high) / 2:.{digits}g}") for digits in range(1, 18))
    shortest = next((each for each in decimals if cost_at(each) <= least), best)
    return np.where(np.arange(len(values)) == index, shortest, values)
