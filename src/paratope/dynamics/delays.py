"""Inputs that act late, as in u(t - delay).

A delayed input jumps between the rows, so the integrator gets a row wherever it does. The lanes
share their steps, and a lane whose delay is nudged could not jump at a time of its own. So each
delay has three columns: the input as it is delayed, the same delayed by a nudge more, and the delay
beyond which a lane reads the second.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from paratope.dynamics.series import cubics_at
from paratope.formula.expression import Call, Constant, Expression, Parameter, Variable, call

DELAYED = "delayed"  # the operator of an input and its delay
DELAY_NUDGE = 1e-4  # of the time between two rows, which far later times must still resolve
COLUMNS_PER_DELAY = 3


class DelayedInput(NamedTuple):
    column: int
    time: Constant | Parameter

    @classmethod
    def of(cls, node: Expression) -> "DelayedInput | None":
        match node:
            case Call("delayed", (Variable(column), Constant() | Parameter() as time)):
                return cls(column, time)
        return None

    @property
    def node(self) -> Expression:
        return call(DELAYED, Variable(self.column), self.time)


def lane_of(first: int, time: Expression) -> Expression:
    """A delayed input as the integrator reads it, from its columns and the lane's own delay."""
    return call("where", call("-", time, Variable(first + 2)), Variable(first + 1), Variable(first))


class Drive(NamedTuple):
    times: np.ndarray
    cubics: np.ndarray  # rows × columns × 4
    rows: np.ndarray  # the place of each row that there was before


def delayed(
    times: np.ndarray, cubics: np.ndarray, delays: Sequence[tuple[int, float]], nudge: float
) -> Drive:
    """One run's inputs, and after them the columns of each (input, delay).

    Before the first row, an input is as in that row.
    """
    jumps = []  # the times at which each delayed input changes its cubic
    for at, delay in delays:
        if cubics[:, at, 1:].any():
            jumps.append(times + delay)
        else:
            steps = times[1:][np.diff(cubics[:, at, 0]) != 0]
            jumps += [steps + delay, steps + (delay + nudge)]
    inner = np.setdiff1d(np.concatenate(jumps), times)
    inner = inner[inner < times[-1]]
    grid = np.insert(times, np.searchsorted(times, inner), inner)
    columns = [cubics_at(times, cubics, grid)]
    for at, delay in delays:
        own = np.concatenate([cubics[:1, at : at + 1] * [1, 0, 0, 0], cubics[:, at : at + 1]])
        late = cubics_at(np.r_[times[0], times + delay], own, grid)
        if own[:, :, 1:].any():  # A smooth one is moved along its derivative.
            later = late - nudge * np.roll(late, -1, axis=2) * [1, 2, 3, 0]
        else:
            later = cubics_at(np.r_[times[0], times + (delay + nudge)], own, grid)
        columns += [late, later, np.tile([delay + nudge / 2, 0, 0, 0], (len(grid), 1, 1))]
    return Drive(grid, np.hstack(columns), np.arange(len(times)) + np.searchsorted(inner, times))
