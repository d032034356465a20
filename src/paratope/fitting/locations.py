"""Starting values that say where a peak or a step lies, as the m of `exp(-((x - m)/w)**2)`.

The closest fit may move a small peak away, to patch the flank of a large one. That is no answer to
someone who has said where it is.
"""

from collections.abc import Mapping

import numpy as np

from paratope.data.observations import Observations
from paratope.formula.expression import Call, Expression, Parameter, columns, evaluate, nodes
from paratope.formula.parameters import parameters_in
from paratope.formula.template import Template

_FAINT = 0.05  # of a constant's largest effect on a row


def locations_in(
    formula: Expression, data: Observations, given: Mapping[str, float]
) -> dict[str, np.ndarray]:
    """The constants that are taken from an input and start within its range; with that input."""
    found = {}
    for node in nodes(formula):
        match node:
            case Call("-", (axis, Parameter(name))) | Call("-", (Parameter(name), axis)):
                if name in given and columns(axis) and not parameters_in(axis):
                    values = evaluate(axis, data.inputs)
                    if values.min() < given[name] < values.max():
                        found[name] = values
    return found


def have_stayed(
    fitted: Template,
    locations: Mapping[str, np.ndarray],
    given: Mapping[str, float],
    data: Observations,
) -> bool:
    """Whether each acts on a part of the rows only, and its start lies within that part."""
    derivatives = fitted.derivatives(data.inputs)[1]
    for name, axis in locations.items():
        effects = np.broadcast_to(np.abs(np.nan_to_num(derivatives[name])), len(axis))
        reached = np.append(axis[effects > _FAINT * effects.max()], fitted.parameters[name].value)
        is_local = axis.min() < reached.min() and reached.max() < axis.max()
        if not (is_local and reached.min() <= given[name] <= reached.max()):
            return False
    return True
