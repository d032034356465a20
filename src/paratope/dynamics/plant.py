"""A driven plant: a system for each of its measured columns, and all of those as one."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count, islice

import numpy as np

from paratope.dynamics.equations import Equations
from paratope.dynamics.identification import OutputModel, OutputSearch, free_runs
from paratope.dynamics.series import Names, Series
from paratope.dynamics.shooting import Shooting, ShootingFit
from paratope.dynamics.smoothed import Smoothed, variation_of
from paratope.dynamics.validation import validation_cost
from paratope.formula.expression import Expression, Variable, with_inputs
from paratope.formula.names import split_unit
from paratope.likelihood.base import Likelihood
from paratope.problem.settings import Settings

_FOR_A_CHOICE = 3  # The best of n unlike terms gains log(n) constants' worth by chance.
_MARGIN = 0.02  # of the validation error, by which it must beat a system of the measured states


@dataclass(frozen=True)
class Plant:
    models: Mapping[str, OutputModel]
    linear_errors: Mapping[str, float]  # those of the best linear systems

    @classmethod
    def of(
        cls,
        smoothed: Smoothed,
        likelihoods: Sequence[Likelihood],
        settings: Settings,
        seed: int,
        tick: Callable[[], float],
    ) -> "Plant | None":
        series, models, linear_errors = smoothed.series, {}, {}
        for at, name in enumerate(series.names.variables):
            variation = variation_of(smoothed.path[:, [at]], series).sum()
            search = OutputSearch(series, at, likelihoods[at], variation, settings, seed, tick)
            if (found := search.run()) is None:
                return None
            models[name], linear_errors[name] = found[0], found[1].error
        return cls(models, linear_errors)

    @property
    def errors(self) -> dict[str, float]:
        return {name: each.error for name, each in self.models.items()}

    @property
    def unexplained(self) -> float:
        """The mean share of each output's variance."""
        shares = [each.shooting.unexplained(each.fit.trajectory) for each in self.models.values()]
        return float(np.mean(shares))

    def beside_linear(self, errors: Mapping[str, float]) -> dict[str, tuple[float, float]]:
        return {name: (errors[name], linear) for name, linear in self.linear_errors.items()}

    def beats(self, rival: ShootingFit, errors: Mapping[str, float]) -> bool:
        """A sum of terms with these validation errors. Its terms were chosen on all rows, so each
        that is not linear counts as several constants."""
        terms = (term for filling in rival.fillings for term in filling.terms)
        chosen = _FOR_A_CHOICE * sum(not term.is_linear for term in terms)
        constants = len(rival.equations.labels) + chosen
        draws = min(each.draws for each in self.models.values())
        own = sum(len(each.fit.equations.labels) for each in self.models.values())
        cost = validation_cost([*self.errors.values()], own, draws)
        return cost + _MARGIN < validation_cost([*errors.values()], constants, draws)

    def joined(self, series: Series) -> tuple[Shooting, Equations, np.ndarray]:
        """As one system on this series, with a guess at each run's start."""
        owners = self._owners(series.names)
        states, outputs = [*owners], [name for name in self.models if name not in owners]
        series, units = series.arranged(states, outputs), series.names.units
        own_units = {state: units[owner] for state, owner in owners.items()} if units else {}
        names = replace(series.names, units={**units, **own_units})
        rates, readings, starts = list[Expression](), list[Expression](), list[float]()
        for name, model in self.models.items():
            own = model.fit.equations
            own = own.with_leaves(
                replace(each, name=f"{name}: {n}") for n, each in own.parameters.items()
            )
            places = [at for at, owner in enumerate(owners.values()) if owner == name]
            columns = [*map(Variable, (*places, *range(len(states), len(names.columns))))]
            rates += [with_inputs(rate, columns) for rate in own.rates]
            if name in outputs:
                readings.append(with_inputs(own.outputs[0], columns))
            starts += [each.values[0] for each in own.starts]
        measured = [*owners.values(), *outputs]
        likelihoods = [self.models[name].shooting.noise.likelihoods[-1] for name in measured]
        shooting = free_runs(
            replace(series, names=names), [*map(names.variables.index, measured)], likelihoods
        )
        return (
            shooting,
            Equations.over(names, rates, readings),
            np.tile(starts, (len(names.runs), 1)),
        )

    def _owners(self, names: Names) -> dict[str, str]:
        """The output that each state belongs to. One that is just its last state names that."""
        owners: dict[str, str] = {}
        for name, model in self.models.items():
            equations, taken = model.fit.equations, {*names.columns, *owners}
            numbered = (f"{split_unit(name)[0]}_{number}" for number in count(1))
            states = [
                *islice((each for each in numbered if each not in taken), len(equations.rates))
            ]
            if equations.outputs == (Variable(len(states) - 1),):
                states[-1] = name
            owners |= dict.fromkeys(states, name)
        return owners
