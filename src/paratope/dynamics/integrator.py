"""An integrator whose cost is bounded: Dormand-Prince 5(4), and an implicit method where stiff.

All lanes take the steps that suit the first. A lane whose start or constant is nudged then gives
the derivative of the computed solution itself (Bock's internal numerical differentiation).
"""

import math
from typing import NamedTuple

import numpy as np

from paratope.dynamics.program import Program, run
from paratope.kernel import bare_kernel

_NODES = np.array([0, 1 / 5, 3 / 10, 4 / 5, 8 / 9, 1, 1])
# fmt: off
_WEIGHTS = np.array([
    [0, 0, 0, 0, 0, 0],
    [1/5, 0, 0, 0, 0, 0],
    [3/40, 9/40, 0, 0, 0, 0],
    [44/45, -56/15, 32/9, 0, 0, 0],
    [19372/6561, -25360/2187, 64448/6561, -212/729, 0, 0],
    [9017/3168, -355/33, 46732/5247, 49/176, -5103/18656, 0],
    [35/384, 0, 500/1113, 125/192, -2187/6784, 11/84],
])
_ERROR = np.array([71/57600, 0, -71/16695, 71/1920, -17253/339200, 22/525, -1/40])
_BULGE = np.array([  # Shampine's, which make the cubic between a step's ends a quartic
    -12715105075/11282082432, 0, 87487479700/32700410799, -10690763975/1880347072,
    701980252875/199316789632, -1453857185/822651844, 69997945/29380423,
])
# fmt: on
_ORDER = 5
_STATE, _SPARE = 7, 8  # rows of `stages`, after the seven rates
_STEPS_BETWEEN_TESTS = 24  # without reaching a row, before stiffness is tested for
_LONGEST_STEP = 32  # rows, so that a pulse in time is not stepped over
# The places in `control`.
STEP, IS_STIFF, STEPS_LEFT, TIME, TOLERANCE, CEILING = range(6)


class Integrator(NamedTuple):
    """The program's columns are the states, the inputs, the time, and then the constants."""

    code: np.ndarray  # as far as the rates
    whole_code: np.ndarray
    # The registers of the rates, of the measurement equations, and of any starts that are formulas.
    rates: np.ndarray
    outputs: np.ndarray
    initial: np.ndarray
    registers: np.ndarray
    trial: np.ndarray  # the states' registers, as one row
    stages: np.ndarray
    jacobian: np.ndarray
    elimination: np.ndarray
    floors: np.ndarray  # below which each state's error is absolute
    control: np.ndarray

    @classmethod
    def of(cls, program: Program, lanes: int, floors: np.ndarray, outputs: int = 0) -> "Integrator":
        count, registers = len(floors), program.registers(lanes)
        stages = np.zeros((_SPARE + 1, count * lanes))
        matrices = np.zeros((count, count)), np.zeros((count, 2 * count))
        trial = registers[:count].reshape(-1)
        codes = program.code[: program.ends[count - 1]], program.code
        rates, measured, initial = np.split(program.outputs, [count, count + outputs])
        return cls(
            *codes,
            rates,
            measured,
            initial,
            registers,
            trial,
            stages,
            *matrices,
            floors,
            np.zeros(6),
        )

    def allow(self, steps: float, tolerance: float, ceiling: float) -> None:
        """It gives up after `steps`, or where a state passes `ceiling` times its floor."""
        self.control[:] = math.inf, False, steps, 0.0, tolerance, ceiling


@bare_kernel
def advance(solver: Integrator, times: np.ndarray, drive: np.ndarray, out: np.ndarray) -> int:
    """From the states' registers at `times[0]`, fill a row of `out` for each time: the lanes of
    each state, and then of each output.

    `drive[row, input]` is a cubic in the time since that row. Returns how many rows were reached.
    """
    control, state, trial = solver.control, solver.stages[_STATE], solver.trial
    _copy(state, trial)
    _copy(out[0], trial)
    time, row, last, idle, has_rate = times[0], 0, len(times) - 1, 0, False
    while row < last:
        if times[row + 1] == time:  # A replicate needs no step.
            row += 1
            _copy(out[row], state)
            continue
        control[TIME], cubics, since = time, drive[row], times[row]
        if control[STEPS_LEFT] <= 0 or not time + control[STEP] > time:
            break
        if not has_rate:
            _copy(trial, state)
            _rates(solver, cubics, since, time, solver.stages[0])
        idle += 1
        if control[IS_STIFF] or idle % _STEPS_BETWEEN_TESTS == 0:
            control[IS_STIFF] = _fastest_rate(solver, cubics, since, time) * control[STEP] > 1.0
        # Inputs may jump at a row, and the implicit method has no values within a step.
        by_rows = len(cubics) > 0 or control[IS_STIFF] > 0
        stop = times[min(row + (1 if by_rows else _LONGEST_STEP), last)]
        step = min(control[STEP], stop - time)
        if control[IS_STIFF]:
            error = _implicit_step(solver, cubics, since, time, step)
        else:
            error = _explicit_step(solver, cubics, since, time, step)
        control[STEPS_LEFT] -= 1 + 3 * control[IS_STIFF]
        factor = min(max(0.9 * error ** (-1 / _ORDER), 0.2), 5.0) if error < math.inf else 0.1
        if factor < 1.0 or step == control[STEP] or control[STEP] == math.inf:
            control[STEP] = step * factor
        has_rate = not (by_rows and error <= 1.0)
        if error <= 1.0:
            end = stop if step == stop - time else time + step
            while row < last and times[row + 1] <= end:
                row, idle = row + 1, 0
                _between(solver, step, (times[row] - time) / step, times[row] == end, out[row])
            time = end
            _copy(state, trial)
            _copy(solver.stages[0], solver.stages[6])
    if len(solver.outputs):
        _measure(solver, times[: row + 1], drive, out)
    return row + 1


@bare_kernel
def _measure(solver: Integrator, times: np.ndarray, drive: np.ndarray, out: np.ndarray) -> None:
    """Fills in the outputs. The states' registers are left at the last of the times."""
    size, lanes = len(solver.trial), solver.registers.shape[1]
    for row in range(len(times)):
        _copy(solver.trial, out[row, :size])
        _evaluate(solver, solver.whole_code, drive[row], times[row], times[row])
        for index in range(len(solver.outputs)):
            _copy(out[row, size + index * lanes :], solver.registers[solver.outputs[index]])


@bare_kernel
def begin(solver: Integrator, time: float, cubics: np.ndarray) -> None:
    """Puts the starts that are formulas in their states' registers."""
    _evaluate(solver, solver.whole_code, cubics, time, time)
    for state in range(len(solver.initial)):
        _copy(solver.registers[state], solver.registers[solver.initial[state]])


@bare_kernel(forceinline=True)
def _copy(out: np.ndarray, source: np.ndarray) -> None:
    for at in range(len(source)):
        out[at] = source[at]


@bare_kernel(forceinline=True)
def _evaluate(
    solver: Integrator, code: np.ndarray, cubics: np.ndarray, since: float, time: float
) -> None:
    registers, count, lanes = solver.registers, len(solver.rates), solver.registers.shape[1]
    for column in range(len(cubics) + 1):
        value = time
        if column < len(cubics):
            cubic, lapse = cubics[column], time - since
            value = cubic[0] + lapse * (cubic[1] + lapse * (cubic[2] + lapse * cubic[3]))
        for lane in range(lanes):
            registers[count + column, lane] = value
    run(code, registers)


@bare_kernel(forceinline=True)
def _rates(
    solver: Integrator, cubics: np.ndarray, since: float, time: float, out: np.ndarray
) -> None:
    _evaluate(solver, solver.code, cubics, since, time)
    for state in range(len(solver.rates)):
        _copy(out[state * solver.registers.shape[1] :], solver.registers[solver.rates[state]])


@bare_kernel
def _explicit_step(
    solver: Integrator, cubics: np.ndarray, since: float, time: float, step: float
) -> float:
    """Leaves the new state in `trial`, and returns its error as a share of the tolerance."""
    k, trial = solver.stages, solver.trial
    for stage in range(1, 7):
        _copy(trial, k[_STATE])
        for earlier in range(stage):
            weight, rate = step * _WEIGHTS[stage, earlier], k[earlier]
            for at in range(len(trial)):
                trial[at] += weight * rate[at]
        _rates(solver, cubics, since, time + _NODES[stage] * step, k[stage])
    for at in range(0, len(trial), solver.registers.shape[1]):
        k[_SPARE, at] = 0.0
        for stage in range(7):
            k[_SPARE, at] += step * _ERROR[stage] * k[stage, at]
    error = _relative_error(solver)
    for at in range(len(trial)):
        total = 0.0
        for stage in range(7):
            total += _BULGE[stage] * k[stage, at]
        k[_SPARE, at] = step * total
    return error


@bare_kernel
def _relative_error(solver: Integrator) -> float:
    worst, lanes = 1e-10, solver.registers.shape[1]
    for index in range(len(solver.floors)):
        size, floor = abs(solver.trial[index * lanes]), solver.floors[index]
        error = abs(solver.stages[_SPARE, index * lanes]) / (size + floor)
        if not (size < solver.control[CEILING] * floor and error < math.inf):
            return math.inf
        worst = max(worst, error / solver.control[TOLERANCE])
    return worst


@bare_kernel(forceinline=True)
def _between(solver: Integrator, step: float, share: float, is_end: bool, out: np.ndarray) -> None:
    """The state at a share of the step just taken."""
    k, trial, rest = solver.stages, solver.trial, 1.0 - share
    if is_end:
        _copy(out, trial)
        return
    before, first, final, bulge = k[_STATE], k[0], k[6], k[_SPARE]
    for at in range(len(trial)):
        rise = trial[at] - before[at]
        bend = step * first[at] - rise
        twist = rise - step * final[at] - bend
        out[at] = before[at] + share * (rise + rest * (bend + share * (twist + rest * bulge[at])))


@bare_kernel
def _fastest_rate(solver: Integrator, cubics: np.ndarray, since: float, time: float) -> float:
    """Takes the first lane's Jacobian, and returns the root of the size of its square's trace."""
    k, count, lanes = solver.stages, len(solver.floors), solver.registers.shape[1]
    for column in range(count):
        nudge = 1e-8 * (abs(k[_STATE, column * lanes]) + solver.floors[column])
        _copy(solver.trial, k[_STATE])
        solver.trial[column * lanes] += nudge
        _rates(solver, cubics, since, time, k[_SPARE])
        for row in range(count):
            solver.jacobian[row, column] = (k[_SPARE, row * lanes] - k[0, row * lanes]) / nudge
    trace = 0.0
    for row in range(count):
        for column in range(count):
            trace += solver.jacobian[row, column] * solver.jacobian[column, row]
    return math.sqrt(abs(trace))


@bare_kernel
def _implicit_step(
    solver: Integrator, cubics: np.ndarray, since: float, time: float, step: float
) -> float:
    """As `_explicit_step`, by linearly implicit Euler steps extrapolated to none (Deuflhard)."""
    k, trial, count = solver.stages, solver.trial, len(solver.floors)
    lanes = solver.registers.shape[1]
    for parts in range(1, _ORDER + 1):
        small = step / parts
        _invert(solver.jacobian, small, solver.elimination)
        _copy(trial, k[_STATE])
        for part in range(parts):
            _rates(solver, cubics, since, time + (part + 1) * small, k[6])
            for row in range(count):
                for column in range(count):
                    weight = small * solver.elimination[row, count + column]
                    for lane in range(lanes):
                        trial[row * lanes + lane] += weight * k[6, column * lanes + lane]
        _copy(k[parts], trial)
        for lower in range(parts - 1, 0, -1):  # Neville's scheme, in place
            for at in range(len(trial)):
                gain = (k[lower + 1, at] - k[lower, at]) * lower / (parts - lower)
                k[lower, at] = k[lower + 1, at] + gain
    for at in range(len(trial)):
        trial[at], k[_SPARE, at] = k[1, at], k[1, at] - k[2, at]
    return _relative_error(solver)


@bare_kernel
def _invert(jacobian: np.ndarray, step: float, out: np.ndarray) -> None:
    """Leaves the inverse of I - step × jacobian in the right half of `out`."""
    count = len(jacobian)
    for row in range(count):
        for column in range(count):
            out[row, count + column] = row == column
            out[row, column] = out[row, count + column] - step * jacobian[row, column]
    for pivot in range(count):
        best = pivot
        for row in range(pivot + 1, count):
            best = row if abs(out[row, pivot]) > abs(out[best, pivot]) else best
        divisor = out[best, pivot]
        for column in range(2 * count):
            out[best, column], out[pivot, column] = out[pivot, column], out[best, column] / divisor
        for row in range(count):
            factor = out[row, pivot] if row != pivot else 0.0
            for column in range(2 * count):
                out[row, column] -= factor * out[pivot, column]
