"""A formula whose constants have names. One constant may stand in several places."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count

import numpy as np

from paratope.formula import expression as tree
from paratope.formula.derivatives import jacobian
from paratope.formula.expression import UNBOUNDED, Constant, Expression, UserFunction, Variable
from paratope.formula.formula import Formula
from paratope.formula.parse import parse_template


@dataclass(frozen=True)
class Template:
    expression: Expression

    @classmethod
    def named(cls, expression: Expression, places: Iterable[str]) -> "Template":
        """With these names for its fitted constants, from left to right."""
        pairs = zip(tree.fitted_nodes(expression), places, strict=False)
        return cls(tree.with_constants(expression, (replace(c, name=name) for c, name in pairs)))

    @classmethod
    def numbered(cls, expression: Expression, names: Sequence[str]) -> "Template":
        """A found formula, with its constants called c1, c2, ..."""
        return cls.named(expression, (label for n in count(1) if (label := f"c{n}") not in names))

    @classmethod
    def typed(
        cls, text: str, names: Sequence[str], functions: Sequence[UserFunction] = ()
    ) -> "Template":
        """A typed formula: its numbers stay as they are, and its unknown names are fitted."""
        parsed, unknown = parse_template(text, names, functions)
        exact = (Constant(value, fitted=False) for value in tree.constants(parsed))
        leaves: list[Expression] = [
            *map(Variable, range(len(names))),
            *(Constant(1.0, name=n) for n in unknown),
        ]
        return cls(tree.with_inputs(tree.with_constants(parsed, exact), leaves))

    @cached_property
    def places(self) -> tuple[str, ...]:
        """The name at each fitted constant, from left to right."""
        return tuple(node.name for node in tree.fitted_nodes(self.expression))

    @cached_property
    def _constants(self) -> dict[str, Constant]:
        return {node.name: node for node in tree.fitted_nodes(self.expression)}

    @property
    def labels(self) -> list[str]:
        return list(self._constants)

    @property
    def values(self) -> np.ndarray:
        return np.array([node.value for node in self._constants.values()])

    @property
    def bounds(self) -> np.ndarray:
        """The lower bounds of `labels`, and then the upper ones."""
        return np.array([node.bounds for node in self._constants.values()]).reshape(-1, 2).T

    @property
    def at_bounds(self) -> np.ndarray:
        return (self.values == self.bounds).any(axis=0)

    def with_values(self, values: np.ndarray) -> "Template":
        by_label = dict(zip(self._constants, values.tolist(), strict=True))
        return Template(
            tree.with_constants(self.expression, map(by_label.__getitem__, self.places))
        )

    def with_bounds(self, bounds: Mapping[str, tuple[float, float]]) -> "Template":
        nodes = tree.fitted_nodes(self.expression)
        bounded = (replace(node, bounds=bounds.get(node.name, UNBOUNDED)) for node in nodes)
        return Template(tree.with_constants(self.expression, bounded))

    def evaluate(self, inputs: np.ndarray) -> np.ndarray:
        return tree.evaluate(self.expression, inputs)

    def jacobian(self, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The formula's values, and their slopes by each of `labels`."""
        values, by_place = jacobian(self.expression, inputs)
        labels = self.labels
        if len(labels) == len(self.places):
            return values, by_place
        slopes = np.zeros((len(inputs), len(labels)))
        with np.errstate(invalid="ignore"):
            for label, slope in zip(self.places, by_place.T, strict=True):
                slopes[:, labels.index(label)] += slope
        return values, slopes

    def symbolic(self, names: Sequence[str]) -> Formula:
        """The formula with names for its constants, as columns that follow the real ones."""
        labels = self.labels
        symbols = (Variable(len(names) + labels.index(label)) for label in self.places)
        return Formula(tree.with_constants(self.expression, symbols), (*names, *labels))
