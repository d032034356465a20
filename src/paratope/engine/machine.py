"""The register-stack machine. Each instruction acts on a block of rows at a time.

`load` plays the stack instructions once, on slot numbers, and keeps only the steps that compute.
`run` then takes those steps over one block, and `differentiate` takes them backward.
"""

import math

import numpy as np

from paratope.engine import functions
from paratope.engine.antibody import ANTIBODY, MAX_GENES
from paratope.engine.functions import BLOCK
from paratope.engine.genes import (
    ADD,
    ARITY,
    CONSTANT,
    DIV,
    DUP,
    EFFORT,
    EXP,
    FIRST_USER,
    INSTRUCTIONS,
    MUL,
    NEGATE,
    NOP,
    OVER,
    POW,
    RAISE,
    REGISTER_ADD,
    REGISTER_MUL,
    SUB,
    SWAP,
    TERM,
    VARIABLE,
)
from paratope.kernel import Record, bare_kernel, layout, records

TARGET, WEIGHT = -2, -1  # the last two rows of a block; WEIGHT multiplies the residual

# A slot is a position in the head, then EMPTY, then a preloaded tail gene.
EMPTY = MAX_GENES  # holds zeros, and stands for the register until it is loaded
_SPARE = EMPTY + 1
_SLOTS = 2 * MAX_GENES + 8

_DIFFERENCE = 1e-6  # the relative step of a central difference, good to about 10 digits

# The body of each of the user's functions, by its instruction. Its `cost` is its effort.
DEFINITIONS = (ANTIBODY, INSTRUCTIONS - FIRST_USER)
MAX_DEFINITION = 60  # genes

# Slots are unsigned, so that no index is tested for counting from the end.
_STEP = layout(gene=np.int32, out=np.uint32, left=np.uint32, right=np.uint32, third=np.uint32)
MACHINE = layout(
    values=(float, (MAX_GENES + 2, BLOCK)),
    adjoints=(float, (MAX_GENES + 1, BLOCK)),  # the result's derivative by each slot's value
    nudged=(float, (5, BLOCK)),  # for differences: three operands, and two results
    frame=(float, (MAX_DEFINITION + 3, BLOCK)),  # the stack of a user's function
    definitions=DEFINITIONS,
    steps=(_STEP, MAX_GENES),
    column=(np.int32, _SLOTS),  # the input that a slot stands for, or -1
    stack=(np.int32, _SLOTS),
    tunable=(np.int8, _SLOTS),  # whether a slot depends on a fitted constant
    step_count=int,
    register=int,
    top=int,
    effort=int,  # for one block, in units of a few nanoseconds: the search's own clock
)


def define(scratch: Record, definitions: np.ndarray) -> None:
    """Give the user's functions to every machine within a record."""
    for name in scratch.dtype.names:
        if name == "definitions":
            scratch[name] = definitions
        elif scratch.dtype[name].names:
            define(scratch[name], definitions)


def blocks_of(inputs: np.ndarray, target: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """A table as blocks × columns × BLOCK. The last block is filled with rows of no weight."""
    rows, width = inputs.shape
    count = -(-rows // BLOCK)
    blocks = records(count * (width + 2) * BLOCK, np.dtype(float)).reshape(count, -1, BLOCK)
    places = (np.arange(count * BLOCK) % rows).reshape(count, BLOCK)
    for column, values in enumerate([*inputs.T, target, weight]):
        blocks[:, column] = values[places]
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
                _add_step(machine, gene, position, machine.register, stack[depth], stack[depth])
                machine.register = position
        elif gene != NOP:
            last = stack[depth - 1]
            second = stack[depth - 2] if ARITY[gene] == 3 else last
            depth -= ARITY[gene] - 1
            _add_step(machine, gene, position, stack[depth - 1], second, last)
            stack[depth - 1] = position
    machine.top = stack[depth - 1] if depth else EMPTY


@bare_kernel
def result_slot(machine: Record) -> int:
    """The register or, for a bare subtree, the top of the stack."""
    return machine.top if machine.register == EMPTY else machine.register


@bare_kernel
def _add_step(machine: Record, gene: int, out: int, left: int, right: int, third: int) -> None:
    step = machine.steps[machine.step_count]
    step.gene, step.out, step.left, step.right, step.third = gene, out, left, right, third
    machine.tunable[out] = machine.tunable[left] | machine.tunable[right] | machine.tunable[third]
    machine.step_count += 1
    machine.effort += (
        EFFORT[gene] if gene < FIRST_USER else machine.definitions[gene - FIRST_USER].cost
    )


@bare_kernel
def _fill(out: np.ndarray, value: float) -> None:
    for row in range(BLOCK):
        out[row] = value


@bare_kernel(inline="always")
def read(machine: Record, block: np.ndarray, slot: int) -> np.ndarray:
    column = machine.column[slot]
    return block[np.uint32(column)] if column >= 0 else machine.values[slot]


@bare_kernel
def run(machine: Record, antibody: Record, block: np.ndarray) -> None:
    for index in range(machine.step_count):
        step = machine.steps[np.uint32(index)]
        if _is_arithmetic(step.gene):
            a, b = read(machine, block, step.left), read(machine, block, step.right)
            _arithmetic(machine.values[step.out], step.gene, a, b, antibody.tail[step.out])
        elif NEGATE <= step.gene < FIRST_USER and ARITY[step.gene] == 1:
            a = read(machine, block, step.left)
            functions.values(machine.values[step.out], step.gene, a, a, a)
        else:
            _run_function(machine, step, antibody.tail[step.out], block)


@bare_kernel(forceinline=True)
def _is_arithmetic(gene: int) -> bool:
    return (gene == MUL) | (gene == DIV) | (gene == ADD) | (gene == SUB) | (gene == TERM)


@bare_kernel(forceinline=True)
def _arithmetic(out: np.ndarray, gene: int, a: np.ndarray, b: np.ndarray, number: float) -> None:
    if gene == MUL:
        for row in range(BLOCK):
            out[row] = a[row] * b[row]
    elif gene == DIV:
        for row in range(BLOCK):
            out[row] = a[row] / b[row]
    else:
        weight = number if gene == TERM else 1.0 if gene == ADD else -1.0
        for row in range(BLOCK):
            out[row] = a[row] + weight * b[row]


@bare_kernel
def _run_function(machine: Record, step: Record, number: float, block: np.ndarray) -> None:
    """Apart from `run`, whose loop then keeps all that it needs in registers."""
    out, a = machine.values[step.out], read(machine, block, step.left)
    b, c = read(machine, block, step.right), read(machine, block, step.third)
    if step.gene < NEGATE:
        _power(machine, out, step.gene, a, b, number)
    elif step.gene < FIRST_USER:
        functions.values(out, step.gene, a, b, c)
    else:
        _run_definition(machine, out, step.gene, a, b, c)


@bare_kernel
def _power(
    machine: Record, out: np.ndarray, gene: int, a: np.ndarray, b: np.ndarray, number: float
) -> None:
    if gene == RAISE:
        _raise(out, a, number)
    elif gene == POW:
        logarithm = machine.values[_SPARE]
        functions.logarithms(logarithm, a)
        for row in range(BLOCK):
            logarithm[row] *= b[row]
        functions.values(out, EXP, logarithm, logarithm, logarithm)
    else:
        raise ValueError("The machine has no such instruction.")


@bare_kernel
def _run_definition(
    machine: Record, out: np.ndarray, gene: int, a: np.ndarray, b: np.ndarray, c: np.ndarray
) -> None:
    """A user's function is data, and so needs no compiling."""
    body, frame, depth = machine.definitions[gene - FIRST_USER], machine.frame, 0
    if not body.length:
        raise ValueError("The machine has no such instruction.")
    for position in range(body.length):
        inner, number = body.head[position], body.tail[position]
        depth -= ARITY[inner]
        if inner == VARIABLE:
            _assign(out, a if number == 0.0 else b if number == 1.0 else c)
        elif ARITY[inner] == 0:
            _fill(out, number)
        elif _is_arithmetic(inner):
            _arithmetic(out, inner, frame[depth], frame[depth + 1], number)
        elif inner < NEGATE:
            _power(machine, out, inner, frame[depth], frame[depth + 1], number)
        else:
            functions.values(out, inner, frame[depth], frame[depth + 1], frame[depth + 2])
        _assign(frame[depth], out)
        depth += 1


@bare_kernel
def _assign(out: np.ndarray, source: np.ndarray) -> None:
    for row in range(BLOCK):
        out[row] = source[row]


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
def differentiate(machine: Record, antibody: Record, block: np.ndarray, everywhere: bool) -> None:
    """After `run` on a tree, the adjoint of each tunable slot, or of all, in reverse mode.

    A TERM's own slot gets the derivative by its weight. The adjoints inside it leave that weight
    out, so that they stay true when the weight is solved afterward.
    """
    seed = machine.adjoints[result_slot(machine)]
    for row in range(BLOCK):
        seed[row] = block[WEIGHT, row]
    for index in range(machine.step_count - 1, -1, -1):
        step = machine.steps[index]
        gene = step.gene
        if not (everywhere or gene == TERM or machine.tunable[step.out]):
            continue
        out, adjoint = machine.values[step.out], machine.adjoints[step.out]
        a, b = read(machine, block, step.left), read(machine, block, step.right)
        by_a, by_b = machine.adjoints[step.left], machine.adjoints[step.right]
        if gene == TERM:
            for row in range(BLOCK):
                by_b[row] = block[WEIGHT, row]
                adjoint[row] = by_b[row] * b[row]
        elif gene in (ADD, SUB):
            for row in range(BLOCK):
                by_a[row], by_b[row] = adjoint[row], adjoint[row] if gene == ADD else -adjoint[row]
        elif gene == MUL:
            for row in range(BLOCK):
                by_a[row], by_b[row] = adjoint[row] * b[row], adjoint[row] * a[row]
        elif gene == DIV:
            for row in range(BLOCK):
                by_a[row] = adjoint[row] / b[row]
                by_b[row] = -by_a[row] * out[row]
        elif gene in (RAISE, POW):
            if gene == POW:
                functions.logarithms(by_b, a)
                for row in range(BLOCK):
                    by_b[row] = adjoint[row] * out[row] * by_b[row] if out[row] else 0.0
            fixed = antibody.tail[step.out]
            for row in range(BLOCK):
                exponent = b[row] if gene == POW else fixed
                by_a[row] = adjoint[row] * exponent * out[row] / a[row] if a[row] else 0.0
        elif functions.derivatives(by_a, gene, a, out):
            for row in range(BLOCK):
                by_a[row] *= adjoint[row]
        else:
            _take_differences(machine, step, block)


@bare_kernel
def _take_differences(machine: Record, step: Record, block: np.ndarray) -> None:
    """The adjoints through any function, the user's too, from its values alone."""
    slots, nudged, gene = (step.left, step.right, step.third), machine.nudged, step.gene
    for place in range(3):
        _assign(nudged[place], read(machine, block, slots[place]))
    for place in range(ARITY[gene]):
        operand, by_operand = read(machine, block, slots[place]), machine.adjoints[slots[place]]
        for side in range(2):
            for row in range(BLOCK):  # The step is relative, and so never crosses a jump at 0.
                nudged[place, row] = operand[row] * (1.0 + (2 * side - 1) * _DIFFERENCE)
            if gene < FIRST_USER:
                functions.values(nudged[3 + side], gene, nudged[0], nudged[1], nudged[2])
            else:
                _run_definition(machine, nudged[3 + side], gene, nudged[0], nudged[1], nudged[2])
        _assign(nudged[place], operand)
        for row in range(BLOCK):
            quotient = (nudged[4, row] - nudged[3, row]) / (2.0 * _DIFFERENCE * operand[row])
            by_operand[row] = (
                machine.adjoints[step.out, row] * quotient if math.isfinite(quotient) else 0.0
            )


@bare_kernel
def residuals(machine: Record, block: np.ndarray, out: np.ndarray) -> None:
    """After `run`, the weighted residuals."""
    result = read(machine, block, result_slot(machine))
    for row in range(BLOCK):
        out[row] = (block[TARGET, row] - result[row]) * block[WEIGHT, row]
