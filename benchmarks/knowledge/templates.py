"""Feynman's laws under 10% of noise, with a template that hides their largest factor or term."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import sympy

from benchmarks.formulas import problems
from benchmarks.formulas.scoring import node_count, recovered
from paratope import SymbolicRegressor

NOISE = 0.1


def template_of(law: problems.Law) -> str:
    """A power or a function is entered, until there is a sum or a product."""
    truth = part = law.expression()
    while not (part.is_Add or part.is_Mul):
        part = max(part.args, key=node_count)
    hidden = max((each for each in part.args if each.free_symbols), key=node_count)
    hole = sympy.Function("unknown")(*sorted(hidden.free_symbols, key=str))
    known = part.func(*(hole if each == hidden else each for each in part.args))
    return str(truth.xreplace({part: known})).replace("Abs", "abs")


def templates(data: Path, seed: int, settings: dict, only: str) -> Iterator[str]:
    """The template is tried on the laws that are missed without it."""
    laws = [law for law in problems.suite("feynman", data, seed) if re.search(only, law.name)]
    results = []
    for law in laws:
        inputs, target, *fresh = law.rows(seed, NOISE)
        X, sigma = pd.DataFrame(inputs, columns=law.names), NOISE * np.sqrt(np.mean(fresh[1] ** 2))
        for template in (None, template_of(law)):
            model = SymbolicRegressor(template=template, **settings).fit(X, target)
            is_found = recovered(
                model.formula_.sympy(), law.expression(), law.symbols(), *fresh, sigma
            )
            if template:
                results.append(is_found)
                yield f"{law.name}: {is_found}: {template}, with {model.holes_['unknown']}"
            elif is_found:
                break
    yield f"missed without: {len(results)} of {len(laws)}; of those, recovered with: {sum(results)}"
