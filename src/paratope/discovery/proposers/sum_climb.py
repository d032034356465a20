"""From one sum of components to the nearest that no single step improves."""

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np

from paratope.discovery.proposers.sum_changes import SumChanges, in_order
from paratope.discovery.tables import WorkingTable
from paratope.fitting.fit import Fit
from paratope.formula.components import Components, label_of
from paratope.formula.expression import Expression, size
from paratope.formula.holes import closed, filled_with_laws, holes
from paratope.formula.template import Template
from paratope.laws.prominence import PlainPeak
from paratope.laws.sums import split
from paratope.scoring.scorer import Scorer

_MOST_STEPS = 40
_WORTH_A_FIT = 5.0  # nats that a further component should gain
_WEAK = 5.0  # standard errors of a component's size
# However smooth the residuals of a good sum are, a constant that lowers them by 7% is worth having.
_WELL_EXPLAINED, _FEWEST_DRAWS = 0.1, 60


class SumClimb:
    def __init__(
        self,
        table: WorkingTable,
        changes: SumChanges,
        certain: Sequence[PlainPeak],
        most: float,
        is_late: Callable[[], bool],
    ) -> None:
        """The peaks that are `certain` are never dropped. It ends beyond `most` constants."""
        self._most = most
        self._table, self._changes, self._certain, self._is_late = table, changes, certain, is_late
        self._visited: set[object] = set()

    def path(self, start: Components, shapes: Collection[str]) -> list[Fit]:
        """The last sum that it had of each length, in that order. It may take these `shapes`."""
        self._visited.clear()
        fit, path = self._fitted(start, self._table.scorer, self._table.context), dict[int, Fit]()
        for _ in range(_MOST_STEPS):
            if fit is None:
                break
            path.pop(length := len(split(self.components(fit))[1]), None)
            path[length] = fit
            self._visited.add(_form(self.components(fit), fit.expression))
            is_over = fit.is_exact or len(fit.template.values) > self._most or self._is_late()
            fit = None if is_over else self._improved(fit, shapes)
        return [*path.values()]

    def components(self, fit: Fit) -> Components:
        return holes(fit.expression)[self._table.turn.hole].components

    def filling(self, fit: Fit) -> Expression:
        """With its components in their order."""
        ordered = in_order(self.components(fit))
        return filled_with_laws(fit.expression, self._table.turn.hole, ordered)

    def scorer_for(self, fit: Fit, is_strict: bool) -> Scorer:
        """With the rows counted as its residuals count them; if it `is_strict`, lack of fit too."""
        own = self._table.scorer
        likelihood = own.likelihood.with_neighbours(own.data, closed(fit.expression))
        if own.unexplained(fit) < _WELL_EXPLAINED:
            most = max(len(own.data.target) / _FEWEST_DRAWS, 1.0)
            likelihood = replace(likelihood, dispersion=min(likelihood.dispersion, most))
        if not is_strict:
            likelihood = replace(likelihood, largest_noise=math.inf)
        return Scorer(own.limits, own.data, likelihood)

    def _improved(self, fit: Fit, shapes: Collection[str]) -> Fit | None:
        """Lack of fit may call for another shape or baseline, but never for another component, or
        each small fault in a peak's shape would bring a further peak."""
        components, changes = self.components(fit), self._changes
        strict, lenient = self.scorer_for(fit, True), self.scorer_for(fit, False)
        draws = len(lenient.data.target) / lenient.likelihood.dispersion
        for scorer, steps in (
            (lenient, self._shorter(fit)),
            (strict, changes.reshaped(components, shapes)),
            (strict, changes.on_other_baselines(components)),
            (lenient, changes.longer(components, -math.expm1(-2 * _WORTH_A_FIT / draws))),
        ):
            present = None
            for trial in filter(None, (self._fitted(s, scorer, fit.expression) for s in steps)):
                present = present or scorer.as_it_stands(fit.expression, proves=False)
                if present and trial.score.total < present.score.total:
                    return trial
        return None

    def _fitted(self, components: Components, scorer: Scorer, context: Expression) -> Fit | None:
        """None for a sum that it has been at."""
        expression = filled_with_laws(context, self._table.turn.hole, components)
        if _form(components, expression) in self._visited or self._is_late():
            return None
        return scorer.score(scorer.solver.fit(expression), proves=False)

    def _shorter(self, fit: Fit) -> Iterator[Components]:
        """Without the component that the rows show least clearly."""
        baseline, run = split(self.components(fit))
        if len(run) < 2:
            return
        template, errors = fit.template, fit.covariance.standard_errors
        keys = [f"{self._table.turn.hole}.{each.parameters[0][1].name}" for each in run]
        places = [template.spans[key].start for key in keys]
        strengths = np.abs(template.values[places]) / (errors[places] + 1e-300)
        for peak in self._certain:
            distances = [abs(each.of_kind("place")[0].value - peak.place) for each in run]
            if min(distances) < peak.half_width:
                strengths[np.argmin(distances)] = math.inf
        if strengths[weakest := int(strengths.argmin())] < _WEAK:
            yield *baseline, *run[:weakest], *run[weakest + 1 :]


def _form(components: Components, expression: Expression) -> object:
    return label_of(components), len(Template(expression).values), size(closed(expression))
