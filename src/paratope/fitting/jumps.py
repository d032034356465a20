"""Constants that place a jump, as in `step(t - t0)`. With no derivative, they are scanned."""

import math
from collections.abc import Callable

import numpy as np

from paratope.formula.expression import (
    UNBOUNDED,
    DefinedFunction,
    Expression,
    operator_of,
    operators,
)
from paratope.formula.operators import Shape

_STEPS = 0.7 ** np.arange(60)  # of a constant's size
_FINER = 50  # The ends of a gap are found so much more closely than the gap itself.
JUMP_ROUNDS = 4  # of scanning, and fitting the other constants


def has_jumps(formula: Expression) -> bool:
    return any(
        has_jumps(name.body)
        if isinstance(name, DefinedFunction)
        else operator_of(name).shape == Shape.JUMP
        for name in operators(formula)
    )


def scanned(
    cost: Callable[[np.ndarray], float],
    values: np.ndarray,
    index: int,
    bounds: tuple[float, float] = UNBOUNDED,
) -> np.ndarray:
    """With one constant at the shortest decimal in the middle of its best gap between rows."""

    def cost_at(value: float) -> float:
        if not bounds[0] <= value <= bounds[1]:
            return math.inf
        return cost(np.where(np.arange(len(values)) == index, value, values))

    best, least = float(values[index]), cost(values)
    size = abs(best) or 1.0
    for step in size * _STEPS:
        costs = {trial: cost_at(trial) for trial in (best - step, best + step)}
        if step < size and set(costs.values()) == {least}:
            break  # Both lie in its gap between rows, as shorter steps would.
        for trial, trial_cost in costs.items():
            if trial_cost < least:
                best, least = trial, trial_cost
    low = high = best
    reaches = size * _STEPS[size * _STEPS >= step / _FINER]
    for step in reaches[::2]:
        if cost_at(low - step) <= least:
            low -= step
        if cost_at(high + step) <= least:
            high += step
    decimals = (float(f"{(low + high) / 2:.{digits}g}") for digits in range(1, 18))
    shortest = next((each for each in decimals if cost_at(each) <= least), best)
    return np.where(np.arange(len(values)) == index, shortest, values)
