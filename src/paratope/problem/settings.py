"""The search's settings, defined once for the estimator, the command line and saved files."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral, Real
from typing import Literal, get_args

from paratope.errors import InputError
from paratope.formula.expression import UserFunction
from paratope.formula.operators import ARITHMETIC, OPERATORS, Operator
from paratope.formula.user_functions import define
from paratope.laws.catalogue import searched_laws
from paratope.likelihood.base import Likelihood
from paratope.likelihood.families import likelihood_for
from paratope.likelihood.tolerance import within_tolerance

Preset = Literal["default", "paper"]

DEFAULT_OPERATORS = tuple(n for n, each in OPERATORS.items() if each.searched == "by default")
OPERATORS_ON_REQUEST = tuple(n for n, each in OPERATORS.items() if each.searched == "on request")
SIZE_LIMIT = 140


@dataclass(frozen=True)
class Settings:
    max_time: float | None = None  # seconds; with None, the search stops on its budget of work
    effort: float = 1.0  # the budget of work; 1 takes about 10 s
    operators: tuple[str, ...] = DEFAULT_OPERATORS
    max_size: int = SIZE_LIMIT  # nodes; only exact and linear formulas pass about 60
    max_nesting: int = 4  # functions within functions
    loss: str = "auto"
    preset: Preset = "default"
    functions: Mapping[str, str] | None = None  # the user's own, as {"gate(z)": "1/(1 + exp(-z))"}
    quantile: float | None = None  # for the loss "quantile"; the median if None
    laws: tuple[str, ...] = ()  # names of laws or fields to keep to, "none", or the user's own
    tolerance: float | str | None = None  # on every row, in the target's unit or as "0.5%"

    def __post_init__(self) -> None:
        if self.max_time is not None:
            _require_positive("max_time", self.max_time)
        _require_positive("effort", self.effort)
        _require_count("max_size", self.max_size, 1, SIZE_LIMIT)
        _require_count("max_nesting", self.max_nesting, 0, SIZE_LIMIT)
        likelihood_for(self.loss, self.quantile)
        if self.likelihood.has_tolerance and self.loss not in ("auto", "squared"):
            raise InputError(
                f"A tolerance takes the place of a loss, and the loss is {self.loss!r}."
            )
        _require_choice("preset", self.preset, get_args(Preset))
        if self.laws:
            searched_laws(self.laws, self.user_functions)
        own = tuple(f for f in self.user_functions if f.operator.searched != "never")
        if self.operators:
            for operator in self.searched:
                _require_choice(
                    "Each operator", operator, DEFAULT_OPERATORS + OPERATORS_ON_REQUEST + own
                )

    def shared(self, share: float) -> "Settings":
        """For one of several searches that divide the effort, or the time."""
        return replace(
            self, effort=share * self.effort, max_time=self.max_time and share * self.max_time
        )

    def by_least_squares(self) -> "Settings":
        """For a working table, whose weights stand for the loss."""
        return replace(self, loss="squared", quantile=None, tolerance=None)

    @property
    def likelihood(self) -> Likelihood:
        if self.tolerance is not None:
            return within_tolerance(self.tolerance)
        return likelihood_for(self.loss, self.quantile)

    @cached_property
    def user_functions(self) -> tuple[UserFunction, ...]:
        return define(self.functions)

    @property
    def searched(self) -> tuple[str, ...]:
        """The operators, with those of the user's functions that they name, or else with all."""
        own = self.user_functions
        named = tuple(function for function in own if function in self.operators)
        return *(name for name in self.operators if name not in own), *(named or own)


def is_requested(operator: Operator, operators: Collection[str]) -> bool:
    """Whether the user asked for it by name, as for a rare default in a list of their own."""
    is_rare = not operator.draws and operator.name not in (*ARITHMETIC, "sqrt")
    return operator.searched == "on request" or (
        is_rare and not {*DEFAULT_OPERATORS} <= {*operators}
    )


def _require_positive(name: str, value: object) -> None:
    if not (isinstance(value, Real) and 0 < float(value) < math.inf):
        raise InputError(f"{name} must be a positive number, not {value!r}.")


def _require_count(name: str, value: object, least: int, most: int) -> None:
    if not (isinstance(value, Integral) and least <= int(value) <= most):
        raise InputError(f"{name} must be a whole number from {least} to {most}, not {value!r}.")


def _require_choice(name: str, value: object, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise InputError(f"{name} must be one of {', '.join(choices)}; not {value!r}.")
