"""The solver's fast path: least squares on the compiled machine."""

import numpy as np

from paratope.data.observations import Observations
from paratope.engine.blocks import mean_blocks, unit_scales
from paratope.engine.compiled_fitter import CompiledFitter
from paratope.fitting.jumps import JUMP_ROUNDS, has_jumps, scanned
from paratope.formula.expression import (
    UNBOUNDED,
    Expression,
    Parameter,
    constants,
    nodes,
    with_constants,
)
from paratope.formula.tape import jacobian
from paratope.formula.template import Template
from paratope.likelihood.summaries import finite

_PASSES = 30


class CompiledPath:
    def __init__(self, fitter: CompiledFitter) -> None:
        self._fitter = fitter
        self._table: Observations | None = None
        self._blocks = np.empty(0)

    def takes(self, template: Template) -> bool:
        """The machine knows no levels, no bounds, and no constant that stands in two places."""
        if not template.is_anonymous:
            uses = [node for node in nodes(template.keyed) if isinstance(node, Parameter)]
            if len(uses) != len(template.labels) or any(use.bounds != UNBOUNDED for use in uses):
                return False
        return self._fitter.takes(template.numbers)

    def __call__(self, template: Template, table: Observations) -> Template | None:
        if table is not self._table:  # Many fits in a row have one table.
            self._table = table
            self._blocks = mean_blocks(table.inputs, table.target, unit_scales(table))
        found = self._fitter.fit(template.numbers, self._blocks, _PASSES)
        if found is None:
            return None
        formula = self._with_jumps_placed(found[0], table) if has_jumps(found[0]) else found[0]
        return template.with_values(np.array(constants(formula)))

    def _with_jumps_placed(self, formula: Expression, table: Observations) -> Expression:
        cost = self._fitter.cost_of(formula, self._blocks)
        for _ in range(JUMP_ROUNDS):
            start = values = np.array(constants(formula))
            is_flat = ~finite(jacobian(formula, table.inputs)[1]).any(axis=0)
            for index in np.flatnonzero(is_flat).tolist():
                values = scanned(cost, values, index)
            found = self._fitter.fit(with_constants(formula, values), self._blocks, _PASSES)
            formula = found[0] if found else formula
            if not cost(values) < cost(start):
                break
        return formula
