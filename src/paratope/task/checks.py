"""What the search refuses to start on."""

import numpy as np

from paratope.errors import InputError
from paratope.formula.expression import Call, nodes, size
from paratope.task.settings import Settings
from paratope.task.task import Problem

LARGEST = 1e100


def check_magnitudes(problem: Problem) -> None:
    """The search squares products of columns, which must not overflow or vanish."""
    for name, values in (("An input", problem.inputs), ("The target", problem.target[:, None])):
        for peak in np.maximum(values.max(axis=0), -values.min(axis=0)):
            if peak and not 1 / LARGEST < peak < LARGEST:
                raise InputError(
                    f"{name} has values of about {peak:.0e}. The search needs each column's "
                    f"largest between {1 / LARGEST:g} and {LARGEST:g}: change its unit."
                )


def check_guesses(problem: Problem, settings: Settings) -> None:
    for guess in problem.guesses:
        used = {node.operator for node in nodes(guess) if isinstance(node, Call)}
        if barred := sorted(used - {*settings.operators, "negative"}):
            raise InputError(f"A guess uses {', '.join(barred)}, which the operators leave out.")
        if size(guess) > settings.max_size:
            raise InputError(
                f"A guess has {size(guess)} nodes, and the limit is {settings.max_size}."
            )
