"""A formula seen as a function of one vector, which holds all of its fitted constants."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import accumulate, count
from typing import Any

import numpy as np

from paratope.formula import expression as tree
from paratope.formula.components import Components, final_names, summed, with_replaced
from paratope.formula.expression import Call, Constant, Expression, Hole, Parameter, Variable
from paratope.formula.formula import Formula
from paratope.formula.holes import closed, has_laws, holes
from paratope.formula.parameters import as_numbers, parameters_in, unused_names, with_named
from paratope.formula.tape import Tape

Fitted = Constant | Parameter


@dataclass(frozen=True)
class Template:
    """Each fitted constant has a key: its name or its place, after the name of its hole if any.

    The vector has the shared constants first, and then each level constant's values.
    """

    expression: Expression

    def __reduce__(self) -> tuple[type, tuple[Expression]]:
        return Template, (self.expression,)  # Its tape holds functions, and is made anew.

    @cached_property
    def keyed(self) -> Expression:
        """The closed formula, in which every fitted constant is a parameter named by its key."""
        return self.expression if self._is_keyed else closed(self._with_keys)

    @cached_property
    def _is_keyed(self) -> bool:
        """Whether it has no hole and no constant without a name, as a typed formula has none."""
        nodes = tree.nodes(self.expression)
        return not any(isinstance(n, Hole) or (isinstance(n, Constant) and n.fitted) for n in nodes)

    @cached_property
    def _with_keys(self) -> Expression:
        def as_parameter(key: str, node: Fitted) -> Parameter:
            if isinstance(node, Constant):
                return Parameter(key, (node.value,))
            return node if node.name == key else replace(node, name=key)

        return self.mapped(as_parameter)

    @cached_property
    def is_anonymous(self) -> bool:
        """Whether it is one hole of plain columns, or none, and no constant has a name. Most bred
        formulas are, and then need no keys."""
        root = self.expression
        parts = [*root.operands, root.body] if isinstance(root, Hole) else [root]
        nodes = (node for part in parts for node in tree.nodes(part))
        has_plain_operands = not isinstance(root, Hole) or not any(
            a.operands for a in root.operands
        )
        return has_plain_operands and not any(isinstance(n, Parameter | Hole) for n in nodes)

    @cached_property
    def numbers(self) -> Expression:
        """Closed, with a number for each constant: a typical level's, if it varies."""
        return closed(self.expression) if self.is_anonymous else as_numbers(self.keyed)

    @cached_property
    def parameters(self) -> dict[str, Parameter]:
        """By key, in the order of the vector."""
        found = parameters_in(self.keyed).items()
        return dict(sorted(found, key=lambda item: item[1].column is not None))

    @cached_property
    def labels(self) -> list[str]:
        """The keys of the shared constants."""
        return [key for key, each in self.parameters.items() if each.column is None]

    @cached_property
    def varying(self) -> list[Parameter]:
        if self.is_anonymous:
            return []
        return [each for each in self.parameters.values() if each.column is not None]

    @cached_property
    def owners(self) -> dict[str, tuple[Hole | None, Fitted]]:
        """By key: the hole that a constant belongs to, if any, and its node as it stands there."""
        found, by_name = dict[str, tuple[Hole | None, Fitted]](), holes(self.expression)

        def note(key: str, node: Fitted) -> Expression:
            found[key] = by_name.get(key.rpartition(".")[0]), node
            return node

        self.mapped(note)
        return found

    @cached_property
    def spans(self) -> dict[str, slice]:
        """Where each constant lies in the vector."""
        ends = [0, *accumulate(len(each.values) for each in self.parameters.values())]
        return dict(zip(self.parameters, map(slice, ends, ends[1:]), strict=True))

    @property
    def values(self) -> np.ndarray:
        return np.array(
            [value for each in self.parameters.values() for value in each.values], float
        )

    @cached_property
    def bounds(self) -> np.ndarray:
        """The lower bounds of the vector, and then the upper ones."""
        pairs = [each.bounds for each in self.parameters.values() for _ in each.values]
        return np.array(pairs).reshape(-1, 2).T

    @cached_property
    def exponents(self) -> set[str]:
        """The keys of the constants that are powers."""
        calls = (node for node in tree.nodes(self.keyed) if isinstance(node, Call))
        powers = (node.operands[1] for node in calls if node.operator == "**")
        return {each.name for each in powers if isinstance(each, Parameter)}

    @cached_property
    def tape(self) -> Tape:
        return Tape(self.keyed, lambda node: isinstance(node, Parameter))

    def mapped(self, change: Callable[[str, Fitted], Expression]) -> Expression:
        """The formula, with what `change` makes of each key and its constant."""

        def within(expression: Expression, prefix: str) -> Expression:
            places = count()

            def rule(node: Expression) -> Expression | None:
                if isinstance(node, Constant):
                    return change(f"{prefix}{next(places)}", node) if node.fitted else node
                if isinstance(node, Parameter):
                    return change(prefix + node.name, node)
                if isinstance(node, Hole):
                    operands = tuple(tree.rewritten(each, rule) for each in node.operands)
                    body = within(node.body, f"{node.name}.")
                    return _with_body(replace(node, operands=operands), body)
                return None

            return tree.rewritten(expression, rule)

        return within(self.expression, "")

    def replaced(self, replacements: Mapping[str, Expression]) -> Expression:
        return self.mapped(replacements.get)

    def with_values(self, values: np.ndarray) -> "Template":
        if self.is_anonymous and isinstance(root := self.expression, Hole):
            return Template(replace(root, body=tree.with_constants(root.body, values.tolist())))
        listed, spans = values.tolist(), self.spans

        def change(key: str, node: Fitted) -> Fitted:
            own = listed[spans[key]]
            return Constant(own[0]) if isinstance(node, Constant) else node.with_values(own)

        return Template(self.mapped(change))

    def named(self, taken: Iterable[str] = ()) -> "Template":
        """Closed, with a name for each constant: the user's, that of its law, or c1, c2, ..."""
        return Template(with_named(self.keyed, self._renamed(taken)))

    def named_components(self, taken: Iterable[str] = ()) -> Components:
        """The laws in its holes, as they stand in the formula that `named` gives."""
        return with_replaced(self.components, self._renamed(taken))

    @cached_property
    def components(self) -> Components:
        """The laws in its holes, over the table's columns and with keys for names."""
        if not has_laws(self.expression):
            return ()
        return tuple(
            each.changed(partial(tree.with_inputs, inputs=hole.operands))
            for hole in holes(self._with_keys).values()
            for each in hole.components
        )

    def _renamed(self, taken: Iterable[str]) -> dict[str, Parameter]:
        own = parameters_in(self.expression)
        taken = [*taken, *own]
        renamed = final_names(self.components, taken)
        fresh = unused_names([*taken, *(each.name for each in renamed.values())])
        for key, each in parameters_in(self.keyed).items():
            if key not in own and key not in renamed:
                renamed[key] = replace(each, name=next(fresh))
        return renamed

    def evaluate(self, inputs: np.ndarray) -> np.ndarray:
        return tree.evaluate(self.expression, inputs)

    def derivatives(
        self, inputs: np.ndarray, values: Mapping[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """The formula's values, and their derivatives by key. A level constant has one derivative,
        which in each row is that by the row's own level. `values` override the tree's."""
        with np.errstate(all="ignore"):
            return self.derivatives_from(self.tape.forward(inputs.T, values), len(inputs))

    def derivatives_from(self, forward: list[Any], rows: int) -> tuple[np.ndarray, dict[str, Any]]:
        """The same, from its tape's values."""
        tape, by_key = self.tape, dict[str, Any]()
        for place, derivative in zip(tape.active, tape.backward(forward), strict=True):
            key = tape.nodes[place].name  # type: ignore[union-attr]
            by_key[key] = by_key[key] + derivative if key in by_key else derivative
        return forward[0] + np.zeros(rows), by_key

    def symbolic(self, names: Sequence[str]) -> Formula:
        """With the names of its shared constants, as columns that follow the real ones."""
        symbols = {key: Variable(at) for at, key in enumerate(self.labels, len(names))}
        return Formula(with_named(self.keyed, symbols), (*names, *self.labels))

    def places_in(self, inputs: np.ndarray) -> dict[str, Any]:
        """By key, the place in the vector of the value that each row has of a constant."""
        places: dict[str, Any] = {key: span.start for key, span in self.spans.items()}
        for each in self.varying:
            places[each.name] += each.levels.places(inputs[:, each.column])
        return places

    def freed(self, places: Collection[int]) -> "Template":
        """With constants in place of the exact numbers and square roots at these of its nodes."""
        numbers = count()

        def rebuild(node: Expression) -> Expression:
            place = next(numbers)
            operands = tuple(map(rebuild, node.operands))
            match node:
                case Constant(value, False) if place in places:
                    return Parameter(freed_name(place), (value,))
                case Call("sqrt") if place in places:
                    return Call("**", (*operands, Parameter(freed_name(place), (0.5,))))
                case Call(operator):
                    return Call(operator, operands)
            return node

        return Template(rebuild(self.expression)) if places else self


def _with_body(hole: Hole, body: Expression) -> Hole:
    """With a body that has other constants in the same places. Its components follow suit."""
    if not hole.components:
        return replace(hole, body=body)
    changes = dict(_changed_parameters(hole.body, body))
    components = with_replaced(hole.components, changes)
    if not all(isinstance(each, Parameter) for each in changes.values()):
        body = summed(components)
    return replace(hole, body=body, components=components)


def _changed_parameters(old: Expression, new: Expression) -> Iterator[tuple[str, Expression]]:
    if isinstance(old, Parameter):
        yield old.name, new
    else:
        for pair in zip(old.operands, new.operands, strict=True):
            yield from _changed_parameters(*pair)


def freed_name(place: int) -> str:
    return f"node {place}"
