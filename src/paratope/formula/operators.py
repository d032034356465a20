"""The one table of operators. All are plain mathematics: outside its domain each gives NaN.

Evaluation, derivatives, intervals, units, costs and exports all draw from it. An operator that the
search may use needs its compiled twin too, in `engine/functions`.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property, partial
from typing import Any, Literal

import numpy as np

from paratope.formula import intervals
from paratope.formula.intervals import Interval, Monotone

_MONOTONE = Monotone()


class Units(IntEnum):
    """How the unit of the result follows from those of the operands."""

    PURE = 0  # All are pure numbers.
    SAME = 1  # All share one unit.
    COMPARED = 2  # The operands share any unit, and the result is a pure number.
    BRANCHES = 3  # The first operand has any unit; the others share that of the result.
    PRODUCT = 4
    QUOTIENT = 5
    POWER = 6
    ROOT = 7
    DENSITY = 8  # The operands share any unit, and the result has its reciprocal.


class Shape(IntEnum):
    """What a function looks like, which tells the search where its operand should lie."""

    OTHER = 0
    WAVE = 1
    GROWTH = 2
    SIGMOID = 3
    KINK = 4
    JUMP = 5
    ONE_SIDED = 6  # It takes positive operands.


@dataclass(frozen=True)
class Operator:
    name: str  # as it is printed
    arity: int
    function: Callable[..., Any]
    partials: Callable[..., tuple[Any, ...]]  # by each operand, from the operands and the result
    bound: Callable[..., Interval] = _MONOTONE
    units: Units = Units.PURE
    shape: Shape = Shape.OTHER
    parity: int = 0  # 1 if it is even, and -1 if it is odd
    never_negative: bool = False
    searched: Literal["always", "by default", "on request", "never"] = "on request"
    nats: float = 3.5  # minus the log of how often laws hold it
    cost: int = 2  # the search's rougher count of the same
    effort: int = 90  # of a block of rows, in units of a few nanoseconds: the search's own clock
    # How often a default search puts it around a subtree, among the others. With 0, it comes only
    # where receptor editing solves for it.
    draws: int = 0
    aliases: tuple[str, ...] = ()
    is_reserved: bool = True  # False where columns often have the same name
    # By language, a name or a pattern such as "MIN({0},{1})"; None if the language lacks it.
    # It must give what `function` does for NaN, and outside the domain.
    spellings: Mapping[str, str | None] = field(default_factory=dict)

    def interval(self, *operands: Interval) -> Interval:
        return self.bound(self.function, *operands)

    @cached_property
    def is_partial(self) -> bool:
        """Whether it has poles or edges."""
        with np.errstate(all="ignore"):
            return bool(np.isnan(self.interval(*[Interval(-2.0, 2.0)] * self.arity).low))

    def spelling(self, language: str) -> str | None:
        usual = {"numpy": f"np.{self.name}", "sympy": f"sp.{self.name}", "excel": self.name.upper()}
        usual["latex"] = rf"\operatorname{{{self.name}}}"
        return self.spellings.get(language, usual.get(language, self.name))


def _special(name: str) -> Callable[..., Any]:
    """A function of SciPy's, which is slow to import."""

    def function(*operands: Any) -> Any:
        from scipy import special

        return getattr(special, name)(*operands)

    return function


_digamma, _bessel_slope = _special("digamma"), _special("jvp")
_GAMMA_RANGE = Monotone(turn=1.4616321449683623, above=0.0)


_faddeeva, _voigt = _special("wofz"), _special("voigt_profile")


def _voigt_partials(x: Any, sigma: Any, gamma: Any, value: Any) -> tuple[Any, ...]:
    """The profile is the real part of Faddeeva's w(z), whose derivative is 2i/√π - 2z w(z)."""
    z, unit = (x + 1j * gamma) / (sigma * math.sqrt(2)), 1 / (2 * math.sqrt(math.pi) * sigma**2)
    derivative = unit * (2j / math.sqrt(math.pi) - 2 * z * _faddeeva(z))
    return derivative.real, -math.sqrt(2) * (z * derivative).real - value / sigma, -derivative.imag


def _where(test: Any, a: Any, b: Any) -> Any:
    return np.where(test > 0, a, np.where(test <= 0, b, np.nan))


def _arithmetic(
    name: str, function: np.ufunc, partials: Any, units: Units, **rest: Any
) -> Operator:
    usual = partial(Operator, bound=intervals.corners, searched="by default", cost=1, effort=5)
    return usual(name, function.nin, function, partials, units=units, **rest)


def _elementary(function: np.ufunc, partials: Any, **rest: Any) -> Operator:
    """A function of one operand that has NumPy's name."""
    name = rest.pop("name", function.__name__)
    rest["spellings"] = {"latex": rf"\{name}"} | rest.get("spellings", {})
    return partial(Operator, searched="by default", effort=40)(name, 1, function, partials, **rest)


def _inverse_trigonometric(function: np.ufunc, partials: Any, **rest: Any) -> Operator:
    short = function.__name__.replace("arc", "a")
    spellings = {"c": short, "sympy": f"sp.{short}", "excel": short.upper()}
    rest |= {"nats": 6.0, "cost": 3, "effort": 90, "aliases": (short,), "spellings": spellings}
    return _elementary(function, partials, **rest)


def _extreme(name: str, function: np.ufunc) -> Operator:
    return Operator(
        name, 2, function, lambda a, b, r: (1.0 * (r == a), 1.0 * (r != a)), intervals.corners,
        Units.SAME, Shape.KINK, effort=40, aliases=(function.__name__, f"f{name}"),
        is_reserved=False,
        spellings={"numpy": f"np.{function.__name__}",
                   "c": f"(isunordered({{0}}, {{1}}) ? NAN : f{name}({{0}}, {{1}}))",
                   "sympy": f"sp.{name.title()}", "latex": rf"\{name}"},
    )  # fmt: skip


def _bessel(order: int) -> Operator:
    name = f"j{order}"
    return Operator(
        name, 1, _special(name), lambda a, r: (_bessel_slope(order, a),), intervals.unit_slope,
        shape=Shape.WAVE, parity=(-1) ** order, searched="never", aliases=(f"bessel{name}",),
        is_reserved=False,
        spellings={"numpy": f"special.{name}",
                   "c": f"(isinf({{0}}) ? NAN : {name}({{0}})) /* POSIX, not ISO C */",
                   "sympy": f"sp.besselj({order}, {{0}})", "excel": f"BESSELJ({{0}},{order})",
                   "latex": f"J_{order}"},
    )  # fmt: skip


# fmt: off
_TABLE = (
    _arithmetic("+", np.add, lambda a, b, r: (1.0, 1.0), Units.SAME, nats=1.5),
    _arithmetic("-", np.subtract, lambda a, b, r: (1.0, -1.0), Units.SAME, nats=1.5),
    _arithmetic("*", np.multiply, lambda a, b, r: (b, a), Units.PRODUCT, nats=1.0),
    _arithmetic("/", np.divide, lambda a, b, r: (1 / b, -r / b), Units.QUOTIENT,
                bound=intervals.quotient, nats=1.3, effort=12),
    _arithmetic("**", np.power, lambda a, b, r: (b * a ** (b - 1), r * np.log(a + (a == 0))),
                Units.POWER, bound=intervals.power, nats=1.0, effort=90, draws=1,
                aliases=("^", "pow", "power"),
                # POWER, because a spreadsheet reads -x^2 as (-x)^2.
                spellings={"c": "pow", "excel": "POWER"}),
    _arithmetic("negative", np.negative, lambda a, r: (-1.0,), Units.SAME,
                searched="always", nats=0.5, cost=0),
    _elementary(np.sqrt, lambda a, r: (0.5 / r,), units=Units.ROOT, nats=2.5, cost=1),
    _elementary(np.exp, lambda a, r: (r,), shape=Shape.GROWTH, never_negative=True,
                nats=2.8, draws=2),
    _elementary(np.log, lambda a, r: (1 / a,), shape=Shape.ONE_SIDED, nats=3.0, draws=1,
                aliases=("ln",), spellings={"excel": "LN", "latex": r"\ln", "mathml": "ln"}),
    _elementary(np.sin, lambda a, r: (np.cos(a),), bound=Monotone(math.pi / 2, math.pi),
                shape=Shape.WAVE, parity=-1, draws=2),
    _elementary(np.cos, lambda a, r: (-np.sin(a),), bound=Monotone(0.0, math.pi),
                shape=Shape.WAVE, parity=1, draws=1),
    # The next two are rare in laws, and handy in approximations.
    _elementary(np.tanh, lambda a, r: (1 - r * r,), shape=Shape.SIGMOID, parity=-1,
                nats=6.0, cost=3, draws=1),
    _elementary(np.abs, lambda a, r: (np.sign(a),), name="abs", bound=Monotone(0.0),
                units=Units.SAME, shape=Shape.KINK, parity=1, never_negative=True,
                nats=6.0, cost=3, effort=5, draws=1, aliases=("fabs",),
                spellings={"c": "fabs", "sympy": "sp.Abs"}),
    _inverse_trigonometric(np.arcsin, lambda a, r: (1 / np.sqrt(1 - a * a),), parity=-1),
    _inverse_trigonometric(np.arccos, lambda a, r: (-1 / np.sqrt(1 - a * a),),
                           never_negative=True),
    _inverse_trigonometric(np.arctan, lambda a, r: (1 / (1 + a * a),), shape=Shape.SIGMOID,
                           parity=-1),
    _extreme("min", np.minimum),
    _extreme("max", np.maximum),
    Operator("sign", 1, np.sign, lambda a, r: (0.0,), units=Units.COMPARED, shape=Shape.JUMP,
             parity=-1, effort=40, aliases=("sgn",), is_reserved=False,
             spellings={"c": "(isnan({0}) ? NAN : {0} == 0.0 ? 0.0 : copysign(1.0, {0}))"}),
    Operator("step", 1, lambda a: np.heaviside(a, 1.0), lambda a, r: (0.0,),
             units=Units.COMPARED, shape=Shape.JUMP, never_negative=True, effort=40,
             aliases=("heaviside",), is_reserved=False,
             spellings={"numpy": "np.heaviside({0}, 1.0)", "excel": "IF({0}>=0,1,0)",
                        "c": "(isnan({0}) ? NAN : {0} >= 0.0 ? 1.0 : 0.0)",
                        "sympy": "sp.Piecewise((1, {0} >= 0), (0, {0} < 0), evaluate=False)"}),
    Operator("erf", 1, _special("erf"), lambda a, r: (2 / math.sqrt(math.pi) * np.exp(-a * a),),
             shape=Shape.SIGMOID, parity=-1, effort=300, is_reserved=False,
             spellings={"numpy": "special.erf"}),
    Operator("gamma", 1, _special("gamma"), lambda a, r: (r * _digamma(a),), _GAMMA_RANGE,
             shape=Shape.ONE_SIDED, effort=900, aliases=("tgamma",), is_reserved=False,
             spellings={"numpy": "special.gamma", "c": "tgamma", "latex": r"\Gamma",
                        "mathml": "Γ"}),
    Operator("lgamma", 1, _special("gammaln"), lambda a, r: (_digamma(a),), _GAMMA_RANGE,
             shape=Shape.ONE_SIDED, effort=600, aliases=("gammaln", "loggamma"),
             is_reserved=False,
             spellings={"numpy": "special.gammaln", "sympy": "sp.re(sp.loggamma({0}))",
                        "excel": "IF({0}>0,GAMMALN({0}),LN(ABS(GAMMA({0}))))",
                        "latex": r"\ln\Gamma", "mathml": "ln Γ"}),
    Operator("atan2", 2, np.arctan2, lambda y, x, r: (x / (x * x + y * y), -y / (x * x + y * y)),
             intervals.angle, Units.COMPARED, effort=400, aliases=("arctan2",), is_reserved=False,
             spellings={"numpy": "np.arctan2",
                        "excel": "IF(AND({0}=0,{1}=0),0,ATAN2({1},{0}))"}),
    # Its first operand is the difference of the two sides of a comparison, and is printed as one.
    # In a pattern, {0} is the comparison and {3} the difference.
    Operator("where", 3, _where, lambda t, a, b, r: (0.0, 1.0 * (t > 0), 1.0 * (t <= 0)),
             intervals.branches, Units.BRANCHES, Shape.JUMP, effort=40,
             aliases=("if", "ifelse"), is_reserved=False,
             spellings={"numpy": "np.where(np.isnan({3}), np.nan, np.where({0}, {1}, {2}))",
                        "c": "(isnan({3}) ? NAN : {0} ? {1} : {2})", "excel": "IF({0},{1},{2})",
                        "text": "where({0}, {1}, {2})",
                        "sympy": "sp.Piecewise(({1}, {0}), ({2}, {3} <= 0), evaluate=False)"}),
    Operator("voigt_profile", 3,
             lambda x, s, g: np.where((s > 0) & (g >= 0), _voigt(x, s, g), np.nan),
             _voigt_partials, intervals.density, Units.DENSITY, never_negative=True,
             searched="never", is_reserved=False,
             spellings={"numpy": "np.where(({1} > 0) & ({2} >= 0), "
                                 "special.voigt_profile({0}, {1}, {2}), np.nan)",
                        "sympy": "sp.re(sp.exp((({2}) - sp.I*({0}))**2/(2*({1})**2))"
                                 "*sp.erfc((({2}) - sp.I*({0}))/(sp.sqrt(2)*({1}))))"
                                 "/(sp.sqrt(2*sp.pi)*({1}))",
                        "latex": "V", "mathml": "V", "c": None, "excel": None}),
    _bessel(0),
    _bessel(1),
)
# fmt: on
OPERATORS = {operator.name: operator for operator in _TABLE}
ARITHMETIC = ("+", "-", "*", "/", "**", "negative")  # The others are written as functions.
