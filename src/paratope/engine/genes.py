"""The machine's instructions, and what the operator table says of each, as arrays for kernels."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from paratope.formula.expression import UserFunction
from paratope.formula.intervals import Monotone
from paratope.formula.operators import ARITHMETIC, OPERATORS, Operator

# Table I, A to H.
DUP, SWAP, OVER, NOP, ADD, MUL, REGISTER_ADD, REGISTER_MUL = range(8)
# These read their own tail gene: a column, a fitted number, an exact number, a fixed exponent
# that is a multiple of ½, and the weight with which the top is added to the register.
VARIABLE, CONSTANT, EXACT, RAISE, TERM = range(8, 13)
SUB, DIV, POW, NEGATE, FIRST_FUNCTION = range(13, 18)

# A square root is a RAISE. Every other function that can be searched has an instruction.
_FUNCTIONS = [
    name
    for name, operator in OPERATORS.items()
    if name not in (*ARITHMETIC, "sqrt") and operator.searched != "never"
]
GENES = {"+": ADD, "-": SUB, "*": MUL, "/": DIV, "**": POW, "negative": NEGATE}
GENES |= {name: FIRST_FUNCTION + place for place, name in enumerate(_FUNCTIONS)}
# Those whose identities the canonical form and receptor editing know.
EXP, LOG, SIN, COS, ABS = (GENES[name] for name in ("exp", "log", "sin", "cos", "abs"))

# Then come instructions that run the user's functions: USER_FUNCTIONS for each arity.
USER_FUNCTIONS, MOST_OPERANDS = 8, 3
FIRST_USER = FIRST_FUNCTION + len(_FUNCTIONS)
INSTRUCTIONS = FIRST_USER + USER_FUNCTIONS * MOST_OPERANDS


def genes_with(functions: Sequence[UserFunction]) -> dict[str, int]:
    """The instruction of each operator, the user's too."""
    return GENES | {
        function: FIRST_USER + USER_FUNCTIONS * (function.operator.arity - 1) + place
        for place, function in enumerate(functions)
    }


def _by_gene(read: Callable[[Operator], Any], otherwise: Any) -> np.ndarray:
    table = np.full(INSTRUCTIONS, otherwise)
    table[list(GENES.values())] = [read(OPERATORS[name]) for name in GENES]
    return table


def _monotone(operator: Operator) -> Monotone:
    return operator.bound if isinstance(operator.bound, Monotone) else Monotone()


ARITY = _by_gene(lambda operator: operator.arity, 1)
ARITY[[VARIABLE, CONSTANT, EXACT]] = 0
ARITY[FIRST_USER:] = 1 + np.arange(INSTRUCTIONS - FIRST_USER) // USER_FUNCTIONS
COST = _by_gene(lambda operator: operator.cost, Operator.cost)
COST[[VARIABLE, EXACT, RAISE]] = 1
EFFORT = _by_gene(lambda operator: operator.effort, OPERATORS["+"].effort)
EFFORT[RAISE] = OPERATORS["/"].effort
UNITS = _by_gene(lambda operator: int(operator.units), int(Operator.units))
SHAPE = _by_gene(lambda operator: int(operator.shape), int(Operator.shape))
PARITY = _by_gene(lambda operator: operator.parity, 0)
TURN = _by_gene(lambda operator: _monotone(operator).turn, np.inf)
SPACING = _by_gene(lambda operator: _monotone(operator).spacing, 0.0)
ABOVE = _by_gene(lambda operator: _monotone(operator).above, -np.inf)
