"""How many nats it takes to say which named law a formula is, or which sum of them.

Measurements follow these far more often than their sizes suggest, and so they have a code of their
own, as regressions have. Their constants' digits are counted within priors that the rows suggest.
"""

import math

import numpy as np

from paratope.data.observations import Observations
from paratope.fitting.exact_numbers import FITTED_NATS, exact_nats
from paratope.formula.components import Components
from paratope.formula.expression import (
    Call,
    Constant,
    Expression,
    Hole,
    columns,
    evaluate,
    with_inputs,
)
from paratope.formula.named_law import NamedLaw
from paratope.laws.kinds import is_pure_number
from paratope.laws.prominence import FLANK
from paratope.laws.sums import split
from paratope.scoring.prices import PRICES

_BY_USE = {"common": "common law", "known": "known law", "typed": "known law", "rare": "rare law"}
_FAMILIAR, _MOST_ROWS = {"common": 1.0, "known": 0.5, "typed": 0.5, "rare": 0.0}, 1000
_OF_CONCENTRATIONS = ("dose_response", "enzymes", "adsorption")
_LEAST_LOG_RANGE = 0.7
_LEAST_DILUTION = math.log(1.4)


def law_nats(components: Components, width: int) -> float:
    """Of a sum of laws in some of `width` columns. A law's size costs what any constant's does."""
    baseline, repeated = split(components)
    nats = FITTED_NATS + name_nats(repeated[0].law)
    nats += sum(_baseline_nats(each.law) for each in baseline)
    nats += PRICES["further component"] * (len(repeated) - 1)
    nats += sum(_argument_nats(each, width) for each in repeated[0].arguments)
    return nats + _constants_nats(components) - _likeness_nats(repeated)


def _likeness_nats(repeated: Components) -> float:
    """What is saved because the peaks of one spectrum have much the same width."""
    widths = {each for component in repeated for each in component.of_kind("width")}
    priors = [each.prior for each in widths if each.prior]
    if len(repeated) < 2 or not priors:
        return 0.0
    logs = np.log(np.maximum([each.value for each in widths], 1e-300))
    narrowing = math.log(priors[0].high / priors[0].low) / (np.ptp(logs) + _LEAST_LOG_RANGE)
    return (len(widths) - 1) * math.log(max(narrowing, 1.0))


def has_slow_waves(components: Components) -> bool:
    """In a sum, a wave that hardly repeats is only a way to bend, and enough of them fit anything.
    Harmonics need a cycle and a bit; waves on a trend, or of several periods, twice that."""
    periods = {each for component in components for each in component.of_kind("period")}
    varying = [each for each in components if each.law.name != "constant"]
    if len(varying) < 2:
        return False
    share = 1.0 if len(periods) == 1 and len({each.law for each in varying}) == 1 else 0.5
    return any(each.prior and each.value > share * each.prior.high for each in periods)


def context_nats(hole: Hole, data: Observations, unexplained: float) -> float:
    """What the rows' number and spacing say for a law, as far as it explains their variance.

    Among many real rows, some rival always gains a little on the right law. And whoever dilutes by
    a constant factor expects a curve that is simple in the logarithm.
    """
    law, (argument, *_) = hole.components[-1].law, hole.components[-1].arguments
    rows = min(len(data.target), _MOST_ROWS)
    is_familiar = not (data.has_error_bars or is_product(argument))
    nats = PRICES["familiar law"] * _FAMILIAR[law.use] * rows if is_familiar else 0.0
    if law.subject in _OF_CONCENTRATIONS and not law.coordinate:
        along = evaluate(with_inputs(argument, hole.operands), data.inputs)
        nats += PRICES["dilution series"] if _is_dilution_series(along) else 0.0
    price = PRICES["unexplained rare law" if law.use == "rare" else "unexplained law"]
    return (1 - unexplained) * nats + unexplained * price


def has_spike(hole: Hole, data: Observations) -> bool:
    """A peak that only one point sees is no peak: it could stand on any outlier."""
    for each in (each for each in hole.components if each.law.subject == "peaks"):
        along, sizes = (
            evaluate(with_inputs(part, hole.operands), data.inputs)
            for part in (each.arguments[0], each.expression)
        )
        seen = along[np.abs(sizes) >= FLANK * np.abs(sizes).max()]
        if len(seen) and not np.ptp(seen):
            return True
    return False


def _is_dilution_series(along: np.ndarray) -> bool:
    """Such as 0, 1, 2, 5, 10, 20, 50."""
    steps = np.diff(np.log(np.unique(along[along > 0])))
    return len(steps) >= 3 and steps.min() > _LEAST_DILUTION and steps.max() < 2.5 * steps.min()


def name_nats(law: NamedLaw) -> float:
    return PRICES[_BY_USE[law.use]]


def _baseline_nats(law: NamedLaw) -> float:
    return PRICES["baseline"] + (0.0 if law.name == "constant" else name_nats(law))


def _argument_nats(argument: Expression, width: int) -> float:
    if width == 1:
        return 0.0
    choices = 3**width if is_product(argument) else width
    return PRICES["product as argument"] + math.log(choices)


def is_product(argument: Expression) -> bool:
    return isinstance(argument, Call) and len(columns(argument)) > 1


def _constants_nats(components: Components) -> float:
    """For those that lie outside their priors, are exact, or have an unusual sign."""
    distances, nats, is_reversed = dict[str, float](), 0.0, False
    for component in components:
        for role, each in zip(component.law.roles, component.constants, strict=True):
            if isinstance(each, Constant) and each.value != role.usual:
                nats += exact_nats(each.value)
                nats += 0.0 if is_pure_number(role.kind) else PRICES["coincidence in a law"]
        for role, each in component.parameters:
            is_reversed |= role.kind == "height" and each.value < 0
            if each.prior:
                distances[each.name] = each.prior.distance(each.value)
            else:
                nats += FITTED_NATS / 2
    nats += PRICES["reversed constant"] if is_reversed else 0.0
    return nats + PRICES["unseen constant"] * sum(distances.values())
