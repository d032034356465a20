"""One attempt at finishing a good formula: a random node of it, and a random kind of filling."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from paratope.formula.expression import (
    Call,
    Constant,
    Expression,
    Variable,
    call,
    columns,
    evaluate,
    is_function,
    nodes,
    size,
    sum_of,
    terms,
    with_inputs,
)
from paratope.formula.numbers import HALF
from paratope.search.backsolving import subproblems
from paratope.search.backsolving.angles import lacking_wave, with_angle
from paratope.search.backsolving.polynomials import solved
from paratope.search.backsolving.relations import pursue
from paratope.search.backsolving.subproblems import Subproblem, closed_with, inverse

FEWEST_ROWS = 100
USUAL_WORK = 2e7  # of an attempt
_ROWS_FOR_RELATIONS, _ROWS_FOR_ANGLES = 512, 2048
_MOST_COLUMNS, _MOST_STEPS, _LARGEST_PART = 8, 20, 9
_TRIES = 3_000_000  # at an angle
_WORK_FOR_A_STEP, _WORK_FOR_A_WAVE, _WORK_FOR_A_TRY = 6000, 1000, 20  # the first two for each row
_POWERS = {(0, 1): 0.45, (0, 2): 0.3, (0, 1, 2): 0.15, (0, 4): 0.07, (0, 3): 0.03}  # with odds
_OPENINGS = {
    subproblems.open_whole: 0.25,
    subproblems.open_term: 0.25,
    subproblems.open_column: 0.15,
    subproblems.open_node: 0.2,
    subproblems.open_logarithm: 0.15,
}


class Backsolved(NamedTuple):
    formula: Expression | None
    work: int


def try_wave(
    formula: Expression,
    table: np.ndarray,
    functions: Collection[str],
    rng: np.random.Generator,
) -> Backsolved:
    """The `table` has the target last. It takes little work unless the residuals show a wave."""
    table = table[rng.permutation(len(table))[:_ROWS_FOR_ANGLES]]
    chosen = _some_columns(formula, table, rng)
    kept = sum_of(subproblems.trusted([*terms(formula)], rng) or [Constant(0.0)])
    # Along one input, the periodogram finds a wave.
    if not (len(chosen) > 1 and columns(kept) <= {*chosen} and "cos" in functions):
        return Backsolved(None, 0)
    places = [Variable(chosen.index(at) if at in chosen else 0) for at in range(table.shape[1])]
    inputs, work = table[:, chosen], _WORK_FOR_A_WAVE * len(table)
    if (wave := lacking_wave(with_inputs(kept, places), inputs, table[:, -1])) is None:
        return Backsolved(None, work)
    found = with_angle(wave, functions, _TRIES, rng)
    whole = found and with_inputs(found, [*map(Variable, chosen)])
    return Backsolved(whole, work + _WORK_FOR_A_TRY * _TRIES)


def try_relation(
    formula: Expression,
    others: Sequence[Expression],
    table: np.ndarray,
    functions: Collection[str],
    rng: np.random.Generator,
) -> Backsolved:
    """The relation's variables may be parts of the formula, or of the `others`."""
    unknown = Variable(table.shape[1] - 1)
    opened = [*_OPENINGS][rng.choice(len(_OPENINGS), p=[*_OPENINGS.values()])](
        formula, unknown, rng
    )
    wanted = inverse(opened.outer, unknown)
    assert wanted is not None
    chosen = _some_columns(formula, table, rng)
    variables = [*_variables(opened, [formula, *others], chosen, table, functions, rng), wanted]
    table = table[rng.permutation(len(table))[: 2 * _ROWS_FOR_RELATIONS]]
    logarithms = sum(np.log(np.abs(evaluate(each, table))) for each in variables)
    usable = np.abs(logarithms) < 300
    if usable.sum() < max(FEWEST_ROWS, 0.7 * len(table)) or len(variables) < 2:
        return Backsolved(None, 0)
    table = table[usable][:_ROWS_FOR_RELATIONS]
    powers = [*_POWERS][rng.choice(len(_POWERS), p=[*_POWERS.values()])]
    relation, steps = pursue(variables, table, powers, _MOST_STEPS, rng)
    work = _WORK_FOR_A_STEP * len(table) * (steps + 2)
    if not (relation and (filling := solved(relation))):
        return Backsolved(None, work)
    outer = inverse(relation.variables[-1], unknown)
    return Backsolved(outer and closed_with(outer, unknown, filling), work)


def _some_columns(formula: Expression, table: np.ndarray, rng: np.random.Generator) -> list[int]:
    """All that vary or, of many, the formula's own and a few more."""
    varying = np.flatnonzero(np.ptp(table[:, :-1], axis=0) > 0).tolist()
    if len(varying) <= _MOST_COLUMNS:
        return varying
    more = rng.choice(varying, rng.integers(3)).tolist()
    return [*dict.fromkeys([*rng.permutation(sorted(columns(formula))).tolist(), *more])][
        :_MOST_COLUMNS
    ]


def _variables(
    opened: Subproblem,
    formulas: Sequence[Expression],
    chosen: list[int],
    table: np.ndarray,
    functions: Collection[str],
    rng: np.random.Generator,
) -> list[Expression]:
    """The inputs, and perhaps a few functions of them. No polynomial may tie any two."""
    if opened.is_narrow:
        chosen = [at for at in chosen if at in columns(opened.removed)]
    variables: dict[object, Expression] = {at: Variable(at) for at in chosen}
    parts = [part for each in formulas for part in _parts(each) if columns(part) <= {*chosen}]
    if chosen and functions:
        name, column = str(rng.choice(sorted(functions))), int(rng.choice(chosen))
        operand: Expression = Variable(column)
        if name == "exp":  # Its rate is refined with the relation.
            operand = call("*", Constant(rng.normal(0, 2 / table[:, column].std())), operand)
        parts += [call(name, operand)] * (1 + len(parts) // 3)
    for _ in range(rng.choice(4, p=[0.55, 0.3, 0.12, 0.03]) if parts else 0):
        part = parts[rng.integers(len(parts))]
        own = frozenset(columns(part))
        if part.operator in ("sqrt", "**"):
            variables[min(own)] = call("**", Variable(min(own)), HALF)
            continue
        variables[own] = part
        if len(own) == 1 and rng.random() < 0.5:
            variables.pop(min(own), None)
    return [*variables.values()]


def _parts(formula: Expression) -> list[Call]:
    """Its small functions, and its roots of inputs."""
    found = []
    for node in nodes(formula):
        match node:
            case Call("**", (Variable(), Constant(power))) if power % 1 == 0.5:
                found.append(node)
            case Call(name) if is_function(node) and name != "abs" and size(node) <= _LARGEST_PART:
                found.append(node)
    return found
