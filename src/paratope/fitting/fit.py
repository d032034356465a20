"""A formula with its fitted constants, their covariance, and its score."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from paratope.formula.components import Components, label_of, summed, with_replaced
from paratope.formula.expression import Expression, terms
from paratope.formula.parameters import as_numbers, parameters_in
from paratope.formula.template import Template
from paratope.likelihood.scatter import Scatter
from paratope.likelihood.summaries import row_lengths

UNPROVED = 1e9  # nats: such a formula may stand on the front, but is not chosen
_VIOLATION_NATS = 1e7
_CANCELS = 1e-5  # Terms whose sum is a smaller share of their sizes add up to 0.


class Score(NamedTuple):
    """The nats that it takes to send the target, given the inputs. The least is the best."""

    residuals: float = 0.0  # minus their log likelihood
    constants: float = 0.0  # their digits, by Laplace's method
    form: float = 0.0  # which formula it is
    units: float = 0.0  # for constants that must carry some
    singularities: float = 0.0  # for poles and edges within the inputs' ranges
    between_rows: float = 0.0  # for running wild where there are no rows
    violations: int = 0  # how many of the user's shapes it cannot be proved to keep

    @property
    def evidence(self) -> float:
        """Minus the log of the likelihood, averaged over the constants."""
        return self.residuals + self.constants

    @property
    def unconstrained(self) -> float:
        """The total, if it had no shapes to keep to."""
        return self.evidence + self.form + self.units + self.singularities + self.between_rows

    @property
    def total(self) -> float:
        return self.unconstrained + _VIOLATION_NATS * self.violations


@dataclass(frozen=True)
class Covariance:
    """Of a template's vector. Two levels of one category share columns, so that only what
    concerns one level at a time is kept."""

    root: np.ndarray  # values × directions; the covariance is root rootᵀ
    null: np.ndarray  # likewise, the directions that the rows leave open

    @property
    def determined(self) -> np.ndarray:
        return np.count_nonzero(self.null, axis=1) == 0

    @property
    def standard_errors(self) -> np.ndarray:
        return np.where(self.determined, row_lengths(self.root), math.inf)

    def take(self, rows: np.ndarray | list[int]) -> "Covariance":
        return Covariance(self.root[rows], self.null[rows])


class Propagation(NamedTuple):
    values: np.ndarray
    root: np.ndarray  # rows × directions: how far each independent error moves each value
    is_open: np.ndarray  # whether it depends on something that the fitted rows leave open

    @property
    def errors(self) -> np.ndarray:
        return np.where(self.is_open, math.inf, row_lengths(self.root))


@dataclass(frozen=True, eq=False)
class Fit:
    template: Template
    error: float  # under the likelihood and the weights
    covariance: Covariance  # of `loose`
    score: Score = field(default_factory=Score)
    proposer: str = "user"  # where the formula came from
    freedom: float = 0.0  # the rows, less the constants as far as the rows decide them
    is_exact: bool = False  # whether all of its error could be rounding
    has_converged: bool = True
    components: Components = ()  # the named laws in a closed formula, with any older values
    # The rest is worked out only for the formulas that a model keeps.
    rmse: float = math.nan
    r2: float = math.nan
    scatter: Scatter = field(default_factory=Scatter)
    units: tuple[str, ...] = ()  # of the constants, if the fit was given units
    freed: tuple[int, ...] = ()  # the nodes, parents first, whose exact numbers may not be so

    @property
    def expression(self) -> Expression:
        return self.template.expression

    @cached_property
    def laws(self) -> Components:
        """Its components, with the present values of their constants."""
        return with_replaced(self.components, parameters_in(self.expression))

    @property
    def law(self) -> str | None:
        """Its name, if it is nothing but a sum of named laws."""
        is_sum = self.laws and [*terms(summed(self.laws))] == [*terms(self.expression)]
        return label_of(self.laws) if is_sum else None

    @cached_property
    def with_numbers(self) -> Expression:
        """With the values of the shared constants in place of their names."""
        return as_numbers(self.expression, keeps_levels=True)

    @property
    def loose(self) -> Template:
        """The formula with its freed numbers as constants too."""
        return self.template.freed(self.freed)

    @property
    def own_covariance(self) -> Covariance:
        """Of the template's own vector."""
        spans = self.loose.spans
        places = (range(spans[key].start, spans[key].stop) for key in self.template.spans)
        return self.covariance.take([place for each in places for place in each])

    def propagate(self, inputs: np.ndarray) -> Propagation:
        """The formula's values, and the root J L of their covariance, where the constants' is L."""
        template, covariance = self.loose, self.covariance
        values, derivatives = template.derivatives(inputs)
        root = np.zeros((len(inputs), covariance.root.shape[1]))
        drift, sizes = np.zeros((2, len(inputs), covariance.null.shape[1]))
        with np.errstate(all="ignore"):
            for key, places in template.places_in(inputs).items():
                # A derivative may be NaN, as that by an exponent is where its base is below 0.
                column = np.where(np.isnan(derivatives[key]), 0.0, derivatives[key])[..., None]
                root += column * covariance.root[places]
                drift += column * covariance.null[places]
                sizes += np.abs(column * covariance.null[places])
            return Propagation(values, root, np.any(np.abs(drift) > _CANCELS * sizes, axis=1))
