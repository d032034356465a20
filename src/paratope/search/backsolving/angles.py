"""A wave whose angle is a long sum, and turns so fast that no part of it shows alone.

On the rows at a wave's crests, the angle is known up to whole turns. So two halves of the sum can
meet in the middle: one is looked up, by its phases on those rows, in a hash table of the other.
The table holds single terms with any frequency. The other half has plain coefficients, or one
more frequency.
"""

import math
from collections.abc import Collection, Iterator
from functools import reduce
from itertools import (
    combinations,
    combinations_with_replacement,
    cycle,
    islice,
    permutations,
    product,
)
from typing import NamedTuple

import numpy as np

from paratope.formula.expression import (
    Constant,
    Expression,
    Variable,
    call,
    constants,
    evaluate,
    sum_of,
    with_constants,
)
from paratope.formula.signs import product_of
from paratope.formula.tape import jacobian
from paratope.likelihood.summaries import finite

_WAVY = 1.16  # root mean square over mean size: a sine has 1.11, and Gaussian noise 1.25
_FAINT = 0.25  # the share of the rows whose amplitude is too small
_CREST_SHARE = 0.07  # of the rows, which then lie within about 0.1 radians of a crest
_HASHED, _CHECKED, _FEWEST_ROWS = 10, 24, 72  # rows
_TURN = 256  # Phases are bytes, whose sums wrap as angles do.
_RESOLUTION = 0.25  # radians, between frequencies, on the row where the term is largest
_FEWEST_FREQUENCIES, _MOST_FREQUENCIES, _FASTEST = 200, 3000, 10.0
_BATCH, _RUN = 2**17, 2**12  # halves at a time; neighbouring frequencies among those
_FOR_PAIRS, _FOR_TRIPLES = 360, 50  # terms, whose sums fill a batch
_COHERENT = 0.93


class Wave(NamedTuple):
    """What a formula lacks: the amplitude times something that swings between ±1."""

    formula: Expression
    amplitude: Expression
    inputs: np.ndarray  # of the rows that show it
    swings: np.ndarray


class _Halves(NamedTuple):
    """Sums of as many terms each."""

    terms: np.ndarray  # addends × sums
    frequencies: np.ndarray
    phases: np.ndarray  # rows × sums


def lacking_wave(formula: Expression, inputs: np.ndarray, target: np.ndarray) -> Wave | None:
    """If the residuals, over a product of the inputs' powers, have the spread of a sine."""
    logarithms = np.column_stack([np.log(np.abs(inputs)), np.ones(len(inputs))])
    rows = np.isfinite(logarithms).all(axis=1)
    for order in (2, 2, 2, 4, 8, 8, 8):  # of the norm that is minimised; a high one seeks the edges
        values, derivatives = jacobian(formula, inputs)
        sizes = np.log(np.abs(target - values))
        rows &= np.isfinite(sizes) & np.isfinite(logarithms).all(axis=1)
        if rows.sum() < _FEWEST_ROWS:
            return None
        slopes = np.linalg.lstsq(logarithms[rows], sizes[rows])[0][:-1]
        powers = np.where(inputs.min(axis=0) < 0, np.round(slopes), np.round(2 * slopes) / 2)
        amplitude = product_of([(Variable(at), p) for at, p in enumerate(powers.tolist()) if p])
        scales = evaluate(amplitude, inputs)
        # Where the amplitude is small, any fault of the formula would swamp the wave.
        sizes = np.abs(finite(scales))
        rows = (sizes >= np.quantile(sizes, _FAINT)) & (sizes > 0)
        if rows.sum() < _FEWEST_ROWS:
            return None
        swings = (target - values)[rows] / scales[rows]
        spread = math.sqrt(np.mean(swings**2))
        if not 0 < spread < (math.inf if order == 2 else _WAVY * np.abs(swings).mean()):
            return None
        weights = np.abs(swings / spread) ** (order / 2 - 1)
        design = derivatives[rows] * (weights / scales[rows])[:, None]
        if not np.isfinite(design).all():
            return None
        step = np.linalg.lstsq(design, swings * weights)[0] / (order - 1)
        formula = with_constants(formula, constants(formula) + step)
    peak = math.sqrt(2) * spread
    return Wave(formula, call("*", Constant(peak), amplitude), inputs[rows], swings / peak)


def with_angle(
    wave: Wave,
    functions: Collection[str],
    tries: int,
    rng: np.random.Generator,
) -> Expression | None:
    """The whole formula, if one of about so many `tries` finds its angle."""
    inputs = wave.inputs
    crests = np.argsort(-np.abs(wave.swings))[: max(round(_CREST_SHARE * len(inputs)), _CHECKED)]
    # Near the origin the terms are small, and a coarser grid of frequencies will do.
    remoteness = np.linalg.norm(inputs[crests] / inputs.std(axis=0), axis=1)
    rows = rng.permutation(crests[np.argsort(remoteness)[:_CHECKED]])
    terms, odds = _terms(inputs, functions)
    values = np.array([evaluate(each, inputs[rows]) for each in terms])
    values = (values - values[:, :1]).T  # The phase of the first row is free.
    wanted = np.where(wave.swings[rows] * wave.swings[rows[0]] < 0, _TURN // 2, 0).astype(np.uint8)

    table = _any_frequency(values, odds, rng)
    cells = np.full(4**_HASHED, -1, np.int32)
    cells[_keys(table.phases)] = np.arange(table.phases.shape[1])
    cosines = np.cos(np.arange(_TURN) * (2 * math.pi / _TURN)).astype(np.float32)
    for other in islice(_others(values, odds, table, rng), math.ceil(tries / _BATCH)):
        rest = wanted[:, None] - other.phases
        entries = cells[_keys(rest)]
        places = np.flatnonzero(entries >= 0)
        for row in range(_HASHED + 1, _HASHED + 4):  # Most matches are chance, and soon fail.
            places = places[cosines[rest[row, places] - table.phases[row, entries[places]]] > 0.5]
        coherence = cosines[rest[:, places] - table.phases[:, entries[places]]].mean(axis=0)
        if coherence.max(initial=0.0) > _COHERENT:
            place = places[coherence.argmax()]
            addends = [
                call("*", Constant(float(frequency)), terms[term])
                for half, at in ((other, place), (table, entries[place]))
                for term, frequency in zip(half.terms[:, at], half.frequencies[:, at], strict=True)
            ]
            if found := _completed(wave, sum_of(addends)):
                return found
    return None


def _completed(wave: Wave, angle: Expression) -> Expression | None:
    """None unless it explains most of the swings on all rows."""
    agreement = (
        wave.swings @ np.exp(-1j * evaluate(angle, wave.inputs)) / (wave.swings @ wave.swings)
    )
    cosine = call("cos", call("+", angle, Constant(float(np.angle(agreement)))))
    whole = call("+", wave.formula, call("*", wave.amplitude, cosine))
    return whole if abs(agreement) > 0.7 else None


def _terms(inputs: np.ndarray, functions: Collection[str]) -> tuple[list[Expression], np.ndarray]:
    """What an angle may be a sum of, with the odds of each."""
    variables = [*map(Variable, range(inputs.shape[1]))]
    odds: dict[Expression, float] = {}
    for degree in (1, 2, 3):
        for factors in combinations_with_replacement(variables, degree):
            powers = [(each, float(factors.count(each))) for each in dict.fromkeys(factors)]
            odds[product_of(list(powers))] = 1 / math.comb(len(variables) + degree - 1, degree)
    rare = [
        *(product_of([(a, 2.0), (b, 2.0)]) for a, b in combinations(variables, 2)),
        *(call("/", a, b) for a, b in permutations(variables, 2)),
    ]
    for name, operand in product(functions, variables):
        rare += [call(name, operand), *(call("*", each, call(name, operand)) for each in variables)]
    rare = [each for each in rare if np.isfinite(evaluate(each, inputs)).all()]
    odds |= dict.fromkeys(rare, 0.7 / (len(rare) or 1))
    return [*odds], np.array([*odds.values()]) / sum(odds.values())


def _phases(angles: np.ndarray) -> np.ndarray:
    steps = np.rint(angles * (_TURN / (2 * math.pi))).clip(-1e15, 1e15)
    return steps.astype(np.int64).astype(np.uint8)


def _keys(phases: np.ndarray) -> np.ndarray:
    """The quarter of the circle on each of the first rows."""
    keys = np.zeros(phases.shape[1], np.int32)
    for row in phases[1 : _HASHED + 1]:
        keys <<= 2
        keys |= row >> 6
    return keys


def _any_frequency(values: np.ndarray, odds: np.ndarray, rng: np.random.Generator) -> _Halves:
    """Single terms, the likeliest last. The sign of the whole angle is free, so theirs is fixed."""
    steps = _RESOLUTION / (np.abs(values).max(axis=0) + 1e-300)
    counts = (_FASTEST / steps).clip(_FEWEST_FREQUENCIES, _MOST_FREQUENCIES).astype(int)
    order = np.argsort(-odds * rng.random(len(odds)))
    order = order[np.cumsum(counts[order]) < 2 * _BATCH][::-1]
    terms = np.repeat(order, counts[order])
    frequencies = np.concatenate([np.arange(1, counts[at] + 1) * steps[at] for at in order])
    phases = np.array([_phases(row[terms] * frequencies) for row in values])
    return _Halves(terms[None], frequencies[None], phases)


def _others(
    values: np.ndarray, odds: np.ndarray, table: _Halves, rng: np.random.Generator
) -> Iterator[_Halves]:
    """Endless batches of halves to look up. After the shortest, three plain terms take turns with
    one plain term beside one of any frequency."""
    terms, signs = np.tile(np.arange(len(odds)), 2), np.repeat([1.0, -1.0], len(odds))
    plain = _Halves(terms[None], signs[None], _phases(np.c_[values, -values]))
    mirrored = _Halves(table.terms, -table.frequencies, -table.phases)
    free_odds = np.sqrt(odds[table.terms[0]] / np.bincount(table.terms[0])[table.terms[0]])

    def some_plain(count: int, bias: int) -> _Halves:
        """The greater the `bias`, the more they keep to the likeliest terms."""
        places = np.argsort(rng.exponential(size=len(terms)) / odds[terms] ** bias)[:count]
        return _Halves(*(each[:, places] for each in plain))

    yield from (plain, table, mirrored)
    yield _sums(some_plain(_FOR_PAIRS, 1), some_plain(_FOR_PAIRS, 1))
    for free in cycle([table, mirrored]):
        yield reduce(_sums, (some_plain(_FOR_TRIPLES, 2) for _ in range(3)))
        middle = rng.choice(len(free_odds), p=free_odds / free_odds.sum())
        near = slice(max(middle - _RUN // 2, 0), middle + _RUN // 2)
        yield _sums(_Halves(*(each[:, near] for each in free)), some_plain(_BATCH // _RUN, 2))


def _sums(a: _Halves, b: _Halves) -> _Halves:
    """Of each of one with each of the other."""
    count, other = a.phases.shape[1], b.phases.shape[1]

    def joined(left: np.ndarray, right: np.ndarray) -> np.ndarray:
        return np.vstack([np.tile(left, other), np.repeat(right, count, axis=1)])

    phases = (b.phases[:, :, None] + a.phases[:, None, :]).reshape(len(a.phases), -1)
    return _Halves(joined(a.terms, b.terms), joined(a.frequencies, b.frequencies), phases)
