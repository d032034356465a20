"""Elementary functions without branches or library calls, so that loops over them vectorise.

They differ from NumPy in two ways: exp gives 0 below 1e-307, and an angle beyond 1e14, of which
float64 keeps hardly a digit of the phase, gives NaN.

The commonest come in two steps, a reduction and a series. Over a block, a loop for each is a
quarter faster than one for both, whose chain of waits is too long for the processor to overlap.
"""

import math

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from paratope.kernel import bare_kernel

inlined = bare_kernel(forceinline=True)


def _economised(taylor: list[float], low: float, high: float, count: int) -> tuple[float, ...]:
    """`count` coefficients, highest power first, that are nearly the best on an interval."""
    series = Polynomial(taylor[1:]).convert(kind=Chebyshev, domain=[low, high])
    return (*series.truncate(count - 1).convert(kind=Polynomial).coef[::-1].tolist(), taylor[0])


# Of expm1(x)/x in x, and of sin(x)/x and arctanh(x)/x in x².
_EXPM1 = _economised([1 / math.factorial(n + 1) for n in range(20)], -0.347, 0.347, 11)
_SIN = _economised([(-1) ** n / math.factorial(2 * n + 1) for n in range(15)], 0.0, 2.468, 9)
_ARCTANH = _economised([1 / (2 * n + 1) for n in range(20)], 0.0, 0.0295, 7)
_ARCTAN = _economised([(-1) ** n / (2 * n + 1) for n in range(20)], 0.0, 0.0396, 9)

# Constants in two parts. Whole multiples of the first are exact: for ln 2 because it ends in zero
# bits, and for π where the processor fuses a multiplication with an addition.
_LN2_HIGH = float.fromhex("0x1.62e42feep-1")
_LN2_LOW = float.fromhex("0x1.a39ef35793c76p-33")
_PI_LOW = math.sin(math.pi)

_ROUNDER = 1.5 * 2.0**52  # adding it leaves the nearest integer in the lowest bits
_SQRT_HALF_BITS, _ONE_BITS, _ROUNDER_BITS = (
    np.array([0.5**0.5, 1, _ROUNDER]).view(np.int64).tolist()
)


@inlined
def _bits(x: float) -> np.int64:
    return np.float64(x).view(np.int64)


@inlined
def _from_bits(bits: int) -> np.float64:
    return np.int64(bits).view(np.float64)


@inlined
def _horner(coefficients: tuple[float, ...], x: float) -> float:
    """A polynomial of even degree. Taking two coefficients a step halves the chain of waits."""
    total, square = coefficients[0], x * x
    for index in range(1, len(coefficients), 2):
        total = total * square + (coefficients[index] * x + coefficients[index + 1])
    return total


@inlined
def exp_reduced(x: float) -> float:
    """What is left of x beside a multiple of ln 2."""
    x = 710.0 if x > 710.0 else x
    k = (x * (1 / math.log(2.0)) + _ROUNDER) - _ROUNDER
    return x - k * _LN2_HIGH - k * _LN2_LOW


@inlined
def _half_power_of_two(x: float) -> float:
    """Half of the power of 2 that `exp_reduced` takes out, for x from -707 on."""
    shifted = (710.0 if x > 710.0 else x) * (1 / math.log(2.0)) + _ROUNDER
    return _from_bits((_bits(shifted) + 1022) << 52)


@inlined
def exp_from(x: float, reduced: float) -> float:
    value = (2.0 * reduced * _horner(_EXPM1, reduced) + 2.0) * _half_power_of_two(x)
    return 0.0 if x < -707.0 else value


@inlined
def exp(x: float) -> float:
    return exp_from(x, exp_reduced(x))


@inlined
def tanh(x: float) -> float:
    double = -2.0 * (20.0 if abs(x) > 20.0 else abs(x))
    reduced, scale = exp_reduced(double), 2.0 * _half_power_of_two(double)
    expm1 = scale * reduced * _horner(_EXPM1, reduced) + (scale - 1.0)
    return math.copysign(expm1 / (expm1 + 2.0), x)


@inlined
def _split(x: float) -> tuple[float, float]:
    """m between √½ and √2, and k, such that x = m × 2**k."""
    subnormal = x < 2.0**-1022
    bits = _bits(x * 2.0**54 if subnormal else x) + (_ONE_BITS - _SQRT_HALF_BITS)
    # AVX2 can neither shift a sign into 64 bits nor make a float of them.
    biased = _from_bits(np.int64(np.uint64(bits) >> np.uint64(52)) | _ROUNDER_BITS)
    k = biased - (_ROUNDER + 1023 + 54 if subnormal else _ROUNDER + 1023)
    return _from_bits((bits & (2**52 - 1)) + _SQRT_HALF_BITS), k


@inlined
def log_reduced(x: float) -> float:
    """The number whose arctanh is half the logarithm of the mantissa."""
    mantissa = _split(x)[0]
    return math.nan if x < 0.0 else (mantissa - 1.0) / (mantissa + 1.0)


@inlined
def log_from(x: float, reduced: float) -> float:
    power = -math.inf if x == 0.0 else _split(x)[1] if x < math.inf else x
    series = 2.0 * reduced * _horner(_ARCTANH, reduced * reduced)
    return power * _LN2_HIGH + (series + power * _LN2_LOW)


@inlined
def log(x: float) -> float:
    return log_from(x, log_reduced(x))


@inlined
def sine_reduced(x: float, half_turns: float) -> float:
    """The angle within a quarter turn of 0 that has the sine of x + half_turns × π."""
    shifted = (x * (1 / math.pi) + half_turns) + _ROUNDER
    k = (shifted - _ROUNDER) - half_turns
    rest = math.nan if abs(x) > 1e14 else x - k * math.pi - k * _PI_LOW
    return _from_bits(_bits(rest) ^ (_bits(shifted) << 63))


@inlined
def sine_from(reduced: float) -> float:
    return reduced * _horner(_SIN, reduced * reduced)


@inlined
def sine(x: float, half_turns: float) -> float:
    """Half a half-turn gives the cosine."""
    return sine_from(sine_reduced(x, half_turns))


@inlined
def arc(x: float, of_tangent: bool, of_cosine: bool) -> float:
    """arctan, arccos or else arcsin, each as a multiple of the arctangent of some t in [-1, 1]."""
    x = math.copysign(1e150, x) if abs(x) > 1e150 else x
    t = x / (1.0 + math.sqrt(1.0 + x * x if of_tangent else (1.0 - x) * (1.0 + x)))
    t = math.sqrt((1.0 - abs(x)) / (1.0 + abs(x))) if of_cosine else t
    t = t / (1.0 + math.sqrt(1.0 + t * t))  # Each halving of the angle shortens the series.
    t = t / (1.0 + math.sqrt(1.0 + t * t))
    angle = 8.0 * t * _horner(_ARCTAN, t * t)
    return math.pi - angle if of_cosine and x < 0.0 else angle
