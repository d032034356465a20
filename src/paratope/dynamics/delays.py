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
    shifted, further = [], []
    for at, delay in delays:
        own = cubics[:, at : at + 1]
        before = np.zeros_like(own[:1])
        before[0, 0, 0] = own[0, 0, 0]
        is_held = not own[:, :, 1:].any()
        knots = times[1:][np.diff(own[:, 0, 0]) != 0] if is_held else times
        further += [knots + delay, knots + (delay + nudge)] if is_held else [knots + delay]
        for lag in (delay, delay + nudge):
            shifted.append((np.r_[times[0], times + lag], np.concatenate([before, own])))
        shifted.append((times[:1], np.array([[[delay + nudge / 2, 0, 0, 0]]])))
    inner = np.setdiff1d(np.concatenate(further), times)
    inner = inner[inner < times[-1]]
    grid = np.insert(times, np.searchsorted(times, inner), inner)
    columns = [cubics_at(*each, grid) for each in ((times, cubics), *shifted)]
    return Drive(grid, np.hstack(columns), np.arange(len(times)) + np.searchsorted(inner, times))
