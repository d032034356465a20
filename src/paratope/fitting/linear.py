"""Linear least squares in which each level has a few unknowns of its own, and shares the rest.

Each level's block is eliminated on its own (a Schur complement), so that the cost grows linearly
with the rows and with the levels. The shared columns go through a QR factorisation, and so keep all
their digits. A table without levels is the case of no own unknowns.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from paratope.likelihood.summaries import row_lengths

# Below these singular values, of columns of length 1, a direction says nothing new. A level's block
# is solved by its normal equations, which leave half as many digits.
_DEPENDENT, _DEPENDENT_WITH_LEVELS = 1e-13, 3e-7


class Blocks(NamedTuple):
    """Something for each shared unknown, and for each level's own: levels × unknowns."""

    shared: np.ndarray
    own: np.ndarray


def sums_by_level(index: np.ndarray, levels: int, table: np.ndarray) -> np.ndarray:
    width = table.shape[1]
    cells = index[:, None] * width + np.arange(width)
    return np.bincount(cells.ravel(), table.ravel(), levels * width).reshape(levels, width)


class LeastSquares:
    def __init__(self, table: np.ndarray, own: np.ndarray, index: np.ndarray, levels: int) -> None:
        """`table` has the shared columns of the Jacobian and then the residuals, and is changed.
        `own` has the other columns, and `index` each row's level."""
        self._index, self._levels, count = index, levels, own.shape[1]
        self.lengths, self._table = _lengths(table[:, :-1]), table
        table[:, :-1] /= self.lengths
        self._tolerance = _DEPENDENT_WITH_LEVELS if count else _DEPENDENT
        # Each level's block as U diag(singular) axesᵀ, and the table's coordinates along U.
        self._basis, self._axes = own, np.zeros((levels, 0, 0))
        self._singular, self._across = np.zeros((levels, 0)), np.zeros((levels, 0, table.shape[1]))
        self._own_lengths = self._singular
        if count:
            self._eliminate(own)
        self._upper = _triangle(self._table)[: len(self.lengths)]

    @classmethod
    def dense(cls, jacobian: np.ndarray, residuals: np.ndarray) -> "LeastSquares":
        table = np.column_stack([jacobian, residuals])
        return cls(table, table[:, :0], np.zeros(len(table), int), 1)

    def _by_level(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """leftᵀ right, over the rows of each level."""
        sums = [sums_by_level(self._index, self._levels, right * each[:, None]) for each in left.T]
        return np.stack(sums, axis=1)

    def _eliminate(self, own: np.ndarray) -> None:
        units = _lengths(own)  # so that no square overflows
        grams = self._by_level(own / units, own / units)
        lengths = np.sqrt(np.einsum("gii->gi", grams))
        lengths[lengths < 1e-150] = 1.0
        squares, axes = np.linalg.eigh(grams / lengths[:, None, :] / lengths[:, :, None])
        self._singular = np.sqrt(np.where(squares > self._tolerance**2, squares, 0.0))
        self._own_lengths = lengths * units
        self._axes = axes / self._own_lengths[:, :, None]
        self._basis = np.einsum("ri,rij->rj", own, self._own_root()[self._index])
        self._across = self._by_level(self._basis, self._table)
        for at, direction in enumerate(self._basis.T):
            self._table -= direction[:, None] * self._across[self._index, at]

    def _own_root(self) -> np.ndarray:
        return self._axes * _inverse(self._singular)[:, None, :]

    def step(self, damping: float, weights: np.ndarray) -> tuple[Blocks, float]:
        """That of Levenberg and Marquardt, and by how much it should lower the sum of squares.

        The damping of each shared unknown is multiplied by the square of its weight.
        """
        system, singular, across = self._upper, self._singular, self._across
        if damping:
            # What a damped level leaves of its rows is for the shared unknowns to explain.
            left = np.sqrt(damping / (singular**2 + damping))[..., None] * across
            ridge = np.sqrt(damping) * weights[:, None] * np.eye(len(weights), len(weights) + 1)
            system = np.vstack([system, left.reshape(-1, system.shape[1]), ridge])
        shared = np.linalg.lstsq(system[:, :-1], system[:, -1], rcond=self._tolerance)[0]
        moved = self._upper[:, :-1] @ shared
        gain = moved @ (2 * self._upper[:, -1] - moved)
        own = singular
        if singular.size:
            rest = across[..., -1] - across[..., :-1] @ shared
            along = singular * rest * _inverse(singular**2 + damping)
            gain += np.sum(across[..., -1] ** 2 - (rest - singular * along) ** 2)
            own = np.einsum("gij,gj->gi", self._axes, along)
        return Blocks(shared / self.lengths, own), float(gain)

    def posterior(self) -> "Posterior":
        _, singular, right = np.linalg.svd(self._upper[:, :-1])
        rank = np.count_nonzero(singular > self._tolerance)
        root, own_root = right[:rank].T / singular[:rank], self._own_root()

        def extended(shared: np.ndarray, own: np.ndarray) -> Blocks:
            """Shared directions, with how the levels follow them; then the levels' own. No row
            belongs to two levels, and so those can share their columns."""
            following = -own_root @ self._across[..., :-1] @ shared
            padding = np.zeros((len(shared), own.shape[2]))
            return Blocks(
                np.hstack([shared / self.lengths[:, None], padding]),
                np.concatenate([following, own], axis=2),
            )

        null = extended(right[rank:].T, self._axes * (self._singular == 0)[:, None, :])
        # An unknown that moves by so little along a null direction does so by rounding.
        null.shared[np.abs(null.shared) * self.lengths[:, None] < 1e-6] = 0.0
        null.own[np.abs(null.own) * self._own_lengths[..., None] < 1e-6] = 0.0
        basis = np.hstack([self._table[:, :-1] @ root, self._basis])
        return Posterior(extended(root, own_root), null, basis)

    def sandwiched(self, root: Blocks, scores: np.ndarray) -> Blocks:
        """The root of a covariance whose rows contribute these `scores` along its directions."""
        count = self._singular.shape[1]
        shared, own = np.hsplit(scores, [scores.shape[1] - count])
        upper = _triangle(shared)
        front, back = np.split(root.own, [len(upper)], axis=2)
        if count:  # A Cholesky factor for each level, whose shared corner is common to all.
            across = self._by_level(own, shared @ np.linalg.pinv(upper))
            rest = self._by_level(own, own) - across @ across.transpose(0, 2, 1)
            squares, axes = np.linalg.eigh(rest)
            front = front @ upper.T + back @ across
            back = back @ (axes * np.sqrt(squares.clip(0))[:, None, :])
        moved = np.hstack([root.shared[:, : len(upper)] @ upper.T, root.shared[:, len(upper) :]])
        return Blocks(moved, np.concatenate([front, back], axis=2))

    def occam_nats(self, widths: np.ndarray, has_prior: np.ndarray) -> float:
        """Half the log determinant of the precision, with the shared unknowns in units of `widths`.

        Each gets a prior of that width, unless the rows hold it already.
        """
        scales = (widths * self.lengths).clip(1e-60, 1e30)
        stacked = np.vstack([self._upper[:, :-1] * scales, np.diag(1.0 - has_prior)])
        diagonal = np.abs(np.diag(_triangle(stacked)))
        own = np.maximum(self._singular, self._tolerance) * self._own_lengths
        return float(np.log(diagonal).sum() + np.log(own).sum())


class Posterior(NamedTuple):
    root: Blocks  # unknowns × directions: within one level, the covariance is root rootᵀ
    null: Blocks  # likewise, the directions that the rows leave open
    basis: np.ndarray  # the Jacobian times the root, which is orthonormal

    @property
    def leverage(self) -> np.ndarray:
        """How far each row decides its own fitted value, from 0 to 1."""
        return np.einsum("ij,ij->i", self.basis, self.basis)


def _triangle(matrix: np.ndarray) -> np.ndarray:
    """The R of its QR factorisation."""
    packed = np.linalg.qr(matrix, mode="raw")[0].T[: matrix.shape[1]]
    return np.where(_upper_part(*packed.shape), packed, 0.0)


@cache
def _upper_part(rows: int, columns: int) -> np.ndarray:
    """NumPy's own `triu` would take as long as the factorisation of a small table."""
    return ~np.tri(rows, columns, -1, bool)


def _lengths(columns: np.ndarray) -> np.ndarray:
    lengths = row_lengths(columns.T)
    lengths[lengths < 1e-290] = 1.0
    return lengths


def _inverse(values: np.ndarray) -> np.ndarray:
    return np.divide(1.0, values, out=np.zeros_like(values), where=values > 0)
