"""Constants as a person would give them: exact where the data says so, and else to few digits.

Both decisions use the Gaussian that a fit leaves on its constants. Fixing one moves the others
along their correlations, so nothing needs refitting in between.
"""

import math
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np

from paratope.formula import numbers
from paratope.likelihood.summaries import finite, row_lengths

FITTED_NATS = 2.2  # to give a fitted constant's sign and order of magnitude
EXPONENT_NATS = 0.7  # An exponent's order of magnitude is known.
# An exact number must be e**margin times as likely as a coincidence. Measured factors abound.
_EXPONENT_MARGIN, _MARGIN = 2.5, 3.5
_IRRATIONAL_MARGIN = 6.0  # Multiples of π and roots lie so thick that one is always near.


@dataclass
class Gaussian:
    values: np.ndarray
    root: np.ndarray  # values × directions; the covariance is root rootᵀ

    @classmethod
    def of(cls, values: np.ndarray, covariance: np.ndarray) -> "Gaussian":
        """By way of the correlations, as the values may be of any sizes."""
        deviations = np.sqrt(np.diag(covariance).clip(0))
        with np.errstate(all="ignore"):
            squares, axes = np.linalg.eigh(finite(covariance / deviations / deviations[:, None]))
        return cls(values, deviations[:, None] * axes * np.sqrt(squares.clip(0)))

    def deviations(self) -> np.ndarray:
        """Standard errors, never finer than float64 can tell."""
        return np.maximum(row_lengths(self.root), 4e-16 * np.abs(self.values) + 1e-300)

    def fix(self, index: int, value: float) -> None:
        """Condition on one value."""
        self.values = self.values.copy()
        if 0 < (deviation := math.hypot(*self.root[index])) < math.inf:
            direction = self.root[index] / deviation
            moves = self.root @ direction
            self.values += moves * ((value - self.values[index]) / deviation)
            self.root = self.root - np.outer(moves, direction)
            self.root[index] = 0.0
        self.values[index] = value


def exact_nats(value: float) -> float:
    """The length of an exact number's description: minus the log of how often laws hold it."""
    spelling = numbers.spell(abs(value)) if value else None
    if spelling is None:
        return 1.0 if value == 0 else 12.0
    fraction, pi_power, rooted = spelling
    top, bottom = fraction.as_integer_ratio()
    nats = 1.5 + 1.6 * math.log(top * bottom) + (top > 1 and bottom > 1)
    return nats + 2.5 * abs(pi_power) + 4.0 * rooted


@cache
def _exact_numbers(for_exponent: bool) -> tuple[np.ndarray, np.ndarray]:
    """Candidates, and the nats that each must save. A short decimal, such as 2.5, stays one."""
    values = {float(n) for n in range(1, 101)} | {0.5, 0.25, 0.125}
    values |= {top / bottom for bottom in (3, 6, 7, 9) for top in range(1, 3 * bottom + 2)}
    irrationals: set[float] = set()
    if for_exponent:
        values |= {top / 4 for top in range(1, 12)} | {top / 2 for top in range(1, 20)}
    else:
        small = (1, 2, 3, 4, 6, 8, 16, 32)
        plain = {top / bottom for top in (*small, 5) for bottom in (*small, 5, 20)}
        irrationals |= {value * math.pi**power for value in plain for power in (-3, -2, -1, 1, 2)}
        irrationals |= {math.sqrt(value) for value in (2, 1 / 2, 3, 1 / 3, math.tau, 1 / math.tau)}
    margins = dict.fromkeys(sorted(values), _EXPONENT_MARGIN if for_exponent else _MARGIN)
    margins |= dict.fromkeys(sorted(irrationals), _IRRATIONAL_MARGIN)
    return np.array(list(margins)), np.array([exact_nats(v) + m for v, m in margins.items()])


def _best_exact(value: float, deviation: float, for_exponent: bool) -> tuple[float, float]:
    """The likeliest exact number, and how many nats it would save beyond the margin."""
    if abs(value) < 1.5 * deviation:
        return 0.0, 10.0 - abs(value) / deviation
    values, nats = _exact_numbers(for_exponent)
    if 100 < abs(value) < 1e5:
        values = np.array([float(round(abs(value)))])
        nats = np.array([exact_nats(values[0]) + _MARGIN])
    lengths = nats + 0.5 * np.minimum(np.abs(values - abs(value)) / deviation, 1e9) ** 2
    best = int(np.argmin(lengths))
    saving = FITTED_NATS + math.log(abs(value) / deviation) - lengths[best]
    if abs(values[best] - abs(value)) > 3.3 * deviation:
        saving = -math.inf
    return math.copysign(values[best], value), saving


def snap(
    estimate: Gaussian,
    places: Collection[int],
    exponents: Collection[int],
    allows: Callable[[dict[int, float]], bool] = lambda exact: True,
) -> dict[int, float]:
    """The exact number for each of these places that the rows cannot tell from a far likelier one.

    The other values of the `estimate` move with them.
    """
    exact: dict[int, float] = {}
    undecided = set(places)
    while undecided:
        values, deviations = estimate.values, estimate.deviations()
        offers = {i: _best_exact(values[i], deviations[i], i in exponents) for i in undecided}
        index = max(offers, key=lambda i: offers[i][1])
        value, saving = offers[index]
        if not saving > 0 or (value == 0 and len(values) == 1):
            break
        undecided.remove(index)
        if allows(exact | {index: value}):
            exact[index] = value
            estimate.fix(index, value)
    return exact


def rounded(estimate: Gaussian, tolerance: float, shared: int | None = None) -> np.ndarray:
    """Each value to the fewest digits that move it by less than `tolerance` standard errors.

    Only the first, `shared` ones move the others. The rest are of levels, and may be thousands.
    """
    count = len(estimate.values) if shared is None else shared
    undecided = set(range(count))
    while undecided:
        values, room = estimate.values.tolist(), (tolerance * estimate.deviations()).tolist()
        (_, value), index = min((_shortest(values[i], room[i]), i) for i in undecided)
        undecided.remove(index)
        estimate.fix(index, value)
    rest = map(_shortest, estimate.values[count:], tolerance * estimate.deviations()[count:])
    return np.array([*estimate.values[:count], *(value for _, value in rest)])


def shortened(values: np.ndarray, fewest: int) -> Iterator[np.ndarray]:
    """The values cut to the `fewest` digits, then to one more, and so on while that changes any."""
    for digits in range(fewest, 17):
        cut = np.array([float(f"{value:.{digits}g}") for value in values])
        if (cut == values).all():
            return
        yield cut


def _shortest(value: float, room: float) -> tuple[int, float]:
    """The number within `room` that has the fewest digits, and how many those are."""
    options = ((digits, float(f"{value:.{digits}g}")) for digits in range(1, 18))
    return next((pair for pair in options if abs(pair[1] - value) <= room), (18, value))
