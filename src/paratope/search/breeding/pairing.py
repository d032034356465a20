"""Finding two fragments that together leave no residual, in one pass over a library.

Take out of each fragment what the fit's columns and its residual explain. Two fragments span the
residual only if what is left of them is parallel, so a hash of that direction makes them meet. A
greedy fit cannot find such a pair when neither helps much alone.
"""

import math

import numpy as np

from paratope.kernel import Record, bare_kernel, layout

PROJECTIONS = 4  # random directions that stand for all of those that are left
_CELLS = 1 << 15
_FINENESS = 700.0

_CELL = layout(
    direction=(np.float32, PROJECTIONS),
    gain=np.float32,  # the part along the residual, for each unit of what is left
    blur=np.float32,  # float32's rounding, in the same unit
    entry=np.int32,
    cost=np.int16,
    stamp=np.int16,
)
PAIRING = layout(cells=(_CELL, _CELLS), stamp=int, score=float, first=int, second=int)


@bare_kernel
def forget(pairing: Record) -> None:
    for index in range(_CELLS):
        pairing.cells[index].stamp = 0
    pairing.stamp = 0


@bare_kernel
def begin(pairing: Record) -> None:
    pairing.stamp += 1
    pairing.score = math.inf


@bare_kernel
def _cell_of(a: float, b: float, c: float) -> int:
    """A spatial hash. Three coordinates fix a direction."""
    x, y, z = int(a * _FINENESS), int(b * _FINENESS), int(c * _FINENESS)
    return (x * 73856093 + y * 19349663 + z * 8349279) & (_CELLS - 1)


@bare_kernel
def meet(
    pairing: Record, entry: int, cost: int, gain: float, norm: float, left: tuple[float, ...]
) -> None:
    """File a fragment by the direction of what is `left`, or score it with the one filed there."""
    a, b, c, d = left
    scale = math.copysign(1.0 / math.sqrt(a * a + b * b + c * c + d * d), d)
    blur = 2e-7 * math.sqrt(norm) * abs(scale)
    if not blur < 1e-3:
        return
    a, b, c, d, gain = a * scale, b * scale, c * scale, d * scale, gain * scale
    cell = pairing.cells[_cell_of(a, b, c)]
    other = cell.direction
    if cell.stamp != np.int16(pairing.stamp):
        other[0], other[1], other[2], other[3] = a, b, c, d
        cell.gain = gain
        cell.blur = blur
        cell.entry = entry
        cell.cost = cost
        cell.stamp = pairing.stamp
        return
    gap = (a - other[0]) ** 2 + (b - other[1]) ** 2 + (c - other[2]) ** 2 + (d - other[3]) ** 2
    blur = (blur + cell.blur) ** 2
    share = (gap + blur) / (gain - cell.gain) ** 2  # of the residual, that the pair would leave
    if share < 1e-3 and gap < 100.0 * blur:
        score = math.log(share) + 0.5 * (cost + cell.cost)
        if score < pairing.score:
            pairing.score, pairing.first, pairing.second = score, cell.entry, entry
