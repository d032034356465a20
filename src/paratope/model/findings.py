"""What a fit has found: all that a model holds, and all that its file keeps."""

from dataclasses import dataclass, field, replace

import numpy as np

from paratope.data.observations import Observations
from paratope.errors import InputError
from paratope.fitting.fit import Fit
from paratope.formula.implicit import as_typed
from paratope.formula.template import Template
from paratope.likelihood.base import Likelihood
from paratope.model.domain import Domain
from paratope.problem.knowledge import Knowledge
from paratope.problem.problem import WarmStart
from paratope.problem.settings import Settings
from paratope.problem.units import constant_units


@dataclass(frozen=True)
class Run:
    """The search that found a front, and what it needs to go on."""

    settings: Settings
    seed: int
    guesses: tuple[str, ...]
    required: tuple[str, ...]
    stopped_by: str
    evaluations: int
    seconds: float
    warm_start: WarmStart
    knowledge: Knowledge = field(default_factory=Knowledge)


@dataclass(frozen=True, repr=False)
class Findings:
    domain: Domain
    likelihood: Likelihood
    fits: tuple[Fit, ...]  # the front
    chosen: int = 0
    contenders: tuple[tuple[Fit, float], ...] = ()  # the alternatives with their weights, if any
    run: Run | None = None  # None if the user gave the formula
    data: Observations | None = field(default=None, compare=False)  # the rows, if it holds them
    laws: tuple[Fit, ...] = ()  # the best named ones that a search found

    def fitted_rows(self) -> Observations:
        if self.data is None:
            raise InputError(
                "This needs the fitted rows. A model lacks them after add_levels, or if its file "
                "was saved without them: fit it again."
            )
        return self.data


def own_copy(data: Observations) -> Observations:
    """The caller may go on to change its arrays."""
    return data.take(np.arange(len(data.target)))


def with_units(fit: Fit, data: Observations) -> Fit:
    if not data.keeps_to_units:
        return fit
    right, names = as_typed(fit.expression, data.names)
    *units, target = data.all_units()
    units += [target] * (len(names) - len(data.names))
    return replace(fit, units=constant_units(Template(right), [*units, target]))
