"""Random formulas over the elementary operators, for property tests."""

from paratope.formula.expression import Constant, Variable, call
from paratope.formula.operators import OPERATORS

# The smooth ones that the machine runs. tests/formula/test_operators.py has the others.
FUNCTIONS = [name for name, each in OPERATORS.items() if each.arity == 1 and each.is_reserved]


def random_tree(rng, size, columns):
    if size <= 1:
        if rng.random() < 0.35:
            return Constant(float(rng.uniform(-2, 3)))
        return Variable(int(rng.integers(columns)))
    kind = rng.random()
    if kind < 0.2:
        return call(str(rng.choice(FUNCTIONS)), random_tree(rng, size - 1, columns))
    if kind < 0.35:
        exponent = float(rng.choice([2, 3, -1, -2, 0.5, 1.5, -0.5, 0.37]))
        return call("**", random_tree(rng, size - 2, columns), Constant(exponent, exponent == 0.37))
    left = int(rng.integers(1, size))
    operands = random_tree(rng, left, columns), random_tree(rng, size - 1 - left, columns)
    return call(str(rng.choice(["+", "-", "*", "/"])), *operands)
