"""The normal equations of multiple shooting, kept as a skyline so that their cost is linear.

The unknowns of each run come together: the start of each segment, and then the run's own
constants. The shared constants follow, and a last row holds the gradient and the sum of squares.
"""

import math
from typing import NamedTuple

import numpy as np

from paratope.dynamics.integrator import Integrator, advance, begin
from paratope.kernel import bare_kernel, summing_kernel
from paratope.likelihood.summaries import finite

CHUNK = 128  # rows that are integrated at a time
_RIDGE = 1e-13  # of each curvature, which is about its rounding error


class Layout(NamedTuple):
    starts: np.ndarray  # segments × states: the place of each among the unknowns
    constants: np.ndarray  # runs × constants: the same
    places: np.ndarray  # by segment: its start, its constants, the last row, and the next start
    first: np.ndarray  # the first column that each row keeps
    offsets: np.ndarray  # Row i, column k is at `offsets[i] + k`.
    diagonal: np.ndarray

    @classmethod
    def of(cls, runs: np.ndarray, states: int, is_own: np.ndarray) -> "Layout":
        """`runs` gives the run of each segment, and `is_own` the constants that differ by run."""
        own, segments = int(is_own.sum()), np.bincount(runs)
        ends = np.cumsum(segments * states + own)
        begins, count = np.r_[0, ends[:-1]], ends[-1] + len(is_own) - own
        starts = (np.arange(len(runs)) * states + runs * own)[:, None] + np.arange(states)
        constants = np.empty((len(ends), len(is_own)), np.int64)
        constants[:, is_own] = (ends - own)[:, None] + np.arange(own)
        constants[:, ~is_own] = np.arange(ends[-1], count)
        places = np.column_stack([starts, constants[runs], np.full(len(runs), count)])
        first = np.zeros(count + 1, np.int64)
        first[starts] = np.maximum(starts[:, 0] - states, begins[runs])[:, None]
        first[constants[:, is_own]] = begins[:, None]
        diagonal = np.cumsum(np.arange(count + 1) - first + 1) - 1
        places = np.column_stack([places, starts + states])
        return cls(starts, constants, places, first, diagonal - np.arange(count + 1), diagonal)


class Skyline(NamedTuple):
    """The lower triangle of the normal equations, or their Cholesky factor."""

    packed: np.ndarray
    layout: Layout

    @property
    def diagonal(self) -> np.ndarray:
        return self.packed[self.layout.diagonal[:-1]]

    @property
    def last_row(self) -> np.ndarray:
        """Of the normal equations, it is Jᵀ times the residuals."""
        return self.packed[self.layout.offsets[-1] : -1]

    def factor(
        self, is_held: np.ndarray, damping: float = 0.0, prior: np.ndarray | float = 0.0
    ) -> "Skyline":
        """With Marquardt's damping, and a prior of so much precision on each unknown."""
        packed, stiffening = self.packed.copy(), np.where(is_held, 1e30, 1 + _RIDGE + damping)
        packed[self.layout.diagonal[:-1]] = self.diagonal * stiffening + prior + 1e-200
        factorise(packed, self.layout.first, self.layout.offsets)
        return Skyline(packed, self.layout)

    def step(self) -> tuple[np.ndarray, float]:
        """Of a factor: the solution, and by how much it should lower the sum of squares."""
        step = self.last_row.copy()
        gain = float(step @ step)
        solve(self.packed, self.layout.first, self.layout.offsets, step, False)
        return np.nan_to_num(step), gain

    def inverse_root(self, places: np.ndarray, is_shared: np.ndarray) -> np.ndarray:
        """Of a factor: for each run's `places`, a root of the inverse, with the shared directions
        first. Given the shared constants the runs are independent, so one solve serves them all."""
        layout, count, own = self.layout, len(self.layout.first) - 1, ~is_shared
        solved = np.empty((*places.shape, places.shape[1]))
        for at, shared in enumerate(is_shared):
            unit = np.zeros(count)
            unit[places[:, at]] = 1.0
            leading = count if shared else count - is_shared.sum()
            solve(self.packed, layout.first, layout.offsets, unit[:leading], not shared)
            solved[:, :, at] = unit[places]
        covariances, root = solved[:, own][:, :, own], np.zeros((*places.shape, own.sum()))
        deviations = np.sqrt(np.einsum("rii->ri", covariances).clip(0))[:, :, None]
        squares, axes = np.linalg.eigh(finite(covariances / deviations / deviations.swapaxes(1, 2)))
        root[:, own] = deviations * axes * np.sqrt(squares.clip(0))[:, None, :]
        return np.concatenate([solved[:, :, is_shared], root], axis=2)


class Segments(NamedTuple):
    """The measurements, cut into segments. A segment ends on the row where the next begins."""

    times: np.ndarray
    drive: np.ndarray
    values: np.ndarray  # rows × variables
    weights: np.ndarray  # of each residual; 0 where nothing was measured
    spans: np.ndarray  # each segment's first and last row
    links: np.ndarray  # segments × states: the weight of the jump to the next; 0 at a run's end
    owners: np.ndarray  # the measured state whose noise each state's jumps are counted with
    is_start: np.ndarray  # whether each segment begins where the formulas of the starts hold


@bare_kernel
def assemble(
    solver: Integrator,
    segments: Segments,
    layout: Layout,
    unknowns: np.ndarray,
    nudges: np.ndarray,
    grams: np.ndarray,
    path: np.ndarray,
    jumps: np.ndarray,
    out: np.ndarray,
    columns: np.ndarray,
) -> bool:
    """Add each state's normal equations to `grams`. False if the integration fails.

    A start that is NaN is set to where the segment before it ends. `out` and `columns` are scratch.
    """
    registers, states = solver.registers, len(solver.floors)
    lanes, varied = registers.shape[1], layout.places.shape[1] - states - 1
    for segment in range(len(segments.spans)):
        places, (row, last) = layout.places[segment], segments.spans[segment]
        for at in range(varied):
            register = registers[at if at < states else at + segments.drive.shape[1] + 1]
            for lane in range(lanes):
                register[lane] = unknowns[places[at]] + nudges[places[at]] * (lane == at + 1)
        if segments.is_start[segment] and len(solver.initial):
            begin(solver, segments.times[row], segments.drive[row])
        is_linked = segments.links[segment, 0] > 0
        while row < last:
            end = min(row + CHUNK, last) + 1
            if advance(solver, segments.times[row:end], segments.drive[row:end], out) < end - row:
                return False
            count = end - row - (is_linked or end <= last)
            for state in range(states + len(solver.outputs)):
                weights, lane = segments.weights[row:end, state], state * lanes
                for step in range(count):
                    value = path[row + step, state] = out[step, lane]
                    for at in range(varied):
                        columns[at, step] = (out[step, lane + at + 1] - value) * weights[step]
                    residual = segments.values[row + step, state] - value
                    columns[varied, step] = residual * weights[step] if weights[step] else 0.0
                _add(grams[state], layout.offsets, places, nudges, columns, varied + 1, count)
            row = end - 1
        for state in range(states * is_linked):
            value, weight = registers[state, 0], segments.links[segment, state]
            following = places[varied + 1 + state]
            if math.isnan(unknowns[following]):
                unknowns[following] = value
            jumps[segment, state] = unknowns[following] - value
            for at in range(varied):
                columns[at, 0] = (registers[state, at + 1] - value) * weight
            columns[varied, 0] = jumps[segment, state] * weight
            for other in range(states):
                columns[varied + 1 + other, 0] = -weight * nudges[following] * (other == state)
            gram = grams[segments.owners[state]]
            _add(gram, layout.offsets, places, nudges, columns, len(places), 1)
    return True


@bare_kernel
def _add(
    gram: np.ndarray,
    offsets: np.ndarray,
    places: np.ndarray,
    nudges: np.ndarray,
    columns: np.ndarray,
    width: int,
    count: int,
) -> None:
    for a in range(width):
        for b in range(a + 1):
            row, column = max(places[a], places[b]), min(places[a], places[b])
            product = _dot(columns[a, :count], columns[b, :count])
            gram[offsets[row] + column] += product / (nudges[row] * nudges[column])


@summing_kernel(forceinline=True)
def _dot(a: np.ndarray, b: np.ndarray) -> float:
    total = 0.0
    for at in range(len(a)):
        total += a[at] * b[at]
    return total


@bare_kernel
def factorise(matrix: np.ndarray, first: np.ndarray, offsets: np.ndarray) -> None:
    """Cholesky's factor, in place. The last pivot is the root of the sum of squares left."""
    for row in range(len(first)):
        own = offsets[row]
        for column in range(first[row], row + 1):
            shared, other = max(first[row], first[column]), offsets[column]
            known = _dot(
                matrix[own + shared : own + column], matrix[other + shared : other + column]
            )
            rest = matrix[own + column] - known
            if column < row:
                matrix[own + column] = rest / matrix[other + column]
            else:
                matrix[own + row] = math.sqrt(max(rest, 1e-15 * known, 1e-300))


@bare_kernel
def solve(
    factor: np.ndarray, first: np.ndarray, offsets: np.ndarray, vector: np.ndarray, forward: bool
) -> None:
    """In place, for the first `len(vector)` unknowns. The factor's last row needs no `forward`."""
    for row in range(len(vector) * forward):
        own, kept = offsets[row], first[row]
        vector[row] -= _dot(factor[own + kept : own + row], vector[kept:row])
        vector[row] /= factor[own + row]
    for row in range(len(vector) - 1, -1, -1):
        vector[row] /= factor[offsets[row] + row]
        for column in range(first[row], row):
            vector[column] -= factor[offsets[row] + column] * vector[row]
