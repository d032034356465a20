"""What a stream reports."""

from dataclasses import dataclass
from typing import Literal

from paratope.formula.expression import Expression
from paratope.formula.formula import Formula

Kind = Literal["new law", "law recalled", "constants drifted", "law refined", "poor fit"]


@dataclass(frozen=True, repr=False)
class Event:
    """Something that happened to a stream's formula.

    Attributes
    ----------
    row : int
        The row at which it was reported. Rows count from 1, and include those with missing values.
    kind : {"new law", "law recalled", "constants drifted", "law refined", "poor fit"}
        "law refined" is a better formula for a process that is not seen to have changed.
        "poor fit" says that the errors have grown and show a pattern, which no search explained.
    before : Formula or None
        The formula until then; None for the first law.
    after : Formula
        The formula from then on.
    since : int
        The row at which the change is thought to have begun.

    Examples
    --------
    >>> import numpy as np
    >>> from paratope import StreamingRegressor
    >>> X = np.random.default_rng(0).uniform(1, 5, (200, 2))
    >>> event = StreamingRegressor(random_state=0).fit(X, X[:, 0] / X[:, 1]).events_[0]
    >>> event.kind, event.after
    ('new law', x0/x1)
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
