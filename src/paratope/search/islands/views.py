"""What one island sees of the problem.

Home islands see all of it. Each explorer sees a view of it under which some kind of law stands
out: a few columns of many, a recurring part as an input, relative errors, a patch of rows, or only
formulas too cheap to approximate their way to a good fit.
"""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from paratope.engine.antibody import decode
from paratope.engine.evidence import Evidence
from paratope.engine.machine import BLOCK
from paratope.engine.rules import COLUMN
from paratope.formula.expression import Expression, Variable, columns, evaluate
from paratope.search.islands.donors import dimension_of, donate
from paratope.search.islands.patches import smooth_patch
from paratope.search.mechanisms import Mechanisms

LIBRARY_ROOM = 24_000  # fragments times blocks
_MOST_COST = 64  # Only an exact formula is kept beyond this.
_WIDE = 8  # columns


@dataclass(frozen=True)
class IslandView:
    inputs: tuple[Expression, ...]  # what each of the island's columns stands for
    box: np.ndarray  # a COLUMN for each
    rows: np.ndarray
    emphasis: np.ndarray  # a factor on each row's residual
    few: int  # how many blocks screen a child
    max_cost: int
    capacity: int  # of the library
    seeks_pairs: bool  # Pairs of fragments are found only where there is no noise.
    seed: int
    beyond: np.ndarray = field(default_factory=lambda: np.zeros(0, int))  # a patch's way to grow


class ViewSampler:
    def __init__(
        self, evidence: Evidence, box: np.ndarray, mechanisms: Mechanisms, rng: np.random.Generator
    ) -> None:
        self._evidence, self._box, self._mechanisms, self._rng = evidence, box, mechanisms, rng
        self.every_input = tuple(map(Variable, range(len(box))))

    def home(self, few: int) -> IslandView:
        rows = self._evidence.rows
        few = min(few, -(-rows // BLOCK))
        return IslandView(
            self.every_input,
            self._box,
            np.arange(rows),
            np.ones(rows),
            few,
            _MOST_COST,
            LIBRARY_ROOM // few,
            seeks_pairs=few == 1 and rows > BLOCK,
            seed=int(self._rng.integers(2**62)),
        )

    def explorer(self, front: np.ndarray) -> IslandView:
        """A random view, of a kind that suits the `front` of antibodies so far."""
        evidence, rng, level = self._evidence, self._rng, _is_level(front)
        chosen = self._some_columns(front, 0.4 if level else 0.75)
        patch, error = None, front["error"].min()
        if error > 1e-6 and rng.random() < self._mechanisms.patches:
            patch = smooth_patch(
                evidence.inputs[:, chosen], evidence.target / evidence.spread, error, rng
            )
        deep = patch is None and rng.random() < (0.85 if level else 0.1)
        view = self.home(int(rng.choice([4, 4, 16])) if deep else 1)
        view = replace(
            view,
            inputs=tuple(map(Variable, chosen.tolist())),
            box=self._box[chosen],
            rows=rng.permutation(evidence.rows),
            max_cost=self._log_uniform(12, 50),
            capacity=max(self._log_uniform(1500, 14_000) // view.few, 500),
            seeks_pairs=not deep and (patch is not None or not level),
        )
        if deep:  # It has all rows, and works near the champion's cost.
            cost = round(front["cost"][front["nats"].argmin()] * rng.uniform(0.7, 1.6))
            return replace(view, max_cost=min(max(view.max_cost, cost), _MOST_COST))
        if patch is not None:
            rows, beyond = patch
            return replace(
                view,
                rows=rows,
                emphasis=np.ones(len(rows)),
                beyond=beyond,
                max_cost=self._log_uniform(22, 50),
            )
        rows = view.rows[: 4 * BLOCK]
        view = replace(view, rows=rows, emphasis=self._emphasis(rows))
        return self._with_parts(view, front) if rng.random() < self._mechanisms.parts else view

    def grown(self, view: IslandView, error: float) -> IslandView | None:
        """A larger patch, once this one is fitted well. So a wave's phase is followed outward."""
        variance = np.var(self._evidence.target[view.rows] / self._evidence.spread)
        if not len(view.beyond) or error > 0.01 * variance:
            return None
        added, beyond = np.split(view.beyond, [len(view.rows)])
        rows = self._rng.permutation(np.r_[view.rows, added])
        seed = int(self._rng.integers(2**62))
        return replace(view, rows=rows, emphasis=np.ones(len(rows)), beyond=beyond, seed=seed)

    def _log_uniform(self, low: int, high: int) -> int:
        return round(math.exp(self._rng.uniform(math.log(low), math.log(high))))

    def _some_columns(self, front: np.ndarray, odds: float) -> np.ndarray:
        """Of a wide table, often just those of one good formula and a few more."""
        every = np.arange(len(self._box))
        if len(every) > _WIDE and self._rng.random() < odds:
            used = columns(decode(self._rng.choice(front)))
            extra = self._rng.choice(every, self._rng.integers(4))
            if used:
                return np.unique([*used, *extra, *np.flatnonzero(self._box["required"])])
        return every

    def _emphasis(self, rows: np.ndarray) -> np.ndarray:
        """Now and then, errors relative to the target, where that is not near 0."""
        if self._rng.random() >= 0.3:
            return np.ones(len(rows))
        sizes = np.abs(self._evidence.target * self._evidence.scales)[rows] / self._evidence.spread
        return 1.0 / (sizes + (np.quantile(sizes, 0.3) or 1.0))

    def _with_parts(self, view: IslandView, front: np.ndarray) -> IslandView:
        formulas = [decode(each) for each in front[:: 1 + len(front) // 12]]
        inputs = self._evidence.inputs[view.rows]
        for part in donate(formulas, inputs, self._rng.choice([1, 1, 2, 3]), self._rng):
            values = evaluate(part, inputs)
            dimension = dimension_of(part, inputs, self._box["dimension"])
            if np.isfinite(values).all() and math.isfinite(dimension):
                column = np.array([(values.min(), values.max(), dimension, False)], COLUMN)
                box = np.concatenate([view.box, column], dtype=COLUMN)
                view = replace(view, inputs=(*view.inputs, part), box=box)
        return view


def _is_level(front: np.ndarray) -> bool:
    """Whether doubling the cost gains so little that only many rows can show what helps."""
    champion = front[front["nats"].argmin()]
    half = front[: max(1, np.searchsorted(front["cost"], champion["cost"] // 2, "right"))][-1]
    return bool(champion["error"] > 0.25 * half["error"])
