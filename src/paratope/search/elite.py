"""The elitist population: the best antibody of each niche, instead of first in, first out.

A niche is a cost and a style, which is a hash of the inputs and functions that are used.
"""

import math

import numpy as np

from paratope.engine.antibody import ANTIBODY, copy
from paratope.engine.chance import below, chance, mix
from paratope.engine.genes import FIRST_FUNCTION, POW, VARIABLE
from paratope.engine.rules import constant_count
from paratope.kernel import Record, bare_kernel, layout

MAX_COST = 96
STYLES = 4

ELITE = layout(
    occupied=(int, MAX_COST * STYLES),
    count=int,
    leaders=(int, MAX_COST),  # the niche with the least error at each cost or below, or -1
    champion=int,  # the niche with the shortest description
    niches=(ANTIBODY, MAX_COST * STYLES),  # an empty one has length 0
)


@bare_kernel
def score(error: float, cost: int, pressure: float) -> float:
    """Lower is better. `pressure` is what a unit of cost must gain in log error."""
    return math.log(error) + pressure * cost


@bare_kernel
def _niche(antibody: Record) -> int:
    style = 0
    for position in range(antibody.length):
        gene = antibody.head[position]
        if gene == VARIABLE:
            style |= 1 << (20 + int(antibody.tail[position]) % 43)
        elif gene == POW or gene >= FIRST_FUNCTION:
            style |= 1 << ((gene - POW) % 20)
    return antibody.cost * STYLES + int(mix(np.uint64(style), np.uint64(0)) % np.uint64(STYLES))


@bare_kernel
def bar(elite: Record, antibody: Record, rules: Record, screening: bool) -> float:
    """The error to beat: that of the niche's holder, and of the best much cheaper antibody."""
    if antibody.cost >= MAX_COST:
        return 0.0
    least = math.inf
    for index in (_niche(antibody), elite.leaders[antibody.cost * 3 // 4]):
        if index >= 0 and elite.niches[index].length:
            rival = elite.niches[index]
            least = min(least, rival.screening_error if screening else rival.error)
    if elite.count:
        # Far past the champion's cost, an antibody must describe the data better to be of use.
        champion = elite.niches[elite.champion]
        excess = antibody.cost - champion.cost
        if excess > 8 + champion.cost // 3:
            error = champion.screening_error if screening else champion.error
            least = min(least, error * math.exp(-rules.pressure * excess))
    return least


@bare_kernel
def admit(elite: Record, antibody: Record, rules: Record) -> bool:
    if not antibody.error < 0.9999 * bar(elite, antibody, rules, False):
        return False
    index = _niche(antibody)
    if not elite.niches[index].length:
        elite.occupied[elite.count] = index
        elite.count += 1
    copy(elite.niches[index], antibody)
    for cost in range(antibody.cost, MAX_COST):
        if elite.leaders[cost] < 0 or antibody.error < elite.niches[elite.leaders[cost]].error:
            elite.leaders[cost] = index
    # Each constant takes up one row's freedom, which matters on a table of a few rows.
    freedom = rules.rows - constant_count(antibody)
    nats = 0.5 * (freedom * math.log(antibody.error) + rules.rows * rules.pressure * antibody.cost)
    elite.niches[index].nats = nats
    if elite.champion < 0 or nats <= elite.niches[elite.champion].nats:
        elite.champion = index
    return True


@bare_kernel
def select(elite: Record, pressure: float, stream: np.ndarray) -> Record:
    """A tournament among antibodies under a random cost, in which much breeding is a handicap."""
    top = elite.niches[elite.champion].cost + 6
    ceiling = top if chance(stream, 0.3) else 4 + below(stream, top)
    best, least, entrants = elite.champion, math.inf, 0
    for _ in range(60):
        index = elite.occupied[below(stream, elite.count)]
        antibody = elite.niches[index]
        if antibody.cost <= ceiling:
            value = score(antibody.error, antibody.cost, pressure)
            value += 2.0 * pressure * math.log(10.0 + antibody.tries)
            best, least = (index, value) if value < least else (best, least)
            entrants += 1
            if entrants == 6:
                break
    return elite.niches[best]
