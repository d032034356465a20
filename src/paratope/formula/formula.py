"""A formula as users hold it: a tree, with the names of its columns."""

from dataclasses import dataclass
from importlib import import_module
from typing import Any, Literal, get_args

import numpy as np

from paratope.errors import InputError
from paratope.formula import expression as tree
from paratope.formula.printing import to_text
from paratope.formula.typeset import LATEX, NOTEBOOK, typeset

Language = Literal["latex", "sympy", "numpy", "c", "excel"]


@dataclass(frozen=True, repr=False)
class Formula:
    """`str()` gives the right-hand side in Python syntax, with NumPy's function names.

    A name that Python cannot take, such as `flow rate`, stands in backticks.
    """

    expression: tree.Expression
    names: tuple[str, ...]

    def __str__(self) -> str:
        return to_text(self.expression, self.names)

    __repr__ = __str__

    def _repr_latex_(self) -> str:
        return rf"$\displaystyle {typeset(self.expression, self.names, NOTEBOOK)}$"

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        """The value for each row of an array that has a column for each of `names`."""
        return tree.evaluate(self.expression, np.asarray(inputs, dtype=float))

    @property
    def size(self) -> int:
        """The number of operators, variables and constants."""
        return tree.size(self.expression)

    @property
    def columns(self) -> list[int]:
        """The columns that appear, in the table's order."""
        return sorted(tree.columns(self.expression))

    @property
    def variables(self) -> list[str]:
        return [self.names[column] for column in self.columns]

    def latex(self) -> str:
        return typeset(self.expression, self.names, LATEX)

    def sympy(self) -> Any:
        """A SymPy expression, with a Symbol for each name and a Float for each fitted constant."""
        from paratope.formula.exports.sympy import to_sympy

        return to_sympy(self.expression, self.names)

    def export(self, language: Language) -> str:
        """Source text in "latex", "sympy", "numpy", "c" or "excel"."""
        if language not in get_args(Language):
            raise InputError(f"Choose from {', '.join(get_args(Language))}; not {language!r}.")
        if language == "latex":
            return self.latex()
        exporter = import_module(f"paratope.formula.exports.{language}")
        return exporter.source(self.expression, self.names)
