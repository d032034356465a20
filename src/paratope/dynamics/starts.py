"""Where to start the fit of typed equations, given all, some or none of the constants."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

import numpy as np

from paratope.data.observations import Observations
from paratope.dynamics.contest import Contest
from paratope.dynamics.equations import Equations
from paratope.dynamics.shooting import TIGHT, Shooting, ShootingFit, unexplained
from paratope.dynamics.sketch import Sketch
from paratope.dynamics.terms import Filling
from paratope.fitting.starts import best_start
from paratope.formula.expression import Constant, Parameter
from paratope.formula.parse import parse
from paratope.formula.template import Template

_DRAWS, _DESCENTS = 300, 6
_ROWS = 60  # on which the equations are matched to the smoothed rates
_NEGATIVE_NATS = 1.0
# A fit that comes so near to the noise ends the trials, unless few points leave the noise unsure.
_NEAR_NOISE, _FEW_POINTS = 1.3, 30
_CLEARLY_BETTER = 0.5  # nats, so that among equal minima the user's own is kept
_NEAR_GIVEN = 2.0  # A constant that ends within this factor of its start was well guessed.
_POOR = 0.25  # of the variance, left unexplained
_FIRST_FUNCTIONS = "1.0", "1.0*x", "1.0*x/(1.0 + x)"
_Guess = tuple[np.ndarray, np.ndarray]  # the constants, and the segments' starts


def open_contest(
    contest: Contest, sketch: Sketch, given: Mapping[str, float], tick: Callable[[], object]
) -> None:
    """Enter the first systems: an unknown equation is nothing, and an unknown function is a number,
    a line or a saturation."""
    skeleton, shooting = contest.skeleton, contest.shooting
    holes, typed = range(len(skeleton.holes)), len(skeleton.typed.labels)
    has_functions = len(holes) > len(skeleton.whole)
    for text in _FIRST_FUNCTIONS[: None if has_functions else 1]:
        formula = parse(text, ["x"])
        fillings = [
            Filling.of([])
            if hole in skeleton.whole.values()
            else Filling.of_formula(formula, len(skeleton.arguments(hole)))
            for hole in holes
        ]
        equations = skeleton.filled(fillings)
        if sketch.is_complete and not equations.labels:
            contest.enter(fillings, np.empty((len(shooting.firsts), 0)), sketch.path[shooting.cuts])
        elif fit := _first_fit(
            equations, shooting, sketch, given, tick, not (holes and sketch.is_complete)
        ):
            fillings = skeleton.with_values(fillings, fit.constants)
            contest.enter(fillings, fit.constants[:, :typed], fit.starts)


def _first_fit(
    equations: Equations,
    shooting: Shooting,
    sketch: Sketch,
    given: Mapping[str, float],
    tick: Callable[[], object],
    is_thorough: bool,
) -> ShootingFit | None:
    """The best of several descents, each first with free segments and then with meeting ones."""
    tight, runs = replace(shooting, slack=TIGHT), len(shooting.firsts)
    plain = np.array([given.get(label, 1.0) for label in equations.labels], float)
    starts = sketch.path[shooting.cuts]
    starts[shooting.firsts] = _known_or(starts[shooting.firsts], sketch.spreads)

    def misfit(guess: _Guess) -> float:
        tick()
        fit = shooting.fit(equations, np.tile(guess[0], (runs, 1)), guess[1], 0)
        return fit.misfit if fit else np.inf

    def descended(guess: _Guess, pins: Mapping[str, float]) -> ShootingFit | None:
        tick()
        pinned = replace(
            equations, bounds={**equations.bounds, **{n: (pins[n],) * 2 for n in pins}}
        )
        fit = shooting.fit(pinned, np.tile(guess[0], (runs, 1)), guess[1], 30)
        if fit and pins:
            fit = tight.fit(pinned, fit.constants, fit.starts, 30)
        return fit and tight.fit(equations, fit.constants, fit.starts, 30)

    is_free = np.array([label not in given for label in equations.labels], bool)

    def guesses(pins: Mapping[str, float]) -> Iterator[_Guess]:
        if is_free.any() and sketch.is_complete:
            yield _matched(equations, sketch, given, pins), starts
        yield plain, starts
        if is_thorough and (is_free.any() or not sketch.is_complete):
            draws = _draws(equations, shooting, sketch)
            drawn = [(np.where(is_free, values, plain), own) for values, own in draws]
            order = np.argsort([*map(misfit, drawn)])
            yield from (drawn[at] for at in (*order[:_DESCENTS], *order[::8][2 : 2 + _DESCENTS]))

    def rank(fit: ShootingFit) -> float:
        """Constants are usually written so as to be positive."""
        return fit.misfit + _NEGATIVE_NATS * (fit.constants[0, is_free] < 0).sum()

    def best_of(pins: Mapping[str, float], best: ShootingFit | None) -> ShootingFit | None:
        has_many = shooting.series.counts.sum() > _FEW_POINTS
        for fit in filter(None, (descended(guess, pins) for guess in guesses(pins))):
            best = fit if best is None or rank(fit) < rank(best) - _CLEARLY_BETTER else best
            is_at_noise = unexplained(tight, best) < _NEAR_NOISE * sketch.noise_share + 1e-9
            if is_at_noise and rank(best) == best.misfit and has_many:
                break
        return best

    if not given:
        return best_of({}, None)
    # Given values are held until all else suits them. Otherwise a poor guess at a peak's height
    # would throw it from the place where it was put.
    best = best_of(given, None)
    if best and _is_near(best, plain, ~is_free):
        return best
    best = best_of({}, best)
    if best and (unexplained(tight, best) < _POOR or not is_thorough):
        return best
    # The given values led nowhere, and are no guide.
    unguided = _first_fit(equations, shooting, sketch, {}, tick, is_thorough)
    return min(filter(None, [best, unguided]), key=lambda fit: fit.misfit, default=None)


def _is_near(fit: ShootingFit, start: np.ndarray, is_given: np.ndarray) -> bool:
    """Whether the given constants ended near their `start`, and have an effect there."""
    ends, start = fit.constants[:, is_given], start[is_given]
    information = fit.normal[fit.layout.diagonal[fit.layout.constants[:, is_given]]]
    is_near = np.abs(ends - start) < (1 - 1 / _NEAR_GIVEN) * np.maximum(np.abs(ends), np.abs(start))
    return bool((is_near & (information * ends**2 > 1)).all())


def _known_or(values: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(values), otherwise, values)


def _matched(
    equations: Equations, sketch: Sketch, given: Mapping[str, float], pins: Mapping[str, float]
) -> np.ndarray:
    """Constants with which each equation in turn gives the smoothed rates, as in a table. They set
    out from the `given` values, and the `pins` stay as they are."""
    series, known = sketch.series, dict(given)
    rows = np.flatnonzero(series.has_measurement)
    rows = rows[:: len(rows) // _ROWS + 1]
    inputs = np.column_stack([sketch.path, series.inputs, series.times])[rows]
    limits = zip(equations.labels, equations.limits.T.tolist(), strict=True)
    named = (
        Constant(pins[label], fitted=False)
        if label in pins
        else Parameter(label, bounds=(low, high))
        for label, (low, high) in limits
    )
    for state, template in enumerate(map(Template, equations.with_leaves(named))):
        if set(template.labels) - set(known):
            data = Observations(inputs, sketch.rates[rows, state], series.names.columns)
            values = best_start(
                template, data, {n: known[n] for n in template.labels if n in known}
            )
            known = dict(zip(template.labels, values.tolist(), strict=True)) | known
    return np.array([known.get(label, 1.0) for label in equations.labels], float)


def _draws(equations: Equations, shooting: Shooting, sketch: Sketch) -> Iterator[_Guess]:
    """Values that constants tend to have: a rate or none, times a power of some state's size."""
    random, series, count = np.random.default_rng(0), sketch.series, len(equations.labels)
    duration = sum(np.ptp(series.times[run]) for run in series.runs)
    rate = max(sketch.swings.sum(), 1.0) / duration
    sizes = np.nanmax(np.abs(series.values[:, series.counts > 0]), axis=0)
    sizes = np.r_[sizes, np.abs(series.inputs).max(axis=0), np.abs(shooting.known[0])]
    sizes = sizes[sizes > 0]
    for _ in range(_DRAWS):
        values = rate ** random.choice([0, 1, 1, 1, 2], count) * 10 ** random.normal(0, 0.6, count)
        values *= random.choice(sizes, count) ** random.choice([-1, 0, 0, 1], count)
        starts = sketch.path[shooting.cuts]
        hidden = random.choice(sizes) * random.choice([0.0, 0.3, 1.0, 3.0], starts.shape[1])
        starts[shooting.firsts] = _known_or(starts[shooting.firsts], hidden)
        yield values * random.choice([1, -1], count, p=[0.95, 0.05]), starts
