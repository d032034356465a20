"""Identifying one output of a driven plant: a linear system, and then static curves around it.

`transfer` guesses the poles and dead times of each order. Each guess is fitted by its free run,
loses the weights that the rows do not need, and is judged on stretches that it did not see.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from paratope.data.observations import Observations
from paratope.dynamics.breeding import SECONDS_PER_EFFORT, breed
from paratope.dynamics.equations import Equations
from paratope.dynamics.noise import Noise, dispersion_of
from paratope.dynamics.plant_forms import PlantForms, Signal, is_linear, is_optional, without
from paratope.dynamics.series import Series
from paratope.dynamics.shooting import TIGHT, Shooting, ShootingFit
from paratope.dynamics.transfer import TransferGuess, transfer_guesses
from paratope.dynamics.validation import is_stable, validation_cost, validation_errors
from paratope.fitting.descent import AS_IT_STANDS, Accuracy
from paratope.fitting.exact_numbers import Gaussian
from paratope.formula.expression import with_constants
from paratope.likelihood.base import Likelihood
from paratope.problem.settings import Settings
from paratope.scoring.proof import is_finite_throughout

_STEPS_PER_ROW = 12.0
_WEIGHTS_ALONE, _FIT, _REFIT = Accuracy(2, 0.05), Accuracy(25, 0.05), Accuracy(6, 0.05)
_WORTH_FITTING = (
    1.05  # An order is fitted if its guess leaves this many times less than lower ones.
)
_NATS_PER_CONSTANT = 2.5  # by which each must improve the fit
_CURVES, _TRIED = 3, 2  # added in turn at an effort of 1, and fitted each time
_MOST_CONSTANTS = 20  # of a system that may get a further curve
_BREEDING, _ROWS_TO_BREED, _BRED_TERMS = 0.1, 400, 12  # the first as a share of the effort
_LEAST_PROMISE = 0.05  # of the sum of squares, for a curve to be fitted


@dataclass(frozen=True, eq=False)
class OutputModel:
    """One output's system, fitted to a sample."""

    shooting: Shooting
    forms: PlantForms
    fit: ShootingFit
    error: float  # on unseen stretches

    @property
    def draws(self) -> float:
        return float(self.shooting.series.counts.sum() / self.shooting.dispersion)

    @property
    def cost(self) -> float:
        return validation_cost([self.error], len(self.fit.equations.labels), self.draws)


def _best(models: Sequence[OutputModel]) -> OutputModel:
    """Each must beat those before it both on the unseen stretches and on all rows. Either measure
    alone would now and then take a longer system by chance."""
    best = models[0]
    for each in models[1:]:
        if each.cost < best.cost and _nats(each.fit) < _nats(best.fit):
            best = each
    return best


def _nats(fit: ShootingFit) -> float:
    unknowns = len(fit.equations.labels) + len(fit.equations.starts)
    return fit.score.residuals + _NATS_PER_CONSTANT * unknowns


def free_runs(series: Series, owners: Sequence[int], likelihoods: Sequence[Likelihood]) -> Shooting:
    """With one solution for each run. `owners` has the measured variable in whose unit each is."""
    spreads = np.nanstd(series.values[:, owners], axis=0)
    noise = Noise(series, tuple(likelihoods), spreads, np.array(owners))
    known = np.full((len(series.names.runs), len(series.names.states)), np.nan)
    return Shooting(noise, series.edges[:-1], TIGHT, known, steps_per_row=_STEPS_PER_ROW)


@dataclass(frozen=True)
class OutputSearch:
    series: Series
    variable: int
    likelihood: Likelihood
    variation: float  # the output's total, in ranges
    settings: Settings
    seed: int
    tick: Callable[[], float]  # It gives the seconds left.

    def run(self) -> tuple[OutputModel, OutputModel] | None:
        """The best system, and the best linear one."""
        linear, least = list[OutputModel](), math.inf
        for guess in transfer_guesses(self.series, self.variable):
            if _WORTH_FITTING * guess.error < least or len(guess.poles) == 2:
                least, model = guess.error, self._linear(guess, linear[0] if linear else None)
                if model and (rate := model.forms.drift_rate(model.fit.equations)) is not None:
                    faster = guess._replace(
                        poles=np.delete(guess.poles, np.abs(guess.poles).argmin())
                    )
                    linear += filter(None, [self._linear(faster, linear[0] if linear else None)])
                    model = model if rate > 1 else None  # It would go on for ever, in any new log.
                if model:
                    linear.append(model)
                if model and model.fit.is_exact:
                    break
        if not (linear := [each for each in linear if each.error < math.inf]):
            return None
        best = plain = _best(linear)
        # What a curve would explain may hide the need for a further pole.
        bases = [] if plain.fit.is_exact else linear[linear.index(plain) :][:2]
        for _ in range(round(_CURVES * math.sqrt(self.settings.effort))):
            bases = [each for each in bases if len(each.fit.equations.labels) < _MOST_CONSTANTS]
            if (
                curved := _best(
                    [
                        best,
                        *filter(
                            None, (self._with_curve(each, self._curves(each)) for each in bases)
                        ),
                    ]
                )
            ) is best:
                break
            best, bases = curved, [curved]
        if not best.fit.is_exact:
            bred = self._with_curve(best, self._bred(best))
            best = _best([best, *filter(None, [bred])])
        return best, plain

    def _linear(self, guess: TransferGuess, lower: OutputModel | None) -> OutputModel | None:
        self.tick()
        name, order = self.series.names.variables[self.variable], len(guess.poles)
        series = self.series.arranged([f"{name} {at}" for at in range(order)], [name])
        shooting = free_runs(series, [order] * (order + 1), [self.likelihood] * (order + 1))
        equations, runs = (forms := PlantForms(series)).linear(guess), len(shooting.firsts)
        constants, starts = equations.constants(runs), np.full((runs, order), forms.level)
        is_fixed = np.array([not is_linear(label) for label in equations.labels])
        first = shooting.minimise(equations, constants, starts, _WEIGHTS_ALONE, fixed=is_fixed)
        if not (
            first
            and (fit := shooting.fit(shooting.with_values(equations, first), first.starts, _FIT))
        ):
            return None
        # A higher order would take what it traces of the disturbances for proof of more draws.
        own = dispersion_of(shooting.residuals(fit.trajectory), self.variation)
        return self._judged(
            replace(shooting, dispersion=lower.shooting.dispersion if lower else own), forms, fit
        )

    def _judged(self, shooting: Shooting, forms: PlantForms, fit: ShootingFit) -> OutputModel:
        fit = self._pruned(shooting, shooting.assessed(fit.equations, fit.trajectory))
        self.tick()
        (error,) = validation_errors(shooting, fit).values()
        return OutputModel(shooting, forms, fit, error)

    def _pruned(self, shooting: Shooting, fit: ShootingFit) -> ShootingFit:
        """Without the weights and delays that the rows cannot tell from 0."""
        estimate, labels = Gaussian(fit.template.values, fit.covariance.root), fit.equations.labels
        left, steps = [at for at, label in enumerate(labels) if is_optional(label)], []
        while left:
            distances = np.abs(estimate.values[left]) / estimate.deviations()[left]
            if distances.min() > math.sqrt(2 * _NATS_PER_CONSTANT):
                break
            estimate.fix(at := left.pop(distances.argmin()), 0.0)
            steps.append((labels[at], estimate.values.clip(*fit.template.bounds)))
        while steps:  # The Gaussian may not hold so far. Then half as many are tried.
            self.tick()
            moved = Equations.of(fit.template.with_values(steps[-1][1]).expression)
            starts = np.transpose([each.values for each in moved.starts])
            after = shooting.fit(without(moved, [label for label, _ in steps]), starts, _REFIT)
            if after and _nats(after) < _nats(fit):
                return self._pruned(shooting, after)
            steps = steps[: len(steps) // 2]
        return fit

    def _with_curve(self, model: OutputModel, signals: list[Signal]) -> OutputModel | None:
        shooting, forms, fit = model.shooting, model.forms, model.fit
        fits = []
        for signal in self._promising(model, signals)[:_TRIED]:
            self.tick()
            equations = forms.with_signal(fit.equations, signal)
            if curved := shooting.fit(equations, fit.trajectory.starts, _FIT):
                fits.append(curved)
                if wider := forms.widened(curved.equations, signal, fit.trajectory.path):
                    self.tick()
                    fits.append(shooting.fit(wider, curved.trajectory.starts, _FIT) or curved)
        stable = (each for each in sorted(fits, key=_nats) if is_stable(shooting.series, each))
        if (best := next(stable, None)) is None:
            return None
        found = self._judged(shooting, forms, best)
        is_new = any(label not in fit.equations.labels for label in found.fit.equations.labels)
        return found if is_new and is_stable(shooting.series, found.fit) else None

    def _curves(self, model: OutputModel) -> list[Signal]:
        fit = model.fit
        return [*model.forms.curves(fit.equations, fit.trajectory.path, self.settings.searched)]

    def _bred(self, model: OutputModel) -> list[Signal]:
        """The terms that rs-IGP finds in the residuals, as functions of the states and inputs."""
        path, values = model.fit.trajectory.path, model.shooting.series.values
        if not (arguments := model.forms.arguments(model.fit.equations, path)):
            return []
        table = Observations(np.column_stack([*arguments.values()]), (values - path)[:, -1])
        table = table.take(np.isfinite(table.target)).sample(_ROWS_TO_BREED)
        effort = min(_BREEDING * self.settings.effort, self.tick() / SECONDS_PER_EFFORT + 1e-9)
        parts = {
            term: own
            for each in breed(table, self.settings, effort, None, self.seed)
            for term, own in each.parts
        }
        formulas = (with_constants(t.form, own[0]) for t, own in parts.items() if not t.is_linear)
        # A new log may take the states well beyond where they have been.
        low, high, span = (
            table.inputs.min(axis=0),
            table.inputs.max(axis=0),
            np.ptp(table.inputs, 0),
        )
        defined = (each for each in formulas if is_finite_throughout(each, low - span, high + span))
        signals = (model.forms.bred_signal(each, arguments) for each in defined)
        return [each for each in signals if 0 < each.spread < math.inf][:_BRED_TERMS]

    def _promising(self, model: OutputModel, signals: list[Signal]) -> list[Signal]:
        """The curves by a score test: what one Gauss-Newton step in their weights should gain."""
        shooting, forms, fit = model.shooting, model.forms, model.fit
        equations, groups = forms.probed(fit.equations, signals)
        constants = equations.constants(len(shooting.firsts))
        point = shooting.minimise(equations, constants, fit.trajectory.starts, AS_IT_STANDS)
        if point is None:
            return []
        places = dict(zip(equations.labels, point.normal.layout.constants[0], strict=True))

        def gain(free: list[str]) -> float:
            is_held = point.is_held.copy()
            is_held[[places[label] for own in groups if own != free for label in own]] = True
            return point.normal.factor(is_held, 1e-9).step()[1] / shooting.series.counts.sum()

        gains = np.array([*map(gain, groups)]) - gain([])
        return [signals[at] for at in np.argsort(-gains) if gains[at] > _LEAST_PROMISE]
