"""What the loop asks of a source of formulas."""

from collections.abc import Iterable, Iterator
from typing import Protocol

from paratope.discovery.tables import WorkingTable
from paratope.formula.expression import Expression
from paratope.formula.holes import in_terms_of


class Proposer(Protocol):
    name: str  # which each of its formulas carries to the end

    def propose(self, table: WorkingTable) -> Iterable[Expression]:
        """Fillings of the problem's form, as `table.embedded` makes of a formula of the table."""


class Guesses:
    """The user's own."""

    name = "guess"

    def propose(self, table: WorkingTable) -> Iterator[Expression]:
        if table.turn.is_first:
            for formula in guesses_for(table):
                yield from table.embedded(formula, tidies=False)


def guesses_for(table: WorkingTable) -> list[Expression]:
    bodies = (in_terms_of(guess, table.hole.operands) for guess in table.scorer.problem.guesses)
    return [*filter(None, map(table.formula_of, bodies))]
