"""Where to start the fit of typed equations, given all, some or none of the constants."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

import numpy as np

from paratope.data.observations import Observations
from paratope.dynamics.equations import Equations
from paratope.dynamics.pool import SystemPool
from paratope.dynamics.shooting import TIGHT, Shooting, Trajectory
from paratope.dynamics.smoothed import Smoothed
from paratope.dynamics.terms import Filling
from paratope.fitting.descent import AS_IT_STANDS, Accuracy
from paratope.fitting.starts import best_start
from paratope.formula.expression import Constant
from paratope.formula.parse import parse
from paratope.formula.template import Template

_DRAWS, _DESCENTS = 300, 6
_DESCENT = Accuracy(25, 0.02)
_ROWS = 60  # on which the equations are matched to the smoothed rates
_NEGATIVE_NATS = 1.0
# A fit that comes so near to the noise ends the trials, unless few points leave the noise unsure.
_NEAR_NOISE, _FEW_POINTS = 1.3, 30
_CLEARLY_BETTER = 0.5  # nats, so that among equal minima the user's own is kept
_NEAR_GIVEN = 2.0  # A constant that ends within this factor of its start was well guessed.
_POOR = 0.25  # of the variance, left unexplained
_FIRST_FUNCTIONS = "1.0", "1.0*x", "1.0*x/(1.0 + x)"
_Guess = tuple[np.ndarray, np.ndarray]  # the constants, and the segments' starts


def seed_pool(
    pool: SystemPool, smoothed: Smoothed, given: Mapping[str, float], tick: Callable[[], object]
) -> None:
    """Add the first systems: an unknown equation is nothing, and an unknown function is a number,
    a line or a saturation."""
    skeleton, shooting = pool.skeleton, pool.shooting
    holes = range(len(skeleton.holes))
    has_functions = len(holes) > len(skeleton.whole)
    is_thorough, proposer = not (holes and smoothed.is_complete), "first guess" if holes else "user"
    for text in _FIRST_FUNCTIONS[: None if has_functions else 1]:
        formula = parse(text, ["x"])
        fillings = tuple(
            Filling.of([])
            if hole in skeleton.whole.values()
            else Filling.of_formula(formula, len(skeleton.arguments(hole)))
            for hole in holes
        )
        equations = skeleton.filled(fillings, skeleton.typed)
        if smoothed.is_complete and not equations.labels:
            pool.add(fillings, equations, smoothed.states[shooting.cuts], proposer)
        elif found := _first_fit(equations, shooting, smoothed, given, tick, is_thorough):
            fitted = shooting.with_values(equations, found)
            pool.add(skeleton.with_values(fillings, fitted), fitted, found.starts, proposer)


def _first_fit(
    equations: Equations,
    shooting: Shooting,
    smoothed: Smoothed,
    given: Mapping[str, float],
    tick: Callable[[], object],
    is_thorough: bool,
) -> Trajectory | None:
    """The best of several descents, each first with free segments and then with meeting ones."""
    tight, runs = replace(shooting, slack=TIGHT), len(shooting.firsts)
    plain = np.where(equations.is_delay, shooting.series.spacing, 1.0)
    plain = np.array([*map(given.get, equations.labels, plain)], float)
    starts = smoothed.states[shooting.cuts]
    starts[shooting.firsts] = _known_or(
        starts[shooting.firsts], smoothed.spreads[: shooting.states]
    )

    def misfit(guess: _Guess) -> float:
        tick()
        fit = shooting.minimise(equations, np.tile(guess[0], (runs, 1)), guess[1], AS_IT_STANDS)
        return fit.misfit if fit else np.inf

    def descended(guess: _Guess, pins: Mapping[str, float]) -> Trajectory | None:
        tick()
        is_pinned = np.array([label in pins for label in equations.labels], bool)
        constants = np.tile(guess[0], (runs, 1))
        fit = shooting.minimise(equations, constants, guess[1], _DESCENT, fixed=is_pinned)
        if fit and pins:
            fit = tight.minimise(equations, fit.constants, fit.starts, _DESCENT, fixed=is_pinned)
        return fit and tight.minimise(equations, fit.constants, fit.starts, _DESCENT)

    is_free = np.array([label not in given for label in equations.labels], bool)

    def guesses(pins: Mapping[str, float]) -> Iterator[_Guess]:
        if is_free.any() and smoothed.is_complete:
            matched = _matched(equations.undelayed, smoothed, given, pins)
            yield np.array([*map(matched.get, equations.labels, plain)], float), starts
        yield plain, starts
        if is_thorough and (is_free.any() or not smoothed.is_complete):
            draws = _draws(equations, shooting, smoothed)
            drawn = [(np.where(is_free, values, plain), own) for values, own in draws]
            order = np.argsort([*map(misfit, drawn)])
            yield from (drawn[at] for at in (*order[:_DESCENTS], *order[::8][2 : 2 + _DESCENTS]))

    def rank(fit: Trajectory) -> float:
        """Constants are usually written so as to be positive."""
        return fit.misfit + _NEGATIVE_NATS * (fit.constants[0, is_free] < 0).sum()

    def best_of(pins: Mapping[str, float], best: Trajectory | None) -> Trajectory | None:
        has_many = shooting.series.counts.sum() > _FEW_POINTS
        for fit in filter(None, (descended(guess, pins) for guess in guesses(pins))):
            best = fit if best is None or rank(fit) < rank(best) - _CLEARLY_BETTER else best
            is_at_noise = tight.unexplained(best) < _NEAR_NOISE * smoothed.noise_share + 1e-9
            if is_at_noise and rank(best) == best.misfit and has_many:
                break
        return best

    if not given:
        return best_of({}, None)
    # Given values are held until all else suits them. Otherwise a poor guess at a peak's height
    # would throw it from the place where it was put.
    best = best_of(given, None)
    if best and _is_near(best, plain, ~is_free) and tight.unexplained(best) < _POOR:
        return best
    best = best_of({}, best)
    if best and (tight.unexplained(best) < _POOR or not is_thorough):
        return best
    # The given values led nowhere, and are no guide.
    unguided = _first_fit(equations, shooting, smoothed, {}, tick, is_thorough)
    return min(filter(None, [best, unguided]), key=lambda fit: fit.misfit, default=None)


def _is_near(fit: Trajectory, start: np.ndarray, is_given: np.ndarray) -> bool:
    """Whether the given constants ended near their `start`, and have an effect there."""
    ends, start = fit.constants[:, is_given], start[is_given]
    information = fit.normal.diagonal[fit.normal.layout.constants[:, is_given]]
    is_near = np.abs(ends - start) < (1 - 1 / _NEAR_GIVEN) * np.maximum(np.abs(ends), np.abs(start))
    return bool((is_near & (information * ends**2 > 1)).all())


def _known_or(values: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(values), otherwise, values)


def _matched(
    equations: Equations, smoothed: Smoothed, given: Mapping[str, float], pins: Mapping[str, float]
) -> dict[str, float]:
    """Constants with which each equation in turn gives the smoothed rates, as in a table. They set
    out from the `given` values, and the `pins` stay as they are."""
    series, known = smoothed.series, dict(given)
    rows = np.flatnonzero(series.has_measurement)
    rows = rows[:: len(rows) // _ROWS + 1]
    inputs = np.column_stack([smoothed.states, series.inputs, series.times])[rows]
    named = (
        Constant(pins[label], fitted=False) if label in pins else each.shared(1.0)
        for label, each in equations.parameters.items()
    )
    for state, template in enumerate(map(Template, equations.with_leaves(named).rates)):
        if set(template.labels) - set(known):
            data = Observations(inputs, smoothed.rates[rows, state], series.names.columns)
            values = best_start(
                template, data, {n: known[n] for n in template.labels if n in known}
            )
            known = dict(zip(template.labels, values.tolist(), strict=True)) | known
    return known


def _draws(equations: Equations, shooting: Shooting, smoothed: Smoothed) -> Iterator[_Guess]:
    """Values that constants tend to have: a rate or none, times a power of some state's size."""
    random, series, count = np.random.default_rng(0), smoothed.series, len(equations.labels)
    duration = sum(np.ptp(series.times[run]) for run in series.runs)
    rate = max(smoothed.variation.sum(), 1.0) / duration
    sizes = np.nanmax(np.abs(series.values[:, series.counts > 0]), axis=0)
    sizes = np.r_[sizes, np.abs(series.inputs).max(axis=0), np.abs(shooting.known[0])]
    sizes = sizes[sizes > 0]
    for _ in range(_DRAWS):
        values = rate ** random.choice([0, 1, 1, 1, 2], count) * 10 ** random.normal(0, 0.6, count)
        values *= random.choice(sizes, count) ** random.choice([-1, 0, 0, 1], count)
        starts = smoothed.states[shooting.cuts]
        hidden = random.choice(sizes) * random.choice([0.0, 0.3, 1.0, 3.0], starts.shape[1])
        starts[shooting.firsts] = _known_or(starts[shooting.firsts], hidden)
        if delays := equations.is_delay.sum():  # from a row to a fifth of a run, evenly in the log
            longest = max(duration / len(shooting.firsts) / 5 / series.spacing, 2)
            values[equations.is_delay] = series.spacing * longest ** random.random(delays)
        yield values * random.choice([1, -1], count, p=[0.95, 0.05]), starts
