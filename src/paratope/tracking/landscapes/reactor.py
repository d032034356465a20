"""The Williams-Otto reactor at steady state, as Mendoza et al. (2016) pose it."""

import math
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

MASS = 2105.2  # kg
NOMINAL_LOAD = 1.8275  # kg/s of the feed A
PROFIT_NOISE, SHARE_NOISE = 0.5, 0.0005


class WilliamsOtto:
    """A simulated reactor, whose most profitable setting lies on two measured limits.

    Choose the feed of B and the temperature for profit, with limits on the shares of A and G.

    Parameters
    ----------
    seed : int, optional
        The seed of the meters' noise.

    Attributes
    ----------
    variables, start, constraints : dict
        The arguments for a `Tracker`.

    Examples
    --------
    >>> from paratope.tracking.landscapes.reactor import WilliamsOtto
    >>> reactor = WilliamsOtto(seed=0)
    >>> profit, shares = reactor.measure(reactor.start)
    >>> sorted(shares)
    ['A', 'G']
    """

    variables: ClassVar = {"feed": (3.0, 7.0), "temperature": (70.0, 100.0)}
    start: ClassVar = {"feed": 6.9, "temperature": 83.0}
    constraints: ClassVar = {"A": (None, 0.12), "G": (None, 0.08)}

    def __init__(self, seed: int | None = None) -> None:
        self.random = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(1,)))

    def measure(
        self, params: Mapping[str, Any], load: float = NOMINAL_LOAD
    ) -> tuple[float, dict[str, float]]:
        """Read the reactor's steady state, through noisy meters.

        Parameters
        ----------
        params : dict of str to float
            The ``feed`` and the ``temperature``.
        load : float, optional
            The feed of A. By default, its nominal value.

        Returns
        -------
        profit : float
            The value to maximise.
        shares : dict of str to float
            Those of ``A`` and ``G``.
        """
        profit, shares = steady_state(params["feed"], params["temperature"], load)
        noisy = {name: self.random.normal(share, SHARE_NOISE) for name, share in shares.items()}
        return self.random.normal(profit, PROFIT_NOISE), noisy


def steady_state(
    feed: float, temperature: float, load: float = NOMINAL_LOAD
) -> tuple[float, dict[str, float]]:
    """The true profit and shares. Given the share of B, the other balances solve in turn."""
    from scipy.optimize import brentq

    flow, kelvin = load + feed, temperature + 273.15
    rates = (1.6599e6, 6666.7), (7.2117e8, 8333.3), (2.6745e12, 11111.0)
    k1, k2, k3 = (MASS * factor * math.exp(-energy / kelvin) for factor, energy in rates)

    def reactions(b: float) -> tuple[float, float, float, float, float]:
        a = load / (flow + k1 * b)
        r1, drain = k1 * a * b, flow + 2 * k2 * b
        # C's balance, with P's put in, is a quadratic in C.
        square, linear = k3 * (drain / 2 + k2 * b), drain * flow - r1 * k3
        c = (math.sqrt(linear**2 + 8 * square * r1 * flow) - linear) / (2 * square)
        p = k2 * b * c / (flow + k3 * c / 2)
        return a, p, r1, k2 * b * c, k3 * c * p

    b = brentq(lambda b: feed - sum(reactions(b)[2:4]) - flow * b, 0.0, 1.0)
    a, p, _, r2, r3 = reactions(b)
    profit = 1043.38 * p * flow + 20.92 * 2 * r2 - 79.23 * load - 118.34 * feed
    return profit, {"A": a, "G": 1.5 * r3 / flow}
