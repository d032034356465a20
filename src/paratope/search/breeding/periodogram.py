"""Finding a wave in what a node lacks, by a periodogram over two fragments at once.

A fit finds a frequency only from within a fraction of a turn, so chance seldom brings one. Here
every pair of frequencies on a grid is tried, for less than the work of a few fits.
"""

import math

import numpy as np

from paratope.engine import functions, genes
from paratope.engine.antibody import append, apply, extend, subtree_start
from paratope.engine.chance import below, chance, log_uniform
from paratope.engine.machine import BLOCK
from paratope.kernel import Record, bare_kernel, layout, summing_kernel
from paratope.search.breeding.library import PLAIN, Library, read_output
from paratope.search.breeding.trace import ROWS, begin_child, choose_site, end_child

_STEPS = 32  # frequencies for each fragment, a radian apart over one standard deviation
_MOST_ROWS = 4 * BLOCK
_CLEAR = math.log(2 * _STEPS**2) + 5.0  # Noise alone gives a peak so high once in 150 times.
_SUSPECTS, _NONE = 12, -1  # the most pairs of a node and an amplitude that vie; no amplitude
_WAVY = 1.3  # root mean square over mean size: a sine has 1.11, and a product of two 1.23
_FEW_TRIES, _MANY_TRIES = 3, 50

PERIODOGRAM = layout(
    phasors=(np.float32, (2, _STEPS, 2, _MOST_ROWS)),  # by fragment and frequency: cosine, sine
    outputs=(float, (3, ROWS)),  # of the two fragments, and of the amplitude's
    signal=(float, _MOST_ROWS),
    scratch=(float, (3, BLOCK)),
    scale=float,  # from the root of a power to an amplitude
    rows=int,
)


@bare_kernel
def add_waves(
    periodogram: Record, trace: Record, library: Library, has_stalled: bool, stream: np.ndarray
) -> None:
    """Add a wave to a node, perhaps times a fragment. A node that is a wave gains in its angle."""
    periodogram.rows, least = min(trace.rows, _MOST_ROWS), math.inf
    site, amplitude = choose_site(trace, stream), _NONE
    retunes = trace.tree.head[site] in (genes.SIN, genes.COS)
    for _ in range(0 if retunes else 1 + below(stream, _SUSPECTS)):
        node = choose_site(trace, stream)
        factor = _draw_place(library, stream) if chance(stream, 0.6) else _NONE
        crest = _set_signal(periodogram, trace, library, node, factor, False)
        if crest < least:
            site, amplitude, least = node, factor, crest
    _set_signal(periodogram, trace, library, site, amplitude, retunes)
    for _ in range(_MANY_TRIES if has_stalled and least < _WAVY else _FEW_TRIES):
        if trace.brood_size < _FEW_TRIES:
            _try_angles(periodogram, trace, library, site, amplitude, retunes, stream)


@summing_kernel
def _set_signal(
    periodogram: Record, trace: Record, library: Library, site: int, amplitude: int, retunes: bool
) -> float:
    """Return the root mean square over the mean size of what the wave would have to be."""
    carrier, signal, rows = periodogram.outputs[2], periodogram.signal[:], periodogram.rows
    adjoints, values, residual = trace.adjoints[site], trace.values[site], trace.residual[:]
    if amplitude != _NONE:
        read_output(carrier, library, PLAIN, amplitude)
    typical = energy = sizes = squares = 0.0
    for row in range(rows):
        carrier[row] = adjoints[row] * (1.0 if amplitude == _NONE else carrier[row])
        typical += math.sqrt(abs(carrier[row])) / rows
    for row in range(rows):
        # The carrier counts for little more than its sign, since its size is seldom right yet.
        lack = residual[row] + (adjoints[row] * values[row] if retunes else 0.0)
        signal[row] = lack * carrier[row] / (abs(carrier[row]) + typical**2)
        size = abs(lack) / (abs(carrier[row]) + 0.1 * typical**2)
        energy, sizes, squares = energy + signal[row] ** 2, sizes + size, squares + size**2
    for row in range(rows):
        signal[row] /= math.sqrt(energy)
    periodogram.scale = 2.0 * math.sqrt(energy) / (rows * typical**2)
    trace.work += 3 * rows
    return math.sqrt(squares * rows) / sizes


@bare_kernel
def _try_angles(
    periodogram: Record,
    trace: Record,
    library: Library,
    site: int,
    amplitude: int,
    retunes: bool,
    stream: np.ndarray,
) -> None:
    """Scan two fragments, and write a child if a peak stands clear."""
    outputs, rows, is_alone = periodogram.outputs, periodogram.rows, chance(stream, 0.2)
    place = _draw_place(library, stream)
    first = read_output(outputs[0], library, PLAIN, place)
    place = place if is_alone else _draw_place(library, stream)
    second = read_output(outputs[1], library, PLAIN, place)
    step = 1.0 / _deviation(outputs[0], rows)
    # One fragment twice gives a long scan of it alone: coarse steps, and fine ones between.
    other = _STEPS * step if is_alone else 1.0 / _deviation(outputs[1], rows)
    starts = _start(stream), _start(stream)
    if is_alone:
        starts = starts[0], 0
    _tabulate(periodogram, 0, step, starts[0], trace.values[site - 1 if retunes else site], retunes)
    _tabulate(periodogram, 1, other, starts[1], trace.values[site], False)
    power, one, two, sign, phase = _peak(periodogram)
    trace.work += 1000 + 90 * rows
    one, two = one + starts[0], two + starts[1]
    if not power > _CLEAR or not (one or two):
        return

    child = begin_child(trace, site, not retunes)
    append(child, genes.CONSTANT, -phase)
    if retunes:
        extend(child, trace.tree, subtree_start(trace.tree, site), site)
        append(child, genes.ADD, 0.0)
    for fragment, frequency in ((first, one * step), (second, sign * two * other)):
        extend(child, fragment, 0, fragment.length)
        apply(child, genes.MUL, frequency)
        append(child, genes.ADD, 0.0)
    append(child, genes.COS, 0.0)
    if amplitude != _NONE:
        factor = library.fragments[library.labels[PLAIN, amplitude].fragment]
        extend(child, factor, 0, factor.length)
        append(child, genes.MUL, 0.0)
    if not retunes:
        apply(child, genes.MUL, math.sqrt(power) * periodogram.scale)
        append(child, genes.ADD, 0.0)
    end_child(trace, child, site)


@bare_kernel
def _draw_place(library: Library, stream: np.ndarray) -> int:
    """Of a fragment in the plain table: most often an input, and else mostly a simple one."""
    count, inputs = library.counts[PLAIN], 1
    if chance(stream, 0.4):
        most = min(count, 1000 if chance(stream, 0.4) else 60)
        return int(log_uniform(stream, 8.0, most + 8.0)) - 8
    while inputs < count and library.labels[PLAIN, inputs].cost == 1:
        inputs += 1
    return below(stream, inputs)


@bare_kernel
def _start(stream: np.ndarray) -> int:
    """The step at which a window of frequencies begins."""
    return 0 if chance(stream, 0.75) else _STEPS * int(log_uniform(stream, 1.0, 16.0))


@summing_kernel
def _deviation(values: np.ndarray, rows: int) -> float:
    mean = square = 0.0
    for row in range(rows):
        mean += values[row] / rows
    for row in range(rows):
        square += (values[row] - mean) ** 2 / rows
    return math.sqrt(square)


@bare_kernel
def _tabulate(
    periodogram: Record, side: int, step: float, start: int, angle: np.ndarray, adds_angle: bool
) -> None:
    """A fragment's phasors at each frequency, from the step `start` on. The first's carry the
    signal, and perhaps an `angle` that the wave has already."""
    angles, cosines, sines = periodogram.scratch[0], periodogram.scratch[1], periodogram.scratch[2]
    table = periodogram.phasors[side]
    for first in range(0, periodogram.rows, BLOCK):
        for frequency in range(_STEPS):
            if frequency < 2:
                values, known = periodogram.outputs[side, first:], angle[first:]
                for row in range(BLOCK):
                    angles[row] = values[row] * step * (1 if frequency else start)
                    angles[row] += known[row] if adds_angle and not frequency else 0.0
                functions.values(cosines, genes.COS, angles, angles, angles)
                functions.values(sines, genes.SIN, angles, angles, angles)
            real, imaginary = table[frequency, 0, first:], table[frequency, 1, first:]
            if frequency:
                a, b = table[frequency - 1, 0, first:], table[frequency - 1, 1, first:]
                for row in range(BLOCK):
                    real[row] = a[row] * cosines[row] - b[row] * sines[row]
                    imaginary[row] = a[row] * sines[row] + b[row] * cosines[row]
            else:
                for row in range(BLOCK):
                    size = 1.0 if side else periodogram.signal[first + row]
                    real[row], imaginary[row] = size * cosines[row], size * sines[row]


@summing_kernel
def _peak(periodogram: Record) -> tuple[float, int, int, int, float]:
    """The greatest power, the steps of its two frequencies, the second's sign, and the phase."""
    best = real = imaginary = np.float32(0.0)
    steps = 0, 0, 1
    for one in range(_STEPS):
        a, b = periodogram.phasors[0, one, 0], periodogram.phasors[0, one, 1]
        for two in range(_STEPS):
            c, d = periodogram.phasors[1, two, 0], periodogram.phasors[1, two, 1]
            ac = bd = ad = bc = np.float32(0.0)
            for row in range(periodogram.rows):
                ac, bd = ac + a[row] * c[row], bd + b[row] * d[row]
                ad, bc = ad + a[row] * d[row], bc + b[row] * c[row]
            for sign in (1, -1):
                x, y = (ac - bd, bc + ad) if sign > 0 else (ac + bd, bc - ad)
                if x * x + y * y > best:
                    best, real, imaginary, steps = x * x + y * y, x, y, (one, two, sign)
    return float(best), steps[0], steps[1], steps[2], math.atan2(imaginary, real)
