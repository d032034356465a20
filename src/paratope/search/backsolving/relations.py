"""A sparse polynomial that vanishes on every row: F(x, u) = 0, of few powers of u.

That is linear in its coefficients, however many poles and roots u(x) has. A dense polynomial of
low degree is fitted first, by Taubin's method. Stepwise regression then drops the monomials that
it does not need, and adds their neighbours, of any degree.

The variables are formulas, whose own constants are refined on the way. All distances are taken
between logarithms, so that no unit matters.

Taubin, Estimation of planar curves, surfaces, and nonplanar space curves defined by implicit
equations. IEEE PAMI 13(11), 1991.
"""

import contextlib
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations_with_replacement, product
from typing import Self

import numpy as np

from paratope.engine.sweep import toggle
from paratope.formula.expression import Expression, Variable, constants, evaluate, with_constants
from paratope.formula.tape import jacobian

_MOST_TERMS = 64
_CANDIDATES = 60  # monomials that vie at each step
_PROBES = 6
_PATIENCE = 3  # steps
_DEPENDENT = 1e-13  # of a column's sum of squares
_EXACT = 1e-11
_PRICE = 12.0  # of a term, in nats
_OUTLYING = 3.0  # median distances


def monomials(values: np.ndarray, exponents: np.ndarray) -> np.ndarray:
    """Rows × monomials, from rows × variables and monomials × variables."""
    is_negative = ((values < 0) @ (exponents.T % 2.0)).astype(np.int8) & 1
    return np.exp(np.log(np.abs(values)) @ exponents.T) * (1 - 2 * is_negative)


@dataclass(frozen=True)
class Relation:
    variables: tuple[Expression, ...]  # formulas of the table's columns; the last is u
    table: np.ndarray
    exponents: np.ndarray  # terms × variables
    coefficients: np.ndarray

    @cached_property
    def values(self) -> np.ndarray:
        return np.column_stack([evaluate(each, self.table) for each in self.variables])

    @cached_property
    def _moving(self) -> np.ndarray:
        """The exponents of the variables along which distances are taken. A polynomial nearly ties
        a function to its operand, and so beside functions only u counts."""
        are_inputs = all(isinstance(each, Variable) for each in self.variables[:-1])
        return self.exponents * np.r_[np.full(len(self.variables) - 1, are_inputs), True]

    @cached_property
    def _geometry(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each row's distance from the surface, its unit normal, and the size of the gradient."""
        addends = monomials(self.values, self.exponents) * self.coefficients
        total, sizes = addends.sum(axis=1), np.abs(addends)
        # Taken about the mean exponent, it is the same for F times any monomial.
        gradient = (addends - sizes * (total / sizes.sum(axis=1))[:, None]) @ self._moving
        steepness = np.sqrt((gradient**2).sum(axis=1) + (0.1 * total) ** 2)
        return total / steepness, gradient / steepness[:, None], steepness

    @cached_property
    def distance(self) -> float:
        """Of the typical row."""
        return max(float(np.median(np.abs(self._geometry[0]))), _EXACT / 100)

    @property
    def is_exact(self) -> bool:
        return self.distance < _EXACT

    @property
    def nats(self) -> float:
        return len(self.table) * math.log(self.distance) + _PRICE * len(self.exponents)

    @property
    def _trust(self) -> np.ndarray:
        """Cauchy's weights, for the residuals."""
        return 1 / np.hypot(1, self._geometry[0] / (_OUTLYING * self.distance))

    def refitted(self, weights: np.ndarray | None = None) -> Self:
        """With the least sum of squares for the size of its gradient."""
        weights = self._trust / self._geometry[2] if weights is None else weights
        design = monomials(self.values, self.exponents) * weights[:, None]
        norms = np.linalg.norm(design, axis=0)
        gram = design.T @ design / np.outer(norms, norms)
        centred = self._moving - self._moving.mean(axis=0)
        step = np.linalg.solve(gram + 1e-14 * np.eye(len(gram)), gram * (centred @ centred.T))
        vector = self.coefficients * norms
        for _ in range(30):  # inverse iteration
            vector = step @ (vector / np.linalg.norm(vector))
        return replace(self, coefficients=vector / np.linalg.norm(vector) / norms)

    def stepped(self, powers: Sequence[int], rng: np.random.Generator) -> Self:
        """A Gauss-Newton step on the rows' distances, in which terms may come and go."""
        distances, normals, steepness = self._geometry
        # At the rows themselves, any multiple of the present polynomial would seem to help.
        feet = self.values * np.exp(-distances.clip(-1, 1)[:, None] * normals)
        here, there = (monomials(each, self.exponents) for each in (self.values, feet))
        sizes = np.abs(self.coefficients)
        weights = self._trust / steepness * (np.abs(here) @ sizes) / (np.abs(there) @ sizes)
        own = there * weights[:, None]
        pivot = int((sizes * np.linalg.norm(own, axis=0)).argmax())  # Its coefficient stays.
        rest = np.arange(len(sizes)) != pivot
        by_constants = self._by_constants(normals * self._trust[:, None])
        known = np.column_stack([by_constants, own[:, rest]])
        target = distances * self._trust - own[:, rest] @ self.coefficients[rest]

        new = _likely_monomials(self.exponents, powers, feet, weights, target, known, rng)
        design = np.column_stack([known, monomials(feet, new) * weights[:, None]])
        fixed = by_constants.shape[1]
        solution = -_stepwise(design, target, fixed, known.shape[1])
        exponents = np.vstack([self.exponents[rest], new, self.exponents[pivot]])
        coefficients = np.r_[solution[fixed:], self.coefficients[pivot]]
        kept, variables = coefficients != 0, self._moved(solution[:fixed])
        stepped = type(self)(variables, self.table, exponents[kept], coefficients[kept])
        return stepped.refitted().refitted()

    def lowest(self, others: np.ndarray) -> Self:
        """An exact relation may be a multiple of one of lower degree, among these monomials."""
        exponents = np.unique(np.vstack([self.exponents, others]), axis=0)
        exponents = exponents[np.argsort(exponents.sum(axis=1), kind="stable")]
        design = monomials(self.values, exponents) / self._geometry[2][:, None]
        norms = np.linalg.norm(design, axis=0)
        upper = np.asarray(np.linalg.qr(design / norms, "r"))
        last = int((np.abs(np.diag(upper)) < 100 * _EXACT).argmax())  # the first that depends
        shares = np.r_[np.linalg.solve(upper[:last, :last], upper[:last, last]), -1.0]
        kept = np.flatnonzero(np.abs(shares) > 1e-7)
        lower = replace(self, exponents=exponents[kept], coefficients=shares[kept] / norms[kept])
        return lower if 1 < len(kept) < len(self.exponents) and lower.distance < 1e-8 else self

    def _by_constants(self, normals: np.ndarray) -> np.ndarray:
        """The derivatives of the distances by the variables' constants."""
        parts = [np.zeros((len(self.table), 0))]
        for variable, along in zip(self.variables, (normals / self.values).T, strict=True):
            if constants(variable):
                parts.append(jacobian(variable, self.table)[1] * along[:, None])
        return np.hstack(parts)

    def _moved(self, step: np.ndarray) -> tuple[Expression, ...]:
        """No variable moves by more than a part of its size, nor out of its domain."""
        ends = np.cumsum([len(constants(each)) for each in self.variables])
        moved = []
        for variable, own, before in zip(
            self.variables, np.split(step, ends), self.values.T, strict=False
        ):
            for share in (1.0, 0.3, 0.1, 0.0):
                trial = with_constants(variable, constants(variable) + share * own)
                change = np.abs(evaluate(trial, self.table) / before - 1)
                if np.isfinite(change).all() and np.median(change) < 0.5:
                    break
            moved.append(trial)
        return tuple(moved)


def pursue(
    variables: Sequence[Expression],
    table: np.ndarray,
    powers: Sequence[int],
    most_steps: int,
    rng: np.random.Generator,
) -> tuple[Relation | None, int]:
    """The best relation found that has these `powers` of u, and the steps that were taken."""
    count = len(variables) - 1
    degree = 1
    while math.comb(count + degree + 1, count) * len(powers) < 0.45 * len(table) and degree < 4:
        degree += 1
    exponents = _with_powers(_up_to(count, degree), powers)
    relation = Relation(tuple(variables), table, exponents, np.ones(len(exponents)))
    if rng.random() < 0.5:  # Without its monomial factor, u may be of a far lower degree.
        logarithms = np.log(np.abs(relation.values))
        logarithms -= logarithms.mean(axis=0)
        slopes = np.linalg.lstsq(logarithms[:, :-1], logarithms[:, -1], rcond=1e-4)[0]
        exponents[:, :-1] -= np.fix(np.outer(exponents[:, -1], 1.3 * slopes.clip(-9, 9))).astype(
            int
        )
    sizes = np.abs(monomials(relation.values, exponents))
    typical = np.median(sizes, axis=0)
    best, steps, idle = None, 0, 0
    with contextlib.suppress(np.linalg.LinAlgError):
        relation = replace(relation, coefficients=rng.normal(size=len(exponents)) / typical)
        relation = relation.refitted(1 / (sizes / typical).sum(axis=1)).refitted().refitted()
        while steps < most_steps and idle < _PATIENCE and np.isfinite(relation.distance):
            relation, steps = relation.stepped(powers, rng), steps + 1
            if not (np.ptp(relation.exponents[:, -1]) and np.isfinite(relation.distance)):
                break
            if relation.is_exact:
                best, steps = relation.lowest(exponents), steps + 2
                return best.stepped(powers, rng), steps
            # On the way to an exact relation, the steps are large.
            idle = idle + 1 if best and relation.distance > 0.7 * best.distance else 0
            best = relation if best is None or relation.nats < best.nats else best
    return best, steps


def _up_to(count: int, degree: int) -> np.ndarray:
    choices = combinations_with_replacement(range(count + 1), degree)
    return np.array([np.bincount(each, minlength=count + 1)[:count] for each in choices])


def _with_powers(exponents: np.ndarray, powers: Sequence[int]) -> np.ndarray:
    return np.array([(*each, power) for power, each in product(powers, exponents.tolist())])


def _likely_monomials(
    exponents: np.ndarray,
    powers: Sequence[int],
    values: np.ndarray,
    weights: np.ndarray,
    target: np.ndarray,
    known: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """Of those within two factors of a term, the ones that would explain most beside `known`.

    As in the library's scan, random probes estimate how much of each lies outside the known span.
    """
    probes = np.column_stack([target, rng.normal(size=(len(target), _PROBES))])
    known = known / (np.linalg.norm(known, axis=0) + 1e-300)
    gram = known.T @ known + 1e-14 * np.eye(known.shape[1])
    for _ in range(2):  # The second pass takes out what rounding left.
        probes -= known @ np.linalg.solve(gram, known.T @ probes)
    count = exponents.shape[1] - 1
    signed = _up_to(2 * count, 2)
    moves = np.unique(signed[:, :count] - signed[:, count:], axis=0)
    bases = _with_powers(np.unique(exponents[:, :-1], axis=0), powers)
    left, right = monomials(values, bases) * weights[:, None], monomials(values[:, :-1], moves)
    left, right = ((each / np.abs(each).max(axis=0)).astype(np.float32) for each in (left, right))
    probes = (probes / np.linalg.norm(probes, axis=0)).astype(np.float32)
    sums = np.array([left.T @ (right * probe[:, None]) for probe in probes.T]) ** 2
    gains = np.nan_to_num(sums[0] / sums[1:].sum(axis=0)).ravel()
    base, move = np.divmod(np.argsort(-gains)[: 5 * _CANDIDATES], len(moves))
    found = bases[base] + np.column_stack([moves[move], 0 * move])
    unique = dict.fromkeys(map(tuple, np.vstack([exponents, found]).tolist()))
    return np.array([*unique], int)[len(exponents) :][:_CANDIDATES]


def _stepwise(design: np.ndarray, target: np.ndarray, fixed: int, known: int) -> np.ndarray:
    """Coefficients, many of them 0. The first `known` columns start in the fit, and of those the
    first `fixed` stay."""
    table = np.column_stack([target, design])
    norms = np.linalg.norm(table, axis=0) + 1e-300
    gram = table.T @ table / np.outer(norms, norms)
    if not np.isfinite(gram).all():
        raise np.linalg.LinAlgError
    for column in range(1, known + 1):
        if gram[column, column] > _DEPENDENT:
            toggle(gram, column)
    left, gain = np.diag(gram)[1:], 0.0  # A view, negative for the columns that are in.
    for _ in range(2 + min(known, _MOST_TERMS) // 4):
        gains = np.where(left > 10 * _DEPENDENT, gram[0, 1:] ** 2 / left, 0.0)
        if not gains.max() > 0 or gram[0, 0] < _DEPENDENT / 10:
            break
        gain = gains.max()
        toggle(gram, 1 + int(gains.argmax()))
    for _ in range(len(left)):
        is_in = left[fixed:] < -_DEPENDENT
        losses = np.where(is_in, gram[0, 1 + fixed :] ** 2 / -left[fixed:], np.inf)
        is_needed = losses.min() > max(min(gain, gram[0, 0]) / 2, _DEPENDENT)
        if is_in.sum() < 2 or (is_needed and is_in.sum() < _MOST_TERMS):
            break
        toggle(gram, 1 + fixed + int(losses.argmin()))
    return np.where(left < -_DEPENDENT, gram[0, 1:] * norms[0] / norms[1:], 0.0)
