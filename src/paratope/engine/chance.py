"""Random numbers for kernels. A stream is an array of one uint64, so each island owns its own."""

import math
from typing import Any

import numpy as np

from paratope.kernel import bare_kernel


def stream_from(*seeds: int) -> np.ndarray:
    return np.random.SeedSequence(seeds).generate_state(1, np.uint64)


@bare_kernel
def mix(state: np.uint64, more: np.uint64) -> np.uint64:
    """Fold one word into a hash, with the finaliser of SplitMix64."""
    z = np.uint64(state) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(more)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@bare_kernel
def uniform(stream: np.ndarray) -> float:
    stream[0] += np.uint64(1)
    return np.int64(mix(stream[0], np.uint64(0)) >> np.uint64(11)) * 2.0**-53


@bare_kernel
def below(stream: np.ndarray, limit: int) -> int:
    return int(uniform(stream) * limit)


@bare_kernel
def one_of(stream: np.ndarray, options: Any) -> Any:
    """One of a tuple or an array. Listing an option twice doubles its odds."""
    return options[below(stream, len(options))]


@bare_kernel
def chance(stream: np.ndarray, probability: float) -> bool:
    return uniform(stream) < probability


@bare_kernel
def log_uniform(stream: np.ndarray, low: float, high: float) -> float:
    return low * math.exp(uniform(stream) * math.log(high / low))


@bare_kernel
def sign(stream: np.ndarray) -> float:
    return 1.0 if chance(stream, 0.5) else -1.0
