"""The summary of a comparison: of several models, or of one model's groups."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from paratope.model.comparing import comparison_rows
from paratope.model.group_tests import group_column, group_rows
from paratope.model.model import Model
from paratope.report.answer_sections import p_text
from paratope.report.summary import Content, Listing, Section, Sentence, Summary
from paratope.wording import counted

_IN_THE_RUNNING = 0.05  # weight


def summarise_comparison(models: Mapping[str, Model]) -> Summary:
    found = comparison_rows(models)
    best = max(range(len(found)), key=lambda at: found[at]["weight"])
    least_aicc = min((each["aicc"] for each in found if math.isfinite(each["aicc"])), default=0.0)
    rows = [
        {
            "model": name,
            "constants": str(each["constants"]),
            "Δ score": _figure(each["nats"] - found[best]["nats"], "z.1f"),
            "weight": f"{each['weight']:.0%}",
            "Δ AICc": _figure(each["aicc"] - least_aicc, "z.1f"),
            "F": _figure(each["f"], ".3g"),
            "p": p_text(each["p"]),
            "against": each["against"] or "",
            "noise": each.get("noise", ""),
            "formula": each["formula"],
        }
        for name, each in zip(models, found, strict=True)
    ]
    close = [
        row["model"]
        for row, each in zip(rows, found, strict=True)
        if each["weight"] > _IN_THE_RUNNING
    ]
    verdict = f"The score clearly favours model {rows[best]['model']}."
    if len(close) > 1:
        verdict = f"The score does not settle between the models {', '.join(close)}."
    text = (
        "Δ score is in nats above the best, and a weight is the probability that follows from it. "
        "Where a model holds another as a special case, a small p says that its further constants "
        "matter."
    )
    listing = Listing(rows, "formulas", brief=len(rows))
    contents: list[Content] = [listing, Sentence(verdict), Sentence(text, "remark")]
    domain = next(iter(models.values())).domain
    heading = f"{counted(len(rows), 'model')} of the same {counted(domain.rows, 'row')}"
    facts = {"models": [{"model": name} | each for name, each in zip(models, found, strict=True)]}
    return Summary(f"Models of {domain.target}", [Section(heading, contents, facts)])


def groups_section(model: Model, constants: Sequence[str], by: str | None) -> Section:
    found, name = group_rows(model, constants, by), model.domain.names[group_column(model, by)]
    rows = [
        {
            "constant": each["constant"],
            "F": _figure(each["f"], ".3g"),
            "degrees of freedom": _freedoms(each),
            "p": p_text(each["p"]),
            "at 5%": _verdict(each["p"]),
        }
        for each in found
    ]
    text = (
        "Each test sets a value for each group against one for all, with the other constants as "
        "they are in this formula."
    )
    contents: list[Content] = [Listing(rows, brief=len(rows)), Sentence(text, "remark")]
    return Section(f"Which constants differ by {name}", contents, {"by": name, "tests": found})


def _figure(value: float, form: str) -> str:
    return "" if math.isnan(value) else format(value, form)


def _freedoms(test: Mapping[str, Any]) -> str:
    return "" if math.isnan(test["p"]) else f"{test['extra_freedom']}, {test['freedom']}"


def _verdict(p: float) -> str:
    return "no test" if math.isnan(p) else "differs" if p < 0.05 else "no difference shown"
