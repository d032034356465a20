"""What a model says of its named laws: their constants and what follows, and the best rivals."""

from collections import Counter
from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np

from paratope.fitting.fit import Fit
from paratope.formula.components import Component, Components, label_of
from paratope.formula.expression import Expression, columns
from paratope.formula.printing import to_text
from paratope.inference.derived import derived
from paratope.laws.sums import POLYNOMIALS
from paratope.model.findings import Findings

TEXTBOOK_COLUMNS = ("law", "constants", "error", "r2", "nats", "formula", "chosen")


def parts_of(fit: Fit) -> Components:
    """Its laws, less a polynomial that the others stand on."""
    return tuple(each for each in fit.laws if each.law.name not in POLYNOMIALS) or fit.laws


def meanings(fit: Fit) -> dict[str, str]:
    """Of its laws' constants, by their names in the formula."""
    return {each.name: role.meaning for law in fit.laws for role, each in law.parameters}


def quantities_of(component: Component) -> dict[str, Expression]:
    """Its constants and what follows from them, as formulas of the fit's own constants."""
    law = component.law
    follows = {name: component.written(law.parsed(text)) for name, text in law.follows.items()}
    return dict(zip(law.constants, component.constants, strict=True)) | follows


def following(fit: Fit) -> dict[str, Expression]:
    """What follows from its laws, by name. That of one among several has its number."""
    found = [(name, quantities_of(each)[name]) for each in fit.laws for name in each.law.follows]
    totals, seen = Counter(name for name, _ in found), Counter[str]()
    named = {}
    for name, expression in found:
        seen[name] += 1
        named[name if totals[name] == 1 else f"{name}{seen[name]}"] = expression
    return named


def component_rows(model: Findings) -> list[dict[str, Any]]:
    return [row for each in parts_of(model.fits[model.chosen]) for row in _rows_of(each, model)]


def _rows_of(component: Component, model: Findings) -> Iterator[dict[str, Any]]:
    """One for each level by which it differs, less any constant that is a formula of an input."""
    fit, domain = model.fits[model.chosen], model.domain
    categories = domain.categories_by_column
    quantities = {n: q for n, q in quantities_of(component).items() if columns(q) <= {*categories}}
    used = sorted(set().union(*map(columns, quantities.values())))
    for places in product(*(range(len(categories[column].levels)) for column in used)):
        inputs, row = np.zeros(len(domain.names)), dict[str, Any](law=component.law.name)
        for column, place in zip(used, places, strict=True):
            inputs[column] = categories[column].codes[place]
            row[domain.names[column]] = categories[column].levels[place]
        for name, quantity in quantities.items():
            row[name], row[f"{name}_error"] = derived(fit, quantity, inputs)
        yield row


def textbook_rows(model: Findings) -> list[dict[str, Any]]:
    """The chosen formula among the best named laws, by their scores."""
    chosen = model.fits[model.chosen]
    others = (each for each in model.laws if each.template != chosen.template)
    fits = sorted([chosen, *others], key=lambda fit: fit.score.total) if model.laws else []
    return [
        {
            "law": label_of(fit.components) or None,
            "constants": len(fit.template.values),
            "error": fit.error,
            "r2": fit.r2,
            "nats": fit.score.total - chosen.score.total,
            "formula": to_text(fit.with_numbers, model.domain.names),
            "chosen": fit is chosen,
        }
        for fit in fits
    ]
