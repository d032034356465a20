"""Which of a model's constants differ between its groups."""

import math
from typing import Any

from paratope.errors import InputError
from paratope.formula.names import find_column
from paratope.inference.checks import FTest
from paratope.inference.groups import shared_and_separate
from paratope.model.findings import Findings
from paratope.model.problems import check_constants
from paratope.problem.arguments import as_texts
from paratope.wording import listed


def group_rows(model: Findings, constants: Any, by: str | None) -> list[dict[str, Any]]:
    """A test for each of the constants, and one for all of them together."""
    data, template = model.fitted_rows(), model.fits[model.chosen].template
    column = group_column(model, by)
    free = [name for name, each in template.parameters.items() if each.column in (None, column)]
    names = [*dict.fromkeys(as_texts(constants))] or free
    check_constants(dict.fromkeys(names), [*template.parameters])
    if bound := [name for name in names if name not in free]:
        raise InputError(f"{bound[0]!r} varies by another category than {data.names[column]!r}.")
    questions = {name: [name] for name in names}
    if len(names) > 1:
        questions["all of these"] = names
    rows = []
    for label, tested in questions.items():
        shared, separate = shared_and_separate(template, tested, column, data, model.likelihood)
        test = separate.test_against(shared)
        figures = test._asdict() if test else dict.fromkeys(FTest._fields, math.nan)
        weight = (1 + math.tanh((shared.nats - separate.nats) / 2)) / 2  # the logistic function
        rows.append({"constant": label, **figures, "weight": weight})
    return rows


def group_column(model: Findings, by: str | None) -> int:
    names, categories = model.domain.names, model.domain.categories_by_column
    if not categories:
        raise InputError(
            "The model has no groups. Write a constant as a[group], or fit with categorical."
        )
    varying = {each.category_column for each in model.fits[model.chosen].template.varying}
    found = [*(varying or categories)] if by is None else [find_column(str(by), names)]
    if len(found) > 1 or found[0] not in categories:
        raise InputError(f"Say by which of {listed([*model.domain.categories])} to compare.")
    if len(categories[found[0]].levels) < 2:
        raise InputError(f"{names[found[0]]!r} has only one level.")
    return found[0]
