"""What a filling must keep to on any rows: the operators, its size, the units and the inputs."""

import numpy as np

from paratope.data.observations import Observations
from paratope.engine.compiled_fitter import CompiledFitter, Inspection
from paratope.engine.compiled_task import CompiledTask, most_constants
from paratope.fitting.fast_path import CompiledPath
from paratope.formula import expression as tree
from paratope.formula.expression import Call, Constant, Expression, Hole
from paratope.formula.holes import closed, has_laws, holes
from paratope.formula.named_law import NamedLaw
from paratope.formula.parameters import as_numbers, parameters_in, with_parameters
from paratope.formula.template import Template
from paratope.problem.problem import Problem
from paratope.problem.settings import DEFAULT_OPERATORS, SIZE_LIMIT
from paratope.problem.units import hole_dimensions, kinds_of_units
from paratope.scoring.coincidences import unrelated_dimensions
from paratope.scoring.named_laws import has_slow_waves

_LAW_SHARE = 0.75  # of the rows: as many constants may a named law have


class Limits:
    def __init__(self, problem: Problem, is_compiled: bool = True) -> None:
        """Unless it `is_compiled`, it calls no kernel, and the solver has no fast path."""
        self.problem, self.is_compiled, inputs = problem, is_compiled, problem.data.inputs
        self.ranges = inputs.min(axis=0), inputs.max(axis=0)
        fitter = CompiledFitter(CompiledTask.of(problem))
        self.fast_path = CompiledPath(fitter) if is_compiled else None
        # With units: the exponents of each hole's arguments, and then those of its value.
        self.units: dict[str, np.ndarray] = {}
        if problem.dimensions is not None:
            self.units = hole_dimensions(problem.form, problem.dimensions)
        self._allowed: dict[NamedLaw, bool] = {}
        self._inspectors = {name: self._inspector(h) for name, h in holes(problem.form).items()}

    def _inspector(self, hole: Hole) -> CompiledFitter:
        """For a formula of the hole's arguments."""
        data = self.problem.data
        values = [tree.evaluate(each, data.inputs) for each in hole.quantities]
        inputs = np.nan_to_num(np.column_stack(values or [data.target])).clip(-1e99, 1e99)
        inputs[np.abs(inputs) < 1e-99] = 0.0
        table = Observations(inputs, np.zeros(len(inputs)))
        settings = self.problem.settings.by_least_squares()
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

    def allows_law(self, law: NamedLaw) -> bool:
        """Laws may hold any function, such as max or erf, unless the user has taken some away."""
        if law not in self._allowed:
            settings = self.problem.settings
            has_all = {*DEFAULT_OPERATORS} <= {*settings.operators}
            is_shallow = _nesting(law.body) <= settings.max_nesting
            self._allowed[law] = is_shallow and (has_all or self.allows_operators(law.body))
        return self._allowed[law]

    def _inspect_laws(self, hole: Hole) -> Inspection | None:
        """A sum of many is no longer for the reader than its table, and so is held only to a size
        that the user has set."""
        most = self.problem.settings.max_size
        if most < SIZE_LIMIT and tree.size(hole.body) > most:
            return None
        laws = {each.law for each in hole.components}
        if has_slow_waves(hole.components) or not all(map(self.allows_law, laws)):
            return None
        return self._inspect_units(hole)

    def _inspect_units(self, hole: Hole) -> Inspection | None:
        dimensional: int | None = 0
        if hole.name in self.units:
            shared = (each.shared() for each in parameters_in(hole.body).values())
            dimensional = kinds_of_units(with_parameters(hole.body, shared), self.units[hole.name])
        return None if dimensional is None else Inspection(True, True, dimensional)

    def _inspect_bred(self, hole: Hole) -> Inspection | None:
        body = hole.body
        if tree.size(body) > self.problem.settings.max_size or not self.allows_operators(body):
            return None
        if not self.is_compiled:
            is_shallow = _nesting(body) <= self.problem.settings.max_nesting
            return self._inspect_units(hole) if is_shallow else None
        found = self._inspectors[hole.name].inspect(as_numbers(body))
        # It has seen only a typical level, and its arguments under their first constants.
        is_unseen = any(map(parameters_in, (body, *hole.operands)))
        found = found._replace(may_be_undefined=found.may_be_undefined or is_unseen)
        return found if found.is_sound else None

    def inspect(self, template: Template, rows: int) -> Inspection | None:
        """Of all fillings together. None if one breaks a limit."""
        problem, expression = self.problem, template.expression
        if not any(hole.is_provisional for hole in holes(expression).values()):
            most = _LAW_SHARE * rows if has_laws(expression) else most_constants(rows)
            if len(template.parameters) - len(parameters_in(expression)) > most:
                return None
            if problem.required and not {*problem.required} <= tree.columns(closed(expression)):
                return None
        found = [
            self._inspect_laws(hole) if hole.components else self._inspect_bred(hole)
            for hole in holes(expression).values()
            if not hole.is_provisional
        ]
        if len(sound := [each for each in found if each]) < len(found):
            return None
        may_be_undefined = any(each.may_be_undefined for each in sound)
        return Inspection(True, may_be_undefined, sum(each.dimensional for each in sound))


def _nesting(node: Expression) -> int:
    """Of functions within functions. A power is one, unless it is a whole one."""
    below = max(map(_nesting, node.operands), default=0)
    match node:
        case Call("**", (_, Constant(power))) if power.is_integer():
            return below
        case Call(operator) if tree.columns(node) and (operator == "**" or tree.is_function(node)):
            return below + 1
    return below
