"""A system's right-hand sides as one list of instructions, which runs on many lanes at once.

Each register holds a number for each lane. The first registers are the expressions' columns.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from paratope.engine import vector_math
from paratope.engine.functions import value_at
from paratope.engine.genes import ADD, COS, DIV, EXP, GENES, LOG, MUL, NEGATE, RAISE, SIN, SUB
from paratope.errors import InputError
from paratope.formula.expression import Call, Constant, Expression, Variable, written_out
from paratope.kernel import bare_kernel

_SQRT = RAISE  # Every other fixed power is made of products.
_GENES = GENES | {"sqrt": _SQRT}


class Program(NamedTuple):
    code: np.ndarray  # a row for each instruction: its gene, its result, and three operands
    outputs: np.ndarray  # the register of each expression
    numbers: np.ndarray  # what each register holds at first
    ends: tuple[int, ...]  # how many instructions it takes to reach each expression

    def registers(self, lanes: int) -> np.ndarray:
        return np.repeat(self.numbers[:, None], lanes, axis=1)

    def values(self, columns: np.ndarray) -> np.ndarray:
        """Expressions × lanes, from columns × lanes."""
        registers = self.registers(columns.shape[1])
        registers[: len(columns)] = columns
        run(self.code, registers)
        return registers[self.outputs]

    def linearised(self, table: np.ndarray, nudges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """At rows × columns: the values, as rows × expressions, and their Jacobian.

        A column whose nudge is 0 has derivatives of 0.
        """
        varied = np.flatnonzero(nudges)
        lanes = np.repeat(table.T[:, None, :], len(varied) + 1, axis=1)
        lanes[varied, 1 + np.arange(len(varied))] += nudges[varied, None]
        values = self.values(lanes.reshape(len(lanes), -1))
        values = values.reshape(len(values), -1, len(table)).transpose(2, 0, 1)
        derivatives = np.zeros((*values.shape[:2], len(nudges)))
        with np.errstate(all="ignore"):
            derivatives[:, :, varied] = (values[:, :, 1:] - values[:, :, :1]) / nudges[varied]
        return values[:, :, 0], np.nan_to_num(derivatives, nan=0.0, posinf=0.0, neginf=0.0)


def compiled(expressions: Sequence[Expression], width: int) -> Program:
    """Over `width` columns. What several expressions share is computed once."""
    numbers, code = [0.0] * width, []
    known: dict[object, int] = {}

    def number(value: float) -> int:
        if value not in known:
            known[value] = len(numbers)
            numbers.append(value)
        return known[value]

    def step(gene: int, *operands: int) -> int:
        if (key := (gene, *operands)) not in known:
            known[key] = len(numbers)
            code.append((gene, len(numbers), *(operands * 3)[:3]))
            numbers.append(0.0)
        return known[key]

    def power(base: int, exponent: float) -> int:
        if exponent <= 0:
            return step(DIV, number(1.0), power(base, -exponent)) if exponent else number(1.0)
        if exponent <= 1:
            return base if exponent == 1 else step(_SQRT, base)
        if rest := exponent % 1 or exponent % 2:
            return step(MUL, power(base, exponent - rest), power(base, rest))
        return step(MUL, *[power(base, exponent / 2)] * 2)

    def register(node: Expression) -> int:
        match node:
            case Variable(column):
                return column
            case Constant(value):
                return number(value)
            case Call("**", (base, Constant(value))) if abs(value) < 1e3 and not value % 0.5:
                return power(register(base), value)
            case Call("**", (base, exponent)):
                return step(EXP, step(MUL, register(exponent), step(LOG, register(base))))
        assert isinstance(node, Call)
        if node.operator not in _GENES:
            raise InputError(f"A differential equation cannot hold {node.operator}.")
        return step(_GENES[node.operator], *map(register, node.operands))

    outputs, ends = zip(
        *((register(written_out(each)), len(code)) for each in expressions), strict=True
    )
    instructions = np.array(code, np.int64).reshape(-1, 5)
    return Program(instructions, np.array(outputs, np.int64), np.array(numbers), ends)


@bare_kernel
def run(code: np.ndarray, registers: np.ndarray) -> None:
    lanes = registers.shape[1]
    for at in range(len(code)):
        gene, out = code[at, 0], registers[code[at, 1]]
        a, b = registers[code[at, 2]], registers[code[at, 3]]
        if gene == MUL:
            for lane in range(lanes):
                out[lane] = a[lane] * b[lane]
        elif gene in (ADD, SUB):
            sign = 1.0 if gene == ADD else -1.0
            for lane in range(lanes):
                out[lane] = a[lane] + sign * b[lane]
        elif gene == DIV:
            for lane in range(lanes):
                out[lane] = a[lane] / b[lane]
        elif gene == NEGATE:
            for lane in range(lanes):
                out[lane] = -a[lane]
        elif gene == _SQRT:
            for lane in range(lanes):
                out[lane] = math.sqrt(a[lane])
        elif gene == EXP:
            for lane in range(lanes):
                out[lane] = vector_math.exp(a[lane])
        elif gene == LOG:
            for lane in range(lanes):
                out[lane] = vector_math.log(a[lane])
        elif gene in (SIN, COS):
            for lane in range(lanes):
                out[lane] = vector_math.sine(a[lane], 0.0 if gene == SIN else 0.5)
        else:
            for lane in range(lanes):
                out[lane] = value_at(gene, a[lane], b[lane], registers[code[at, 4], lane])
