"""What one output's formula has found, offered to the search for another."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from paratope.errors import InputError
from paratope.formula import expression as tree
from paratope.formula.expression import Call, Constant, Expression, Variable
from paratope.formula.levels import level_constants
from paratope.task.task import Task

_MOST_PARTS = 6
_BORROWING_SHARE = 0.5  # of what is left of the search, for a table that has the parts as inputs
_GUESSES = 4


def parts_of(formulas: Sequence[Expression], inputs: np.ndarray) -> tuple[Expression, ...]:
    """The largest parts of each formula first. Those that differ only in scale count once."""
    ranked = [[*dict.fromkeys(_parts(formula))] for formula in formulas]
    order = sorted((at, n) for n, own in enumerate(ranked) for at in range(len(own)))
    kept, known = [], [column for column in inputs.T if np.ptp(column)]
    for part in (ranked[n][at] for at, n in order):
        values = tree.evaluate(part, inputs)
        if not (np.isfinite(values).all() and 1e-50 < np.ptp(values) < 1e50) or level_constants(
            part
        ):
            continue
        if all(abs(np.corrcoef(values, other)[0, 1]) < 1 - 1e-9 for other in known):
            kept.append(part)
            known.append(values)
    return tuple(kept[:_MOST_PARTS])


def _parts(formula: Expression) -> Iterator[Expression]:
    """The whole, its functions, their arguments, and the sums that it multiplies or divides by."""
    found = [formula]
    for node in tree.nodes(formula):
        if isinstance(node, Call) and (tree.is_function(node) or node.operator == "**"):
            found += [node, node.operands[0]]
        elif isinstance(node, Call) and node.operator in ("*", "/"):
            found += [each for each in node.operands if len([*tree.terms(each)]) > 1]
    found += tree.terms(formula)
    return (part for part in map(_bare, found) if tree.size(part) > 2 or tree.is_function(part))


def _bare(node: Expression) -> Expression:
    match node:
        case Call("*" | "+", (Constant(), operand)) | Call(
            "*" | "/" | "+" | "-", (operand, Constant())
        ):
            return _bare(operand)
    return node


def with_borrowed_guesses(task: Task, parts: Sequence[Expression], options: dict[str, Any]) -> Task:
    """The rest of the task, after searches that had the parts as further inputs."""
    # Parts of one formula are much alike, and so the largest is first tried without the others.
    for some in dict.fromkeys([tuple(parts[:1]), tuple(parts)]) if parts else ():
        task = _with_guesses_from(task, some, options)
    return task


def _with_guesses_from(task: Task, parts: Sequence[Expression], options: dict[str, Any]) -> Task:
    from paratope.search.run import search

    data, settings = task.data, task.settings
    inputs = [*map(Variable, range(data.inputs.shape[1])), *parts]
    wider = replace(
        data, inputs=np.column_stack([tree.evaluate(part, data.inputs) for part in inputs])
    )
    try:
        outcome = search(Task(wider, settings.shared(_BORROWING_SHARE)), **options)
    except InputError:  # A part is too large in some row, and the output does without.
        return task
    choice = outcome.choice
    best = sorted(choice.front, key=lambda each: each.description_length)[:_GUESSES]
    formulas = (tree.with_inputs(each.expression, inputs) for each in best)
    allowed = {*settings.searched, "negative"}
    guesses = [
        f for f in formulas if tree.size(f) <= settings.max_size and tree.operators(f) <= allowed
    ]
    if outcome.stopped_by == "interrupt":
        raise KeyboardInterrupt
    return replace(
        task, settings=settings.shared(1 - _BORROWING_SHARE), guesses=(*task.guesses, *guesses)
    )
