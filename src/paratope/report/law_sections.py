"""The sections on named laws: which one a formula is, its components, and the textbook's best."""

import math
from collections.abc import Mapping
from html import escape
from typing import Any

from paratope.data.observations import Observations
from paratope.formula.components import label_of
from paratope.laws.catalogue import catalogue
from paratope.model.components import component_rows, parts_of, textbook_rows
from paratope.model.model import Model
from paratope.report.formula_charts import components_chart
from paratope.report.notation import equation, r2_text, with_error
from paratope.report.summary import Content, Equation, Gallery, Listing, Section, Sentence
from paratope.wording import listed

_CLOSE = 3.0  # nats
_TYPESET = 3  # components
_ALL = 1000  # rows of a listing


def whole_equation(model: Model) -> Equation:
    """A page typesets a long sum by its name, since its table says the rest."""
    whole = equation(model.subject, model.rounded_formula)
    if not (model.law and len(parts_of(model.chosen_fit)) > _TYPESET):
        return whole
    return Equation(whole.text, [whole.mathml[0], f"<mtext>{escape(model.law)}</mtext>"])


def law_sentences(model: Model) -> list[Content]:
    """Its name, with those of any other laws that have the same curves."""
    if not (parts := parts_of(model.chosen_fit)):
        return []
    law, label = parts[-1].law, label_of(model.chosen_fit.components)
    source = f" ({law.reference})" if law.reference else ""
    text = f"{'Law' if model.law else 'It holds'}: {label}. {law.title}{source}."
    origin = law.same_as or label
    twins = [each.name for each in catalogue().values() if each.same_as == origin]
    if model.run and (others := [each for each in [origin, *twins] if each != label]):
        text += f" Other fields know it as {', '.join(others)}."
    return [Sentence(text)]


def tabulated_constants(model: Model) -> set[str]:
    """Those that the table of components shows, and a list of constants need not."""
    parts = parts_of(model.chosen_fit)
    own = {each.name for part in parts for _, each in part.parameters}
    return own if len(parts) > 1 else set()


def components_section(model: Model, data: Observations | None, dots: int) -> Section:
    """A table of a sum's parts. Of a lone law, only what follows from its constants is new."""
    found, parts = component_rows(model), parts_of(model.chosen_fit)
    facts = {"law": model.law, "components": found}
    hidden = {"law"} if len({each.law for each in parts}) == 1 else set()
    if len(parts) == 1:
        if not parts[0].law.follows:
            return Section(facts=facts)
        hidden |= {*parts[0].law.constants}
    names = dict.fromkeys(n for row in found for n in row if not (n in hidden or _is_error(n, row)))
    rows = [{name: _cell(row, name) for name in names} for row in found]
    contents: list[Content] = [Listing(rows, brief=_ALL)] if rows else []
    if data and (chart := components_chart(model, data.sample(dots))):
        contents.insert(0, Gallery([chart]))
    return Section("Components" if len(parts) > 1 else "What follows", contents, facts)


def _is_error(name: str, row: Mapping[str, Any]) -> bool:
    return name.endswith("_error") and name.removesuffix("_error") in row


def _cell(row: Mapping[str, Any], name: str) -> str:
    if f"{name}_error" not in row:
        return str(row.get(name, ""))
    return with_error(row[name], row[f"{name}_error"]) if math.isfinite(row[name]) else ""


def textbook_section(model: Model) -> Section:
    found = textbook_rows(model)
    if len(found) < 2:
        return Section(facts={"textbook": found})
    rows = [
        {
            "law": each["law"] or "(none)",
            "constants": str(each["constants"]),
            model.likelihood.error_name: f"{each['error']:.4g}",
            "R²": r2_text(each["r2"]),
            "Δ score": f"{each['nats']:z,.1f}",
        }
        for each in found
    ]
    chosen = next(at for at, each in enumerate(found) if each["chosen"])
    rows[chosen]["law"] += " ★"
    contents: list[Content] = [Listing(rows), Sentence(_verdict(found[chosen], found))]
    return Section("The best named laws", contents, {"textbook": found})


def _verdict(chosen: Mapping[str, Any], found: list[dict[str, Any]]) -> str:
    rivals = [each for each in found if not each["chosen"]]
    if close := [each["law"] for each in rivals if each["nats"] < _CLOSE]:
        return f"The rows cannot tell the chosen formula, ★, from {listed(close)}."
    best, other = rivals[0], "any other" if chosen["law"] else "any"
    return (
        f"The chosen formula, ★, beats {other} named law by {best['nats']:,.0f} nats or more. Its "
        f"error is {chosen['error']:.3g}, where {best['law']} has {best['error']:.3g}."
    )
