"""The compiled fit and checks, for one formula at a time."""

import math
from dataclasses import dataclass

import numpy as np

from paratope.engine.antibody import MAX_GENES
from paratope.engine.compiled_task import CompiledTask
from paratope.engine.fitter import FITTER, fit, leave_covariance
from paratope.engine.intervals import INTERVALS, may_be_undefined
from paratope.engine.machine import define
from paratope.engine.rules import INSPECTION, MAX_CONSTANTS, differ, inspect
from paratope.formula.expression import Expression, constants, with_constants
from paratope.kernel import Record, bare_kernel, layout, records

_SCRATCH = layout(
    fitter=FITTER,
    inspection=INSPECTION,
    intervals=INTERVALS,
    sound=bool,
    undefined=bool,
    dimensional=int,
)


@dataclass(frozen=True)
class Fitted:
    expression: Expression  # with its constants fitted
    error: float  # the sum of squares over the blocks
    inverse: np.ndarray  # of the normal equations; 0 for a constant that others stand in for
    undefined: bool  # somewhere in or near the inputs' ranges, perhaps
    sound: bool  # whether it keeps to the operators, the nesting and the units
    dimensional: int  # how many of its constants must carry units


class CompiledFitter:
    def __init__(self, task: CompiledTask) -> None:
        self.task, self._scratch = task, records(1, _SCRATCH)[0]
        define(self._scratch, task.definitions)

    def __call__(self, expression: Expression, blocks: np.ndarray, passes: int) -> Fitted | None:
        """One pass leaves the constants as they are. None if it is too long, or undefined."""
        task, scratch = self.task, self._scratch
        try:
            tree, count = task.encode(expression), len(constants(expression))
        except KeyError:  # A saved formula holds an operator that this search has not.
            return None
        if tree["length"] > MAX_GENES or count > MAX_CONSTANTS:
            return None
        error = _fit_and_inspect(scratch, tree, blocks, passes, task.rules[0], task.box)
        if not math.isfinite(error):
            return None
        fitter, own = scratch["fitter"], slice(1, count + 1)
        return Fitted(
            with_constants(expression, fitter["values"][own]),
            error,
            inverse=-fitter["gram"][own, own],
            undefined=bool(scratch["undefined"]),
            sound=bool(scratch["sound"]),
            dimensional=int(scratch["dimensional"]),
        )


@bare_kernel
def _fit_and_inspect(
    scratch: Record, tree: Record, blocks: np.ndarray, passes: int, rules: Record, box: np.ndarray
) -> float:
    error = fit(scratch.fitter, tree, blocks, passes, math.inf, 1e-7)
    leave_covariance(scratch.fitter)
    definitions = scratch.fitter.machine.definitions
    scratch.undefined = may_be_undefined(tree, box, definitions, scratch.intervals)
    sound_within = inspect(tree, rules, box, scratch.inspection)
    root = scratch.inspection.stack[0]
    clash = differ(root.dimension, rules.dimension)
    scratch.sound = sound_within and (root.free or not clash)
    scratch.dimensional = scratch.inspection.clashes + clash
    return error
