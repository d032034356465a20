"""Formulas that may explain the latest rows, and the contest among them.

A contender is judged as it would be used: it predicts each row before learning it. So a short
formula whose constants drift can beat a long one that only mimics the drift.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from paratope.data.observations import Observations
from paratope.fitting.descent import Accuracy
from paratope.fitting.exact_numbers import FITTED_NATS
from paratope.fitting.solver import Solver
from paratope.formula.expression import Expression, columns, constants, evaluate
from paratope.formula.template import Template
from paratope.likelihood.base import Likelihood
from paratope.likelihood.summaries import TINY, root_mean_square
from paratope.scoring.coincidences import unrelated_dimensions
from paratope.scoring.priors import form_nats
from paratope.streaming.forgetting import OUTLIER
from paratope.streaming.forms import form_of
from paratope.streaming.law import Law
from paratope.streaming.residuals import complexity_weight, has_pattern, small_sample_nats
from paratope.streaming.rows import Rows

RECALL_NATS = 2.0  # to name a form that is in memory
FINALISTS = 3
FAR_BETTER = 0.7  # times the noise: half the variance
_ANCHORING = 0.01  # the weight of the earlier rows, against that of rows in which inputs are held
_WEIGHINGS, _ACCURACY = 4, Accuracy(5, 1e-6)


@dataclass(frozen=True)
class Contender:
    expression: Expression
    nats: float  # to describe it
    is_unchanged: bool = False  # a remembered law, with its remembered constants


@dataclass(frozen=True)
class Replay:
    contender: Contender
    rows: Rows
    law: Law
    errors: np.ndarray

    @classmethod
    def on(cls, contender: Contender, rows: Rows) -> "Replay":
        return cls(contender, rows, *Law.through(contender.expression, rows))

    @property
    def nats(self) -> float:
        rows = self.rows
        weight = complexity_weight(self.errors, rows.noise(self.errors)) if rows.horizon else 1.0
        return weight * self.contender.nats + rows.nats(self.errors)

    @property
    def form(self) -> Expression:
        return form_of(self.contender.expression)

    @property
    def noise(self) -> float:
        """Of the later half, which the rows that raised an alarm are seldom part of."""
        return self.rows.noise(self.errors, after=len(self.errors) // 2)

    def despite_jitter(self) -> "Replay":
        """The better of this, and of the replay that takes held inputs to be truly still."""
        if (rows := self.rows.steadied(columns(self.contender.expression))) is None:
            return self
        return min(self, Replay.on(self.contender, rows), key=lambda replay: replay.nats)

    def leaves_a_pattern(self) -> bool:
        rows, used = self.rows, sorted(columns(self.contender.expression))
        noise = rows.noise(self.errors)
        return noise > rows.rounding and has_pattern(self.errors, rows.inputs, used, noise)


def refitted(expression: Expression, rows: Rows, is_known: bool = False) -> Contender:
    """The formula with constants fitted to these rows. A form that `is_known` costs little."""
    fitted, count = _fit(expression, rows), len(constants(expression))
    unexplained = min(rows.noise(rows.errors(fitted)) / rows.spread(rows.target), 1.0) ** 2
    if is_known:
        form = RECALL_NATS + count * FITTED_NATS
    else:
        dimensions = unrelated_dimensions(rows.inputs.shape[1] + 1)
        form = form_nats(fitted, dimensions, unexplained, must_be_law=False, rows=len(rows))
    # A constant is known to about one part in √(rows / unexplained), and those digits are sent.
    digits = count * (math.log(len(rows)) - math.log(max(unexplained, TINY))) / 2
    return Contender(fitted, form + digits + small_sample_nats(count, len(rows)))


def best_of(holder: Replay, contenders: Iterable[Contender], margin: float) -> Replay:
    """The holder, unless a contender beats it by `margin` nats."""
    replays = [Replay.on(contender, holder.rows) for contender in contenders]
    if holder.rows.held:
        # Many a formula fits inputs that stand still, so being shorter is no merit here.
        bar = FAR_BETTER * holder.despite_jitter().noise
        replays = [
            each
            for each in replays
            if each.form == holder.form or (columns(each.contender.expression) and each.noise < bar)
        ]
    best = min(replays, key=lambda replay: replay.nats, default=holder)
    return best if best.nats < holder.nats - margin else holder


def _fit(expression: Expression, rows: Rows) -> Expression:
    """Least squares, with the rows weighed anew a few times so that outliers drop out."""
    template = Template(expression)
    for _ in range(_WEIGHINGS):
        errors = np.abs(rows.errors(template.expression))
        kept, threshold = np.isfinite(errors), OUTLIER * rows.noise(errors)
        if not 0 < len(template.labels) <= kept.sum():
            break
        inputs, target = rows.inputs[kept], rows.target[kept]
        scales = threshold / np.maximum(errors[kept], threshold)
        if rows.held:  # The formula stays as it was, wherever these rows do not say otherwise.
            anchors = evaluate(expression, rows.exercised)
            usable = np.isfinite(anchors)
            scale = math.sqrt(_ANCHORING * len(target) / len(anchors))
            inputs, target = np.r_[inputs, rows.exercised[usable]], np.r_[target, anchors[usable]]
            scales = np.r_[scales, np.full(usable.sum(), scale)]
        solver = Solver(Observations(inputs, target).with_scales(scales), Likelihood())
        start, end = template.expression, solver.minimise(template.expression, _ACCURACY)
        template = Template(end or start)
        before, after = (root_mean_square(solver.residuals(e)) for e in (start, end or start))
        if after > 0.99 * before:
            break
    return template.expression
