"""From an antibody to a formula fit to print, with the length of its description."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from paratope.choice.description import formula_nats
from paratope.choice.exact_numbers import Estimate, rounded, shortened, snap
from paratope.choice.fitting import CompiledFitter, Fitted
from paratope.choice.held_out import held_out_nats
from paratope.choice.spikes import spike_nats
from paratope.engine.evidence import FLOOR, Evidence
from paratope.engine.intervals import HANDICAP
from paratope.engine.rules import most_constants
from paratope.formula.expression import (
    Call,
    Expression,
    call,
    columns,
    constants,
    evaluate,
    nodes,
    size,
    with_constants,
)
from paratope.formula.tidying import tidy
from paratope.stats.losses import ROBUST
from paratope.task.settings import Loss, Settings
from paratope.task.task import Candidate

_DIMENSIONAL_NATS = 8.0  # for a constant that must carry units
_PROPORTIONAL_NATS = 2.0  # for saying that the noise is proportional


@dataclass(frozen=True)
class Finisher:
    evidence: Evidence
    settings: Settings
    fitter: CompiledFitter

    def under(self, evidence: Evidence) -> Self:
        return replace(self, evidence=evidence)

    def finish(self, expression: Expression) -> Candidate | None:
        """Fitted, made exact where it can be, tidied and rounded. None as for `judge`."""
        loss, weighted = self.evidence.loss, self
        if loss in ROBUST:
            expression = self._reweighted(expression, "huber")
            weighted = self.under(self.evidence.discounted(expression, "huber"))
        if (fitted := weighted._simplest(expression)) is None:
            return None
        if loss == "absolute":
            fitted = replace(fitted, expression=self._reweighted(fitted.expression, loss))
        return self.judge(weighted._rounded(fitted))

    def judge(self, expression: Expression) -> Candidate | None:
        """A formula as it stands. None if it is undefined on some row, or breaks a limit."""
        evidence, weighted = self.evidence, self
        if evidence.loss in ROBUST:
            weighted = self.under(evidence.discounted(expression, "huber"))
        fitted = weighted._fit(expression, 1)
        if fitted is None or not self._keeps_limits(fitted):
            return None
        error = math.sqrt(fitted.error) * evidence.spread
        if evidence.loss == "absolute":
            error = float(np.abs(evidence.residuals(expression)).mean())
        sways = np.abs(constants(expression)) * np.sqrt(fitted.curvature)
        precision = sways / math.sqrt(self._noise(fitted))
        form = formula_nats(expression, len(self.fitter.box), precision)
        form += _DIMENSIONAL_NATS * fitted.dimensional
        length = form + weighted._residual_nats(fitted)
        if self._proportional and (relative := self._proportional._fit(expression, 1)):
            length = min(
                length, form + self._proportional._residual_nats(relative) + _PROPORTIONAL_NATS
            )
        return Candidate(expression, error, length, form, exact=fitted.error <= FLOOR)

    @cached_property
    def _blocks(self) -> np.ndarray:
        return self.evidence.blocks()

    @cached_property
    def _proportional(self) -> "Finisher | None":
        """Errors that grow with the target must not be taken for structure in its largest rows."""
        evidence = self.evidence.proportional()
        return self.under(evidence) if evidence else None

    def _fit(self, expression: Expression, passes: int = 30) -> Fitted | None:
        return self.fitter(expression, self._blocks, passes)

    def _noise(self, fitted: Fitted) -> float:
        """The variance of one weighted residual. An exact fit has the room that FLOOR gives it."""
        freedom = max(self.evidence.rows - len(fitted.curvature), 1)
        return fitted.error / freedom if fitted.error > FLOOR else 0.1 * FLOOR

    def _estimate(self, fitted: Fitted) -> Estimate:
        return Estimate(
            np.array(constants(fitted.expression)), fitted.inverse * self._noise(fitted)
        )

    def _misfit(self, error: float) -> float:
        """Nats to send Gaussian residuals, but for a constant."""
        return self.evidence.rows * math.log(math.sqrt(max(error, FLOOR)) * self.evidence.spread)

    def _residual_nats(self, fitted: Fitted) -> float:
        expression, error = fitted.expression, fitted.error
        if error <= FLOOR:
            return self._misfit(error)
        error *= HANDICAP if fitted.undefined else 1.0
        spikes = spike_nats(expression, self.evidence, self.fitter.box)
        return self._misfit(error) + held_out_nats(expression, self.evidence) + spikes

    def _reweighted(self, expression: Expression, loss: Loss) -> Expression:
        """Iteratively reweighted least squares."""
        for _ in range(15):
            if fitted := self.under(self.evidence.discounted(expression, loss))._fit(expression, 3):
                expression = fitted.expression
        return expression

    def _simplest(self, expression: Expression) -> Fitted | None:
        """Making constants exact lets the form shrink, and a new form shows new constants."""
        best = self._fit(expression)
        for turn in range(4):
            if best is None:
                break
            snapped = snap(best.expression, self._estimate(best), self._allows)
            fewer = len(constants(best.expression)) - len(constants(snapped))
            better = self._tidied(snapped, best, fewer) if fewer else None
            if better is None and turn:
                break
            best = better or self._tidied(best.expression, best, 0) or best
        return best

    def _tidied(self, expression: Expression, before: Fitted, fewer: int) -> Fitted | None:
        """Tidied and refitted, unless that fits worse than so many fewer constants excuse."""
        after = self._fit(self._tidy(expression))
        if after and self._misfit(after.error) <= self._misfit(before.error) + 5.0 * fewer + 1.0:
            return after
        return None

    def _tidy(self, expression: Expression) -> Expression:
        positive = frozenset(np.flatnonzero(self.fitter.box["low"] >= 0).tolist())
        expression = _without_idle_abs(expression, self.evidence.inputs)
        return tidy(expression, positive, self.settings.operators)

    def _rounded(self, fitted: Fitted) -> Expression:
        """With the fewest digits that leave the fit as good as it was."""
        before = self._fit(fitted.expression, 1) or fitted
        allowed = self._misfit(before.error) + 0.1 * len(fitted.curvature)

        def first_as_good(options: Iterable[list[float]], otherwise: Expression) -> Expression:
            for values in options:
                after = self._fit(with_constants(otherwise, values), 1)
                if after and self._misfit(after.error) <= allowed:
                    return after.expression
            return otherwise

        by_errors = (rounded(self._estimate(fitted), share) for share in (0.2, 0.01, 1e-4))
        expression = first_as_good(by_errors, fitted.expression)
        # Constants that nearly stand in for each other have no standard errors to go by.
        return first_as_good(shortened(constants(expression)), expression)

    @cached_property
    def _required(self) -> set[int]:
        return set(np.flatnonzero(self.fitter.box["required"]).tolist())

    def _allows(self, expression: Expression) -> bool:
        """Whether making a constant exact has kept the required inputs, and the units."""
        if not (self._required or self.fitter.rules["has_units"]):
            return True
        appraisal = self.fitter(self._tidy(expression), self._blocks[:1], 1)
        return bool(
            appraisal and appraisal.sound and self._required <= columns(appraisal.expression)
        )

    def _keeps_limits(self, fitted: Fitted) -> bool:
        expression = fitted.expression
        used = {node.operator for node in nodes(expression) if isinstance(node, Call)}
        return (
            fitted.sound
            and used <= {*self.settings.operators, "+", "-", "negative"}
            and size(expression) <= self.settings.max_size
            and len(fitted.curvature) <= most_constants(self.evidence.rows)
            and self._required <= columns(expression)
        )


def _without_idle_abs(node: Expression, inputs: np.ndarray) -> Expression:
    """An operand that has one sign on every row needs no abs."""
    if not isinstance(node, Call):
        return node
    operands = [_without_idle_abs(operand, inputs) for operand in node.operands]
    if node.operator == "abs":
        values = evaluate(operands[0], inputs)
        if (values >= 0).all():
            return operands[0]
        if (values <= 0).all():
            return call("negative", operands[0])
    return call(node.operator, *operands)
