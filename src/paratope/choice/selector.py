"""Weighing what a search has bred against the formulas that need no search."""

from collections.abc import Sequence

from paratope.choice.finishing import Finisher
from paratope.choice.front import choose, front_through
from paratope.formula.expression import Constant, Expression
from paratope.task.task import Candidate

_ROWS_TO_CHOOSE = 16384  # Only the chosen formula is fitted to the rows beyond these.


class Selector:
    def __init__(
        self, finisher: Finisher, standing: Sequence[Expression], saved: Sequence[Expression]
    ) -> None:
        """`standing` formulas are always candidates, and `saved` ones are so just as they are."""
        self._on_all_rows = finisher
        self._finisher = finisher.under(finisher.evidence.first(_ROWS_TO_CHOOSE))
        self._standing = [Constant(self._finisher.evidence.mean()), *standing]
        self._saved = [self._finisher.judge(formula) for formula in saved]
        self._finished: dict[Expression, Candidate | None] = {}

    def accepts(self, formula: Expression) -> bool:
        self._candidates([formula])
        return self._finished[formula] is not None

    def favourite(self, formulas: list[Expression]) -> Candidate | None:
        candidates = self._candidates(formulas)
        return choose(candidates) if any(candidates) else None

    def verdict(self, formulas: list[Expression]) -> tuple[tuple[Candidate, ...], Candidate]:
        """The front, and the one chosen from it."""
        candidates, whole = self._candidates(formulas), self._on_all_rows
        chosen = choose(candidates)
        if whole.evidence.rows > _ROWS_TO_CHOOSE:
            others = [each for each in front_through(chosen, candidates) if each is not chosen]
            candidates = [whole.finish(chosen.expression)]
            candidates += [whole.judge(each.expression) for each in others]
            chosen = choose(candidates)
        return front_through(chosen, candidates), chosen

    def _candidates(self, formulas: list[Expression]) -> list[Candidate | None]:
        """Those that were candidates the last time are not finished again."""
        known = self._finished
        self._finished = {
            formula: known[formula] if formula in known else self._finisher.finish(formula)
            for formula in (*self._standing, *formulas)
        }
        return [*self._saved, *self._finished.values()]
