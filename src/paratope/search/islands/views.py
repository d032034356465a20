"""What one island sees of the problem.

Home islands see all of it. Each explorer sees a view of it under which some kind of law stands
out: a few columns of many, a recurring part as an input, relative or robust errors, or only
formulas too cheap to approximate their way to a good fit.
"""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from paratope.data.observations import Observations
from paratope.engine.blocks import unit_scales
from paratope.engine.compiled_task import CompiledTask
from paratope.engine.machine import BLOCK
from paratope.engine.robust import MOST_BLOCKS
from paratope.engine.rules import COLUMN
from paratope.formula.expression import Expression, Variable, columns, evaluate
from paratope.likelihood.summaries import median, root_mean_square
from paratope.search.islands.donors import dimension_of, donate
from paratope.search.islands.fronts import NOBODY, Fronts
from paratope.search.mechanisms import Mechanisms

LIBRARY_ROOM = 24_000  # fragments times blocks
_MOST_COST = 64  # Only an exact formula is kept beyond this.
_WIDE = 8  # columns
_RARE_ODDS = 0.15
_HEAVY_TAILS = 2.5  # The root mean square of Gaussian noise is 1.5 times its median size.
_TAME_ODDS, _TAME_ODDS_IF_DEEP = 0.1, 0.6  # Where only many rows help, waves mostly mimic others.


class Weighing(NamedTuple):
    """The noise's working table, but for the inputs."""

    target: np.ndarray
    scales: np.ndarray  # of the residuals, in units of the spread
    number: int  # how often it has been replaced

    @classmethod
    def of(cls, table: Observations, number: int) -> Self:
        return cls(table.target, unit_scales(table), number)


@dataclass(frozen=True)
class IslandView:
    inputs: tuple[Expression, ...]  # what each of the island's columns stands for
    box: np.ndarray  # a COLUMN for each
    rows: np.ndarray
    target: np.ndarray  # of those rows
    scales: np.ndarray  # of their residuals, in units of the spread
    few: int  # how many blocks screen a child
    max_cost: int
    capacity: int  # of the library
    seeks_pairs: bool  # Pairs of fragments are found only where there is no noise.
    is_tame: bool  # whether it does without waves and steep powers
    is_whole: bool  # whether its errors are those of the whole table, as that is weighted
    seed: int  # of the library
    weighing: int
    is_robust: bool = False
    tries_rare: bool = False  # functions, such as arcsin


class ViewSampler:
    def __init__(
        self,
        inputs: np.ndarray,
        weighing: Weighing,
        task: CompiledTask,
        mechanisms: Mechanisms,
        rng: np.random.Generator,
        library_room: int = LIBRARY_ROOM,
    ) -> None:
        self._inputs, (self._target, self._scales, self._weighing) = inputs, weighing
        self._task, self._box, self._mechanisms, self._rng = task, task.box, mechanisms, rng
        self._every_input, self._room = tuple(map(Variable, range(len(self._box)))), library_room

    def homes(self) -> list[IslandView]:
        homes = [self._whole(1, is_tame=False), self._whole(4, is_tame=True)]
        if self._mechanisms.robust and len(self._target) >= 2 * BLOCK:
            homes.append(self._robust(self._whole(1, is_tame=False)))
        return homes

    def _whole(self, few: int, is_tame: bool) -> IslandView:
        rows = len(self._target)
        few = min(few, -(-rows // BLOCK))
        return IslandView(
            self._every_input,
            self._box,
            np.arange(rows),
            self._target,
            self._scales,
            few,
            _MOST_COST,
            self._room // few,
            seeks_pairs=few == 1 and rows > BLOCK,
            is_tame=is_tame,
            is_whole=True,
            seed=int(self._rng.integers(2**62)),
            weighing=self._weighing,
        )

    def reweighed(self, home: IslandView) -> IslandView:
        """A home of an earlier table, on this one. It keeps its library."""
        view = self._on(home, home.rows)
        return self._robust(view) if home.is_robust else view

    def explorer(self, fronts: Fronts) -> tuple[IslandView, np.ndarray]:
        """A random view, and those of the leaders so far that it starts from."""
        rng = self._rng
        is_robust = rng.random() < self._mechanisms.robust * self.need_of_robustness(fronts)
        view = self._robust_explorer(fronts.robust) if is_robust else self._explorer(fronts.whole)
        front = fronts.robust if is_robust else fronts.tame if view.is_tame else fronts.whole
        odds = 0.6 if is_robust or view.few > 1 else 0.3
        same = view.inputs[: len(self._every_input)] == self._every_input
        return view, front if rng.random() < odds and same else NOBODY

    def need_of_robustness(self, fronts: Fronts) -> float:
        """1 where a few rows hold most of the residual, and little where noise seems to."""
        if not len(fronts.robust):
            return 0.0
        champion = self._task.decode(fronts.robust[fronts.robust["nats"].argmin()])
        with np.errstate(all="ignore"):
            residuals = np.abs(self._target - evaluate(champion, self._inputs)) * self._scales
            if not root_mean_square(residuals) < _HEAVY_TAILS * median(residuals):
                return 1.0
        return 0.1 if _is_level(fronts.whole) else 0.4

    def _robust_explorer(self, front: np.ndarray) -> IslandView:
        rng = self._rng
        view = self._small(self._whole(1, False), self._some_columns(front, 0.75))
        cost = round(front["cost"][front["nats"].argmin()] * rng.uniform(0.5, 1.3))
        max_cost = min(max(view.max_cost, cost), _MOST_COST)
        view = self._robust(self._on(view, rng.permutation(len(self._target)), max_cost=max_cost))
        return self._with_parts(view, front) if rng.random() < self._mechanisms.parts else view

    def _explorer(self, front: np.ndarray) -> IslandView:
        rng, level = self._rng, _is_level(front)
        chosen = self._some_columns(front, 0.4 if level else 0.75)
        deep = rng.random() < (0.85 if level else 0.1)
        is_tame = rng.random() < (_TAME_ODDS_IF_DEEP if deep else _TAME_ODDS)
        view = self._small(self._whole(int(rng.choice([4, 4, 16])) if deep else 1, is_tame), chosen)
        view = replace(view, seeks_pairs=not (deep or level))
        shuffled = rng.permutation(len(self._target))
        if deep:  # It has all rows, and works near the champion's cost.
            cost = round(front["cost"][front["nats"].argmin()] * rng.uniform(0.7, 1.6))
            return self._on(view, shuffled, max_cost=min(max(view.max_cost, cost), _MOST_COST))
        view = self._on(view, shuffled[: 4 * BLOCK])
        view = self._relative(view) if rng.random() < 0.3 else view
        return self._with_parts(view, front) if rng.random() < self._mechanisms.parts else view

    def _small(self, view: IslandView, chosen: np.ndarray) -> IslandView:
        """On some columns, with a smaller library and cheaper formulas."""
        return replace(
            view,
            inputs=tuple(map(Variable, chosen.tolist())),
            box=self._box[chosen],
            max_cost=self._log_uniform(12, 50),
            tries_rare=self._rng.random() < _RARE_ODDS,
            capacity=max(self._log_uniform(1500, 14_000) // view.few, 500),
            is_whole=len(chosen) == len(self._box),
        )

    def _on(self, view: IslandView, rows: np.ndarray, **changes: Any) -> IslandView:
        changes |= {"is_whole": view.is_whole and len(rows) == len(self._target)}
        target, scales = self._target[rows], self._scales[rows]
        return replace(
            view, rows=rows, target=target, scales=scales, weighing=self._weighing, **changes
        )

    def _log_uniform(self, low: int, high: int) -> int:
        return round(math.exp(self._rng.uniform(math.log(low), math.log(high))))

    def _some_columns(self, front: np.ndarray, odds: float) -> np.ndarray:
        """Of a wide table, often just those of one good formula and a few more."""
        every = np.arange(len(self._box))
        if len(every) > _WIDE and self._rng.random() < odds:
            used = columns(self._task.decode(self._rng.choice(front)))
            extra = self._rng.choice(every, self._rng.integers(4))
            if used:
                return np.unique([*used, *extra, *np.flatnonzero(self._box["required"])])
        return every

    def _relative(self, view: IslandView) -> IslandView:
        """With errors relative to the target, where that is not near 0."""
        sizes = np.abs(view.target * view.scales)
        scales = view.scales / (sizes + (np.quantile(sizes, 0.3) or 1.0))
        return replace(view, scales=scales, is_whole=False)

    def _robust(self, view: IslandView) -> IslandView:
        """On whole blocks of its first rows, in units of the target's robust spread."""
        view = self._on(view, view.rows[: BLOCK * min(len(view.rows) // BLOCK, MOST_BLOCKS)])
        spread = median(np.abs(self._target - median(self._target)) * self._scales)
        return replace(view, scales=view.scales / (spread or 1.0), is_whole=False, is_robust=True)

    def _with_parts(self, view: IslandView, front: np.ndarray) -> IslandView:
        formulas = [self._task.decode(each) for each in front[:: 1 + len(front) // 12]]
        inputs = self._inputs[view.rows]
        for part in donate(formulas, inputs, self._rng.choice([1, 1, 2, 3]), self._rng):
            values = evaluate(part, inputs)
            dimension = dimension_of(part, inputs, self._box["dimension"])
            if np.isfinite(values).all() and math.isfinite(dimension):
                column = np.array([(values.min(), values.max(), dimension, False)], COLUMN)
                box = np.concatenate([view.box, column], dtype=COLUMN)
                view = replace(view, inputs=(*view.inputs, part), box=box, is_whole=False)
        return view


def _is_level(front: np.ndarray) -> bool:
    """Whether doubling the cost gains so little that only many rows can show what helps."""
    champion = front[front["nats"].argmin()]
    half = front[: max(1, np.searchsorted(front["cost"], champion["cost"] // 2, "right"))][-1]
    return bool(champion["error"] > 0.25 * half["error"])
