"""A formula whose constants have names. One constant may stand in several places."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count, islice

import numpy as np

from paratope.formula import expression as tree
from paratope.formula.derivatives import jacobian
from paratope.formula.expression import Call, Constant, Expression, Variable
from paratope.formula.formula import Formula
from paratope.formula.parse import parse_template


@dataclass(frozen=True)
class Template:
    expression: Expression
    places: tuple[str, ...]  # the name at each fitted constant, from left to right

    @classmethod
    def numbered(cls, expression: Expression, names: Sequence[str]) -> "Template":
        """A found formula, with its constants called c1, c2, ..."""
        labels = (label for number in count(1) if (label := f"c{number}") not in names)
        return cls(expression, tuple(islice(labels, len(tree.constants(expression)))))

    @classmethod
    def typed(cls, text: str, names: Sequence[str]) -> "Template":
        """A typed formula: its numbers stay as they are, and its unknown names are fitted."""
        parsed, unknown = parse_template(text, names)
        places: list[str] = []

        def rebuild(node: Expression) -> Expression:
            match node:
                case Variable(column) if column >= len(names):
                    places.append(unknown[column - len(names)])
                    return Constant(1.0)
                case Constant(value):
                    return Constant(value, fitted=False)
                case Call(operator, operands):
                    return Call(operator, tuple(map(rebuild, operands)))
            return node

        return cls(rebuild(parsed), tuple(places))

    @property
    def labels(self) -> list[str]:
        return list(dict.fromkeys(self.places))

    @property
    def values(self) -> np.ndarray:
        by_label = dict(zip(self.places, tree.constants(self.expression), strict=True))
        return np.array(list(by_label.values()))

    def with_values(self, values: np.ndarray) -> "Template":
        by_label = dict(zip(self.labels, values.tolist(), strict=True))
        placed = (by_label[label] for label in self.places)
        return Template(tree.with_constants(self.expression, placed), self.places)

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
