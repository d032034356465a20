"""What a notebook shows of a result: its formula, its plots and its constants."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from paratope.model.model import Model
from paratope.report.chart import MAX_DOTS
from paratope.report.formula_summary import formula_sections
from paratope.report.page import TEMPLATES
from paratope.report.summary import Content, Picker, Section, unfolded
from paratope.report.validation import Validation

if TYPE_CHECKING:
    from paratope.dynamics.system import System


def model_html(model: Model) -> str:
    validation = Validation.of(model, None, None)
    return _html(formula_sections(model, model, model.data, validation, MAX_DOTS // 2))


def system_html(system: "System") -> str:
    from paratope.report.dynamics_summary import summarise

    return _html(summarise(system, system.trace).contents)


def _html(contents: Iterable[Content]) -> str:
    return TEMPLATES.get_template("notebook.html").render(contents=[*_brief(contents)])


def _brief(contents: Iterable[Content]) -> Iterator[Content]:
    """A notebook holds many results, and so none can have the page's one picker."""
    for part in unfolded(contents):
        if isinstance(part, Section) and not part.is_detail:
            yield replace(part, contents=[*_brief(part.contents)])
        elif not isinstance(part, Section | Picker):
            yield part
