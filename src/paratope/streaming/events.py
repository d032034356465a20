"""What a stream reports."""

from dataclasses import dataclass
from typing import Literal

from paratope.formula.expression import Expression
from paratope.formula.formula import Formula

Kind = Literal["new law", "law recalled", "constants drifted", "law refined", "poor fit"]


@dataclass(frozen=True, repr=False)
class Event:
    """Rows count from 1, and include those with missing values.

    "law refined" is a better formula for a process that is not seen to have changed.
    "poor fit" says that the errors have grown and show a pattern, which no search explained.
    """

    row: int  # at which it was reported
    kind: Kind
    before: Formula | None  # None for the first law
    after: Formula
    since: int  # the row at which the change is thought to have begun
    form: Expression  # the same in all events of one law

    @property
    def is_change_of_law(self) -> bool:
        return self.kind in ("new law", "law recalled")

    def __repr__(self) -> str:
        before = "" if self.before is None or self.kind == "poor fit" else f"{self.before}  ->  "
        return f"row {self.row}: {self.kind} (since row {self.since}): {before}{self.after}"
