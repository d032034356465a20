"""Linear least squares in which each level has a few unknowns of its own, and shares the rest.

Each level's block is eliminated on its own (a Schur complement), so that the cost grows linearly
with the rows and with the levels.
"""

from typing import NamedTuple

import numpy as np

_DEPENDENT = 1e-13  # a direction with a smaller share of its columns' squares says nothing new


class _Root(NamedTuple):
    """Of symmetric matrices A: W, with WWᵀ the inverse of A wherever that has one."""

    matrix: np.ndarray
    determined: np.ndarray
    log_determinant: float

    @classmethod
    def of(cls, gram: np.ndarray, squares: np.ndarray, damping: float = 0.0) -> "_Root":
        lengths = np.sqrt(np.where(squares > 0, squares, 1.0))
        values, vectors = np.linalg.eigh(gram / lengths[..., None] / lengths[..., None, :])
        kept = values > _DEPENDENT
        values = np.maximum(values, _DEPENDENT) + damping
        return cls(
            vectors * (kept / np.sqrt(values))[..., None, :] / lengths[..., None],
            (vectors**2 * kept[..., None, :]).sum(axis=-1) > 1 - 1e-6,
            float(np.log(values).sum() + 2 * np.log(lengths).sum()),
        )


class Solution(NamedTuple):
    """Of the shared unknowns, and of each level's own."""

    shared: np.ndarray
    own: np.ndarray


def sums_by_level(index: np.ndarray, levels: int, table: np.ndarray) -> np.ndarray:
    width = table.shape[1]
    cells = index[:, None] * width + np.arange(width)
    return np.bincount(cells.ravel(), table.ravel(), levels * width).reshape(levels, width)


class NormalEquations:
    def __init__(
        self, shared: np.ndarray, own: np.ndarray, index: np.ndarray, levels: int, gaps: np.ndarray
    ) -> None:
        """`shared` and `own` hold the slopes, and `index` each row's level."""
        table = np.column_stack([own, shared, gaps])
        self._units = np.abs(table).max(axis=0)  # so that no square overflows
        self._units[self._units == 0] = 1.0
        self._table = table = table / self._units
        self._index, self._count = index, own.shape[1]
        count = self._count
        self._gram = table[:, count:].T @ table[:, count:]
        self._blocks = np.empty((levels, count, table.shape[1]))
        for at in range(count):
            self._blocks[:, at] = sums_by_level(index, levels, table * table[:, at, None])

    def _eliminated(self, damping: float) -> tuple[_Root, np.ndarray, np.ndarray]:
        """The levels' roots, the shared columns in their terms, and what is left of those."""
        blocks = self._blocks[..., : self._count]
        own = _Root.of(blocks, np.einsum("gii->gi", blocks), damping)
        across = own.matrix.transpose(0, 2, 1) @ self._blocks[..., self._count :]
        flat = across.reshape(-1, across.shape[2])
        return own, across, self._gram - flat.T @ flat

    def _shared_root(self, left: np.ndarray, damping: float) -> _Root:
        return _Root.of(left[:-1, :-1], np.diag(self._gram)[:-1], damping)

    def _in_units(self, shared: np.ndarray, own: np.ndarray) -> Solution:
        units = self._units[:-1, None]
        return Solution(shared / units[self._count :], own / units[: self._count])

    def step(self, damping: float) -> tuple[Solution, float]:
        """That of Levenberg and Marquardt, and by how much it should lower the sum of squares."""
        own, across, left = self._eliminated(damping)
        root = self._shared_root(left, damping).matrix
        along = root.T @ left[:-1, -1:]
        shared = root @ along
        step = self._in_units(shared, own.matrix @ (across[..., -1:] - across[..., :-1] @ shared))
        unit, gain = self._units[-1], np.sum(along**2) + np.sum(across[..., -1] ** 2)
        return Solution(*(each[..., 0] * unit for each in step)), float(gain * unit**2)

    def posterior(self, widths: np.ndarray, has_prior: np.ndarray) -> "Posterior":
        """Each shared unknown has a prior of these `widths`, which the rows may already hold."""
        own, across, left = self._eliminated(0.0)
        shared, count, levels = self._shared_root(left, 0.0), self._count, len(self._blocks)
        # No row belongs to two levels, and so their own directions can share the last columns.
        spread = Solution(
            np.pad(shared.matrix, ((0, 0), (0, count))),
            np.concatenate([-own.matrix @ across[..., :-1] @ shared.matrix, own.matrix], axis=2),
        )
        sways = self._table[:, count:-1] @ spread.shared
        for at in range(count):
            sways += self._table[:, at, None] * spread.own[self._index, at]
        scales = (widths * self._units[count:-1]).clip(1e-60, 1e60)
        precision = left[:-1, :-1] * np.outer(scales, scales) + np.diag(1.0 - has_prior)
        squares = np.diag(self._gram)[:-1] * scales**2 + 1.0 - has_prior
        volume = _Root.of(precision, squares).log_determinant + own.log_determinant
        return Posterior(
            self._in_units(*spread),
            Solution(shared.determined, own.determined),
            (sways**2).sum(axis=1),
            volume / 2 + levels * float(np.log(self._units[:count]).sum()),
        )


class Posterior(NamedTuple):
    spread: Solution  # unknowns × directions; within one level, the covariance is SSᵀ
    determined: Solution
    leverage: np.ndarray
    nats: float  # half the log determinant of the precision, with the shared ones in their widths
