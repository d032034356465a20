"""What a formula costs, and whether it keeps to the user's limits and units."""

import math

import numpy as np

from paratope.engine import antibody as genes
from paratope.engine.antibody import ARITY, GENES, INSTRUCTIONS, MAX_GENES
from paratope.engine.evidence import FLOOR
from paratope.engine.variation import ALPHABET, alphabet_of
from paratope.kernel import Record, bare_kernel, layout, records
from paratope.task.settings import Settings
from paratope.task.task import Problem

MAX_CONSTANTS = 36

COST = np.ones(INSTRUCTIONS, np.int64)
COST[[genes.CONSTANT, genes.TERM]] = 2
COST[genes.EXP :] = 2
COST[[genes.TANH, genes.ABS]] = 3  # They are rare in laws, and handy in approximations.
COST[genes.NEGATE] = 0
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
    roots=np.int8,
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
INSPECTION = layout(stack=(TRAITS, MAX_GENES), dimensions=(float, MAX_GENES), clashes=int)


def columns_of(problem: Problem) -> np.ndarray:
    columns = records(problem.inputs.shape[1], COLUMN)
    low, high = problem.inputs.min(axis=0), problem.inputs.max(axis=0)
    margin = (high - low) * min(0.5, 10 / len(problem.inputs))
    columns["low"] = np.where(low >= 0, np.maximum(low - margin, low / 2), low - margin)
    columns["high"] = np.where(high <= 0, np.minimum(high + margin, high / 2), high + margin)
    columns["dimension"] = _dimensions(problem)[:-1]
    columns["required"][list(problem.required)] = True
    return columns


def rules_of(problem: Problem, settings: Settings) -> np.ndarray:
    """An array of one record."""
    array = records(1, RULES)
    rules = array[0]
    operators = [GENES[name] for name in settings.operators if name in GENES]
    families = [[gene for gene in operators if ARITY[gene] == arity] for arity in (1, 2)]
    rules["alphabet"] = alphabet_of(families, problem.inputs.shape[1])
    always = [genes.VARIABLE, genes.CONSTANT, genes.EXACT, genes.TERM, genes.NEGATE, genes.RAISE]
    rules["allowed"][operators + always] = True
    # A coefficient's sign turns either of + and - into the other.
    rules["allowed"][[genes.ADD, genes.SUB]] = bool({"+", "-"} & set(settings.operators))
    rules["roots"] = bool({"sqrt", "**"} & set(settings.operators))
    rules["max_size"], rules["max_nesting"] = settings.max_size, settings.max_nesting
    rules["has_units"] = _dimensions(problem).any()
    rules["dimension"] = _dimensions(problem)[-1]
    return array


def adapt(rules: Record, rows: int, columns: int, max_cost: int) -> Record:
    """Set what depends on how much of the table an island sees."""
    rules["max_constants"] = most_constants(rows)
    # A unit of cost takes about 1.5 nats to describe, and the residuals rows/2 × log error.
    rules["pressure"] = 3.0 / rows
    rules["alphabet"]["columns"] = columns
    rules["rows"], rules["max_cost"] = rows, max_cost
    return rules


def most_constants(rows: int) -> int:
    return min(MAX_CONSTANTS, max(1, round(0.6 * rows)))


def _dimensions(problem: Problem) -> np.ndarray:
    if problem.dimensions is None:
        return np.zeros(problem.inputs.shape[1] + 1)
    return problem.dimensions @ np.exp(np.arange(problem.dimensions.shape[1]) / math.pi)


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
        a, b = stack[depth], stack[min(depth + 1, MAX_GENES - 1)]
        clash = absorbed = nests = False
        if ARITY[gene] == 0:
            a.dimension = columns[int(operand)].dimension if gene == genes.VARIABLE else 0.0
            a.free, a.nesting = gene == genes.CONSTANT, 0
        elif gene in (genes.ADD, genes.SUB):
            clash, absorbed = differ(a.dimension, b.dimension), bool(a.free or b.free)
            a.dimension = b.dimension if a.free and not b.free else a.dimension
            a.free = a.free and b.free
        elif gene in (genes.MUL, genes.DIV):
            a.dimension += b.dimension if gene == genes.MUL else -b.dimension
            a.free = a.free or b.free
        elif gene == genes.RAISE:
            a.dimension *= operand
            nests = operand % 1.0 != 0.0
            sound &= bool(rules.roots or not nests)
            sound &= bool(operand > 0.0 or rules.allowed[genes.DIV] or rules.allowed[genes.POW])
        elif gene == genes.POW and antibody.head[position - 1] == genes.CONSTANT:
            a.dimension *= antibody.tail[position - 1]
        elif gene == genes.TERM:
            clash, absorbed = differ(a.dimension, rules.dimension), True
        elif gene not in (genes.NEGATE, genes.ABS):
            clash = differ(a.dimension, 0.0) or (gene == genes.POW and differ(b.dimension, 0.0))
            absorbed = bool(a.free and gene != genes.POW)
            a.dimension, a.free = 0.0, False
        a.nesting = max(a.nesting, b.nesting if ARITY[gene] == 2 else 0)
        a.nesting += nests or gene >= genes.EXP
        antibody.cost += COST[gene] + _DIMENSIONAL_COST * clash
        inspection.clashes += clash
        sound &= bool(rules.allowed[gene]) and a.nesting <= rules.max_nesting
        sound &= (absorbed or not clash) and math.isfinite(operand)
        inspection.dimensions[position] = a.dimension
        depth += gene != genes.TERM
    return sound


@bare_kernel
def constant_count(antibody: Record) -> int:
    count = 0
    for position in range(antibody.length):
        count += antibody.head[position] in (genes.CONSTANT, genes.TERM)
    return count


@bare_kernel
def small_enough(antibody: Record, rules: Record) -> bool:
    """Leaves room for what tidying may remove; the front applies the limit exactly."""
    nodes = -1
    for position in range(antibody.length):
        gene = antibody.head[position]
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
