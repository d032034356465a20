"""A formula as users hold it: a tree, with the names of its columns."""

from dataclasses import dataclass
from importlib import import_module
from typing import Any, Literal, get_args

import numpy as np

from paratope.errors import InputError
from paratope.formula import expression as tree
from paratope.formula.implicit import as_typed
from paratope.formula.printing import to_text
from paratope.formula.typeset import LATEX, NOTEBOOK, typeset

Language = Literal["latex", "sympy", "numpy", "c", "excel"]


@dataclass(frozen=True, repr=False)
class Formula:
    """A formula over named columns, to print, evaluate or export.

    ``str()`` gives the right-hand side in Python syntax, with NumPy's function names. A name that
    Python cannot take, such as one with a space, stands in backticks.

    Attributes
    ----------
    names : tuple of str
        The names of all columns of the table, whether they appear or not.

    Examples
    --------
    >>> from paratope import fit_formula
    >>> rows = {"m": [1, 2, 3, 4], "v": [2, 1, 2, 3]}
    >>> formula = fit_formula("c*m*v**2", rows, [2, 1, 6, 18]).rounded_formula
    >>> formula, formula.size, formula.variables
    (0.5*m*v**2, 7, ['m', 'v'])
    >>> formula([[2, 3]])
    array([9.])
    """

    expression: tree.Expression
    names: tuple[str, ...]

    def __str__(self) -> str:
        return to_text(self.expression, self.names)

    __repr__ = __str__

    def _repr_latex_(self) -> str:
        return rf"$\displaystyle {typeset(self.expression, self.names, NOTEBOOK)}$"

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        """Evaluate the formula, with no checks of the rows and no warnings.

        Parameters
        ----------
        inputs : array-like
            Rows of numbers, with a column for each of ``names``.

        Returns
        -------
        numpy.ndarray
            A value for each row.
        """
        return tree.evaluate(self.expression, np.asarray(inputs, dtype=float))

    @property
    def size(self) -> int:
        """The number of operators, variables and constants."""
        return tree.size(as_typed(self.expression, self.names)[0])

    @property
    def columns(self) -> list[int]:
        """The columns that appear, in the table's order."""
        return sorted(tree.columns(self.expression))

    @property
    def variables(self) -> list[str]:
        """A list of the names of the columns that appear, in the table's order."""
        return [self.names[column] for column in self.columns]

    def latex(self) -> str:
        """Typeset the formula.

        Returns
        -------
        str
            The right-hand side, for LaTeX's math mode with ``amsmath``.
        """
        return typeset(self.expression, self.names, LATEX)

    def sympy(self) -> Any:
        """Convert the formula for SymPy.

        Returns
        -------
        sympy.Expr
            An expression with a Symbol for each name and a Float for each fitted constant. An
            implicit equation is a ``sympy.Eq``.
        """
        from paratope.formula.exports.sympy import to_sympy

        return to_sympy(self.expression, self.names)

    def export(self, language: Language) -> str:
        """Write source text that computes the formula.

        Parameters
        ----------
        language : {"latex", "sympy", "numpy", "c", "excel"}
            The language to write in.

        Returns
        -------
        str
            The text.
        """
        if language not in get_args(Language):
            raise InputError(f"Choose from {', '.join(get_args(Language))}; not {language!r}.")
        if language == "latex":
            return self.latex()
        exporter = import_module(f"paratope.formula.exports.{language}")
        return exporter.source(self.expression, self.names)
