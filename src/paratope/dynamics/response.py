"""How an output answers a small step of an input: its gain, time constants and dead time."""

import math
from dataclasses import dataclass

import numpy as np

from paratope.dynamics.record import FitRecord
from paratope.dynamics.simulation import InitialValueProblem
from paratope.dynamics.states import Rest

_NUDGE = 1e-3  # of a standard error
_SINGULAR = 1e-12  # the slowest rate over the fastest, below which the system integrates


@dataclass(frozen=True)
class StepResponse:
    """A system linearised at rest, from one input to one output. `System.response` returns one.

    Attributes
    ----------
    gain, gain_error : float
        The output's lasting change for a unit step of the input, and its standard error. It is
        infinite for a plant that integrates.
    time_constants, time_constant_errors : tuple of float
        Of each mode between the two, the longest first. An oscillation has two equal ones, which
        are those of its envelope. A negative one is unstable.
    dead_time, dead_time_error : float
        The delay before the output begins to move.
    periods : tuple of float
        Of the oscillations, if there are any.

    Examples
    --------
    >>> import numpy as np
    >>> from paratope import fit_dynamics
    >>> t = np.arange(30.0)
    >>> table = {"t": t, "u": 1.0 * (t >= 5), "x": 3 - 3 * np.exp(-(t - 7.5).clip(0) / 4)}
    >>> system = fit_dynamics(table, equations="x' = (k*u(t - delay) - x)/tau")
    >>> response = system.response("u", "x")
    >>> round(response.gain, 2), round(response.time_constants[0], 2), round(response.dead_time, 2)
    (3.0, 4.0, 2.5)
    """

    gain: float
    gain_error: float
    time_constants: tuple[float, ...]
    time_constant_errors: tuple[float, ...]
    dead_time: float
    dead_time_error: float
    periods: tuple[float, ...]


def step_response(
    run: InitialValueProblem, record: FitRecord, inputs: np.ndarray, source: int, output: int
) -> StepResponse:
    """From the input `source` to the variable `output`, at rest under these `inputs`."""
    equations, states = run.equations, len(run.equations.rates)
    rest = Rest(equations, record.sizes)

    def linearised(constants: np.ndarray) -> tuple[np.ndarray, list[tuple[int, float]]]:
        """The Jacobian at rest, and each column that the input acts through, with its delay."""
        delays = equations.delay_times(constants)
        known = inputs, record.first_times[:1], constants, [inputs[at] for at, _ in delays]
        columns = np.concatenate([record.means[:states], *known])
        jacobian = rest.jacobian(rest.nearest(columns))
        first = equations.width + len(constants)
        late = [(column, time) for column, (at, time) in enumerate(delays, first) if at == source]
        return jacobian, [(states + source, 0.0), *late]

    constants = run.values[states:]
    jacobian, ways = linearised(constants)
    # The states that the input moves, and that move the output.
    reaches = np.linalg.matrix_power(
        np.eye(states, dtype=bool) | (jacobian[:states, :states] != 0), states
    )
    reading = np.eye(states)[output] if output < states else jacobian[output, :states]
    is_seen = (reading != 0) @ reaches
    rows = np.r_[np.flatnonzero(is_seen), [output] if output >= states else []].astype(int)
    acting = [at for at, (column, _) in enumerate(ways) if jacobian[rows, column].any()]
    is_moved = reaches @ jacobian[:states, [ways[at][0] for at in acting]].any(axis=1)
    between = np.flatnonzero(is_seen & is_moved)

    def figures(constants: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The gain, the dead time and the time constants; and the poles."""
        jacobian, ways = linearised(constants)
        pushes = jacobian[:, [column for column, _ in ways]].sum(axis=1)
        matrix = jacobian[np.ix_(between, between)]
        poles = np.sort_complex(np.linalg.eigvals(matrix))[::-1]
        own, direct = (reading, 0.0) if output < states else (jacobian[output], pushes[output])
        gain = math.inf
        if not len(poles) or np.abs(poles).min() > _SINGULAR * np.abs(poles).max():
            gain = direct - own[between] @ np.linalg.solve(matrix, pushes[between])
        dead_time = min((ways[at][1] for at in acting), default=0.0)
        return np.r_[gain, dead_time, np.where(poles.real == 0, np.inf, -1 / poles.real)], poles

    with np.errstate(all="ignore"):
        values, poles = figures(constants)
        directions = [each for each in run.covariance.root[states:].T if each.any()]
        moves = [(figures(constants + _NUDGE * each)[0] - values) / _NUDGE for each in directions]
        errors = np.linalg.norm(np.reshape(moves, (-1, len(values))), axis=0)
    gain, dead_time, *times = values.tolist()
    gain_error, dead_time_error, *time_errors = np.where(np.isnan(errors), np.inf, errors).tolist()
    periods = tuple((math.tau / poles.imag[poles.imag > 0]).tolist())
    return StepResponse(
        gain, gain_error, tuple(times), tuple(time_errors), dead_time, dead_time_error, periods
    )
