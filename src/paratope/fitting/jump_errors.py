"""The error of a jump's place, which has no derivative to give one."""

import numpy as np

from paratope.data.observations import Observations
from paratope.fitting.fit import Covariance
from paratope.fitting.jumps import has_jumps
from paratope.formula.components import Components
from paratope.formula.expression import evaluate
from paratope.formula.template import Template

_GAPS = 40  # between rows, on each side


def with_jump_errors(
    covariance: Covariance,
    template: Template,
    components: Components,
    data: Observations,
    scales: np.ndarray,
) -> Covariance:
    """From the likelihood of each gap between the rows near it. The `scales` give the noise 1."""
    root, null = covariance.root, covariance.null.copy()
    for component in components:
        places = component.of_kind("place") if has_jumps(component.law.body) else []
        for place in (each for each in places if each.column is None):
            along = np.unique(evaluate(component.arguments[0], data.inputs))
            at = int(along.searchsorted(place.value))
            along = along[max(at - _GAPS, 0) : at + _GAPS]
            middles, widths = (along[1:] + along[:-1]) / 2, np.diff(along)
            if not len(middles):
                continue
            predicted = template.derivatives(data.inputs, {place.name: middles[:, None]})[0]
            nats = np.sum(((data.target - predicted) * scales) ** 2, axis=1) / 2
            odds = widths * np.exp(np.nan_to_num(nats.min() - nats))
            variance = np.average((middles - place.value) ** 2 + widths**2 / 12, weights=odds)
            is_own = np.arange(len(root)) == template.spans[place.name].start
            root, null[is_own] = (
                np.column_stack([np.where(is_own, np.sqrt(variance), 0.0), root]),
                0.0,
            )
    return Covariance(root, null[:, null.any(axis=0)])
