"""What is asked: the rows, the settings, the form of the formula, and what else is known of it."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from paratope.data.observations import Observations
from paratope.errors import InputError
from paratope.formula.components import Components
from paratope.formula.expression import Expression, Hole, Variable, operators, size
from paratope.formula.holes import holes
from paratope.formula.implicit import solution_in
from paratope.formula.known_form import lone_hole
from paratope.likelihood.base import Likelihood
from paratope.problem.settings import Settings
from paratope.problem.shapes import Shapes

LARGEST = 1e100  # The search squares products of columns, which must not overflow or vanish.


@dataclass(frozen=True)
class Problem:
    """Plain data. One that makes no sense is refused as it is made."""

    data: Observations
    settings: Settings = field(default_factory=Settings)
    # Exponents of the base units: a row for each input, then one for the target.
    dimensions: np.ndarray | None = None
    guesses: tuple[Expression, ...] = ()  # each for a hole, over the table's columns
    required: tuple[int, ...] = ()  # columns that must appear
    known: Expression | None = None  # what the user typed of the formula, if anything
    components: Components = ()  # the named laws that it calls
    shapes: Shapes | None = None
    parts: tuple[Expression, ...] = ()  # that other outputs have, and that this one may share

    def __post_init__(self) -> None:
        likelihood = self.likelihood
        if holes(self.form):
            self._check_for_search()
        if self.shapes and solution_in(self.form):
            raise InputError("Shapes cannot be proved of an implicit equation.")
        is_plain = self.is_lone_hole and likelihood.is_least_squares
        if self.settings.preset == "paper" and (
            self.shapes or self.data.categories or not is_plain
        ):
            raise InputError(
                "The paper's search takes no categories, template, shapes or such a loss."
            )

    @cached_property
    def likelihood(self) -> Likelihood:
        """The one to start with."""
        return self.settings.likelihood.suited_to(self.data)

    @cached_property
    def form(self) -> Expression:
        """A plain table is one hole, a template has some, and a typed formula none."""
        return self.known or lone_hole(self.data.inputs.shape[1], self.data.categories_by_column)

    @property
    def is_lone_hole(self) -> bool:
        """Whether nothing is known of the formula but the columns that it may use."""
        form = self.form
        return isinstance(form, Hole) and all(isinstance(each, Variable) for each in form.operands)

    def _check_for_search(self) -> None:
        data, settings = self.data, self.settings
        for name, values in (("An input", data.inputs), ("The target", data.target[:, None])):
            for peak in np.maximum(values.max(axis=0), -values.min(axis=0)):
                if peak and not 1 / LARGEST < peak < LARGEST:
                    raise InputError(
                        f"{name} has values of about {peak:.0e}. The search needs each column's "
                        f"largest between {1 / LARGEST:g} and {LARGEST:g}: change its unit."
                    )
        for guess in self.guesses:
            if barred := sorted(operators(guess) - {*settings.searched, "negative"}):
                raise InputError(
                    f"A guess uses {', '.join(barred)}, which the operators leave out."
                )
            if size(guess) > settings.max_size:
                raise InputError(
                    f"A guess has {size(guess)} nodes, and the limit is {settings.max_size}."
                )


@dataclass(frozen=True)
class WarmStart:
    """What a later search needs to go on from this one."""

    formulas: tuple[Expression, ...] = ()
    rounds: int = 0
