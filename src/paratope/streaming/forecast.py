"""From the formula's value to a prediction, for the next row or for one long after the last target.

Where errors persist, the next row's is much like the last one. Later that help has faded, and
where the formula is only an approximation, its mean with a plane holds up better than either.
That is known only where the latest rows lie, so elsewhere the formula stands alone.
"""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from paratope.formula.expression import Expression, evaluate
from paratope.streaming.forgetting import OUTLIER
from paratope.streaming.intervals import RecentErrors
from paratope.streaming.law import Law
from paratope.streaming.plane import Plane
from paratope.streaming.residuals import winsorised
from paratope.streaming.rows import Rows
from paratope.streaming.support import Support
from paratope.streaming.window import Window

_REFIT_ROWS, _BACKTEST_ROWS = 16, 128
_LEAST_PERSISTENCE = 0.8  # from row to row, of what the last target says
# Inputs that have moved by more squared steps than usual show that time has passed.
_USUAL_STEPS, _ROWS_PER_STEP = 1.5, 2.0
_PRIOR = 1.0  # about one backtest's evidence, for even shares of the formula and the plane
_KEPT_EVIDENCE, _MOST_EVIDENCE = 0.85, 4.0  # of the earlier backtests; of a single one
_PERSISTENT = 0.3  # an autocorrelation that is three standard errors from 0
_OUTDATED = 1.5  # times the formula's noise: such a plane is one of the law before
_LARGEST_LEAD = 4.0  # times its root mean square on the latest rows
_WIDEST_RATIO = 1e6  # of two errors, so that its square stays finite
_LEAST_SHARE = 0.15  # A smaller one for the plane is chance.


@dataclass(frozen=True)
class Backtest:
    """The formula and the plane as they stood, to be tried on the rows that came after."""

    start: int
    expression: Expression
    noise: float
    plane: Plane | None


@dataclass
class Forecast:
    plane: Plane | None = None
    support: Support | None = None  # of its lead over the formula
    backtest: Backtest | None = None
    # The regression of the formula's errors on the plane's lead over it.
    products: float = 0.0
    squares: float = 0.0
    last_inputs: np.ndarray = field(default_factory=lambda: np.empty(0))
    steps: np.ndarray = field(default_factory=lambda: np.empty(0))  # of each input, row to row
    waited: int = 0  # rows since the last that was learned
    usual_wait: float = 0.0
    next_errors: RecentErrors = field(default_factory=RecentErrors)
    later_errors: RecentErrors = field(default_factory=RecentErrors)

    def predict(self, law: Law, value: float, inputs: np.ndarray) -> float:
        """`value` is the formula's."""
        carried = law.carried_error
        if not (carried or self.plane):
            return value
        nearness = self._nearness(law, inputs)
        lead = 0.0
        if self.plane and self.support:
            lead = self.support.limited(float(self.plane(inputs)) - value, inputs)
        moved = value + nearness * carried + (1 - nearness) * self.plane_share * lead
        return moved if math.isfinite(moved) else value

    def half_width(self, law: Law, predicted: float, inputs: np.ndarray, level: float) -> float:
        near = self.next_errors.quantile(predicted, level)
        if self.later_errors.count:
            far = self.later_errors.quantile(predicted, level)
        else:
            far = near * law.formula_noise / law.noise
        nearness = self._nearness(law, inputs)
        reach = math.hypot(nearness * near, math.sqrt(1 - nearness**2) * max(near, far))
        return reach * law.noise * math.sqrt(1 + law.leverage(inputs))

    def learn(self, law: Law, window: Window, regime_start: int) -> None:
        """After the law and the window have taken in a row."""
        self.last_inputs, self.waited = window.latest_inputs(), 0
        now = window.count
        if now % _REFIT_ROWS and not (self.plane and now - regime_start < _REFIT_ROWS):
            return
        test = self.backtest
        is_due = test is None or now - test.start >= min(_BACKTEST_ROWS, test.start)
        if not (is_due or self.plane):
            return
        rows = replace(window.since(0), horizon=law.horizon)
        plane = Plane.through(rows)
        if is_due:
            if test and test.start >= regime_start:
                self._judge(test, window.since(test.start))
            self.backtest = Backtest(now, law.expression, law.noise, plane)
            self.steps, self.usual_wait = rows.steps(), window.usual_wait()
        self.adopt(plane if self.plane_share else None, law, window, regime_start)

    def adopt(self, plane: Plane | None, law: Law, window: Window, regime_start: int) -> None:
        """Use this plane from now on, if and where the latest rows bear it out."""
        self.support = None
        if plane:
            latest = window.since(max(regime_start, window.count - _BACKTEST_ROWS))
            self.support = _support(plane, law, latest)
        self.plane = plane if self.support else None

    def forget_columns(self) -> None:
        """After some columns have taken on another meaning."""
        self.plane = self.support = self.backtest = None
        self.steps = np.empty(0)

    @property
    def plane_share(self) -> float:
        share = (self.products + _PRIOR / 2) / (self.squares + _PRIOR)
        return min(share, 1.0) if share > _LEAST_SHARE else 0.0

    def _nearness(self, law: Law, inputs: np.ndarray) -> float:
        """1 for the row right after the last one learned, and toward 0 for later ones.

        Rows without a target may never be shown to the stream, so the inputs are a clock too.
        """
        width = len(self.steps)
        with np.errstate(all="ignore"):
            moves = (inputs[:width] - self.last_inputs[:width]) / self.steps
        moves = np.minimum(np.abs(moves[np.isfinite(moves)]), 1e6)
        by_inputs = _ROWS_PER_STEP * (float(moves @ moves) / max(len(moves), 1) - _USUAL_STEPS)
        by_rows = (self.waited - self.usual_wait) / (self.usual_wait + 1)
        return max(law.autocorrelation, _LEAST_PERSISTENCE) ** max(by_inputs, by_rows, 0.0)

    @np.errstate(all="ignore")
    def _judge(self, test: Backtest, rows: Rows) -> None:
        if not rows.cover(test.expression):
            return
        predicted = evaluate(test.expression, rows.inputs)
        if test.plane:
            second = test.plane(rows.inputs)
            noises = [rows.noise(rows.target - each) for each in (predicted, second)]
            limit = OUTLIER * max(noises)
            unit = max(min(noises), limit / _WIDEST_RATIO)
            own, other = (
                np.clip(np.nan_to_num(rows.target - each, nan=limit), -limit, limit) / unit
                for each in (predicted, second)
            )
            if self.plane:
                predicted = predicted + self.plane_share * (second - predicted)
            leads = own - other
            squares = float(np.mean(leads**2))
            weight = min(1.0, _MOST_EVIDENCE / max(squares, 1e-300)) * len(rows) / _BACKTEST_ROWS
            products = float(np.mean(own * leads))
            self.products = _KEPT_EVIDENCE * self.products + weight * products
            self.squares = _KEPT_EVIDENCE * self.squares + weight * squares
        for value, target in zip(predicted.tolist(), rows.target.tolist(), strict=True):
            self.later_errors.add(value, abs(target - value) / test.noise)


@np.errstate(all="ignore")
def _support(plane: Plane, law: Law, rows: Rows) -> Support | None:
    """None unless the formula's errors run on from row to row: else it is all there is to know."""
    errors, own = rows.errors(law.expression), rows.target - plane(rows.inputs)
    noise = rows.noise(errors)
    if law.is_exact or rows.noise(own) > _OUTDATED * noise:
        return None
    sizes = winsorised(errors, noise)
    fits = (np.abs(own) <= OUTLIER * _OUTDATED * noise) & np.isfinite(errors)
    if not (sizes[1:] @ sizes[:-1] > _PERSISTENT * (sizes @ sizes) and fits.any() and rows.known):
        return None
    largest = _LARGEST_LEAD * float(np.sqrt(np.mean((errors - own)[fits] ** 2)))
    return Support.of(rows.inputs[fits], sorted(rows.known), largest)
