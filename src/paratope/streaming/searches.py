"""A stream's searches for a formula. Their ration is what bounds the work for each row."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from paratope.data.observations import Observations
from paratope.discovery.loop import search
from paratope.errors import InputError
from paratope.formula.expression import Expression, Variable, columns, with_inputs
from paratope.problem.arguments import as_operators
from paratope.problem.problem import LARGEST, Problem, WarmStart
from paratope.problem.settings import Settings
from paratope.streaming.contest import FINALISTS
from paratope.streaming.forms import with_free_factors
from paratope.streaming.residuals import lie_together
from paratope.streaming.rows import Rows

DEFAULTS = Settings(effort=0.1, max_size=40, loss="squared")
_SIZE_LIMIT = 50  # With a factor for each term, a formula must still fit an antibody.

_ROWS_FOR_A_SEARCH = 200  # Rows that earn a full search,
_SAVINGS = 12  # and searches that can be saved up for a change.
_FULL_ROWS = 256  # Fewer rows get a shorter search: they could not support what a long one finds.
_LEAST_SHARE = 0.25  # of a full search
_TINY_ROWS = 32  # The search spends less on a tiny table, and on fewer rows would miss even x**2.
FEWEST_ROWS = 8
_WILD = 5.0  # standard deviations


@dataclass
class Searches:
    settings: Settings
    seed: int
    count: int = 0
    paid_until: float = -_SAVINGS * _ROWS_FOR_A_SEARCH  # on the window's clock

    def run(self, rows: Rows, known: Sequence[Expression], now: int) -> list[Expression] | None:
        """The formulas that one search finds, or None if it has not been earned yet."""
        share = min(1.0, max(len(rows) / _FULL_ROWS, _LEAST_SHARE))
        earliest = max(self.paid_until, now - _SAVINGS * _ROWS_FOR_A_SEARCH)
        paid_until = earliest + share * _ROWS_FOR_A_SEARCH
        if paid_until > now or len(rows) < FEWEST_ROWS:
            return None
        effort = self.settings.effort * share * max(1.0, _TINY_ROWS / len(rows))
        settings = replace(self.settings, effort=effort)
        found = searched(rows, known, settings, (self.seed * 1_000_003 + self.count) % 2**31)
        self.count, self.paid_until = self.count + 1, paid_until
        return found


def searched(
    rows: Rows, known: Sequence[Expression], settings: Settings, seed: int
) -> list[Expression]:
    """The best that one search finds, going on from `known`. The first of those marks outliers."""
    errors = np.abs(rows.errors(known[0]))
    is_wild = (errors > _WILD * rows.noise(errors)) & np.isfinite(errors)
    kept = ~is_wild | lie_together(is_wild, rows.inputs[:, sorted(rows.known)])
    # In the order of their names, so that the order of a row's keys makes no difference.
    ordered = sorted(rows.known, key=lambda column: rows.names[column])
    varying = [column for column in ordered if _varies(rows.inputs[kept, column])]
    if not (varying and _varies(rows.target[kept])):
        return []
    places = {column: place for place, column in enumerate(varying)}
    narrow = [Variable(places.get(column, -1)) for column in range(rows.inputs.shape[1])]
    starts = (with_inputs(each, narrow) for each in known if columns(each) <= places.keys())
    data = Observations(np.ascontiguousarray(rows.inputs[kept][:, varying]), rows.target[kept])
    outcome = search(
        Problem(data, settings), seed=seed, warm_start=WarmStart(tuple(starts)), extras=()
    )
    if outcome.stopped_by == "interrupt":
        raise KeyboardInterrupt
    # Drift looks like a pattern to the search, so that its choice errs on the long side.
    front = outcome.choice.front
    shorter = front[: front.index(outcome.choice.chosen) + 1]
    finalists = sorted(shorter, key=lambda each: each.score.total)[:FINALISTS]
    return [
        with_free_factors(with_inputs(each.expression, [*map(Variable, varying)]))
        for each in finalists
    ]


def _varies(values: np.ndarray) -> bool:
    return bool(np.ptp(values) > 2 / LARGEST)


def changed(settings: Settings, **changes: Any) -> Settings:
    operators = as_operators(changes.pop("operators", settings.operators))
    settings = replace(settings, operators=operators, **changes)
    if settings.max_size > _SIZE_LIMIT:
        raise InputError(f"On a stream, max_size is at most {_SIZE_LIMIT}.")
    return settings
