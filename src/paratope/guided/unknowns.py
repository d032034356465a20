"""A formula's constants as one vector: the shared ones, each level's, and the levels' means."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from paratope.formula.expression import Constant, Expression
from paratope.formula.levels import level_constants, with_named
from paratope.formula.tape import Tape
from paratope.formula.template import Template
from paratope.guided.normal_equations import NormalEquations, Solution


class Levels(NamedTuple):
    """Those of one category that some rows have."""

    present: np.ndarray  # their places in the category
    of_row: np.ndarray  # each row's place among them


class Unknowns:
    def __init__(self, expression: Expression, levels: dict[int, Levels], pools: bool) -> None:
        """If it `pools`, each level constant's values are draws from a Gaussian around a mean."""
        self.expression, self.tape, self._levels = expression, Tape(expression), levels
        template = Template(expression)
        self.labels, self.varying = template.labels, level_constants(expression)
        own = [each.values[levels[each.column].present] for each in self.varying]
        ends = np.cumsum([len(self.labels), *map(len, own)])
        self.spans = [np.arange(*pair) for pair in zip(ends, ends[1:], strict=False)]  # noqa: RUF007
        self.count = int(ends[-1])
        self.means = self.count + np.arange(len(own) * pools)
        self.start = np.concatenate([template.values, *own, [v.mean() for v in own if pools]])
        # The category with the most values is eliminated, and any others count as shared.
        totals = np.bincount([0, *(each.column for each in self.varying)], [0, *map(len, own)])
        self._column = int(totals.argmax())
        self._eliminated = [at for at, v in enumerate(self.varying) if v.column == self._column]
        spans = [self.spans[at] for at in self._eliminated]
        self.own = np.column_stack(spans) if spans else np.zeros((1, 0), int)
        self.shared = np.setdiff1d(np.arange(len(self.start)), self.own)

    def constants(self, values: np.ndarray) -> dict[str, Any]:
        """By name: a number, or one for each row."""
        named: dict[str, Any] = dict(zip(self.labels, values, strict=False))
        for each, span in zip(self.varying, self.spans, strict=True):
            named[each.label] = values[span][self._levels[each.column].of_row]
        return named

    def deviations(self, values: np.ndarray) -> list[np.ndarray]:
        return [values[span] - values[at] for span, at in zip(self.spans, self.means, strict=False)]

    def with_values(self, values: np.ndarray) -> Expression:
        """A level that has no rows gets the mean of the others."""
        named: dict[str, Expression] = {
            label: Constant(float(value), name=label)
            for label, value in zip(self.labels, values, strict=False)
        }
        for each, span in zip(self.varying, self.spans, strict=True):
            own = np.full(len(each.values), values[span].mean())
            own[self._levels[each.column].present] = values[span]
            named[each.label] = replace(each, values=own).node
        return with_named(self.expression, named)

    def joined(self, solution: Solution) -> np.ndarray:
        whole = np.empty((len(self.start), *solution.shared.shape[1:]), solution.shared.dtype)
        whole[self.shared], whole[self.own] = solution
        return whole

    def places(self, label: str) -> Any:
        """The place in the vector of the value that each row has of a constant."""
        return self.constants(np.arange(len(self.start)))[label]

    def equations(
        self,
        slopes: dict[str, np.ndarray],
        gaps: np.ndarray,
        values: np.ndarray,
        widths: np.ndarray,
    ) -> NormalEquations:
        """With a further row for each pooled value, which draws it to a mean, within its width."""
        rows, deviations = len(gaps), self.deviations(values)
        total = rows + sum(map(len, deviations))
        shared = np.zeros((total, len(self.shared)), order="F")
        own, index = np.zeros((total, self.own.shape[1]), order="F"), np.zeros(total, int)
        for at, label in enumerate(self.labels):
            shared[:rows, at] = slopes[label]
        end = rows
        for at, (each, span) in enumerate(zip(self.varying, self.spans, strict=True)):
            of_row, count = self._levels[each.column].of_row, len(span) * len(widths[at : at + 1])
            prior, end, tie = np.arange(end, end + count), end + count, 1 / widths[at : at + 1]
            if at in self._eliminated:
                column = self._eliminated.index(at)
                own[:rows, column], own[prior, column] = slopes[each.label], tie[:count]
                index[:rows], index[prior] = of_row, np.arange(count)
            else:
                first = np.searchsorted(self.shared, span[0])
                shared[np.arange(rows), first + of_row] = slopes[each.label]
                shared[prior, first + np.arange(count)] = tie[:count]
            if count:
                shared[prior, at - len(self.means)] = -tie
        pulls = [-each / width for each, width in zip(deviations, widths, strict=True)]
        return NormalEquations(shared, own, index, len(self.own), np.concatenate([gaps, *pulls]))
