"""The questions that a fitted model answers."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from paratope.inference.checks import Check, checks, outliers
from paratope.inference.errors import correlations, critical_value
from paratope.inference.inversion import Unknown
from paratope.inference.profile import constant_intervals
from paratope.model.bands import as_level
from paratope.model.findings import Findings
from paratope.model.group_tests import group_rows
from paratope.model.levels import value_names
from paratope.model.quantities import Estimate, estimates
from paratope.model.unknowns import unknowns
from paratope.wording import numbered


@dataclass(frozen=True, repr=False)
class Answers(Findings):
    """The part of `Model` that draws conclusions from the chosen formula."""

    def derive(self, quantity: str, level: float = 0.95, at: Any = None) -> Any:
        """Work out a quantity that follows from the fit, with its error and its interval.

        After a search, both allow for the alternatives that have the quantity too.

        Parameters
        ----------
        quantity : str
            A formula of the constants, such as ``"log(2)/k"`` or ``"ec50[A]/ec50[B]"``, and of the
            curve along an input x: ``value(x, 3)``, ``slope(x, 3)``, ``steepest(x)``, ``area(x)``,
            ``peak(x)``, ``peak_at(x)``, ``trough(x)``, ``trough_at(x)``, ``halfway(x)`` and
            ``crossing(x, 50)``. All but the first two take a range, as in ``area(x, 0, inf)``; by
            default the fitted one. ``x[A]`` is the curve of the group A.
        level : float, default 0.95
            The probability that the interval holds the true value.
        at : dict, optional
            The other inputs' values, as in ``{"T": 300}``.

        Returns
        -------
        Estimate or pandas.DataFrame
            With ``value``, ``error``, ``low`` and ``high``. If it differs by group and none is
            named, it is a DataFrame of those, with a row for each group.
        """
        found = estimates(self, quantity, level, at)
        if any(math.isnan(estimate.value) for _, estimate in found):
            warnings.warn(f"The fit has no {quantity}.", RuntimeWarning, stacklevel=2)
        if not (groups := [*found[0][0]]):
            return found[0][1]
        rows = [[*levels.values(), *estimate] for levels, estimate in found]
        return frame(rows, [*groups, *Estimate._fields]).set_index(groups)

    def invert(
        self,
        readings: Any,
        level: float = 0.95,
        solve_for: str | None = None,
        at: Any = None,
        sigma: Any = None,
    ) -> Any:
        """Read unknowns back: the input at which the formula gives each reading of the target.

        Parameters
        ----------
        readings : array-like
            One for each unknown or, as in ``[[0.41, 0.43], [0.77]]``, its replicates.
        level : float, default 0.95
            The probability that an interval holds the true input.
        solve_for : str, optional
            The input to find, if the formula has several.
        at : dict or data frame, optional
            The other inputs: a value for all unknowns, or one for each. For the input that is
            solved for, a dict may give the range in which to look, as in ``{"x": (0, 5)}``.
        sigma : float or array-like, optional
            The error bar of a single reading of each unknown, where it is known.

        Returns
        -------
        pandas.DataFrame
            A row for each unknown, with ``value``, ``low``, ``high`` and ``note``. The note says if
            there is no solution or several, and the value is then NaN; if the value lies outside
            the fitted range; and if the interval is open.
        """
        found = unknowns(self, readings, level, solve_for, at, sigma)
        if noted := [row for row, each in enumerate(found) if each.note]:
            message = f"See the note on {numbered('reading', noted)}, counting from 0"
            warnings.warn(f"{message}: {found[noted[0]].note}.", RuntimeWarning, stacklevel=2)
        table = frame(found, Unknown._fields)
        return table.set_axis(readings.index) if hasattr(readings, "iloc") else table

    def confidence_intervals(self, level: float = 0.95) -> Any:
        """Give each constant's interval by profile likelihood, which need not be symmetric.

        Parameters
        ----------
        level : float, default 0.95
            The probability that an interval holds the true value.

        Returns
        -------
        pandas.DataFrame
            By constant, with ``value``, ``low`` and ``high``. One level's is named ``a[north]``.
            An end is infinite, or the constant's bound, if the rows set no limit on that side.
        """
        columns = ("constant", "value", "low", "high")
        return frame(self.interval_rows(level), columns).set_index("constant")

    def interval_rows(self, level: float) -> list[dict[str, Any]]:
        fit, likelihood = self.fits[self.chosen], self.likelihood
        critical = critical_value(fit, likelihood, as_level(level))
        if self.data is None:
            message = "The model does not hold its rows, so the intervals are symmetric."
            warnings.warn(message, UserWarning, stacklevel=3)
        ends = constant_intervals(fit, self.data, likelihood, bool(self.run), critical).tolist()
        rows = zip(value_names(fit.template), fit.template.values.tolist(), ends, strict=True)
        return [
            {"constant": name, "value": value, "low": low, "high": high}
            for name, value, (low, high) in rows
        ]

    @property
    def correlations(self) -> Any:
        """A DataFrame of the constants' correlations, NaN for one that is undetermined."""
        fit = self.fits[self.chosen]
        names = value_names(fit.template)
        return frame(correlations(fit), names).set_axis(names)

    def compare_groups(self, constants: Any = None, by: str | None = None) -> Any:
        """Test whether groups differ in a constant. All others stay as the model has them.

        Parameters
        ----------
        constants : str or sequence of str, optional
            Those to test. By default, all.
        by : str, optional
            The column of the groups, if the model has several.

        Returns
        -------
        pandas.DataFrame
            A row for each constant, and one for all of them together. ``f``, ``extra_freedom``,
            ``freedom`` and ``p`` are the F test of a value for each group against one for all.
            ``weight`` is the probability that the groups differ, by the score.
        """
        return frame(group_rows(self, constants, by)).set_index("constant")

    @property
    def checks(self) -> Any:
        """A DataFrame of tests of the residuals: for lack of fit, a pattern and uneven noise.

        By check, it has the ``statistic``, its ``p``, whether it ``passed`` at 1%, and the
        ``finding`` in words.
        """
        return frame(self.check_rows(), Check._fields).set_index("check")

    def check_rows(self) -> list[dict[str, Any]]:
        found = checks(self.fits[self.chosen], self.fitted_rows(), self.likelihood)
        return [check._asdict() for check in found]

    @property
    def outliers(self) -> Any:
        """A DataFrame of the rows that lie too far from the formula to be chance.

        By ``row`` from 0, or by ``line`` if a file was fitted, it has the ``measured`` and the
        ``predicted`` value, the ``studentized`` residual, and its ``p`` among all the rows.
        """
        noun = "line" if self.fitted_rows().is_from_file else "row"
        columns = (noun, "measured", "predicted", "studentized", "p")
        return frame(self.outlier_rows(), columns).set_index(noun)

    def outlier_rows(self) -> list[dict[str, Any]]:
        fit, data, rows = self.fits[self.chosen], self.fitted_rows(), []
        for row, studentized, p in outliers(fit, data, self.likelihood):
            (predicted,) = self.likelihood.expected(fit.template.evaluate(data.inputs[[row]]))
            number = row if data.row_numbers is None else int(data.row_numbers[row])
            rows.append(
                {
                    "line" if data.is_from_file else "row": number,
                    "measured": float(data.target[row]),
                    "predicted": float(predicted),
                    "studentized": studentized,
                    "p": p,
                }
            )
        return rows


def frame(rows: Any, columns: Sequence[str] | None = None) -> Any:
    import pandas as pd

    return pd.DataFrame(rows, columns=columns)
