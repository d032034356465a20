"""One fit for shared constants and level constants, under any noise family, with its evidence.

A level constant's values may be *pooled*: taken as draws from one Gaussian, whose width the rows
decide (MacKay 1992). Then a level of few rows leans on the others, and the evidence says whether
the constant varies at all.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from paratope.data.observations import Observations
from paratope.formula.expression import UNBOUNDED, Call, Expression, nodes
from paratope.formula.levels import label_of
from paratope.guided.normal_equations import Posterior
from paratope.guided.unknowns import Levels, Unknowns
from paratope.stats.noise import Noise
from paratope.stats.summaries import root_mean_square

MOST_CROSSED = 400  # values of level constants, beside those of the category that has the most
_VARYING_NATS = 3.0  # to say that a constant varies, and by how much
_WIDTH_ROUNDS, _SETTLED_WIDTH = 4, 0.3
_FIRST_WIDTH = 3.0  # in standard deviations of the starting values, which may be shrunk already
_ATTEMPTS = 8
_NEAR_AN_EDGE = 0.1  # the share of the rows in which a start may have no value
_SCATTERS = np.geomspace(0.003, 1.0, 10)  # of the logarithms of its constants


class Accuracy(NamedTuple):
    iterations: int
    nats: float  # A step that would gain less is not taken.


AS_IT_STANDS = Accuracy(0, 0.0)
QUICK, FINE, EXACT = Accuracy(20, 0.03), Accuracy(80, 1e-4), Accuracy(500, 1e-13)


@dataclass(frozen=True)
class JointFit:
    expression: Expression
    predicted: np.ndarray
    nats: float  # minus the log of the likelihood, averaged over the constants
    is_exact: bool
    freedom: float  # the rows, less the constants as far as the rows decide them
    leverage: np.ndarray
    # A row for each shared constant, and then for each value of each level constant that has rows.
    spread: np.ndarray
    determined: np.ndarray
    distinctness: dict[str, float]  # of each pooled constant's levels, from 0 to 1
    has_converged: bool


@dataclass
class _State:
    unknowns: Unknowns
    values: np.ndarray
    widths: np.ndarray  # of the pooled constants
    freedom: float
    has_converged: bool = False


class JointFitter:
    def __init__(
        self,
        data: Observations,
        noise: Noise,
        least: float,
        pools: bool = True,
        bounds: Mapping[str, tuple[float, float]] | None = None,
    ) -> None:
        """Residuals below `least` are rounding."""
        self.data, self.noise, self.least, self._pools = data, noise, least, pools
        self._bounds, self._stretch = bounds or {}, noise.stretch_nats(data)
        self.levels = {
            at: Levels(*np.unique(category.places(data.inputs[:, at]), return_inverse=True))
            for at, category in data.categories_by_column.items()
        }

    def __call__(self, expression: Expression, accuracy: Accuracy = QUICK) -> JointFit | None:
        """None if the formula is undefined on some row, or has too many values to fit."""
        unknowns, rows = Unknowns(expression, self.levels, self._pools), len(self.data.target)
        values = unknowns.start
        if len(unknowns.shared) - len(unknowns.labels) - len(unknowns.means) > MOST_CROSSED:
            return None
        with np.errstate(all="ignore"):
            widths = [_FIRST_WIDTH * root_mean_square(each) for each in unknowns.deviations(values)]
            state = _State(unknowns, values, np.array(widths), max(rows - unknowns.count, rows / 5))
            if not self._has_values(state, may_move=accuracy.iterations > 0):
                return None
            try:
                return self._fitted(state, accuracy)
            except np.linalg.LinAlgError:  # Its slopes have overflowed.
                return None

    def _has_values(self, state: _State, may_move: bool) -> bool:
        """A start that lies just past an edge, such as that of a root, is moved to one nearby."""
        undefined = np.mean(~np.isfinite(self._residuals(state, state.values)))
        if not (may_move and 0 < undefined < _NEAR_AN_EDGE):
            return not undefined
        random, limits = np.random.default_rng(0), self._limits(state.unknowns)
        for scatter in _SCATTERS:
            steps = scatter * random.normal(size=len(state.values))
            for values in (state.values * np.exp([steps, -steps])).clip(*limits):
                if np.isfinite(self._residuals(state, values)).all():
                    state.values = values
                    return True
        return False

    def _fitted(self, state: _State, accuracy: Accuracy) -> JointFit | None:
        unknowns, rows = state.unknowns, len(self.data.target)
        for rounds_left in reversed(range(_WIDTH_ROUNDS)):
            state.widths = np.maximum(state.widths, 1e-12 * np.abs(state.values[unknowns.means]))
            state.widths = np.maximum(state.widths, 1e-150)
            self._descend(state, accuracy)
            predicted, posterior = self._posterior(state)
            state.freedom = max(rows - posterior.leverage[:rows].sum(), 0.5)
            # A value is decided by the rows as far as it is not decided by its prior.
            ends = rows + np.cumsum([0, *map(len, unknowns.spans[: len(state.widths)])])
            decided = np.diff(ends) - np.diff(np.r_[0, posterior.leverage.cumsum()][ends])
            squares = np.array([each @ each for each in unknowns.deviations(state.values)])
            widths = np.sqrt(squares / np.maximum(decided, 1e-6))
            if not (rounds_left and (np.abs(np.log(widths / state.widths)) > _SETTLED_WIDTH).any()):
                break
            state.widths = widths
        residuals = self.noise.residuals(self.data, predicted)
        nats = self._misfit(residuals, state.freedom) + posterior.nats
        nats += float(np.sum(squares / state.widths**2) / 2)
        for at, each in enumerate(unknowns.varying[: len(widths)]):
            nats += _VARYING_NATS + math.log(len(self.levels))
            if unknowns.spans[at][0] in unknowns.own[0]:
                nats += len(self.levels[each.column].present) * math.log(state.widths[at])
        if not math.isfinite(nats):
            return None
        shares = decided / np.maximum(np.diff(ends) - 1, 1)
        return JointFit(
            unknowns.with_values(state.values),
            predicted,
            nats,
            root_mean_square(residuals) <= self.least and unknowns.count < rows,
            state.freedom,
            posterior.leverage[:rows],
            unknowns.joined(posterior.spread)[: unknowns.count],
            unknowns.joined(posterior.determined)[: unknowns.count],
            {each.label: share for each, share in zip(unknowns.varying, shares, strict=False)},
            state.has_converged,
        )

    def _residuals(self, state: _State, values: np.ndarray) -> np.ndarray:
        unknowns = state.unknowns
        predicted = unknowns.tape.forward(self.data.inputs, unknowns.constants(values))[0]
        return self.noise.residuals(self.data, predicted)

    def _linearised(self, state: _State) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        tape = state.unknowns.tape
        values = tape.forward(self.data.inputs, state.unknowns.constants(state.values))
        return values[0], tape.by_constant(tape.backward(values))

    def _widened(self, size: float, freedom: float) -> float:
        """The size of the noise, from that of the residuals."""
        if self.noise.has_known_size:
            return math.sqrt(self.noise.rows_per_draw)
        size = max(size, self.least, 1e-300) * math.sqrt(len(self.data.target) / freedom)
        return math.sqrt(self.noise.rows_per_draw) * (
            max(size, 1.0) if self.data.has_error_bars else size
        )

    def step(self, predicted: np.ndarray, freedom: float) -> tuple[np.ndarray, ...]:
        """In units of the noise: the scales of the residuals, and of the slopes, and the gaps that
        a step should close."""
        residuals = self.noise.residuals(self.data, predicted)
        discounts = self.noise.discounts(residuals)
        shares = discounts / self._widened(self.noise.temperature(residuals * discounts), freedom)
        scales, gaps = self.noise.step(self.data, predicted)
        return shares, scales * shares, gaps * shares

    def _descend(self, state: _State, accuracy: Accuracy) -> None:
        """Levenberg-Marquardt, with the rows reweighted at each step."""
        unknowns, damping, (low, high) = state.unknowns, 0.0, self._limits(state.unknowns)
        state.has_converged = True
        for _ in range(accuracy.iterations * bool(len(state.values))):
            predicted, slopes = self._linearised(state)
            shares, scales, gaps = self.step(predicted, state.freedom)
            slopes = {label: slope * scales for label, slope in slopes.items()}
            if self._bounds:
                _hold_at_bounds(state, slopes, gaps, low, high)
            equations = unknowns.equations(slopes, gaps, state.values, state.widths)
            before = self._cost(state, state.values, shares)
            for attempt in range(_ATTEMPTS):
                solution, gain = equations.step(damping)
                if not gain > 2 * accuracy.nats and (attempt or not damping):
                    return
                step = unknowns.joined(solution)
                trial = (state.values + step).clip(low, high)
                if (after := self._cost(state, trial, shares)) < before:
                    break
                damping = max(10 * damping, 1e-5 * 3**attempt)
            else:
                return
            # Reweighting for a kinked loss takes steps that are too short.
            while before - after > 1.3 * gain and self.noise.is_reweighted:
                step, gain = 2 * step, 1.5 * gain
                further = (state.values + step).clip(low, high)
                if not (cost := self._cost(state, further, shares)) < after:
                    break
                trial, after = further, cost
            state.values, damping = trial, damping / 10 * (damping > 1e-7)
        state.has_converged = not len(state.values)

    def _cost(self, state: _State, values: np.ndarray, shares: np.ndarray) -> float:
        residuals = self._residuals(state, values) * shares
        pairs = zip(state.unknowns.deviations(values), state.widths, strict=True)
        return float(residuals @ residuals + sum(np.sum((d / w) ** 2) for d, w in pairs))

    def _limits(self, unknowns: Unknowns) -> np.ndarray:
        limits = np.tile(UNBOUNDED, (len(unknowns.start), 1))
        for label in self._bounds:
            limits[unknowns.places(label)] = self._bounds[label]
        return limits.T

    def _posterior(self, state: _State) -> tuple[np.ndarray, Posterior]:
        unknowns, (predicted, slopes) = state.unknowns, self._linearised(state)
        size = self.noise.effective_size(self.noise.residuals(self.data, predicted))
        scales = self.noise.scales(self.data, predicted) / self._widened(size, state.freedom)
        slopes = {label: slope * scales for label, slope in slopes.items()}
        equations = unknowns.equations(slopes, 0 * scales, state.values, state.widths)
        # A constant's digits are given within its own size, or within 1 if it is an exponent.
        widths, is_pooled = np.abs(state.values), np.zeros(len(state.values), bool)
        powers = {*map(label_of, _exponents(unknowns.expression))}
        for at, label in enumerate(unknowns.labels):
            widths[at] = max(widths[at], label in powers)
        for span, mean, width in zip(unknowns.spans, unknowns.means, state.widths, strict=False):
            widths[span], is_pooled[span], widths[mean] = (
                width,
                True,
                math.hypot(widths[mean], width),
            )
        return predicted, equations.posterior(widths[unknowns.shared], is_pooled[unknowns.shared])

    def _misfit(self, residuals: np.ndarray, freedom: float) -> float:
        nats, rows = self.noise.nats(residuals, self.least), len(residuals)
        if not self.noise.has_known_size:  # The constants have taken up some of the noise.
            nats += rows * math.log(rows / freedom) / 2 - (rows - freedom) / 2
        return (nats + self._stretch) / self.noise.rows_per_draw


def _exponents(expression: Expression) -> Iterator[Expression]:
    calls = (node for node in nodes(expression) if isinstance(node, Call))
    return (node.operands[1] for node in calls if node.operator == "**")


def _hold_at_bounds(
    state: _State,
    slopes: dict[str, np.ndarray],
    gaps: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
) -> None:
    """Take the slopes from each value that the rows press against its bound."""
    for label, slope in slopes.items():
        places = np.broadcast_to(state.unknowns.places(label), len(gaps))
        pulls = np.bincount(places, slope * gaps, len(low))
        is_held = np.where(pulls < 0, state.values <= low, state.values >= high)
        slopes[label] = np.where(is_held[places], 0.0, slope)
