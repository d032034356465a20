"""What the residuals would cost if each row had been left out of the fit."""

import math

import numpy as np

from paratope.engine.evidence import Evidence
from paratope.formula.derivatives import jacobian
from paratope.formula.expression import Expression

_TAILS = 5.0  # the degrees of freedom of the Student's t that scores held-out rows
_ROWS_FOR_LEVERAGE = 2048


def held_out_nats(expression: Expression, evidence: Evidence) -> float:
    """How much more the residuals cost when each row is held out of the fit, to first order.

    It exposes constants that serve only a few rows. Residuals with outliers earn some back.
    """
    sample = evidence.first(_ROWS_FOR_LEVERAGE)
    basis = _tangents(expression, sample)
    with np.errstate(all="ignore"):
        residuals = sample.residuals(expression) / evidence.spread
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


def greatest_leverage(expression: Expression, evidence: Evidence) -> float:
    """How far one row decides its own fitted value, from 0 to 1."""
    basis = _tangents(expression, evidence.first(_ROWS_FOR_LEVERAGE))
    return float((basis**2).sum(axis=1).max())


def _tangents(expression: Expression, sample: Evidence) -> np.ndarray:
    """An orthonormal basis of the ways in which the constants can move the residuals."""
    with np.errstate(all="ignore"):
        slopes = jacobian(expression, sample.inputs)[1] * sample.scales[:, None]
        slopes = np.nan_to_num(slopes / np.abs(slopes).max(axis=0), posinf=0.0, neginf=0.0)
    return np.linalg.qr(slopes)[0]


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
