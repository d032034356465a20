"""A sparse linear fit that grows by scanning a library for the column that would help it most."""

import math

import numpy as np

from paratope.engine.chance import uniform
from paratope.engine.machine import BLOCK
from paratope.engine.rules import differ
from paratope.engine.sweep import GRAM, MAX_COLUMNS
from paratope.kernel import Record, bare_kernel, layout
from paratope.linear_algebra import dot
from paratope.search.breeding import pairing
from paratope.search.breeding.library import TILE_WIDTH, Library
from paratope.search.breeding.pairing import PAIRING, PROJECTIONS
from paratope.search.breeding.trace import ROWS

HITS = 3
_MAX_COST = 64
_STRIDE = 8  # rows at a time

_HIT = layout(score=float, entry=int)  # An entry is twice a place, plus the library's number.
_PROBES = 1 + PROJECTIONS
_HOPE = np.float32(0.5)  # The probes overstate what is left by more than twice in one case of nine.
REGRESSION = layout(
    columns=(float, (MAX_COLUMNS, ROWS)),  # the target first
    basis=(float, (MAX_COLUMNS, ROWS)),  # the target's residual, then orthonormal columns
    probes=(np.float32, (_PROBES, ROWS)),  # the carrier times that residual, and random directions
    sums=(np.float32, (_PROBES, TILE_WIDTH + 16)),  # a tile times each probe
    shares=(np.float32, TILE_WIDTH),  # the least of the error that each could leave
    carrier=(float, ROWS),  # a fragment's output enters the fit multiplied by this
    output=(float, ROWS),
    gram=GRAM,
    size=int,
    remaining=float,  # the residual's sum of squares
    seeks_pair=bool,
    pairing=PAIRING,
    rows=int,
    hits=(_HIT, HITS),  # the best first
    handicaps=(float, _MAX_COST),
    work=int,
)


@bare_kernel
def enter(regression: Record) -> None:
    """Extend the Gram matrix by the column that was just written at `columns[size]`."""
    new = regression.size
    for index in range(new + 1):
        product = dot(regression.columns[new], regression.columns[index], regression.rows)
        regression.gram[new, index] = regression.gram[index, new] = product
    regression.size += 1
    regression.work += (new + 4) * (regression.rows // 16)


@bare_kernel
def project(regression: Record, new: int) -> None:
    """Extend the basis by a column, by Gram-Schmidt, and take it out of the residual."""
    rows, direction = regression.rows, regression.basis[new]
    for row in range(rows):
        direction[row] = regression.columns[new, row]
    if new == 0:
        return
    for index in range(1, new):
        _remove(direction, regression.basis[index], rows)
    left = dot(direction, direction, rows)
    scale = 1.0 / math.sqrt(left) if left > 1e-12 * regression.gram[new, new] else 0.0
    for row in range(rows):
        direction[row] = direction[row] * scale if scale else 0.0
    _remove(regression.basis[0], direction, rows)
    regression.work += (new + 2) * (rows // 5)


@bare_kernel
def _remove(vector: np.ndarray, unit: np.ndarray, rows: int) -> None:
    share = dot(vector, unit, rows)
    for row in range(rows):
        vector[row] -= share * unit[row]


@bare_kernel
def _normal(value: float) -> float:
    """Subnormal numbers are slow, so flush what could become one."""
    return 0.0 if abs(value) < 1e-18 else value


@bare_kernel
def prepare_scan(regression: Record, pressure: float, pairs: bool, stream: np.ndarray) -> None:
    rows, carrier, basis = regression.rows, regression.carrier[:], regression.basis
    regression.seeks_pair = pairs
    pairing.begin(regression.pairing)
    scale, direction = 1.0 / math.sqrt(dot(carrier, carrier, rows)), regression.output[:]
    regression.remaining = dot(basis[0], basis[0], rows)
    for probe in range(_PROBES):
        for row in range(rows):
            direction[row] = uniform(stream) - 0.5 if probe else basis[0, row]
        if probe:
            share = dot(direction, basis[0], rows) / regression.remaining
            for row in range(rows):
                direction[row] -= share * basis[0, row]
            for index in range(1, regression.size):
                _remove(direction, basis[index], rows)
        # Uniform numbers have a variance of 1/12, so a sum over the probes has the right mean.
        size = math.sqrt(12.0 / PROJECTIONS) if probe else 1.0 / math.sqrt(regression.remaining)
        for row in range(rows):
            regression.probes[probe, row] = _normal(carrier[row] * scale * size * direction[row])
    growth, regression.handicaps[0] = math.exp(pressure), 1.0
    for cost in range(1, _MAX_COST):
        regression.handicaps[cost] = regression.handicaps[cost - 1] * growth
    for index in range(HITS):
        regression.hits[index].score = math.inf
    regression.work += (regression.size + 12) * rows // 6


@bare_kernel
def scan(
    regression: Record, library: Library, source: int, table: int, count: int, dimension: float
) -> None:
    """Rank the first `count` fragments of a table by the share of the error that each would leave.

    Cost counts against a fragment, and so does having another `dimension`, unless that is NaN.
    A few random probes estimate each share, and only those that could be the best are worked out.
    """
    hits, sums, shares = regression.hits, regression.sums, regression.shares
    count = min(count, library.counts[table])
    for first in range(0, count, TILE_WIDTH):
        tile, width = library.tiles[table, first // TILE_WIDTH], min(TILE_WIDTH, count - first)
        labels = library.labels[table, first:]
        _multiply(regression, tile)
        if regression.seeks_pair:
            pairing.meet(regression.pairing, sums, labels[:width], 2 * first + source)
            regression.work += 3 * width
        for place in range(TILE_WIDTH):
            rest = _HOPE * (sums[1, place] ** 2 + sums[2, place] ** 2 + sums[3, place] ** 2)
            shares[place] = rest / (rest + sums[0, place] ** 2)
        for place in range(width):
            label, best = labels[place], hits[0].score
            if not shares[place] * regression.handicaps[min(label.cost, _MAX_COST - 1)] < best:
                continue
            cost = min(label.cost + 4 * differ(label.dimension, dimension), _MAX_COST - 1)
            score = _share_left(regression, tile, place) * regression.handicaps[cost]
            if score < hits[HITS - 1].score:
                rank = HITS - 1
                while rank and score < hits[rank - 1].score:
                    hits[rank] = hits[rank - 1]
                    rank -= 1
                hits[rank].score, hits[rank].entry = score, 2 * (first + place) + source
        regression.work += 120 + 13 * regression.rows


@bare_kernel
def _share_left(regression: Record, tile: np.ndarray, place: int) -> float:
    rows, output = regression.rows, regression.output[:]
    for block in range(len(tile)):
        outputs, carrier = tile[block].rows, regression.carrier[block * BLOCK :]
        for row in range(BLOCK):
            output[np.uint64(block * BLOCK + row)] = outputs[row, np.uint64(place)] * carrier[row]
    left = dot(output, output, rows)
    blur = 1e-12 * left  # what float32 cannot resolve
    for index in range(1, regression.size):
        left -= dot(output, regression.basis[index], rows) ** 2
    gain = dot(output, regression.basis[0], rows) ** 2 / regression.remaining
    regression.work += (regression.size + 12) * rows // 16
    return (abs(left - gain) + blur) / left if left > 100.0 * blur else math.inf


@bare_kernel
def _multiply(regression: Record, tile: np.ndarray) -> None:
    """Every output on a tile times every probe."""
    sums, probes = regression.sums, regression.probes
    for index in range(_PROBES):
        for place in range(TILE_WIDTH):
            sums[index, place] = 0.0
    for start in range(0, regression.rows, _STRIDE):
        outputs = tile[start // BLOCK].rows[start % BLOCK :]
        p, q = _eight(probes[0, start:]), _eight(probes[1, start:])
        r, s = _eight(probes[2, start:]), _eight(probes[3, start:])
        for place in range(TILE_WIDTH):
            a, b, c, d = sums[0, place], sums[1, place], sums[2, place], sums[3, place]
            for row in range(_STRIDE):
                output = outputs[row, place]
                a, b = a + output * p[row], b + output * q[row]
                c, d = c + output * r[row], d + output * s[row]
            sums[0, place], sums[1, place], sums[2, place], sums[3, place] = a, b, c, d


@bare_kernel
def _eight(values: np.ndarray) -> tuple[float, ...]:
    """As a tuple they are loaded once, before the loop that stores beside them."""
    return values[0], values[1], values[2], values[3], values[4], values[5], values[6], values[7]
