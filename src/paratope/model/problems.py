"""From what the user gave, as text and names, to a problem. Bad input is refused here."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from paratope.data.observations import Observations
from paratope.data.units import dimensions
from paratope.discovery.given import fit_constants
from paratope.errors import InputError
from paratope.fitting.solver import MOST_CROSSED
from paratope.fitting.unknowns import crossed_values
from paratope.formula.components import Components
from paratope.formula.expression import UNBOUNDED, Expression, columns
from paratope.formula.formula import Formula
from paratope.formula.holes import holes, in_terms_of
from paratope.formula.implicit import solved_for
from paratope.formula.known_form import check_names, on_table, target_in
from paratope.formula.names import find_column, split_unit
from paratope.formula.parameters import as_numbers, level_constants, parameters_in, with_parameters
from paratope.formula.parse import check_text, parse_guess
from paratope.formula.template import Template
from paratope.formula.user_functions import define
from paratope.laws.typed import LawCalls, TypedForm, parse_with_laws
from paratope.problem.knowledge import Knowledge
from paratope.problem.problem import Problem
from paratope.problem.settings import Settings
from paratope.problem.shapes import Shapes
from paratope.wording import listed

MAX_CONSTANTS = 200
_ROWS_FOR_A_GUESS = 10_000
_ROWS_TO_ORDER = 50_000


def read_form(
    text: str, names: Sequence[str], settings: Settings, has_holes: bool, target: str = ""
) -> TypedForm:
    check_text(text)
    definitions = tuple((settings.functions or {}).items())
    return _read_form(text, (*names,), definitions, settings.laws, has_holes, split_unit(target)[0])


@lru_cache(64)  # One formula is often fitted to many tables, and reading it takes as long as a fit.
def _read_form(
    text: str,
    names: tuple[str, ...],
    definitions: tuple[tuple[str, str], ...],
    laws: tuple[str, ...],
    has_holes: bool,
    target: str,
) -> TypedForm:
    functions = define(dict(definitions))
    return parse_with_laws(text, names, functions, lambda name: has_holes, laws, [target])


def typed_form(
    text: str,
    data: Observations,
    settings: Settings,
    bounds: Mapping[str, tuple[float, float]],
    has_holes: bool,
) -> TypedForm:
    """A formula or a template on this table, with bounds on some of its constants."""
    unknown, width = target_in(text, data.names, data.target_name), len(data.names)
    table = data.with_target_as_input(unknown) if unknown else data
    typed = read_form(text, table.names, settings, has_holes, data.target_name)
    form = on_table(typed.expression, table.names, data.categories_by_column)
    typed = typed.with_expression(form).informed(table)
    form = typed.expression
    if unknown and width in columns(form):
        if has_holes:
            raise InputError(
                f"{unknown!r} is the target. Only a formula that is typed in full may have it on "
                "both sides."
            )
        typed = TypedForm(form := solved_for(form, width, unknown, data.target), ())
    if has_holes and not holes(form):
        raise InputError(
            "The template has no unknown function, such as the f of `x*f(T)`. To fit only a "
            "formula's constants, use fit_formula or --formula."
        )
    if not columns(form):
        raise no_columns(data.names)
    check_names(text, form, data.names, data.target_name)
    named = parameters_in(form)
    if len(named) > MAX_CONSTANTS:
        raise InputError(f"The formula is over the limit of {MAX_CONSTANTS} constants.")
    if (unknowns := len(named) + len(holes(form))) > len(data.target):
        raise InputError(
            f"The template has {unknowns} constants and functions, and so needs at least as many "
            "distinct rows."
            if has_holes
            else f"{len(data.target)} rows cannot settle the constants {listed([*named])}."
        )
    if (crossed := crossed_values(Template(form))) > MOST_CROSSED:
        raise InputError(
            f"Beside the category that has the most, {crossed:,} values vary by level, and the "
            f"limit is {MOST_CROSSED}."
        )
    check_constants(bounds, [*named])
    bounded = (replace(named[name], bounds=ends) for name, ends in bounds.items())
    return typed.with_expression(with_parameters(form, bounded))


def check_constants(given: Mapping[str, Any], names: list[str]) -> None:
    for name in given:
        if name not in names:
            raise InputError(f"{name!r} is none of the formula's constants: {listed(names)}.")


def no_columns(names: Sequence[str]) -> InputError:
    return InputError(f"The formula uses none of the columns, which are {listed(names)}.")


def search_problem(
    data: Observations,
    settings: Settings,
    knowledge: Knowledge,
    guesses: Sequence[str] = (),
    required: Sequence[str] = (),
    ranges: Sequence[tuple[float, float]] = (),
) -> Problem:
    """With `ranges`, the formula must have a value throughout those of the inputs."""
    # The search makes tables of other rows from it.
    data = replace(data, row_numbers=None, input_errors={})
    data = _in_standard_order(data, counts_copies=settings.likelihood.has_known_size)
    known, shapes = None, None
    components: Components = ()
    if knowledge.template is not None:
        known, components = typed_form(knowledge.template, data, settings, knowledge.bounds, True)
    elif knowledge.bounds:
        raise InputError("Bounds are for the constants of a template or of a typed formula.")
    if knowledge.has_shapes:
        shapes = Shapes.of(knowledge, data, settings.likelihood)
    elif ranges:
        low, high = np.array(ranges).T
        shapes = Shapes(low, high, {}, UNBOUNDED, data.categories_by_column)
    problem = Problem(
        data,
        settings,
        dimensions(data.all_units()) if data.keeps_to_units else None,
        required=tuple(sorted({find_column(name, data.names) for name in required})),
        known=known,
        components=components,
        shapes=shapes,
    )
    if missing := sorted({*problem.required} - columns(problem.form)):
        raise InputError(f"{data.names[missing[0]]!r} is required, but is not in the template.")
    return replace(problem, guesses=tuple(_guess(text, problem) for text in guesses))


def _guess(text: str, problem: Problem) -> Expression:
    """Decimals in a guess are starting values. Constants with names are fitted first if it is one
    of the whole formula, and else start at 1."""
    data, functions = problem.data, problem.settings.user_functions
    guess = parse_guess(text, data.names, functions, LawCalls(problem.settings.laws, functions))
    if level_constants(guess) or not data.categories_by_column.keys().isdisjoint(columns(guess)):
        raise InputError(
            "A guess cannot use a category. The search finds which constants vary by it."
        )
    if parameters_in(guess) and problem.is_lone_hole:
        sample = replace(data.sample(_ROWS_FOR_A_GUESS), categories={})
        known, laws = typed_form(text, sample, problem.settings, {}, has_holes=False)
        typed = Problem(sample, problem.settings, known=known, components=laws)
        guess = fit_constants(typed, {})[0].expression
    guess = as_numbers(guess)
    if not any(in_terms_of(guess, hole.operands) for hole in holes(problem.form).values()):
        raise InputError(
            "With a template, a guess is a formula for one of its unknown functions, and so "
            f"uses only that function's arguments; not {Formula(guess, data.names)}."
        )
    return guess


def _in_standard_order(data: Observations, counts_copies: bool) -> Observations:
    """Then the rows' order makes no difference, and a row twice is a row of twice the weight.

    But where equal inputs have given different targets, equal rows are repeated measurements too.
    Categories are the last keys, so that one which says nothing changes nothing.
    """
    if len(data.target) > _ROWS_TO_ORDER:
        return data
    levels = [*data.categories_by_column]
    rows = np.column_stack(
        [np.delete(data.inputs, levels, axis=1), data.target, data.inputs[:, levels]]
    )
    _, first, copy_of = np.unique(rows, axis=0, return_index=True, return_inverse=True)
    if not counts_copies and len(np.unique(data.inputs, axis=0)) < len(first):
        order = np.lexsort([data.scales, copy_of.ravel()])
        return data.take(np.random.default_rng(0).permutation(order))
    weights = np.bincount(copy_of.ravel(), data.weights).astype(float)
    order = np.random.default_rng(0).permutation(len(first))
    is_plain = not data.has_error_bars and np.ptp(weights) == 0
    is_plain = is_plain and not (counts_copies and weights[0] != 1)
    return replace(data.take(first[order]), weights=None if is_plain else weights[order])
