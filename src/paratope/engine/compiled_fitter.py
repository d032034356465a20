"""The compiled fit and checks, for one formula at a time."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from paratope.engine.antibody import MAX_GENES
from paratope.engine.compiled_task import CompiledTask
from paratope.engine.fitter import FITTER, fit
from paratope.engine.genes import CONSTANT, genes_with
from paratope.engine.intervals import INTERVALS, may_be_undefined
from paratope.engine.machine import define
from paratope.engine.rules import INSPECTION, MAX_CONSTANTS, differ, inspect
from paratope.formula.expression import Call, Constant, Expression, constants, nodes, with_constants
from paratope.kernel import Record, bare_kernel, layout, records

_SCRATCH = layout(fitter=FITTER, inspection=INSPECTION, intervals=INTERVALS)


class Inspection(NamedTuple):
    is_sound: bool  # whether it keeps to the operators, the nesting and the units
    may_be_undefined: bool  # somewhere in or near the inputs' ranges
    dimensional: int  # how many of its constants must carry units


class CompiledFitter:
    def __init__(self, task: CompiledTask) -> None:
        self.task, self._scratch = task, records(1, _SCRATCH)[0]
        self._operators = {*genes_with(task.functions), "sqrt"}
        define(self._scratch, task.definitions)

    def takes(self, expression: Expression) -> bool:
        """Whether the machine can hold a formula."""
        parts = [*nodes(expression)]
        count = sum(isinstance(node, Constant) and node.fitted for node in parts)
        used = {node.operator for node in parts if isinstance(node, Call)}
        return count <= MAX_CONSTANTS and len(parts) <= MAX_GENES and used <= self._operators

    def fit(
        self, expression: Expression, blocks: np.ndarray, passes: int
    ) -> tuple[Expression, float] | None:
        """With its constants fitted, and its sum of squares. None if it is undefined."""
        count, tree = len(constants(expression)), self.task.encode(expression)
        error = _fit(self._scratch, tree, blocks, passes)
        values = self._scratch["fitter"]["values"][1 : count + 1]
        return (with_constants(expression, values), error) if math.isfinite(error) else None

    def cost_of(self, expression: Expression, blocks: np.ndarray) -> Callable[[np.ndarray], float]:
        """Its sum of squares, as a function of its constants."""
        tree = self.task.encode(expression)
        places = np.flatnonzero(tree["head"][: tree["length"]] == CONSTANT)

        def cost(values: np.ndarray) -> float:
            tree["tail"][places] = values
            return _fit(self._scratch, tree, blocks, 1)

        return cost

    def inspect(self, expression: Expression) -> Inspection:
        task = self.task
        if not self.takes(expression):
            return Inspection(False, True, 0)
        return Inspection(
            *_inspect(self._scratch, task.encode(expression), task.rules[0], task.box)
        )


@bare_kernel
def _fit(scratch: Record, tree: Record, blocks: np.ndarray, passes: int) -> float:
    return fit(scratch.fitter, tree, blocks, passes, math.inf, 1e-7)


@bare_kernel
def _inspect(
    scratch: Record, tree: Record, rules: Record, box: np.ndarray
) -> tuple[bool, bool, int]:
    definitions = scratch.fitter.machine.definitions
    undefined = may_be_undefined(tree, box, definitions, scratch.intervals)
    sound_within = inspect(tree, rules, box, scratch.inspection)
    root = scratch.inspection.stack[0]
    clash = differ(root.dimension, rules.dimension)
    return sound_within and (root.free or not clash), undefined, scratch.inspection.clashes + clash
