"""A task, compiled into the records that the kernels read."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from paratope.engine import genes
from paratope.engine.antibody import ANTIBODY, MAX_GENES, decode, encode
from paratope.engine.genes import ARITY, FIRST_USER, INSTRUCTIONS, MOST_OPERANDS, USER_FUNCTIONS
from paratope.engine.machine import MAX_DEFINITION
from paratope.engine.rules import COLUMN, MAX_CONSTANTS, RULES
from paratope.engine.variation import alphabet_of
from paratope.errors import InputError
from paratope.formula.expression import Expression, UserFunction, operator_of
from paratope.formula.operators import Shape
from paratope.kernel import Record, aligned, records
from paratope.problem.problem import Problem
from paratope.problem.settings import is_requested

_POWER_DRAWS = 3  # as `Operator.draws`, for a fixed power
REQUESTED_DRAWS = 4  # A function that the user asked for is likely to be needed.
_NATS_PER_COST = 1.5


@dataclass(frozen=True)
class CompiledTask:
    rules: np.ndarray  # one record
    box: np.ndarray  # a COLUMN for each input
    definitions: np.ndarray
    functions: tuple[UserFunction, ...]

    @classmethod
    def of(cls, task: Problem) -> Self:
        functions = tuple(name for name in task.settings.searched if isinstance(name, UserFunction))
        definitions = _definitions(functions)
        return cls(_rules(task, functions), _box(task), definitions, functions)

    def encode(self, expression: Expression) -> Record:
        return encode(expression, self.functions)

    def encode_all(self, expressions: Iterable[Expression]) -> np.ndarray:
        """Without those that are too long."""
        antibodies = np.array([self.encode(each) for each in expressions], ANTIBODY)
        return antibodies[antibodies["length"] <= MAX_GENES]

    def decode(self, antibody: Record) -> Expression:
        return decode(antibody, self.functions)

    def rules_for(
        self, rows: int, columns: int, max_cost: int, is_tame: bool, tries_rare: bool
    ) -> Record:
        """With what depends on an island's view. One that `tries_rare` functions, such as arcsin,
        treats them as if the user had asked for them."""
        rules = aligned(self.rules)[0]
        rules["max_constants"] = most_constants(rows)
        rules["pressure"] = 2 * _NATS_PER_COST / rows  # The residuals take rows/2 × log error.
        rules["alphabet"]["columns"] = columns
        rules["rows"], rules["max_cost"], rules["is_tame"] = rows, max_cost, is_tame
        is_rare = rules["allowed"] & (np.arange(INSTRUCTIONS) >= genes.FIRST_FUNCTION)
        is_rare[rules["wrappers"]] = False
        if is_tame:
            rules["allowed"][(is_rare > 0) | (genes.SHAPE == Shape.WAVE)] = False
        elif tries_rare:
            more = np.repeat(np.flatnonzero(is_rare), REQUESTED_DRAWS)
            rules["wrappers"][rules["wrapper_count"] :][: len(more)] = more
            rules["wrapper_count"] += len(more)
        return rules


def most_constants(rows: int) -> int:
    return min(MAX_CONSTANTS, max(1, round(0.6 * rows)))


def _box(task: Problem) -> np.ndarray:
    inputs = task.data.inputs
    columns = records(inputs.shape[1], COLUMN)
    low, high = inputs.min(axis=0), inputs.max(axis=0)
    margin = (high - low) * min(0.5, 10 / len(inputs))
    columns["low"] = np.where(low >= 0, np.maximum(low - margin, low / 2), low - margin)
    columns["high"] = np.where(high <= 0, np.minimum(high + margin, high / 2), high + margin)
    columns["dimension"] = _dimensions(task)[:-1]
    columns["required"][list(task.required)] = True
    return columns


def _rules(task: Problem, functions: tuple[UserFunction, ...]) -> np.ndarray:
    settings, array, instructions = task.settings, records(1, RULES), genes.genes_with(functions)
    rules = array[0]
    operators = {instructions[n]: operator_of(n) for n in settings.searched if n in instructions}
    draws = {genes.RAISE: _POWER_DRAWS} | {
        gene: REQUESTED_DRAWS if is_requested(operator, settings.operators) else operator.draws
        for gene, operator in operators.items()
    }
    drawn = [gene for gene in operators if draws[gene] or gene < genes.FIRST_FUNCTION]
    families = [[gene for gene in drawn if ARITY[gene] == arity] for arity in (1, 2, 3)]
    rules["alphabet"] = alphabet_of(families, task.data.inputs.shape[1])
    always = [genes.VARIABLE, genes.CONSTANT, genes.EXACT, genes.TERM, genes.NEGATE, genes.RAISE]
    rules["allowed"][[*operators, *always]] = True
    # A coefficient's sign turns either of + and - into the other.
    rules["allowed"][[genes.ADD, genes.SUB]] = bool({"+", "-"} & set(settings.operators))
    rules["roots"] = bool({"sqrt", "**"} & set(settings.operators))
    wrappers = np.repeat(list(draws), list(draws.values()))
    rules["wrappers"][: len(wrappers)], rules["wrapper_count"] = wrappers, len(wrappers)
    rules["max_size"], rules["max_nesting"] = settings.max_size, settings.max_nesting
    rules["has_units"], rules["dimension"] = _dimensions(task).any(), _dimensions(task)[-1]
    return array


def _definitions(functions: tuple[UserFunction, ...]) -> np.ndarray:
    if len(functions) > USER_FUNCTIONS:
        raise InputError(
            f"The search takes at most {USER_FUNCTIONS} of your functions. Name them in operators."
        )
    definitions = records(INSTRUCTIONS - FIRST_USER, ANTIBODY)
    for function in functions:
        body = encode(function.body)
        if body["length"] > MAX_DEFINITION or function.operator.arity > MOST_OPERANDS:
            raise InputError(
                f"The search takes functions of at most {MOST_OPERANDS} parameters and "
                f"{MAX_DEFINITION} nodes, and {function} has more."
            )
        body["cost"] = function.operator.effort
        definitions[genes.genes_with(functions)[function] - FIRST_USER] = body
    return definitions


def _dimensions(task: Problem) -> np.ndarray:
    if task.dimensions is None:
        return np.zeros(task.data.inputs.shape[1] + 1)
    return task.dimensions @ np.exp(np.arange(task.dimensions.shape[1]) / math.pi)
