"""A finished search, as the system that users hold."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from paratope.dynamics.equations import Equations
from paratope.dynamics.estimate import Estimate, freedom_of
from paratope.dynamics.finishing import SystemFinisher, on_all_rows
from paratope.dynamics.problem import DynamicsProblem, per_time
from paratope.dynamics.record import FitRecord, FittedCourse
from paratope.dynamics.search import SystemSearch
from paratope.dynamics.series import Names
from paratope.dynamics.system import System
from paratope.dynamics.terms import without_unit_factors
from paratope.formula.expression import Constant, Expression, Parameter, Variable, call
from paratope.formula.parameters import unused_names
from paratope.formula.template import Template
from paratope.formula.user_functions import definitions_of
from paratope.problem.settings import Settings
from paratope.problem.units import constant_units

_MOST_ALTERNATIVES = 5
_PROBES, _ALIKE = 64, 2e-3  # At so many points, the rates of one system agree to this share.
# The prior is rough, and the search has missed most rivals, so the odds are taken at their root.
_TEMPERATURE = 2.0
_LEAST_WEIGHT = 0.05  # beside the chosen system's


def system_of(
    problem: DynamicsProblem,
    search: SystemSearch,
    stride: int | None,
    settings: Settings,
    stopped_by: str,
) -> System:
    """With a `stride`, the search saw only a sample, and the system is now fitted to all rows."""
    contest, leader, names = search.contest, search.leader, problem.series.names
    finisher = SystemFinisher(contest.shooting, leader.fit, contest.rows_per_draw)
    swings = search.sketch.swings.sum()
    if stride:
        sample = finisher.shooting, finisher.fit
        shooting, fit = on_all_rows(problem.series, stride, *sample, search.sketch, search.knees)
        if fit:
            swings *= len(shooting.cuts) / len(finisher.shooting.cuts)
            finisher = SystemFinisher(shooting, fit, 1.0).discounted(swings)
    finisher = finisher.settled().with_shared_constants(problem.skeleton.marked)
    finisher = finisher.without_jumps().discounted(swings)
    free = finisher.estimate_for_bands  # Exact numbers are a hypothesis, on which no band relies.
    finisher = finisher.with_ties(contest.prior.shared_constants(leader.fillings))
    units = _units(finisher.fit.equations, finisher.fit.constants[0], names)
    finisher = finisher.with_exact_numbers([label for label in units if units[label] != "1"])
    estimate, finisher = finisher.estimate, finisher.rounded()
    shooting, fit = finisher.shooting, finisher.fit
    values = np.hstack([fit.starts[shooting.firsts], fit.constants])
    if estimate.equations.labels == free.equations.labels:
        estimate = replace(estimate, is_determined=estimate.is_determined & free.is_determined)
    estimate = _presentable(replace(estimate, values=values), names)

    # Windows of one run are runs of a sample. The first stands for the run.
    seen = shooting.series.names.runs
    firsts = [at for at, name in enumerate(seen) if not at or name != seen[at - 1]]
    weighted = [(1.0, free), *([] if stride or fit.equations.per_run else _alternatives(search))]
    total = sum(weight for weight, _ in weighted)
    return System(
        replace(names, runs=tuple(seen[at] for at in firsts)),
        estimate.of_runs(firsts),
        tuple((w / total, _presentable(each.of_runs(firsts), names)) for w, each in weighted),
        _record(problem, search, finisher, firsts, stopped_by),
        tuple(_units(estimate.equations, estimate.constants[0], names).values()),
        definitions_of(settings.user_functions),
        FittedCourse.of(shooting, fit, stride or 1),
    )


def _alternatives(search: SystemSearch) -> Iterator[tuple[float, Estimate]]:
    """With their weights beside the leader's. Two spellings of one system count once."""
    contest, leader, series = search.contest, search.leader, search.sketch.series
    # The columns are shuffled apart, so that the points lie off the course that all agree on.
    along = np.column_stack([leader.fit.path, series.inputs, series.times])
    points = np.random.default_rng(0).permuted(along, axis=0)[:_PROBES].T
    known: list[np.ndarray] = []
    for each in contest.ranked():
        weight, fit = math.exp((leader.nats - each.nats) / _TEMPERATURE), each.fit
        if weight < _LEAST_WEIGHT or len(known) > _MOST_ALTERNATIVES:
            return
        constants = np.tile(fit.constants[0][:, None], points.shape[1])
        rates = np.nan_to_num(fit.equations.program.values(np.vstack([points, constants])))
        room = _ALIKE * np.abs(rates).max(axis=1, keepdims=True)
        if not any((np.abs(rates - other) <= room).all() for other in known):
            known.append(rates)
            if each is not leader:
                yield weight, Estimate.of(contest.shooting, fit, contest.rows_per_draw)


def _presentable(estimate: Estimate, names: Names) -> Estimate:
    """With the found constants positive and called c1, c2, ..., and with no factors of 1."""
    equations = estimate.equations
    fresh = unused_names([*names.columns, *equations.labels])
    labels = {old: next(fresh) if old in equations.found else old for old in equations.labels}
    is_found = np.array([old in equations.found for old in labels], bool)
    flips = is_found & (np.median(estimate.constants, axis=0) < 0)
    leaves = (
        call("negative", Parameter(label)) if is_flipped else Parameter(label)
        for label, is_flipped in zip(labels.values(), flips, strict=True)
    )
    equations = replace(
        equations,
        expressions=tuple(map(without_unit_factors, equations.with_leaves(leaves))),
        labels=tuple(labels.values()),
        per_run=frozenset(labels[old] for old in equations.per_run if old in labels),
        found=frozenset(labels[old] for old in equations.found if old in labels),
    )
    signs = np.r_[np.ones(estimate.states), np.where(flips, -1.0, 1.0)]
    covariances = estimate.covariances * np.outer(signs, signs)
    return Estimate(equations, estimate.values * signs, covariances, estimate.is_determined)


def _units(equations: Equations, values: np.ndarray, names: Names) -> dict[str, str]:
    """Each constant's. The equations are solved as one, with each over its own unit."""
    if not names.units:
        return {}
    known = [names.units[name] for name in names.columns]
    rates = [per_time(names.units[state], known[-1]) for state in names.states]
    named = (Parameter(n, (v,)) for n, v in zip(equations.labels, values.tolist(), strict=True))
    whole: Expression = Constant(0.0, fitted=False)
    for state, expression in enumerate(equations.with_leaves(named)):
        difference = call("-", Variable(equations.width + state), expression)
        whole = call("+", whole, call("sign", difference))
    template = Template(whole)
    found = dict(zip(template.labels, constant_units(template, [*known, *rates, "1"]), strict=True))
    return {label: found.get(label, "1") for label in equations.labels}


def _record(
    problem: DynamicsProblem,
    search: SystemSearch,
    finisher: SystemFinisher,
    firsts: list[int],
    stopped_by: str,
) -> FitRecord:
    shooting, fit = finisher.shooting, finisher.fit
    series, freedom = shooting.series, freedom_of(shooting, fit)
    residuals = np.where(series.is_measured, series.values - fit.path, 0.0)
    with np.errstate(all="ignore"):
        squares = (residuals**2).sum(axis=0) / series.counts
        r2 = 1 - squares / np.nanvar(series.values[:, shooting.owners], axis=0)
    sizes = fit.sizes * math.sqrt(series.counts.sum() / freedom) * (series.counts > 0)
    grows = np.isfinite(search.knees)
    columns = np.column_stack([fit.path, series.inputs])
    return FitRecord(
        points=int(series.counts.sum()),
        outliers=problem.outliers,
        freedom=freedom,
        rows_per_draw=finisher.rows_per_draw,
        segments=len(shooting.cuts),
        is_unbroken=len(shooting.cuts) == len(shooting.firsts) or shooting.slack < 1,
        r2=tuple(r2.tolist()),
        rmse=tuple(np.sqrt(squares).tolist()),
        noise_floors=tuple((sizes * np.where(grows, search.knees, search.sketch.spreads)).tolist()),
        noise_shares=tuple((sizes * grows).tolist()),
        lows=tuple(columns.min(axis=0).tolist()),
        highs=tuple(columns.max(axis=0).tolist()),
        first_times=tuple(series.times[series.edges[firsts]].tolist()),
        has_settled=fit.has_settled,
        stopped_by=stopped_by,
    )
