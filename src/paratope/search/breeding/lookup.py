"""A sparse linear fit that grows by scanning a library for the column that would help it most."""

import math

import numpy as np

from paratope.engine.chance import uniform
from paratope.engine.machine import BLOCK, dot
from paratope.engine.rules import differ
from paratope.engine.sweep import GRAM, MAX_COLUMNS
from paratope.kernel import Record, bare_kernel, layout
from paratope.search.breeding import pairing
from paratope.search.breeding.library import TILE_WIDTH, Library
from paratope.search.breeding.pairing import PAIRING, PROJECTIONS
from paratope.search.breeding.trace import ROWS

HITS = 3
_MAX_COST = 64
_STRIDE = 8  # rows at a time: with four probes, their factors just fill the vector registers

_HIT = layout(score=float, entry=int)  # An entry is twice a place, plus the library's number.
_PROBES = MAX_COLUMNS + PROJECTIONS + 4
REGRESSION = layout(
    columns=(float, (MAX_COLUMNS, ROWS)),  # the target first
    basis=(float, (_PROBES, ROWS)),  # the target's residual, then orthonormal columns
    probes=(np.float32, (_PROBES, ROWS)),  # the carrier times each of those
    sums=(np.float32, (_PROBES, TILE_WIDTH + 16)),  # a tile times each probe
    norms=(np.float32, TILE_WIDTH),
    carrier=(float, ROWS),  # a fragment's output enters the fit multiplied by this
    carrier_squared=(np.float32, ROWS),
    gram=GRAM,
    size=int,
    probe_count=int,  # more than `size` if the scan looks for a pair too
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
    length = math.sqrt(dot(basis[0], basis[0], rows))
    for row in range(rows):
        basis[0, row] /= length
    regression.probe_count = regression.size + PROJECTIONS * pairs
    pairing.begin(regression.pairing)
    for projection in range(regression.size, regression.probe_count):
        for row in range(rows):
            basis[projection, row] = 2.0 * uniform(stream) - 1.0
        for index in range(regression.size):
            _remove(basis[projection], basis[index], rows)
    scale = 1.0 / math.sqrt(dot(carrier, carrier, rows))
    for row in range(rows):
        regression.carrier_squared[row] = _normal((carrier[row] * scale) ** 2)
    for index in range(regression.probe_count + 3):  # Rows of zeros pad the last group of four.
        for row in range(rows):
            value = carrier[row] * scale * basis[index, row]
            regression.probes[index, row] = (
                _normal(value) if index < regression.probe_count else 0.0
            )
    for row in range(rows):
        basis[0, row] *= length
    growth, regression.handicaps[0] = math.exp(pressure), 1.0
    for cost in range(1, _MAX_COST):
        regression.handicaps[cost] = regression.handicaps[cost - 1] * growth
    for index in range(HITS):
        regression.hits[index].score = math.inf


@bare_kernel
def scan(
    regression: Record, library: Library, source: int, table: int, count: int, dimension: float
) -> None:
    """Rank the first `count` fragments of a table by the share of the error that each would leave.

    Cost counts against a fragment, and so does having another `dimension`, unless that is NaN.
    """
    hits, sums, norms = regression.hits, regression.sums, regression.norms
    count = min(count, library.counts[table])
    for first in range(0, count, TILE_WIDTH):
        _multiply(regression, library.tiles[table, first // TILE_WIDTH])
        gains, left, tail = sums[0], sums[_PROBES - 1], sums[regression.size :]
        labels, width = library.labels[table, first:], min(TILE_WIDTH, count - first)
        if regression.probe_count > regression.size:
            for place in range(width):
                rest = tail[0, place], tail[1, place], tail[2, place], tail[3, place]
                entry = 2 * (first + place) + source
                pairing.meet(
                    regression.pairing, entry, labels[place].cost, gains[place], norms[place], rest
                )
            regression.work += 12 * width
        for place in range(TILE_WIDTH):
            left[place] = norms[place]
        for index in range(1, regression.size):
            for place in range(TILE_WIDTH):
                left[place] -= sums[index, place] * sums[index, place]
        for place in range(TILE_WIDTH):
            blur = np.float32(1e-6) * norms[place]  # what float32 cannot resolve
            share = (abs(left[place] - gains[place] * gains[place]) + blur) / left[place]
            gains[place] = share if left[place] > np.float32(4.0) * blur else np.float32(math.inf)
        for place in range(width):
            label = labels[place]
            cost = label.cost + 4 * differ(label.dimension, dimension)
            score = gains[place] * regression.handicaps[min(cost, _MAX_COST - 1)]
            if score < hits[HITS - 1].score:
                rank = HITS - 1
                while rank and score < hits[rank - 1].score:
                    hits[rank] = hits[rank - 1]
                    rank -= 1
                hits[rank].score, hits[rank].entry = score, 2 * (first + place) + source
        regression.work += 500 + (regression.probe_count // 4 + 2) * regression.rows * 14


@bare_kernel
def _multiply(regression: Record, tile: np.ndarray) -> None:
    """Every output on a tile times every probe, and each one's squared length."""
    sums, norms, probes = regression.sums, regression.norms, regression.probes
    for place in range(TILE_WIDTH):
        norms[place] = 0.0
    for index in range(regression.probe_count + 3):
        for place in range(TILE_WIDTH):
            sums[index, place] = 0.0
    for start in range(0, regression.rows, _STRIDE):
        outputs = tile[start // BLOCK].rows[start % BLOCK :]
        weights = _eight(regression.carrier_squared[start:])
        for place in range(TILE_WIDTH):
            total = norms[place]
            for row in range(_STRIDE):
                total += outputs[row, place] * outputs[row, place] * weights[row]
            norms[place] = total
        for index in range(0, regression.probe_count, 4):
            p, q = _eight(probes[index, start:]), _eight(probes[index + 1, start:])
            r, s = _eight(probes[index + 2, start:]), _eight(probes[index + 3, start:])
            four = sums[index:]
            for place in range(TILE_WIDTH):
                a, b, c, d = four[0, place], four[1, place], four[2, place], four[3, place]
                for row in range(_STRIDE):
                    output = outputs[row, place]
                    a, b = a + output * p[row], b + output * q[row]
                    c, d = c + output * r[row], d + output * s[row]
                four[0, place], four[1, place], four[2, place], four[3, place] = a, b, c, d


@bare_kernel
def _eight(values: np.ndarray) -> tuple[float, ...]:
    """As a tuple they are loaded once, before the loop that stores beside them."""
    return values[0], values[1], values[2], values[3], values[4], values[5], values[6], values[7]
