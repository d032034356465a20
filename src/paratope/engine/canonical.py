"""One spelling for each formula, so that twins have one cost and no constant is redundant.

Sums and products are flattened, merged and sorted. A factor common to a whole subtree moves
outward, until it meets a function or becomes the weight of a term. A number that is exactly 0 or
±1 disappears, so setting a constant to one of those is how the search removes it.
"""

import math

import numpy as np

from paratope.engine import genes
from paratope.engine.antibody import MAX_GENES, append
from paratope.engine.chance import mix
from paratope.engine.functions import value_at
from paratope.engine.genes import (
    ADD,
    ARITY,
    CONSTANT,
    DIV,
    EXACT,
    MUL,
    NEGATE,
    PARITY,
    POW,
    RAISE,
    SUB,
    TERM,
    UNITS,
    VARIABLE,
)
from paratope.formula.operators import Units
from paratope.kernel import Record, bare_kernel, layout

_CAPACITY = 16 * MAX_GENES
_NONE = 0  # the node that stands for a missing operand

# `shape` hashes a subtree without its fitted numbers, and `identity` with them.
_NODE = layout(
    gene=int,
    value=float,
    left=int,
    right=int,
    third=int,
    length=int,
    shape=np.uint64,
    identity=np.uint64,
)
# A member of a sum with its coefficient, or of a product with its exponent.
_PART = layout(node=int, factor=float)
POOL = layout(
    nodes=(_NODE, _CAPACITY),
    count=int,
    stack=(int, MAX_GENES + 2),
    pending=(_PART, _CAPACITY),
    members=(_PART, _CAPACITY),
    member_count=int,
    has_units=np.int8,  # Then a logarithm keeps the factor that makes its operand a pure number.
)


@bare_kernel
def canonicalise(antibody: Record, tree: Record, pool: Record) -> bool:
    """Write `tree` into `antibody` as a register of weighted terms. False if it does not fit."""
    if tree.length > MAX_GENES:
        return False
    pool.count, depth = 1, 0
    for position in range(tree.length):
        gene = tree.head[position]
        depth -= ARITY[gene]
        left = pool.stack[depth] if ARITY[gene] else _NONE
        right = pool.stack[depth + 1] if ARITY[gene] > 1 else _NONE
        if gene >= genes.FIRST_FUNCTION:
            third = pool.stack[depth + 2] if ARITY[gene] > 2 else _NONE
            operands = _settle(pool, left), _settle(pool, right), _settle(pool, third)
            pool.stack[depth] = _function(pool, gene, *operands)
        else:
            pool.stack[depth] = _combine(pool, gene, tree.tail[position], left, right)
        depth += 1
        if pool.count == _CAPACITY:
            return False
    intercept = _gather_sum(pool, _settle(pool, pool.stack[0]))
    antibody.length = antibody.preloaded = 0
    for index in range(pool.member_count):
        term = pool.members[index]
        if pool.count == _CAPACITY or antibody.length + pool.nodes[term.node].length > MAX_GENES:
            return False
        _write(antibody, pool, term.node)
        append(antibody, TERM, term.factor)
    if intercept != 0.0 or not pool.member_count:
        append(antibody, EXACT, 1.0)
        append(antibody, TERM, intercept)
    return antibody.length <= MAX_GENES


@bare_kernel
def _write(antibody: Record, pool: Record, root: int) -> None:
    """Append a subtree in postfix order, from its last gene to its first."""
    antibody.length += pool.nodes[root].length
    position, depth = antibody.length, 1
    pool.stack[0] = root
    while depth:
        node = pool.nodes[pool.stack[depth - 1]]
        position -= 1
        antibody.head[position], antibody.tail[position] = node.gene, node.value
        pool.stack[depth - 1], pool.stack[depth] = node.left, node.right
        pool.stack[depth + 1] = node.third
        depth += ARITY[node.gene] - 1


@bare_kernel
def _node(pool: Record, gene: int, value: float, left: int, right: int) -> int:
    if pool.count == _CAPACITY:
        return 1  # a leaf; `canonicalise` notices that the pool is full
    node, a, b = pool.nodes[pool.count], pool.nodes[left], pool.nodes[right]
    node.gene, node.value, node.left, node.right = gene, value, left, right
    node.third, node.length = _NONE, 1 + a.length + b.length
    bits = np.float64(value + 0.0).view(np.uint64)
    label = np.uint64(gene) + (np.uint64(0) if gene == CONSTANT else bits)
    node.shape = mix(mix(a.shape, label), b.shape)
    node.identity = mix(mix(a.identity, bits + np.uint64(gene)), b.identity)
    pool.count += 1
    return pool.count - 1


@bare_kernel
def _call(pool: Record, gene: int, first: int, second: int, third: int) -> int:
    index = _node(pool, gene, 0.0, first, second)
    if third != _NONE and pool.count < _CAPACITY:
        node, last = pool.nodes[index], pool.nodes[third]
        node.third, node.length = third, node.length + last.length
        node.shape, node.identity = mix(node.shape, last.shape), mix(node.identity, last.identity)
    return index


@bare_kernel
def _number(pool: Record, value: float) -> int:
    return _node(pool, CONSTANT, value, _NONE, _NONE)


@bare_kernel
def _scaled(pool: Record, core: int, scale: float) -> int:
    if abs(abs(scale) - 1.0) < 1e-13:
        return core if scale > 0.0 else _node(pool, NEGATE, 0.0, core, _NONE)
    return _node(pool, MUL, 0.0, core, _number(pool, scale))


@bare_kernel
def _unscaled(pool: Record, index: int) -> tuple[int, float]:
    node = pool.nodes[index]
    if node.gene == MUL and pool.nodes[node.right].gene == CONSTANT:
        return node.left, pool.nodes[node.right].value
    return (node.left, -1.0) if node.gene == NEGATE else (index, 1.0)


@bare_kernel
def _exponent(pool: Record, index: int) -> float:
    """The number that a node raises its left operand to, or NaN if it is no such power."""
    node = pool.nodes[index]
    if node.gene == POW and pool.nodes[node.right].gene == CONSTANT:
        return pool.nodes[node.right].value
    return node.value if node.gene == RAISE else math.nan


@bare_kernel
def _raised(pool: Record, base: int, exponent: float) -> int:
    if exponent == 1.0:
        return base
    if exponent % 2.0 == 0.0 and pool.nodes[base].gene == genes.ABS:
        base = pool.nodes[base].left
    if exponent % 0.5 == 0.0 and abs(exponent) <= 16.0:
        return _node(pool, RAISE, exponent, base, _NONE)
    return _node(pool, POW, 0.0, base, _number(pool, exponent))


@bare_kernel
def _combine(pool: Record, gene: int, value: float, left: int, right: int) -> int:
    """A node over its operands. A sum or a product stays open until something else takes it."""
    if ARITY[gene] == 0:
        return _node(pool, VARIABLE if gene == VARIABLE else CONSTANT, value, _NONE, _NONE)
    adds, multiplies = gene in (ADD, SUB), gene in (MUL, DIV, NEGATE)
    if not (adds or multiplies) or adds != (pool.nodes[left].gene in (ADD, SUB)):
        left = _settle(pool, left)
    if not (adds or multiplies) or adds != (pool.nodes[right].gene in (ADD, SUB)):
        right = _settle(pool, right)
    if gene == RAISE or (gene == POW and pool.nodes[right].gene == CONSTANT):
        exponent = value if gene == RAISE else pool.nodes[right].value
        core, scale = _unscaled(pool, left)
        base = _scaled(pool, core, math.copysign(1.0, scale))
        return _scaled(pool, _raised(pool, base, exponent), abs(scale) ** exponent)
    return _node(pool, gene, 0.0, left, right)


@bare_kernel
def _function(pool: Record, gene: int, operand: int, second: int, third: int) -> int:
    if gene in (genes.EXP, genes.SIN, genes.COS):
        offset = _gather_sum(pool, operand)
        if not pool.member_count:
            return _number(pool, value_at(gene, offset, 0.0, 0.0))
        core, scale = _unscaled(pool, _sum(pool, 0.0))
        if gene != genes.EXP:
            return _wave(pool, core, scale, offset + (math.pi / 2 if gene == genes.COS else 0.0))
        if abs(offset) > 200.0:  # Outside, it would overflow.
            return _node(pool, gene, 0.0, operand, _NONE)
        growth = _node(pool, gene, 0.0, _scaled(pool, core, scale), _NONE)
        return _scaled(pool, growth, math.exp(offset))
    a, b, c = pool.nodes[operand], pool.nodes[second], pool.nodes[third]
    numbers = (a.gene == CONSTANT) + (b.gene == CONSTANT) + (c.gene == CONSTANT)
    if numbers == ARITY[gene] and gene < genes.FIRST_USER:
        return _number(pool, value_at(gene, a.value, b.value, c.value))
    core, scale = _unscaled(pool, operand)
    sign = math.copysign(1.0, scale)
    if gene == genes.LOG and not pool.has_units:
        logarithm = _node(pool, gene, 0.0, _scaled(pool, core, sign), _NONE)
        return _node(pool, ADD, 0.0, logarithm, _number(pool, math.log(abs(scale))))
    # Where the operand may have any unit, its size can only matter as a factor outside.
    inside, outside = scale, 1.0
    if UNITS[gene] == Units.BRANCHES or (ARITY[gene] == 1 and UNITS[gene] != Units.PURE):
        inside, outside = sign, abs(scale) if UNITS[gene] == Units.SAME else 1.0
    if PARITY[gene]:
        inside, outside = abs(inside), outside * (sign if PARITY[gene] < 0 else 1.0)
    return _scaled(pool, _call(pool, gene, _scaled(pool, core, inside), second, third), outside)


@bare_kernel
def _wave(pool: Record, core: int, frequency: float, phase: float) -> int:
    """sin(frequency × core + phase), as a sine or a cosine with the least phase."""
    phase = phase if frequency > 0.0 else math.pi - phase
    quarters = np.rint(phase / (math.pi / 2))
    phase -= quarters * (math.pi / 2)
    angle = _scaled(pool, core, abs(frequency))
    if not abs(phase) < 1e-12:
        angle = _node(pool, ADD, 0.0, angle, _number(pool, phase))
    wave = _node(pool, genes.COS if quarters % 2.0 else genes.SIN, 0.0, angle, _NONE)
    return _scaled(pool, wave, 1.0 if quarters % 4.0 < 2.0 else -1.0)


@bare_kernel
def _settle(pool: Record, index: int) -> int:
    """Close an open sum or product: the result is a number, or a core times a scale."""
    gene = pool.nodes[index].gene
    if gene in (ADD, SUB):
        return _sum(pool, _gather_sum(pool, index))
    if gene in (MUL, DIV, NEGATE, RAISE, POW):
        return _product(pool, _gather_product(pool, index))
    return index


@bare_kernel
def _push(pool: Record, depth: int, node: int, factor: float) -> int:
    pool.pending[depth].node, pool.pending[depth].factor = node, factor
    return depth + 1


@bare_kernel
def _gather_sum(pool: Record, root: int) -> float:
    """List the members of a sum, and return its constant part."""
    pool.member_count, offset = 0, 0.0
    depth = _push(pool, 0, root, 1.0)
    while depth:
        depth -= 1
        index, factor = pool.pending[depth].node, pool.pending[depth].factor
        node = pool.nodes[index]
        core, scale = _unscaled(pool, index)
        if node.gene == CONSTANT:
            offset += factor * node.value
        elif node.gene in (ADD, SUB):
            depth = _push(pool, depth, node.left, factor)
            depth = _push(pool, depth, node.right, factor if node.gene == ADD else -factor)
        elif core != index:
            depth = _push(pool, depth, core, factor * scale)
        else:
            _enlist(pool, index, factor)
    return offset


@bare_kernel
def _gather_product(pool: Record, root: int) -> float:
    """List the members of a product, and return its constant part."""
    pool.member_count, scale = 0, 1.0
    depth = _push(pool, 0, root, 1.0)
    while depth:
        depth -= 1
        index, power = pool.pending[depth].node, pool.pending[depth].factor
        node, exponent = pool.nodes[index], _exponent(pool, index)
        whole = power % 1.0 == 0.0  # A root does not pass through factors that may be negative.
        if node.gene == CONSTANT:
            scale *= node.value**power
        elif not math.isnan(exponent) and (whole or exponent % 2.0 != 0.0):
            depth = _push(pool, depth, node.left, power * exponent)
        elif node.gene in (MUL, DIV) and whole:
            depth = _push(pool, depth, node.left, power)
            depth = _push(pool, depth, node.right, power if node.gene == MUL else -power)
        elif node.gene == NEGATE and whole:
            scale = -scale if power % 2.0 else scale
            depth = _push(pool, depth, node.left, power)
        else:
            _enlist(pool, index, power)
    return scale


@bare_kernel
def _enlist(pool: Record, index: int, factor: float) -> None:
    """Merge a member with its twin, or insert it in order: the shortest first."""
    members, node = pool.members, pool.nodes[index]
    for place in range(pool.member_count):
        if pool.nodes[members[place].node].identity == node.identity:
            factor += members[place].factor
            pool.member_count -= 1
            for later in range(place, pool.member_count):
                members[later] = members[later + 1]
            break
    if factor == 0.0:
        return
    place = pool.member_count
    while place:
        other = pool.nodes[members[place - 1].node]
        if (other.length, other.shape) <= (node.length, node.shape):
            break
        members[place] = members[place - 1]
        place -= 1
    members[place].node, members[place].factor = index, factor
    pool.member_count += 1


@bare_kernel
def _sum(pool: Record, offset: float) -> int:
    """The listed members and `offset` as a sum, with the first coefficient taken outside."""
    if not pool.member_count:
        return _number(pool, offset)
    total, scale = pool.members[0].node, pool.members[0].factor
    for index in range(1, pool.member_count):
        ratio = pool.members[index].factor / scale
        gene = SUB if abs(ratio + 1.0) < 1e-13 else ADD
        term = _scaled(pool, pool.members[index].node, 1.0 if gene == SUB else ratio)
        total = _node(pool, gene, 0.0, total, term)
    if offset != 0.0:
        total = _node(pool, ADD, 0.0, total, _number(pool, offset / scale))
    return _scaled(pool, total, scale)


@bare_kernel
def _product(pool: Record, scale: float) -> int:
    if not pool.member_count or scale == 0.0:
        return _number(pool, scale)
    total = _NONE
    for step in range(2 * pool.member_count):  # numerators, and then denominators
        member = pool.members[step % pool.member_count]
        if (member.factor > 0.0) != (step < pool.member_count):
            continue
        if total == _NONE:
            total = _raised(pool, member.node, member.factor)
        else:
            factor = _raised(pool, member.node, abs(member.factor))
            total = _node(pool, MUL if member.factor > 0.0 else DIV, 0.0, total, factor)
    return _scaled(pool, total, scale)
