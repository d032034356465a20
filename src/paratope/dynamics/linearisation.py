"""Two forms in which a hole's terms enter linearly, so that thousands of sums can be compared.

The weak form needs no equations to start from: it averages rates and terms over windows of the
smoothed curves. The sensitivity form is sharper: about a fitted solution, it takes how each term
would move that solution, and compares this with the residuals of the measurements themselves.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import expm

from paratope.dynamics.equations import NUDGE
from paratope.dynamics.shooting import Shooting, ShootingFit
from paratope.dynamics.skeleton import Skeleton, probe_label
from paratope.dynamics.smoothed import Smoothed
from paratope.dynamics.terms import Filling
from paratope.kernel import bare_kernel

_WHITE = 1.5  # rows for each draw
_UNKNOWN_START = 1e3  # noises: the spread of the prior on a start


@dataclass(frozen=True)
class Linearisation:
    """A filled skeleton along a path. Every array has a row for each of the path's."""

    skeleton: Skeleton
    fillings: Sequence[Filling]
    rates: np.ndarray
    by_state: np.ndarray  # rows × equations × states
    by_constant: dict[str, np.ndarray]  # rows × equations
    by_site: np.ndarray
    values: list[np.ndarray]  # of each site
    arguments: list[np.ndarray]

    @classmethod
    def of(
        cls, skeleton: Skeleton, fit: ShootingFit, smoothed: Smoothed, path: np.ndarray
    ) -> "Linearisation":
        series, equations = smoothed.series, skeleton.filled(fit.fillings, fit.equations, True)
        states, constants = path.shape[1], equations.constants(len(series.names.runs))
        columns = np.column_stack([path, series.inputs, series.times, constants[series.run_of_row]])
        outputs = equations.program.values(columns.T)
        parts = np.split(outputs[states:], np.cumsum([1 + len(s.operands) for s in skeleton.sites]))
        values, arguments = [part[0] for part in parts[:-1]], [part[1:].T for part in parts[:-1]]
        probes = [equations.labels.index(probe_label(site)) for site in range(len(values))]
        sizes = np.abs(constants).mean(axis=0) + 1e-100
        sizes[probes] = [np.abs(value).mean() or 1.0 for value in values]
        nudges = NUDGE * np.r_[smoothed.spreads, np.zeros(equations.width - states), sizes]
        derivatives = equations.program.linearised(columns, nudges)[1][:, :states]
        by_state, _, by_label = np.split(derivatives, [states, equations.width], axis=2)
        by_constant = dict(zip(equations.labels, np.moveaxis(by_label, 2, 0), strict=True))
        by_constant = {label: by_constant[label] for label in fit.equations.labels}
        rates, by_site = outputs[:states].T, by_label[:, :, probes]
        return cls(skeleton, fit.fillings, rates, by_state, by_constant, by_site, values, arguments)

    def touched_by(self, hole: int) -> np.ndarray:
        """The equations that a hole stands in."""
        return np.flatnonzero(self.by_site[:, :, self.skeleton.holes[hole]].any(axis=(0, 2)))

    def forcing(self, hole: int, terms: np.ndarray) -> tuple[np.ndarray, int]:
        """Rows × equations × columns: what is added to the rates by each constant outside the hole,
        by each term, and by the present filling. Also the number of those constants.

        `terms` has rows × terms for each of the hole's sites.
        """
        own = self.skeleton.labels(hole, self.fillings[hole])
        others = [each for label, each in self.by_constant.items() if label not in own]
        count = len(others)
        forcing = np.zeros((*self.rates.shape, count + terms[0].shape[1] + 1))
        for at, each in enumerate(others):
            forcing[:, :, at] = each
        for site, values in zip(self.skeleton.holes[hole], terms, strict=True):
            for equation in np.flatnonzero(self.by_site[:, :, site].any(axis=0)):
                derivative = self.by_site[:, equation, site]
                forcing[:, equation, count:-1] += derivative[:, None] * values
                forcing[:, equation, -1] += derivative * self.values[site]
        return forcing, count


@dataclass(frozen=True)
class LinearForm:
    """`rows` turns a forcing into a regression's rows, with the target last, and each one's run."""

    around: Linearisation
    rows: Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]
    dispersion: float = 1.0
    is_sharp: bool = False  # whether it is taken about a solution that leaves only noise


def weak_form(around: Linearisation, smoothed: Smoothed) -> LinearForm:
    windows, runs, errors = smoothed.windows

    def rows(forcing: np.ndarray, touched: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        forcing[:, :, -1] += smoothed.rates - around.rates
        blocks = [windows @ forcing[:, at] / errors[:, at, None] for at in touched]
        return np.concatenate(blocks), np.tile(runs, len(touched))

    return LinearForm(around, rows)


def sensitivity_form(around: Linearisation, shooting: Shooting, fit: ShootingFit) -> LinearForm:
    series, trajectory, dispersion = shooting.series, fit.trajectory, shooting.dispersion
    count, states = trajectory.path.shape
    # Over each interval: where it takes a small change of the state, and a steady forcing.
    lapses = np.diff(series.times, append=series.times[-1]).clip(0)[:, None, None]
    generators = np.zeros((count, 2 * states, 2 * states))
    scales = shooting.noise.profile.mean(axis=0)
    balance = scales / scales[:, None]
    generators[:-1, :states, :states] = (around.by_state[:-1] + around.by_state[1:]) / 2 * balance
    generators[:, :states, :states] *= lapses
    generators[:, :states, states:] = np.eye(states)
    with np.errstate(all="ignore"):
        steps = np.nan_to_num(expm(generators.clip(-1e6, 1e6))[:, :states]).clip(-1e6, 1e6)
    carries, pushes = steps[:, :, :states] / balance, steps[:, :, states:] / balance * lapses
    noise, ends = shooting.noise.profile * trajectory.levels, shooting.segments.spans[:, 1]
    jumps, slack = np.zeros((2, count, states))
    jumps[ends] = trajectory.jumps
    slack[ends] = shooting.slack * noise[ends]
    slack[series.edges[:-1]] = _UNKNOWN_START * noise[series.edges[:-1]] * np.isnan(shooting.known)
    known = carries, pushes, series.values - trajectory.path, noise, slack, jumps, series.edges
    known = tuple(map(np.ascontiguousarray, known))  # type: ignore[assignment]
    runs = np.repeat(series.run_of_row, series.is_measured.sum(axis=1))

    def rows(forcing: np.ndarray, _: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        out, errors = np.empty((len(runs), forcing.shape[2])), np.empty((2, *forcing.shape[1:]))
        _whiten(*known, forcing, errors, np.empty((2, states, states)), out)
        return out, runs

    return LinearForm(around, rows, dispersion, bool(dispersion < _WHITE) or fit.is_exact)


@bare_kernel
def _whiten(
    carries: np.ndarray,
    pushes: np.ndarray,
    residuals: np.ndarray,
    noise: np.ndarray,
    slack: np.ndarray,
    jumps: np.ndarray,
    edges: np.ndarray,
    forcing: np.ndarray,
    errors: np.ndarray,
    covariances: np.ndarray,
    out: np.ndarray,
) -> None:
    """Each column's response, less what other starts and jumps could explain, over its noise.

    These are the innovations of one Kalman filter. The last column gets the residuals too.
    """
    states, width, filled = noise.shape[1], forcing.shape[2], 0
    error, covariance = errors[0], covariances[0]
    for run in range(len(edges) - 1):
        for row in range(edges[run], edges[run + 1]):
            if row == edges[run]:
                error[:] = 0.0
                covariance[:] = 0.0
            else:
                _carry(carries[row - 1], pushes[row - 1], forcing[row - 1 :], errors, covariances)
            for i in range(states):
                covariance[i, i] += slack[row, i] ** 2
                error[i, width - 1] += jumps[row, i]
            for i in range(states):
                if math.isnan(residuals[row, i]):
                    continue
                deviation = math.sqrt(max(covariance[i, i], 0.0) + noise[row, i] ** 2)
                innovation, gains = out[filled], covariances[1, 0]
                for column in range(width):
                    innovation[column] = error[i, column] / deviation
                innovation[width - 1] += residuals[row, i] / deviation
                for j in range(states):
                    gains[j] = covariance[j, i] / deviation
                for j in range(states):
                    _add(error[j], -gains[j], innovation)
                    _add(covariance[j], -gains[j], gains)
                filled += 1


@bare_kernel
def _carry(
    carry: np.ndarray,
    push: np.ndarray,
    forcing: np.ndarray,
    errors: np.ndarray,
    covariances: np.ndarray,
) -> None:
    states = len(carry)
    errors[1] = 0.0
    covariances[1] = 0.0
    for i in range(states):
        for j in range(states):
            _add(errors[1, i], carry[i, j], errors[0, j])
            _add(errors[1, i], push[i, j] / 2, forcing[0, j])
            _add(errors[1, i], push[i, j] / 2, forcing[1, j])
            _add(covariances[1, i], carry[i, j], covariances[0, j])
    for i in range(states):
        for column in range(errors.shape[2]):
            errors[0, i, column] = errors[1, i, column]
        for j in range(i + 1):
            total = 0.0
            for k in range(states):
                total += covariances[1, i, k] * carry[j, k]
            covariances[0, i, j] = covariances[0, j, i] = total


@bare_kernel(forceinline=True)
def _add(out: np.ndarray, weight: float, source: np.ndarray) -> None:
    for at in range(len(out)):
        out[at] += weight * source[at]
