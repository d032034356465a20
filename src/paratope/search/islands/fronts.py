"""The best antibodies of many islands, by niche and by cost."""

from typing import NamedTuple

import numpy as np

from paratope.engine.antibody import ANTIBODY
from paratope.kernel import records
from paratope.search.elite import MAX_COST, STYLES

NOBODY = records(0, ANTIBODY)
_NEAR = 20.0  # An antibody within these nats of the best could yet win when finished.


class Niches(NamedTuple):
    """The occupied niches of an elite."""

    places: np.ndarray
    antibodies: np.ndarray


class Fronts(NamedTuple):
    """The leaders that explorers start from."""

    whole: np.ndarray
    tame: np.ndarray
    robust: np.ndarray


def joined(*groups: np.ndarray) -> np.ndarray:
    return np.frombuffer(b"".join(group.tobytes() for group in groups), ANTIBODY)


def leaders(antibodies: np.ndarray) -> np.ndarray:
    """Those that no cheaper one beats, the cheapest first."""
    order = np.lexsort((antibodies["error"], antibodies["cost"]))
    errors = antibodies["error"][order]
    return antibodies[order[errors < np.minimum.accumulate(np.r_[np.inf, errors])[:-1]]]


def good_one(front: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The best under a random pressure against cost."""
    pressure = np.exp(rng.uniform(np.log(0.01), np.log(0.5)))
    return front[(np.log(front["error"]) + pressure * front["cost"]).argmin()]


class FrontArchive:
    """The best of each niche, among islands whose errors compare."""

    def __init__(self) -> None:
        self._antibodies = records(MAX_COST * STYLES, ANTIBODY)
        self._errors = np.full(len(self._antibodies), np.inf)
        self.weighing, self.front = 0, NOBODY

    def take(self, niches: Niches, weighing: int) -> None:
        """Errors under a later `weighing` of the rows replace all those under an earlier one."""
        if weighing > self.weighing:
            self._errors[:], self.weighing = np.inf, weighing
        better = niches.antibodies["error"] < 0.9999 * self._errors[niches.places]
        if weighing == self.weighing and better.any():
            places, antibodies = niches.places[better], niches.antibodies[better]
            self._antibodies[places], self._errors[places] = antibodies, antibodies["error"]
            self.front = leaders(self.antibodies)

    @property
    def antibodies(self) -> np.ndarray:
        return self._antibodies[self._errors < np.inf]

    def best(self, count: int) -> np.ndarray:
        """By a quick estimate of the description's length."""
        antibodies = self.antibodies
        best = antibodies[np.argsort(antibodies["nats"], kind="stable")[:count]]
        return best[best["nats"] < best["nats"].min(initial=np.inf) + _NEAR]
