"""The curves that curve-fitting programs offer by name, and how briefly one of them is described.

Measurements follow these far more often than their sizes suggest, and so they have a code of their
own, as regressions have. A curve's argument is one input, or a product and quotient of several.
"""

import math
from itertools import repeat
from typing import NamedTuple

import numpy as np

from paratope.fitting.exact_numbers import FITTED_NATS, exact_nats
from paratope.formula.expression import Call, Constant, Expression, Parameter, Variable, evaluate
from paratope.formula.parameters import as_numbers
from paratope.formula.parse import parse_form
from paratope.formula.template import Template
from paratope.scoring.prices import PRICES

# A letter says what its constant is: a and c are heights, b a size of x, k and q rates, m a place,
# s a width, n a power, w a frequency and p a phase.
_COMMON = {
    "saturation": "a*x/(b + x)",
    "Hill": "a/(1 + (b/x)**n)",
    "logarithm": "a*log(x/b)",
    "logistic": "a/(1 + exp((m - x)/s))",
    "approach": "a*(1 - exp(-k*x))",
    "relaxation": "c + a*exp(-k*x)",
    "two decays": "a*exp(-k*x) + c*exp(-q*x)",
    "rise and decay": "a*(exp(-k*x) - exp(-q*x))",
    "Arrhenius": "a*exp(-b/x)",
    "Gaussian": "a*exp(-((x - m)/s)**2)",
}
_RARER = {
    "hyperbola": "a/(b + x)",
    "logistic on a baseline": "c + a/(1 + exp((m - x)/s))",
    "Gompertz": "a*exp(-exp((m - x)/s))",
    "pulse": "a*x**n*exp(-k*x)",
    "Planck": "a/(exp(k*x) - 1)",
    "Lorentzian": "a/(1 + ((x - m)/s)**2)",
    "root sum of squares": "a*sqrt(1 + (x/b)**2)",
    "low pass": "a/sqrt(1 + (x/b)**2)",
    "hyperbolic tangent": "a*tanh(x/b)",
    "wave": "a*cos(w*x + p)",
    "wave on a baseline": "c + a*cos(w*x + p)",
    "damped wave": "a*exp(-k*x)*cos(w*x + p)",
    "ellipse": "a*sqrt(1 - (x/b)**2)",
    "Lorentz factor": "a/sqrt(1 - (x/b)**2)",
} | {  # An exponential may be stretched, as Weibull's and Kohlrausch's are.
    f"{name}, stretched in {rate}": text.replace(decay, "exp(-(x/b)**n)")
    for name, text in _COMMON.items()
    for rate in "kq"
    if (decay := f"exp(-{rate}*x)") in text and (name, rate) != ("two decays", "q")
}
CURVES = {name: Template(parse_form(text, ["x"])) for name, text in (_COMMON | _RARER).items()}

_COMMON_ODDS = 3.0  # beside a rarer curve's
_USUALLY_POSITIVE = ("b", "k", "q", "n")
_WITHOUT_A_BEND = ("logarithm", "Arrhenius")  # Their b need lie nowhere near the rows.
_GONE = 3.0  # time constants
_OF_X = ("b", "k", "q", "m", "s", "w")  # Their values depend on the unit of x.


class Match(NamedTuple):
    name: str
    argument: Expression
    constants: dict[str, Constant]


def as_curve(formula: Expression) -> Match | None:
    """Only as the table spells it, though any constant may be exact or vary by level."""
    for name, curve in CURVES.items():
        parts: dict[str, Expression] = {}
        if _matches(curve.expression, formula, parts):
            argument = parts.pop("x")
            numbers = {
                n: as_numbers(part) for n, part in parts.items() if not isinstance(part, Call)
            }
            constants = {n: part for n, part in numbers.items() if isinstance(part, Constant)}
            if constants.keys() == {*curve.labels} and _is_product(argument):
                return Match(name, argument, constants)
    return None


def _matches(pattern: Expression, node: Expression, parts: dict[str, Expression]) -> bool:
    if isinstance(pattern, Call):
        if not (isinstance(node, Call) and node.operator == pattern.operator):
            return False
        return all(map(_matches, pattern.operands, node.operands, repeat(parts)))
    if isinstance(pattern, Constant):
        return pattern == node
    known = parts.setdefault(pattern.name if isinstance(pattern, Parameter) else "x", node)
    return known is node or known == node


def curve_nats(formula: Expression, inputs: np.ndarray) -> float:
    """Of a formula in these inputs; infinite unless it is a standard curve."""
    width = inputs.shape[1]
    if (found := as_curve(formula)) is None:
        return math.inf
    is_column = isinstance(found.argument, Variable)
    choices = width if is_column else 3**width
    odds = _COMMON_ODDS if found.name in _COMMON else 1.0
    share = odds / (_COMMON_ODDS * len(_COMMON) + len(_RARER))
    nats = (
        PRICES["standard curve"]
        + math.log(choices / share)
        + PRICES["product as argument"] * (width > 1)
    )
    for name, number in found.constants.items():
        own = FITTED_NATS if name == "a" else PRICES["shape constant"]
        nats += own if number.fitted else exact_nats(number.value)
        if not number.fitted and number.value and name in _OF_X and is_column:
            nats += PRICES["coincidence in a law"]
        nats += PRICES["reversed constant"] * (name in _USUALLY_POSITIVE and number.value < 0)
    if (second := found.constants.get("c")) and second.fitted and second.value:
        # Its digits are given within the first height, or a tiny one would cost nothing.
        nats += math.log(max(abs(found.constants["a"].value / second.value), 1.0))
    return nats + _unseen_nats(found, evaluate(found.argument, inputs))


def _unseen_nats(curve: Match, along: np.ndarray) -> float:
    """For a feature that lies beyond the rows. Otherwise a curve could pass for a line, or for a
    constant term, and its idle constants would cost no digits."""
    constants, nats = curve.constants, 0.0
    least, most = float(np.abs(along).min()), float(np.abs(along).max()) or 1.0
    for rate in (constants[name] for name in ("k", "q") if name in constants):
        if rate.fitted and (reach := abs(rate.value) * most):
            nats -= math.log(min(reach, 1.0))
        if len(np.unique(along[np.abs(rate.value * (along - along.min())) < _GONE])) < 2:
            nats += PRICES["unseen rate"]
    if (bend := constants.get("b")) and bend.value and curve.name not in _WITHOUT_A_BEND:
        nats += math.log(max(abs(bend.value) / most, least / abs(bend.value), 1.0))
    if (frequency := constants.get("w")) and abs(frequency.value) * np.ptp(along) < math.pi:
        return math.inf  # Less than half a turn shows no wave.
    if (middle := constants.get("m")) and not along.min() <= middle.value <= along.max():
        nats += PRICES["unseen middle"]
    return nats


def _is_product(node: Expression) -> bool:
    if isinstance(node, Call):
        return node.operator in ("*", "/") and all(map(_is_product, node.operands))
    return isinstance(node, Variable)
