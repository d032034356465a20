"""The compiled fit and checks, for one formula at a time."""

import math
from dataclasses import dataclass

import numpy as np

from paratope.formula.antibody import MAX_GENES, encode
from paratope.formula.expression import Expression, constants, with_constants
from paratope.kernel import Record, bare_kernel, layout, records
from paratope.search.rules import INSPECTION, MAX_CONSTANTS, differ, inspect
from paratope.search.selection.fitting import FITTER, fit, leave_covariance
from paratope.search.selection.poles import INTERVALS, may_be_undefined

_DESK = layout(
    fitter=FITTER,
    inspection=INSPECTION,
    intervals=INTERVALS,
    sound=bool,
    undefined=bool,
    dimensional=int,
)


@dataclass(frozen=True)
class Appraisal:
    expression: Expression  # with its constants fitted
    error: float  # the sum of squares over the blocks
    inverse: np.ndarray  # of the normal equations
    curvature: np.ndarray  # their diagonal
    undefined: bool  # somewhere in the inputs' ranges, perhaps
    sound: bool  # whether it keeps to the operators, the nesting and the units
    dimensional: int  # how many of its constants must carry units


class Appraiser:
    def __init__(self, rules: Record, box: np.ndarray) -> None:
        self.rules, self.box, self._desk = rules, box, records(1, _DESK)[0]

    def __call__(self, expression: Expression, blocks: np.ndarray, passes: int) -> Appraisal | None:
        """One pass leaves the constants as they are. None if it is too long, or undefined."""
        tree, count, desk = encode(expression), len(constants(expression)), self._desk
        if tree["length"] > MAX_GENES or count > MAX_CONSTANTS:
            return None
        error = _appraise(desk, tree, blocks, passes, self.rules, self.box)
        if not math.isfinite(error):
            return None
        fitter, own = desk["fitter"], slice(1, count + 1)
        return Appraisal(
            with_constants(expression, fitter["values"][own]),
            error,
            inverse=-fitter["gram"][own, own],
            curvature=np.diag(fitter["best"])[own].copy(),
            undefined=bool(desk["undefined"]),
            sound=bool(desk["sound"]),
            dimensional=int(desk["dimensional"]),
        )


@bare_kernel
def _appraise(
    desk: Record, tree: Record, blocks: np.ndarray, passes: int, rules: Record, box: np.ndarray
) -> float:
    error = fit(desk.fitter, tree, blocks, passes, math.inf, 1e-7)
    leave_covariance(desk.fitter)
    desk.undefined = may_be_undefined(tree, box, desk.intervals)
    sound_within = inspect(tree, rules, box, desk.inspection)
    root = desk.inspection.stack[0]
    clash = differ(root.dimension, rules.dimension)
    desk.sound = sound_within and (root.free or not clash)
    desk.dimensional = desk.inspection.clashes + clash
    return error
