"""The code for a regression in which some terms are products of two inputs, as a*b is."""

import math
from functools import partial, reduce

from paratope.choice.priors import form_nats
from paratope.choice.regressions import as_regression
from paratope.formula import expression as tree
from paratope.formula.expression import Call, Constant, Expression, Variable, call

_PRODUCT_NATS = 1.0  # and the log of how many pairs there are
_REPEAT_NATS = 1.5  # for an input that stands in another term too


def interaction_nats(formula: Expression, width: int, rows: int) -> float:
    """Each product counts as one more input, which must be named. Infinite for any other form."""
    terms, count = list[Expression](), 0
    for term in tree.terms(formula):
        match term:
            case Call("*", (Call("*", (Constant() as weight, Variable(a))), Variable(b))) if a != b:
                terms.append(call("*", weight, Variable(width + count)))
                count += 1
            case _:
                terms.append(term)
    widened = reduce(partial(call, "+"), terms)
    if not (count and len(terms) > 1 and as_regression(widened)):
        return math.inf
    nats = form_nats(widened, [0.0] * (width + count + 1), 0.0, False, rows)
    uses = sum(isinstance(node, Variable) for node in tree.nodes(formula))
    nats += _REPEAT_NATS * (uses - len(tree.columns(formula)))
    return nats + count * (_PRODUCT_NATS + math.log(math.comb(width, 2)))
