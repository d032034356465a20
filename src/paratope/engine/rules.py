"""What a formula costs, and whether it keeps to the user's limits and units."""

import math

import numpy as np

from paratope.engine import genes
from paratope.engine.antibody import MAX_GENES
from paratope.engine.genes import ARITY, COST, INSTRUCTIONS, UNITS
from paratope.engine.variation import ALPHABET
from paratope.formula.operators import Units
from paratope.kernel import Record, bare_kernel, layout
from paratope.likelihood.summaries import EXACT_SHARE

FLOOR = EXACT_SHARE**2  # A mean square this small is rounding.
MAX_CONSTANTS = 36
STEEPEST = 6.0  # A power beyond this belongs in a law, and not in an empirical formula.
_DIMENSIONAL_COST = 4  # of a constant that must carry units

# The nodes that a gene adds to the printed formula, if no constant turns out to be 1.
_NODES = np.ones(INSTRUCTIONS, np.int64)
_NODES[[genes.RAISE, genes.TERM]] = 2, 3

# A dimension is one number: its exponents weighted by irrationals, so that only equal ones meet.
# `low` and `high` reach a little past the data, to where predictions will be asked for.
COLUMN = layout(low=float, high=float, dimension=float, required=np.int8)
RULES = layout(
    alphabet=ALPHABET,
    allowed=(np.int8, INSTRUCTIONS),
    wrappers=(np.int8, 4 * INSTRUCTIONS),  # what to put around a subtree, each by its odds
    wrapper_count=int,
    roots=np.int8,
    is_tame=np.int8,  # An island may do without waves and steep powers.
    is_robust=np.int8,  # Then errors are robust, and roots and logarithms take a free abs.
    has_units=np.int8,
    max_size=int,
    rows=int,
    max_cost=int,  # An island may keep to cheap formulas, and exact ones.
    max_nesting=int,
    max_constants=int,
    dimension=float,  # of the target
    pressure=float,  # the least gain in log error that pays for one unit of cost
)
# What is known of each node. A `free` one holds a constant that could take any units.
TRAITS = layout(dimension=float, free=np.int8, nesting=int)
INSPECTION = layout(stack=(TRAITS, MAX_GENES + 2), dimensions=(float, MAX_GENES), clashes=int)


@bare_kernel
def differ(dimension: float, other: float) -> bool:
    return abs(dimension - other) > 1e-7


@bare_kernel
def inspect(antibody: Record, rules: Record, columns: np.ndarray, inspection: Record) -> bool:
    """Set the cost, note each node's dimension, and tell whether the formula may exist."""
    stack, depth, antibody.cost = inspection.stack, 0, 0
    sound, inspection.clashes = True, 0
    for position in range(antibody.length):
        gene, operand = antibody.head[position], antibody.tail[position]
        depth -= ARITY[gene]
        a, b, c = stack[depth], stack[depth + 1], stack[depth + 2]
        clash = absorbed = nests = False
        if ARITY[gene] == 0:
            a.dimension = columns[int(operand)].dimension if gene == genes.VARIABLE else 0.0
            a.free, a.nesting = gene == genes.CONSTANT, 0
        elif gene == genes.TERM:
            clash, absorbed = differ(a.dimension, rules.dimension), True
        elif gene == genes.RAISE:
            a.dimension *= operand
            nests = operand % 1.0 != 0.0
            sound &= bool(rules.roots or not nests)
            sound &= bool(operand > 0.0 or rules.allowed[genes.DIV] or rules.allowed[genes.POW])
        elif gene == genes.POW and antibody.head[position - 1] == genes.CONSTANT:
            a.dimension *= antibody.tail[position - 1]
        else:
            clash, absorbed = _combine_units(gene, stack[depth:])
        if ARITY[gene] > 1:
            a.nesting = max(a.nesting, b.nesting, c.nesting if ARITY[gene] > 2 else 0)
        if not (gene == genes.ABS and rules.is_robust and needs_positive(antibody, position)):
            if nests or gene >= genes.FIRST_FUNCTION:
                a.nesting += 1
            antibody.cost += COST[gene] + (_DIMENSIONAL_COST if clash else 0)
        if clash:
            inspection.clashes += 1
        sound &= bool(rules.allowed[gene]) and a.nesting <= rules.max_nesting
        sound &= (absorbed or not clash) and math.isfinite(operand)
        inspection.dimensions[position] = a.dimension
        if gene != genes.TERM:
            depth += 1
    return sound


@bare_kernel
def _combine_units(gene: int, operands: np.ndarray) -> tuple[bool, bool]:
    """Leave the result's unit in the first operand. Tell whether the operands' units clash, and
    whether a constant can take that up."""
    rule, result = UNITS[gene], operands[0]
    if rule in (Units.PRODUCT, Units.QUOTIENT):
        result.dimension += operands[1].dimension * (1.0 if rule == Units.PRODUCT else -1.0)
        result.free |= operands[1].free
        return False, False
    if rule in (Units.PURE, Units.POWER):
        clash, absorbed = False, rule == Units.PURE
        for place in range(ARITY[gene]):
            if differ(operands[place].dimension, 0.0):
                clash, absorbed = True, absorbed and bool(operands[place].free)
        result.dimension, result.free = 0.0, False
        return clash, absorbed
    a, b = operands[1 if rule == Units.BRANCHES else 0], operands[ARITY[gene] - 1]
    clash, absorbed = differ(a.dimension, b.dimension), bool(a.free or b.free)
    dimension, free = b.dimension if a.free and not b.free else a.dimension, a.free & b.free
    result.dimension = 0.0 if rule == Units.COMPARED else dimension
    result.free = free and rule != Units.COMPARED
    return clash, absorbed


@bare_kernel
def _exponent(antibody: Record, position: int) -> float:
    """That of a power by a number, and else 1."""
    if antibody.head[position] == genes.POW and antibody.head[position - 1] == genes.CONSTANT:
        return antibody.tail[position - 1]
    return antibody.tail[position] if antibody.head[position] == genes.RAISE else 1.0


@bare_kernel
def needs_positive(antibody: Record, position: int) -> bool:
    """Whether a node is the operand of a logarithm, or the base of a power that is not whole."""
    if position + 1 >= antibody.length:
        return False
    taker = position + 2 if antibody.head[position + 1] == genes.CONSTANT else position + 1
    if taker >= antibody.length or (taker > position + 1) != (antibody.head[taker] == genes.POW):
        return False
    return antibody.head[taker] == genes.LOG or _exponent(antibody, taker) % 1.0 != 0.0


@bare_kernel
def constant_count(antibody: Record) -> int:
    count = 0
    for position in range(antibody.length):
        if antibody.head[position] in (genes.CONSTANT, genes.TERM):
            count += 1
    return count


@bare_kernel
def small_enough(antibody: Record, rules: Record) -> bool:
    """Leaves room for what tidying may remove; the front applies the limit exactly."""
    nodes = -1
    for position in range(antibody.length):
        gene = antibody.head[position]
        if rules.is_tame and abs(_exponent(antibody, position)) > STEEPEST:
            return False
        unit_weight = gene == genes.TERM and abs(abs(antibody.tail[position]) - 1.0) < 0.01
        nodes += 1 if unit_weight else _NODES[gene]
    if antibody.cost > rules.max_cost and antibody.error > FLOOR:
        return False
    return nodes <= rules.max_size + 4 and constant_count(antibody) <= rules.max_constants


@bare_kernel
def lacks(antibody: Record, column: int) -> bool:
    for position in range(antibody.length):
        if antibody.head[position] == genes.VARIABLE and antibody.tail[position] == column:
            return False
    return True
