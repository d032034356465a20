"""What a filling must keep to on any rows: the operators, its size, the units and the inputs."""

from dataclasses import replace

import numpy as np

from paratope.data.observations import Observations
from paratope.engine.compiled_fitter import CompiledFitter, Inspection
from paratope.engine.compiled_task import CompiledTask, most_constants
from paratope.fitting.fast_path import CompiledPath
from paratope.formula import expression as tree
from paratope.formula.expression import Expression, Hole
from paratope.formula.holes import closed, holes
from paratope.formula.parameters import as_numbers, parameters_in
from paratope.formula.template import Template
from paratope.problem.problem import Problem
from paratope.problem.units import hole_dimensions
from paratope.scoring.coincidences import unrelated_dimensions


class Limits:
    def __init__(self, problem: Problem) -> None:
        self.problem, inputs = problem, problem.data.inputs
        self.ranges = inputs.min(axis=0), inputs.max(axis=0)
        self.fast_path = CompiledPath(CompiledFitter(CompiledTask.of(problem)))
        # With units: the exponents of each hole's arguments, and then those of its value.
        self.units: dict[str, np.ndarray] = {}
        if problem.dimensions is not None:
            self.units = hole_dimensions(problem.form, problem.dimensions)
        self._inspectors = {name: self._inspector(h) for name, h in holes(problem.form).items()}

    def _inspector(self, hole: Hole) -> CompiledFitter:
        """For a formula of the hole's arguments."""
        data = self.problem.data
        values = [tree.evaluate(each, data.inputs) for each in hole.quantities]
        inputs = np.nan_to_num(np.column_stack(values or [data.target])).clip(-1e99, 1e99)
        inputs[np.abs(inputs) < 1e-99] = 0.0
        table = Observations(inputs, np.zeros(len(inputs)))
        settings = replace(self.problem.settings, loss="squared", quantile=None)
        units = self.units.get(hole.name) if values else None
        return CompiledFitter(CompiledTask.of(Problem(table, settings, units)))

    def dimensions(self, hole: Hole) -> list[float]:
        """Of its arguments and its value, each as one number. Without units, each has its own."""
        if hole.name not in self.units or not hole.quantities:
            return unrelated_dimensions(len(hole.quantities) + 1)
        compiled = self._inspectors[hole.name].task
        return [*compiled.box["dimension"].tolist(), float(compiled.rules[0]["dimension"])]

    def allows_operators(self, body: Expression) -> bool:
        return tree.operators(body) <= {*self.problem.settings.searched, "+", "-", "negative"}

    def inspect(self, template: Template, rows: int) -> Inspection | None:
        """Of all fillings together. None if one breaks a limit."""
        problem, expression = self.problem, template.expression
        if not any(hole.is_provisional for hole in holes(expression).values()):
            if len(template.parameters) - len(parameters_in(expression)) > most_constants(rows):
                return None
            if problem.required and not {*problem.required} <= tree.columns(closed(expression)):
                return None
        may_be_undefined, dimensional = False, 0
        for name, hole in holes(expression).items():
            if hole.is_provisional:
                continue
            if tree.size(hole.body) > problem.settings.max_size or not self.allows_operators(
                hole.body
            ):
                return None
            found = self._inspectors[name].inspect(as_numbers(hole.body))
            if not found.is_sound:
                return None
            # It has seen only a typical level, and its arguments under their first constants.
            is_seen = not any(map(parameters_in, (hole.body, *hole.operands)))
            may_be_undefined |= found.may_be_undefined or not is_seen
            dimensional += found.dimensional
        return Inspection(True, may_be_undefined, dimensional)
