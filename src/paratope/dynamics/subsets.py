"""The few columns that best explain a target, by a beam search under a cost for each column.

The rows come in groups, each with coefficients of its own. There is one group, or one for each run.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from paratope.dynamics.terms import special_savings

_DIGITS_NATS = 2.5  # that a coefficient's digits are taken to cost, until they are counted
_INDEPENDENT = 1e-11  # the least share of a column's square that the chosen ones must leave
_ROUNDING = 1e-12  # of the target's square: no less counts as left
_RIDGE = 2e-13  # so that columns which nearly cancel gain nothing from rounding
_KEPT = 24  # of each size, to be scored in full


class Subset(NamedTuple):
    nats: float
    columns: tuple[int, ...]
    coefficients: np.ndarray  # groups × columns


class _Beam(NamedTuple):
    """Each member holds the Gram matrix's Cholesky rows so far. The last column is the target."""

    chosen: np.ndarray  # members × size
    rows: np.ndarray  # members × groups × size × columns
    squares: np.ndarray  # members × groups × columns: what the chosen ones leave of each
    products: np.ndarray  # the same, of each with the target


@dataclass
class SubsetRegression:
    grams: np.ndarray  # groups × columns × columns, where each column has a square of 1 or 0
    lengths: np.ndarray  # groups × columns: what each was divided by
    costs: np.ndarray  # in nats
    kinds: np.ndarray  # A subset holds one column of a kind. Sets of the same kinds count once.
    draws: float  # how many independent rows there are

    @classmethod
    def of(
        cls, groups: Sequence[np.ndarray], costs: np.ndarray, kinds: np.ndarray, draws: float
    ) -> "SubsetRegression":
        """From rows × columns for each group, with the target last."""
        grams = np.stack([group.T @ group for group in groups])
        lengths = np.sqrt(np.einsum("gii->gi", grams)) + 1e-150
        lengths[:, -1] = np.linalg.norm(lengths[:, -1])
        grams /= lengths[:, :, None]
        grams /= lengths[:, None, :]
        return cls(grams, lengths, costs, kinds, draws)

    def grow(
        self, among: np.ndarray, starts: np.ndarray, more: int, width: int
    ) -> Iterator[list[Subset]]:
        """The best subsets of each size, with up to `more` columns added to the `starts`.

        Only the columns `among` are used, and `starts` gives places within those.
        """
        places = np.r_[among, -1]
        whole = len(among) == len(self.costs)
        grams = self.grams if whole else self.grams[:, places[:, None], places]
        costs, kinds = self.costs[among] + _DIGITS_NATS * len(grams), self.kinds[among]
        marks = np.random.default_rng(0).integers(2**56, size=self.kinds.max() + 1)[kinds]
        beam = _Beam(
            np.empty((1, 0), int),
            np.empty((1, len(grams), 0, len(places))),
            np.einsum("gii->gi", grams)[None],
            grams[None, :, -1],
        )
        for size, columns in enumerate(starts.T):
            beam = _grown(beam, grams, np.arange(len(starts)) * (size > 0), columns)
        if starts.size:
            yield self.scored(among[beam.chosen])
        best, idle = np.inf, 0
        for _ in range(more):
            squares, products = beam.squares[:, :, :-1], beam.products[:, :, :-1]
            is_new = squares > _INDEPENDENT
            gains = (products * products * is_new / np.maximum(squares, _INDEPENDENT)).sum(axis=1)
            left = np.maximum(beam.squares[:, :, -1].sum(axis=1)[:, None] - gains, _ROUNDING)
            nats = self.draws / 2 * np.log(left) + costs + costs[beam.chosen].sum(axis=1)[:, None]
            for taken in kinds[beam.chosen].T:
                nats[taken[:, None] == kinds] = np.inf
            nats = np.where(is_new.any(axis=1), nats, np.inf).ravel()
            order = np.argpartition(nats, min(8 * width, len(nats) - 1))[: 8 * width]
            order = order[np.argsort(nats[order], kind="stable")]
            members, columns = np.divmod(order[nats[order] < np.inf], len(costs))
            if not len(members):
                return
            keys = marks[beam.chosen].sum(axis=1)[members] + marks[columns]
            kept = np.sort(np.unique(keys, return_index=True)[1])[:width]
            beam = _grown(beam, grams, members[kept], columns[kept])
            yield self.scored(among[beam.chosen[:_KEPT]])
            best, idle = min(best, nats[order[0]]), (idle + 1) * (nats[order[0]] > best)
            if idle > 1:
                return

    def solved(self, columns: np.ndarray) -> np.ndarray:
        """The first group's coefficients."""
        gram, lengths = self.grams[0], self.lengths[0]
        square = gram[columns[:, None], columns] + _RIDGE * np.eye(len(columns))
        return np.linalg.solve(square, gram[columns, -1]) * lengths[-1] / lengths[columns]

    def scored(self, subsets: np.ndarray) -> list[Subset]:
        """By the evidence: the misfit, the costs, and the coefficients' digits."""
        size = subsets.shape[1]
        grams = self.grams[:, subsets[:, :, None], subsets[:, None, :]] + _RIDGE * np.eye(size)
        moments = self.grams[:, subsets, -1]
        inverses = np.linalg.inv(grams)
        solved = (inverses @ moments[..., None])[..., 0]
        # In this form, an error in the coefficients can only add to what is left.
        explained = solved * (2 * moments - (grams @ solved[..., None])[..., 0])
        left = np.maximum(1 - explained.sum(axis=(0, 2)), _ROUNDING)
        variances = (left / self.draws)[:, None]
        sensitivities = grams * solved[..., None] * solved[..., None, :] / variances[..., None]
        digits = np.linalg.slogdet(np.eye(size) + sensitivities)[1].sum(axis=0) / 2
        scales = self.lengths[:, -1, None, None] / self.lengths[:, subsets]
        coefficients = solved * scales
        nats = self.draws / 2 * np.log(left) + self.costs[subsets].sum(axis=1) + digits
        if len(grams) == 1:
            deviations = np.sqrt(np.abs(np.einsum("gsii->gsi", inverses)) * variances) * scales
            residuals = np.abs(coefficients) - 1
            nats -= special_savings(coefficients, residuals, deviations).sum(axis=(0, 2))
        columns = map(tuple, subsets.tolist())
        return sorted(
            map(Subset, nats.tolist(), columns, coefficients.transpose(1, 0, 2)),
            key=lambda subset: subset.nats,
        )


def _grown(beam: _Beam, grams: np.ndarray, members: np.ndarray, columns: np.ndarray) -> _Beam:
    rows, squares, each = beam.rows[members], beam.squares[members], np.arange(len(members))
    known = (rows[each, :, :, columns][:, :, None, :] @ rows)[:, :, 0]
    pivots = squares[each, :, columns]
    row = grams[:, columns].transpose(1, 0, 2) - known
    row *= ((pivots > _INDEPENDENT) / np.sqrt(np.maximum(pivots, _INDEPENDENT)))[:, :, None]
    return _Beam(
        np.column_stack([beam.chosen[members], columns]),
        np.concatenate([rows, row[:, :, None]], axis=2),
        squares - row * row,
        beam.products[members] - row * row[:, :, -1:],
    )
