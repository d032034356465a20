"""Each named law's typical curve, to know it by."""

from functools import cache

import numpy as np

from paratope.data.observations import Observations
from paratope.formula.expression import Variable
from paratope.formula.named_law import NamedLaw
from paratope.formula.template import Template
from paratope.laws.kinds import Extents

_POINTS, _DRAWS = 80, 60
_ENOUGH_BEND, _JUMP = 0.2, 0.15  # of a curve's height
_FOR_THE_MIDDLE = 0.03  # a head start of the constants in the middle of their priors


@cache
def outline_of(law: NamedLaw) -> np.ndarray:
    """Heights from 0 to 1 along its first input, as its field would draw it."""
    is_by_decades = law.subject == "dose_response" and not law.coordinate
    outline = _along((np.geomspace if is_by_decades else np.linspace)(0.1, 10, _POINTS), law)
    has_pole = abs(outline[1] - outline[0]) > 2 * _JUMP
    return _along(np.linspace(2, 10, _POINTS), law) if has_pole else outline


def _along(x: np.ndarray, law: NamedLaw) -> np.ndarray:
    """Of some constants from their priors, those whose curve bends clearly without a jump."""
    random = np.random.default_rng(0)
    # The priors follow from a table, which must have some cycles for a wave.
    is_wave = any(role.kind == "period" for role in law.roles)
    inputs, target = np.column_stack([x] * len(law.inputs)), np.sin(x) ** 2 if is_wave else x / 10
    arguments = tuple(map(Variable, range(len(law.inputs))))
    component = Extents(Observations(inputs, target)).component(law, arguments, 0)
    template, inputs[:, 1:] = Template(component.expression), 3.0
    priors = [each.prior for each in template.parameters.values()]
    middle = np.array([(p.likely or [p.middle or p.high / 2])[0] if p else 1.0 for p in priors])
    draws = [p.draws(_DRAWS, random) if p and not p.likely else None for p in priors]
    others = np.transpose(
        [[m] * _DRAWS if d is None else d for m, d in zip(middle, draws, strict=True)]
    )
    with np.errstate(all="ignore"):
        # Halfway to the middle, none is an extreme case, and hardly any changes its sign.
        values = [middle, *(middle + others) / 2]
        curves = np.array([template.with_values(each).evaluate(inputs) for each in values])
        curves = ((curves.T - curves.min(axis=1)) / np.ptp(curves, axis=1)).T
    chords = np.linspace(curves[:, 0], curves[:, -1], _POINTS, axis=1)
    bend, jump = np.abs(curves - chords).mean(axis=1), np.abs(np.diff(curves)).max(axis=1)
    merit = np.nan_to_num(np.minimum(bend, _ENOUGH_BEND) - np.maximum(jump - _JUMP, 0), nan=-np.inf)
    merit[0] += _FOR_THE_MIDDLE
    return np.nan_to_num(curves[merit.argmax()], nan=0.5)
