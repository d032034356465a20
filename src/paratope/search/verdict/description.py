"""How many nats it takes to send a formula: its form, its constants, and what it leaves over."""

import math
from collections.abc import Iterator

import numpy as np

from paratope.formula.derivatives import jacobian
from paratope.formula.expression import Call, Constant, Expression, Variable, columns, nodes
from paratope.search.evidence import Evidence
from paratope.search.verdict.snapping import FITTED_NATS, exact_nats

# Minus the log of how often laws hold each thing.
_OPERATOR_NATS = {"*": 1.0, "/": 1.3, "+": 1.5, "-": 1.5, "**": 1.0, "negative": 0.5, "sqrt": 2.5}
_FUNCTION_NATS = {"exp": 2.8, "log": 3.0, "tanh": 6.0, "abs": 6.0}
_OTHER_FUNCTION_NATS = 3.5
_NESTING_NATS = 2.0  # for a function within a function
_REPEAT_NATS = 0.8  # for using a column again
_FREE_POWER_NATS = 2.5
_STEEP_NATS = 2.5  # for each factor of e by which an exponent passes 3
_TAILS = 5.0  # the degrees of freedom of the Student's t that scores held-out rows
_ROWS_FOR_LEVERAGE = 2048


def formula_nats(expression: Expression, width: int, precision: np.ndarray) -> float:
    """`precision` is each fitted constant's size over its standard error."""
    digits = iter(np.log(np.clip(np.nan_to_num(precision), 1.0, 1e17)).tolist())
    uses = sum(isinstance(node, Variable) for node in nodes(expression))
    total, linear = _REPEAT_NATS * (uses - len(columns(expression))) - _OPERATOR_NATS["+"], 0
    for term in _terms(expression):
        nats = _OPERATOR_NATS["+"]
        for node in nodes(term):
            match node:
                case Variable():
                    nats += 0.7 + math.log(width)
                case Constant(value, fitted):
                    nats += FITTED_NATS + next(digits) if fitted else exact_nats(value)
                case Call("**", (_, Constant(power, fitted))):
                    nats += _OPERATOR_NATS["**"] + _FREE_POWER_NATS * fitted
                    nats += _STEEP_NATS * math.log(max(abs(power) / 3, 1.0))
                case Call(operator) if operator in _OPERATOR_NATS:
                    nats += _OPERATOR_NATS[operator]
                case Call(function, (operand,)):
                    nats += _FUNCTION_NATS.get(function, _OTHER_FUNCTION_NATS)
                    nats += _NESTING_NATS * _has_function(operand)
        # A plain linear term is no surprise, and the less so the more of them there are.
        match term:
            case Call("*", (Constant(), Variable())):
                nats *= max(0.7 * 0.65**linear, 0.15)
                linear += 1
        total += nats
    return total


def _has_function(expression: Expression) -> bool:
    return any(isinstance(n, Call) and n.operator not in _OPERATOR_NATS for n in nodes(expression))


def _terms(expression: Expression) -> Iterator[Expression]:
    if isinstance(expression, Call) and expression.operator in ("+", "-"):
        for operand in expression.operands:
            yield from _terms(operand)
    else:
        yield expression


def held_out_nats(expression: Expression, evidence: Evidence) -> float:
    """How much more the residuals cost when each row is held out of the fit, to first order.

    It exposes constants that serve only a few rows. Residuals with outliers earn some back.
    """
    sample = evidence.first(_ROWS_FOR_LEVERAGE)
    values, slopes = jacobian(expression, sample.inputs)
    with np.errstate(all="ignore"):
        slopes = slopes * sample.scales[:, None]
        slopes = np.nan_to_num(slopes / np.abs(slopes).max(axis=0), posinf=0.0, neginf=0.0)
        basis = np.linalg.qr(slopes)[0]
        residuals = (sample.target - values) * sample.scales / evidence.spread
        residuals -= basis @ (basis.T @ residuals)  # as if the constants were not rounded
        noise, support = np.mean(residuals**2), np.maximum(1.0 - (basis**2).sum(axis=1), 1e-9)
        squares = residuals**2 / (_TAILS * noise)
        nats = np.nansum(np.log1p(squares / support**2) - np.log1p(squares)) * (_TAILS + 1) / 2
        if evidence.tame_range is not None:
            # A row that the others hardly predict could be anywhere in the target's range.
            most = (2.0 * evidence.tame_range[1] * np.mean(sample.scales) / evidence.spread) ** 2
            doubts = np.clip(1.0 / support - 2.0, 0.0, most / noise)
            nats += sample.rows / 2 * np.log1p(np.nansum(doubts) / sample.rows)
        nats -= _saving_of_heavy_tails(residuals) * evidence.rows / sample.rows
    return float(nats)


def _saving_of_heavy_tails(residuals: np.ndarray) -> float:
    """How much shorter Student's t sends the residuals than a Gaussian does, if at all.

    Without it, an outlier is so dear that any contortion which reaches it pays.
    """
    squares = residuals**2 / np.mean(residuals**2)
    variance = 1.0
    for _ in range(12):
        variance = np.mean(squares * (_TAILS + 1) / (_TAILS + squares / variance))
    peak = math.gamma((_TAILS + 1) / 2) / math.gamma(_TAILS / 2) / math.sqrt(_TAILS / 2)
    each = np.mean(np.log1p(squares / (_TAILS * variance))) * (_TAILS + 1) / 2
    each += 0.5 * np.log(variance) - math.log(peak)
    return float(np.fmax(len(squares) * (0.5 - each) - 2.0, 0.0))
