"""What one output's formula has found, offered to the search for another."""

from collections.abc import Iterator, Sequence

import numpy as np

from paratope.formula import expression as tree
from paratope.formula.expression import Call, Constant, Expression
from paratope.formula.parameters import level_constants

_MOST_PARTS = 6


def parts_of(formulas: Sequence[Expression], inputs: np.ndarray) -> tuple[Expression, ...]:
    """The largest parts of each formula first. Those that differ only in scale count once."""
    ranked = [[*dict.fromkeys(_parts(formula))] for formula in formulas]
    order = sorted((at, n) for n, own in enumerate(ranked) for at in range(len(own)))
    kept, known = [], [column for column in inputs.T if np.ptp(column)]
    for part in (ranked[n][at] for at, n in order):
        values = tree.evaluate(part, inputs)
        if not (np.isfinite(values).all() and 1e-50 < np.ptp(values) < 1e50) or level_constants(
            part
        ):
            continue
        if all(abs(np.corrcoef(values, other)[0, 1]) < 1 - 1e-9 for other in known):
            kept.append(part)
            known.append(values)
    return tuple(kept[:_MOST_PARTS])


def _parts(formula: Expression) -> Iterator[Expression]:
    """The whole, its functions, their arguments, and the sums that it multiplies or divides by."""
    found = [formula]
    for node in tree.nodes(formula):
        if isinstance(node, Call) and (tree.is_function(node) or node.operator == "**"):
            found += [node, node.operands[0]]
        elif isinstance(node, Call) and node.operator in ("*", "/"):
            found += [each for each in node.operands if len([*tree.terms(each)]) > 1]
    found += tree.terms(formula)
    return (part for part in map(_bare, found) if tree.size(part) > 2 or tree.is_function(part))


def _bare(node: Expression) -> Expression:
    match node:
        case Call("*" | "+", (Constant(), operand)) | Call(
            "*" | "/" | "+" | "-", (operand, Constant())
        ):
            return _bare(operand)
    return node
