"""The register-stack machine. Each instruction acts on a block of rows at a time.

`load` plays the stack instructions once, on slot numbers, and keeps only the steps that compute.
`run` then takes those steps over one block, and `differentiate` takes them backward.
"""

import math

import numpy as np

from paratope.engine import vector_math
from paratope.engine.antibody import (
    ABS,
    ADD,
    ARCCOS,
    ARCSIN,
    ARCTAN,
    ARITY,
    CONSTANT,
    COS,
    DIV,
    DUP,
    EXP,
    LOG,
    MAX_GENES,
    MUL,
    NEGATE,
    NOP,
    OVER,
    POW,
    RAISE,
    REGISTER_ADD,
    REGISTER_MUL,
    SIN,
    SUB,
    SWAP,
    TANH,
    TERM,
    VARIABLE,
)
from paratope.kernel import Record, bare_kernel, layout, records, summing_kernel

BLOCK = 64
TARGET, WEIGHT = -2, -1  # the last two rows of a block; WEIGHT multiplies the residual

# A slot is a position in the head, then EMPTY, then a preloaded tail gene.
EMPTY = MAX_GENES  # holds zeros, and stands for the register until it is loaded
_SPARE = EMPTY + 1
_SLOTS = 2 * MAX_GENES + 8

_STEP = layout(gene=np.int32, out=np.int32, left=np.int32, right=np.int32)
MACHINE = layout(
    values=(float, (MAX_GENES + 2, BLOCK)),
    slopes=(float, (MAX_GENES + 1, BLOCK)),  # of the result, by each slot's value
    steps=(_STEP, MAX_GENES),
    column=(np.int32, _SLOTS),  # the input that a slot stands for, or -1
    stack=(np.int32, _SLOTS),
    tunable=(np.int8, _SLOTS),  # whether a slot depends on a fitted constant
    step_count=int,
    register=int,
    top=int,
    effort=int,  # for one block, in units of a few nanoseconds: the search's own clock
)

_EFFORT = np.full(len(ARITY), 5)
_EFFORT[[DIV, RAISE]] = 12
_EFFORT[[EXP, LOG, SIN, COS, TANH]] = 40
_EFFORT[[POW, ARCSIN, ARCCOS, ARCTAN]] = 90


def blocks_of(inputs: np.ndarray, target: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """A table as blocks × columns × BLOCK. The last block is filled with rows of no weight."""
    rows, width = inputs.shape
    count = -(-rows // BLOCK)
    blocks = records(count * (width + 2) * BLOCK, np.dtype(float)).reshape(count, -1, BLOCK)
    for column, values in enumerate([*inputs.T, target, weight]):
        blocks[:, column] = np.resize(values, (count, BLOCK))
    blocks[-1, WEIGHT, rows - (count - 1) * BLOCK :] = 0.0
    return blocks


@bare_kernel
def load(machine: Record, antibody: Record) -> None:
    """Prepare to run an antibody. Its result will be in the slot `machine.register`."""
    stack, depth = machine.stack, antibody.preloaded
    for index in range(depth):
        stack[depth - 1 - index] = EMPTY + 1 + index
        machine.column[EMPTY + 1 + index] = antibody.tail[index]
    machine.column[EMPTY] = -1
    machine.register = EMPTY
    machine.step_count = machine.effort = 0
    for position in range(antibody.length):
        gene = antibody.head[position]
        machine.column[position] = antibody.tail[position] if gene == VARIABLE else -1
        machine.tunable[position] = gene == CONSTANT
        if gene in (DUP, OVER):
            stack[depth] = stack[depth - (1 if gene == DUP else 2)]
            depth += 1
        elif gene == SWAP:
            stack[depth - 1], stack[depth - 2] = stack[depth - 2], stack[depth - 1]
        elif ARITY[gene] == 0:
            if gene != VARIABLE:
                _fill(machine.values[position], antibody.tail[position])
            stack[depth] = position
            depth += 1
        elif gene in (REGISTER_ADD, REGISTER_MUL, TERM):
            depth -= 1
            if machine.register == EMPTY and gene != TERM:
                machine.register = stack[depth]
            else:
                gene = TERM if gene == TERM else ADD if gene == REGISTER_ADD else MUL
                _add_step(machine, gene, position, machine.register, stack[depth])
                machine.register = position
        elif gene != NOP:
            right = stack[depth - 1]
            depth -= ARITY[gene] - 1
            _add_step(machine, gene, position, stack[depth - 1], right)
            stack[depth - 1] = position
    machine.top = stack[depth - 1] if depth else EMPTY


@bare_kernel
def result_slot(machine: Record) -> int:
    """The register or, for a bare subtree, the top of the stack."""
    return machine.top if machine.register == EMPTY else machine.register


@bare_kernel
def _add_step(machine: Record, gene: int, out: int, left: int, right: int) -> None:
    step = machine.steps[machine.step_count]
    step.gene, step.out, step.left, step.right = gene, out, left, right
    machine.tunable[out] = machine.tunable[left] or machine.tunable[right]
    machine.step_count += 1
    machine.effort += _EFFORT[gene]


@bare_kernel
def _fill(out: np.ndarray, value: float) -> None:
    for row in range(BLOCK):
        out[row] = value


@bare_kernel(inline="always")
def read(machine: Record, block: np.ndarray, slot: int) -> np.ndarray:
    column = machine.column[slot]
    return block[column] if column >= 0 else machine.values[slot]


@bare_kernel
def run(machine: Record, antibody: Record, block: np.ndarray) -> None:
    for index in range(machine.step_count):
        step = machine.steps[index]
        gene, out = step.gene, machine.values[step.out]
        a, b = read(machine, block, step.left), read(machine, block, step.right)
        if gene == MUL:
            for row in range(BLOCK):
                out[row] = a[row] * b[row]
        elif gene == DIV:
            for row in range(BLOCK):
                out[row] = a[row] / b[row]
        elif gene in (ADD, SUB, TERM):
            weight = antibody.tail[step.out] if gene == TERM else 1.0 if gene == ADD else -1.0
            for row in range(BLOCK):
                out[row] = a[row] + weight * b[row]
        elif gene == RAISE:
            _raise(out, a, antibody.tail[step.out])
        elif gene == POW:
            logarithm = machine.values[_SPARE]
            function(logarithm, LOG, a)
            for row in range(BLOCK):
                logarithm[row] *= b[row]
            function(out, EXP, logarithm)
        else:
            function(out, gene, a)


@bare_kernel
def _raise(out: np.ndarray, base: np.ndarray, exponent: float) -> None:
    whole = int(abs(exponent))
    if whole == abs(exponent):
        _fill(out, 1.0)
    else:
        for row in range(BLOCK):
            out[row] = math.sqrt(base[row])
    for _ in range(whole):
        for row in range(BLOCK):
            out[row] *= base[row]
    if exponent < 0.0:
        for row in range(BLOCK):
            out[row] = 1.0 / out[row]


@bare_kernel
def function(out: np.ndarray, gene: int, a: np.ndarray) -> None:
    """Apply a function of one operand to a block."""
    if gene == EXP:
        for row in range(BLOCK):
            out[row] = vector_math.exp(a[row])
    elif gene == LOG:
        for row in range(BLOCK):
            out[row] = vector_math.log(a[row])
    elif gene in (SIN, COS):
        for row in range(BLOCK):
            out[row] = vector_math.sine(a[row], 0.0 if gene == SIN else 0.5)
    elif gene == TANH:
        for row in range(BLOCK):
            out[row] = vector_math.tanh(a[row])
    elif gene in (ABS, NEGATE):
        for row in range(BLOCK):
            out[row] = abs(a[row]) if gene == ABS else -a[row]
    else:
        for row in range(BLOCK):
            out[row] = vector_math.arc(a[row], gene == ARCTAN, gene == ARCCOS)


@bare_kernel
def function_at(x: float, gene: int, power: float) -> float:
    """The same for one number. `power` is that of RAISE."""
    if gene in (RAISE, EXP):
        return x**power if gene == RAISE else math.exp(x)
    if gene in (ABS, NEGATE):
        return abs(x) if gene == ABS else -x
    if gene in (LOG, TANH):
        return math.log(x) if gene == LOG else math.tanh(x)
    if gene in (SIN, COS):
        return math.sin(x) if gene == SIN else math.cos(x)
    if gene == ARCTAN:
        return math.atan(x)
    return math.asin(x) if gene == ARCSIN else math.acos(x)


@bare_kernel
def differentiate(machine: Record, antibody: Record, block: np.ndarray, everywhere: bool) -> None:
    """After `run` on a tree, the slope of the weighted result by each tunable slot, or by all.

    A TERM's own slot gets the slope by its weight. The slopes inside it leave that weight out,
    so that they stay true when the weight is solved afterward.
    """
    seed = machine.slopes[result_slot(machine)]
    for row in range(BLOCK):
        seed[row] = block[WEIGHT, row]
    for index in range(machine.step_count - 1, -1, -1):
        step = machine.steps[index]
        gene = step.gene
        if not (everywhere or gene == TERM or machine.tunable[step.out]):
            continue
        out, slope = machine.values[step.out], machine.slopes[step.out]
        a, b = read(machine, block, step.left), read(machine, block, step.right)
        by_a, by_b = machine.slopes[step.left], machine.slopes[step.right]
        if gene == TERM:
            for row in range(BLOCK):
                by_b[row] = block[WEIGHT, row]
                slope[row] = by_b[row] * b[row]
        elif gene in (ADD, SUB):
            for row in range(BLOCK):
                by_a[row], by_b[row] = slope[row], slope[row] if gene == ADD else -slope[row]
        elif gene == MUL:
            for row in range(BLOCK):
                by_a[row], by_b[row] = slope[row] * b[row], slope[row] * a[row]
        elif gene == DIV:
            for row in range(BLOCK):
                by_a[row] = slope[row] / b[row]
                by_b[row] = -by_a[row] * out[row]
        else:
            if gene == POW:
                function(by_b, LOG, a)
                for row in range(BLOCK):
                    by_b[row] = slope[row] * out[row] * by_b[row] if out[row] else 0.0
            _derivative(by_a, gene, a, out, antibody.tail[step.out])
            for row in range(BLOCK):
                by_a[row] *= slope[row] * b[row] if gene == POW else slope[row]


@bare_kernel
def _derivative(by_a: np.ndarray, gene: int, a: np.ndarray, out: np.ndarray, power: float) -> None:
    if gene in (RAISE, POW):
        factor = power if gene == RAISE else 1.0
        for row in range(BLOCK):
            by_a[row] = factor * out[row] / a[row] if a[row] else 0.0
    elif gene == LOG:
        for row in range(BLOCK):
            by_a[row] = 1.0 / a[row]
    elif gene in (SIN, COS):
        for row in range(BLOCK):
            by_a[row] = vector_math.sine(a[row], 0.5 if gene == SIN else 1.0)
    elif gene in (EXP, TANH):
        for row in range(BLOCK):
            by_a[row] = out[row] if gene == EXP else 1.0 - out[row] * out[row]
    elif gene in (ABS, NEGATE):
        for row in range(BLOCK):
            by_a[row] = 1.0 if gene == ABS and a[row] >= 0.0 else -1.0
    else:
        for row in range(BLOCK):
            square = a[row] * a[row]
            by_arcsin = (1.0 if gene == ARCSIN else -1.0) / math.sqrt(1.0 - square)
            by_a[row] = 1.0 / (1.0 + square) if gene == ARCTAN else by_arcsin


@summing_kernel
def dot(a: np.ndarray, b: np.ndarray, count: int) -> float:
    total = 0.0
    for row in range(count):
        total += a[row] * b[row]
    return total


@bare_kernel
def residuals(machine: Record, block: np.ndarray, out: np.ndarray) -> None:
    """After `run`, the weighted gap from the result to the target."""
    result = read(machine, block, result_slot(machine))
    for row in range(BLOCK):
        out[row] = (block[TARGET, row] - result[row]) * block[WEIGHT, row]
