"""The laws that a stream has left behind, any of which may return."""

import math
from dataclasses import dataclass, field

import numpy as np

from paratope.formula.expression import Expression, constants, evaluate
from paratope.streaming.contest import FINALISTS, RECALL_NATS, Contender, Replay, refitted
from paratope.streaming.forgetting import OUTLIER
from paratope.streaming.forms import form_of, with_free_exponents
from paratope.streaming.law import EarlierLaw
from paratope.streaming.rows import Rows

MAX_LAWS = 16
_FEWEST_ROWS = 10  # to recall a law by
_ROWS_TO_CONFIRM = 32  # The rows that raised an alarm must not be all that judge the last law.
_ROWS_TO_OUTLAST = 96  # By then, two searches have offered contenders.
_LEAD = 15.0  # nats over a mere constant, without which many a law would seem to fit


@dataclass
class Archive:
    laws: list[EarlierLaw] = field(default_factory=list)  # the latest first

    @property
    def formulas(self) -> list[Expression]:
        return [law.expression for law in self.laws]

    def add(self, law: EarlierLaw) -> None:
        if (place := self.place(law.expression)) is not None:
            del self.laws[place]
        self.laws = [law, *self.laws][:MAX_LAWS]

    def place(self, expression: Expression) -> int | None:
        """That of the law with this form: 0 for the one that held last."""
        forms, form = [*map(form_of, self.formulas)], form_of(expression)
        return forms.index(form) if form in forms else None

    def contender(self, expression: Expression, rows: Rows) -> Contender:
        return refitted(expression, rows, is_known=self.place(expression) is not None)

    def contenders(self, rows: Rows) -> list[Contender]:
        """The likeliest laws for these rows, as they were or with new constants."""
        formulas = [each for each in self.formulas if rows.cover(each)]
        contenders = [Contender(each, RECALL_NATS, is_unchanged=True) for each in formulas]
        loose = dict.fromkeys([*formulas, *map(with_free_exponents, formulas)])
        contenders += [refitted(each, rows, is_known=True) for each in loose]
        contenders.sort(key=lambda r: r.nats + rows.nats(rows.errors(r.expression)))
        return contenders[:FINALISTS]

    def provisional(self, rows: Rows, residual: float) -> Expression | None:
        """The law that best explains a few rows, the last of which left this `residual`.

        One row may be an outlier, so a law must hit it. Of more, it need only come much closer.
        """
        worst = [(float(np.abs(rows.errors(law.expression)).max()), law) for law in self.laws]
        slack = residual / 2 if len(rows) > 1 else 0.0
        near = [
            (error, law)
            for error, law in worst
            if error < max(OUTLIER * rows.marginal_noise(law.noise), slack)
        ]
        return min(near, key=lambda pair: pair[0])[1].expression if near else None

    def recognises(self, replay: Replay, level: Replay) -> bool:
        """Whether a remembered form fits as well as it used to, on enough rows to tell."""
        contender, rows = replay.contender, replay.rows
        if (place := self.place(contender.expression)) is None:
            return False
        law = self.laws[place]
        needed = _FEWEST_ROWS
        if not contender.is_unchanged:
            needed += 2 * len(constants(contender.expression))
        if place == 0 or replay.nats > level.nats - _LEAD:
            needed = max(needed, _ROWS_TO_CONFIRM)
        # On a signal much fainter than it knew, a wrong form errs by no more than it used to.
        expected = evaluate(law.expression, rows.inputs)
        is_faint = rows.spread(expected) > 1.5 * rows.spread(rows.target)
        slack = 1.05 + 1.3 / math.sqrt(len(rows))
        return (
            len(rows) >= (_ROWS_TO_OUTLAST if is_faint else needed)
            and replay.noise <= slack * max(law.noise, rows.rounding)
            and not (is_faint and replay.leaves_a_pattern())
        )
