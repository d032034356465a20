"""A finished search, as the system that users hold."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from paratope.discovery.front import weighted_alternatives
from paratope.dynamics.equations import Equations, of_runs
from paratope.dynamics.finishing import SystemFinisher
from paratope.dynamics.plant import Plant
from paratope.dynamics.problem import DynamicsProblem, per_time
from paratope.dynamics.record import FitRecord, FittedRuns
from paratope.dynamics.search import SystemSearch
from paratope.dynamics.series import Names, Series
from paratope.dynamics.shooting import Shooting, ShootingFit
from paratope.dynamics.smoothed import variation_of
from paratope.dynamics.states import StatePrior
from paratope.dynamics.system import System
from paratope.dynamics.terms import without_unit_factors
from paratope.fitting.descent import AS_IT_STANDS, Accuracy
from paratope.fitting.fit import Covariance, Fit
from paratope.formula.expression import UNBOUNDED, Expression, Variable, call
from paratope.formula.numbers import ZERO
from paratope.formula.parameters import unused_names
from paratope.formula.template import Template
from paratope.formula.user_functions import definitions_of
from paratope.likelihood.scatter import Scatter
from paratope.likelihood.summaries import r_squared, root_mean_square
from paratope.problem.units import constant_units

_ON_ALL_ROWS = Accuracy(20, 0.05)
_PROBES, _ALIKE = 64, 2e-3  # At this many points, the rates of one system agree to this share.


class Ending(NamedTuple):
    """What a system keeps of its search."""

    stopped_by: str
    validation: Mapping[str, tuple[float, float]]


def searched_system(
    problem: DynamicsProblem, search: SystemSearch, stride: int | None, ending: Ending
) -> System:
    """With a `stride`, the search saw only a sample, and the system is now fitted to all rows."""
    pool, leader, skeleton = search.pool, search.leader, problem.skeleton
    variation = search.smoothed.variation.sum()
    finisher = SystemFinisher(
        pool.shooting, pool.shooting.assessed(leader.equations, leader.trajectory)
    )
    if stride:
        finisher = finisher.on_all_rows(problem.series, stride, search.smoothed)
        variation *= len(finisher.shooting.cuts) / len(pool.shooting.cuts)
        finisher = finisher.discounted(variation)
    finisher = finisher.converged().with_shared_constants().without_jumps().discounted(variation)
    free = finisher.for_bands()  # Exact numbers are a hypothesis, on which no band relies.
    finisher = finisher.conserving(pool.prior.transfers(leader.fillings))
    finisher = finisher.with_ties(pool.prior.twin_constants(leader.fillings))
    if found := skeleton.found(finisher.fit.equations):
        units = _units(finisher.fit.equations, problem.series.names)
        finisher = finisher.with_exact_numbers([n for n in found if units.get(n, "1") == "1"])
        finisher = finisher.rounded()
    fit = finisher.fit
    if fit.equations.labels == free.equations.labels:
        null = np.maximum(fit.covariance.null, free.covariance.null)
        fit = replace(fit, covariance=Covariance(fit.covariance.root, null))
    has_rivals = skeleton.sites and not (stride or fit.equations.per_run)
    (_, weight), *rivals = _alternatives(search) if has_rivals else [(leader, 1.0)]
    fit, free = (
        replace(each, score=leader.score, proposer=leader.proposer) for each in (fit, free)
    )
    return _system(problem, finisher.shooting, fit, [(free, weight), *rivals], stride or 1, ending)


def plant_system(
    problem: DynamicsProblem, plant: Plant, series: Series, stride: int, ending: Ending
) -> System | None:
    """Fitted to this series, of which the search may have seen a part. None if that fails."""
    shooting, equations, starts = plant.joined(series)
    if not (fit := shooting.fit(equations, starts, _ON_ALL_ROWS)):
        return None
    finisher, measured = (
        SystemFinisher(shooting, fit),
        fit.trajectory.path[:, shooting.series.counts > 0],
    )
    finisher = finisher.discounted(variation_of(measured, series).sum()).rounded()
    # The bounds were the search's, and say nothing of what the rows allow.
    own, shooting = finisher.fit.equations, finisher.shooting
    own = own.with_leaves(replace(each, bounds=UNBOUNDED) for each in own.parameters.values())
    fit = shooting.fit(own, finisher.fit.trajectory.starts, AS_IT_STANDS) or finisher.fit
    fit = replace(fit, proposer="transfer functions", has_converged=finisher.fit.has_converged)
    return _system(problem, shooting, fit, [(fit, 1.0)], stride, ending)


def _system(
    problem: DynamicsProblem,
    shooting: Shooting,
    fit: ShootingFit,
    weighted: Sequence[tuple[ShootingFit, float]],
    stride: int,
    ending: Ending,
) -> System:
    # Windows of one run are runs of a sample. The first stands for the run.
    seen = shooting.series.names.runs
    firsts = [at for at, name in enumerate(seen) if not at or name != seen[at - 1]]
    names = replace(shooting.series.names, runs=tuple(seen[at] for at in firsts))

    def kept(own: ShootingFit) -> Fit:
        equations, covariance = _presentable(own, problem.skeleton.found(own.equations), names)
        template, units = Template(equations.expression), tuple(_units(equations, names).values())
        plain = Fit(template, own.error, covariance, own.score, own.proposer, own.freedom)
        plain = replace(plain, has_converged=own.has_converged, units=units)
        return of_runs(plain, firsts, names.runs)

    return System(
        names,
        kept(fit),
        tuple((kept(each), weight) for each, weight in weighted),
        _record(shooting, fit, firsts, problem.outliers, ending),
        definitions_of(problem.settings.user_functions),
        FittedRuns.of(shooting.series, fit.trajectory.path, stride),
    )


def _alternatives(search: SystemSearch) -> tuple[tuple[ShootingFit, float], ...]:
    """Two spellings of one system count once."""
    series = search.smoothed.series
    # The columns are shuffled apart, so that the points lie off the path that all agree on.
    along = np.column_stack([search.leader.trajectory.path, series.inputs, series.times])
    points = np.random.default_rng(0).permuted(along, axis=0)[:_PROBES].T

    def rates(fit: ShootingFit) -> np.ndarray:
        constants = np.tile(fit.trajectory.constants[0][:, None], points.shape[1])
        return np.nan_to_num(fit.equations.program.values(np.vstack([points, constants])))

    def differ(own: np.ndarray, other: np.ndarray) -> bool:
        return bool((np.abs(own - other) > _ALIKE * np.abs(own).max(axis=1, keepdims=True)).any())

    return weighted_alternatives(search.pool.ranked(), rates, differ)


def _presentable(fit: ShootingFit, found: list[str], names: Names) -> tuple[Equations, Covariance]:
    """With the `found` constants positive and called c1, c2, ..., and with no factors of 1."""
    equations, signs = fit.equations, np.ones(len(fit.covariance.root))
    fresh, renamed = unused_names([*names.columns, *equations.labels]), dict[str, Expression]()
    for label in found:
        own = renamed[label] = replace(equations.parameters[label], name=next(fresh))
        if own.value < 0:
            renamed[label] = call("negative", own.with_values(-value for value in own.values))
            signs[fit.template.spans[label]] = -1.0
    equations = Equations.of(without_unit_factors(equations.replaced(renamed).expression))
    return equations, Covariance(fit.covariance.root * signs[:, None], fit.covariance.null)


def _units(equations: Equations, names: Names) -> dict[str, str]:
    """Each constant's. The equations are solved as one, with each over its own unit."""
    if not names.units:
        return {}
    known = [names.units[name] for name in names.columns]
    units = [per_time(names.units[state], known[-1]) for state in names.states]
    units += [names.units[name] for name in names.outputs]
    shared = equations.with_leaves(each.shared() for each in equations.parameters.values())
    plain, time = shared.undelayed, Variable(equations.width - 1)
    pairs: list[tuple[Expression, Expression]] = [(time, delay.time) for delay in shared.delays]
    pairs += [(Variable(at), side) for at, side in enumerate(plain.sides, equations.width)]
    pairs += [(Variable(at), start) for at, start in enumerate(plain.initial)]
    whole: Expression = ZERO
    for pair in pairs:
        whole = call("+", whole, call("sign", call("-", *pair)))
    template = Template(whole)
    found = dict(zip(template.labels, constant_units(template, [*known, *units, "1"]), strict=True))
    return {label: found[label] for label in equations.labels}


def _record(
    shooting: Shooting, fit: ShootingFit, firsts: list[int], outliers: int, ending: Ending
) -> FitRecord:
    series, noise, path = shooting.series, shooting.noise, fit.trajectory.path
    points, draws = int(series.counts.sum()), max(round(fit.freedom / shooting.dispersion), 1)
    widening, count = math.sqrt(points / fit.freedom), path.shape[1]
    r2, rmse, scatters = [math.nan] * count, [math.nan] * count, [Scatter(draws)] * count
    for state, data in noise.tables.items():
        predicted = noise.predicted(state, path)
        residuals = (data.target - predicted) * widening
        r2[state], rmse[state] = (
            r_squared(data.target, predicted),
            root_mean_square(data.target - predicted),
        )
        # New measurements lie as far from a free run as the unseen stretches did.
        unseen = ending.validation.get(data.target_name, (0.0,))[0]
        if 0 < (own := root_mean_square(residuals)) < unseen < math.inf:
            residuals *= unseen / own
        crossover = noise.likelihoods[state].crossover_of_new_rows(residuals, predicted)
        chi = root_mean_square(residuals * data.scales) if data.has_error_bars else None
        scatters[state] = Scatter.of(residuals, predicted, crossover, draws, chi)
    columns = np.column_stack([path[:, : shooting.states], series.inputs])
    return FitRecord(
        points=points,
        outliers=outliers,
        dispersion=shooting.dispersion,
        segments=len(shooting.cuts),
        is_unbroken=len(shooting.cuts) == len(shooting.firsts) or shooting.slack < 1,
        r2=tuple(r2),
        rmse=tuple(rmse),
        scatters=tuple(scatters),
        lows=tuple(columns.min(axis=0).tolist()),
        highs=tuple(columns.max(axis=0).tolist()),
        means=tuple(columns.mean(axis=0).tolist()),
        state_root=StatePrior.along(path[:, : shooting.states]).root,
        first_times=tuple(series.times[series.edges[firsts]].tolist()),
        stopped_by=ending.stopped_by,
        held=series.held,
        validation=ending.validation,
    )
