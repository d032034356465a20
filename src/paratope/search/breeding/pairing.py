"""Finding two fragments that together leave no residual, in one pass over a library.

Take out of each fragment what the fit's columns and its residual explain. Two fragments span the
residual only if what is left of them is parallel, so a hash of that direction makes them meet. A
greedy fit cannot find such a pair when neither helps much alone.
"""

import math

import numpy as np

from paratope.kernel import Record, bare_kernel, layout
from paratope.search.breeding.library import TILE_WIDTH

PROJECTIONS = 3  # random directions that stand for all of those that are left
_CELLS = 1 << 15
_FINENESS, _ROUNDING = np.float32(2000.0), np.float32(4e-7)

_CELL = layout(
    direction=(np.float32, PROJECTIONS),
    gain=np.float32,  # the part along the residual, for each unit of what is left
    blur=np.float32,  # float32's rounding, in the same unit
    entry=np.int32,
    cost=np.int32,
    stamp=np.int32,
)
PAIRING = layout(
    cells=(_CELL, _CELLS),
    scaled=(np.float32, (PROJECTIONS + 2, TILE_WIDTH)),  # a tile's directions, gains and blurs
    homes=(np.int32, TILE_WIDTH),  # the cell of each: a spatial hash of its direction
    stamp=int,
    score=float,
    first=int,
    second=int,
)


@bare_kernel
def begin(pairing: Record) -> None:
    pairing.stamp += 1
    pairing.score = math.inf


@bare_kernel
def meet(pairing: Record, sums: np.ndarray, labels: np.ndarray, first_entry: int) -> None:
    """File each fragment of a tile by the direction of what is left of it, or score it with the
    one filed there. `sums` are its parts along the residual and along each random direction."""
    scaled, cells = pairing.scaled, pairing.homes
    for place in range(TILE_WIDTH):
        a, b, c = sums[1, place], sums[2, place], sums[3, place]
        scale = np.copysign(np.float32(1.0) / np.sqrt(a * a + b * b + c * c), c)
        scaled[0, place], scaled[1, place], scaled[2, place] = a * scale, b * scale, c * scale
        scaled[3, place], scaled[4, place] = sums[0, place] * scale, _ROUNDING * abs(scale)
        x, y = np.int32(a * scale * _FINENESS), np.int32(b * scale * _FINENESS)
        cells[place] = (x * np.int32(7919) + y * np.int32(181)) & np.int32(_CELLS - 1)
    for place in range(len(labels)):
        a, b, c, gain = scaled[0, place], scaled[1, place], scaled[2, place], scaled[3, place]
        blur, entry = scaled[4, place] * labels[place].size, first_entry + 2 * place
        if not blur < 1e-4:
            continue
        cell = pairing.cells[cells[place]]
        other = cell.direction
        if cell.stamp != pairing.stamp:
            other[0], other[1], other[2] = a, b, c
            cell.gain, cell.blur, cell.entry = gain, blur, entry
            cell.cost, cell.stamp = labels[place].cost, pairing.stamp
            continue
        distance = (a - other[0]) ** 2 + (b - other[1]) ** 2 + (c - other[2]) ** 2
        blur = (blur + cell.blur) ** 2
        share = (distance + blur) / (gain - cell.gain) ** 2  # of the residual, left by the pair
        if distance < 30.0 * blur and share < 1e-4:
            score = math.log(share) + 0.5 * (labels[place].cost + cell.cost)
            if score < pairing.score:
                pairing.score, pairing.first, pairing.second = score, cell.entry, entry
