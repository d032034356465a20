"""One fit that the user has asked for, and what the page shows of it."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from paratope.app.source import SourceFile
from paratope.cli.question_options import selected
from paratope.dynamics.system import System
from paratope.errors import ExtrapolationWarning, MisfitWarning
from paratope.fitting.fit import Fit
from paratope.formula.components import label_of
from paratope.model.model import Model
from paratope.model.several import Outputs, models_of
from paratope.report import dynamics_summary
from paratope.report.answer_sections import Questions, diagnostic_sections
from paratope.report.chart import MAX_DOTS, Chart, Dots
from paratope.report.formula_summary import formula_sections
from paratope.report.notation import r2_text
from paratope.report.summary import Content, Gallery, Section, Sentence, unfolded
from paratope.report.table_charts import LEFT_OUT
from paratope.report.validation import Validation
from paratope.saving.workbench import Asked, Choices

Found = Model | Outputs | System


class Candidate(NamedTuple):
    key: str | None  # for `--select`; None for the search's own choice
    name: str
    formula: str
    r2: str
    nats: str  # above the chosen one


@dataclass(eq=False)
class FitResult:
    choices: Choices  # With no formula, it is a search's.
    found: Found
    warnings: tuple[str, ...] = ()
    selected: str | None = None
    asked: Asked = field(default_factory=Asked)
    contents: Sequence[Content] = ()  # of the selected formula, once they are worked out
    answers: dict[str, Sequence[Content]] = field(default_factory=dict)  # by kind of question

    @property
    def shown(self) -> Found:
        found = self.found
        return found if isinstance(found, System) else selected(found, self.selected)

    @property
    def title(self) -> str:
        law = shown.law if isinstance(shown := self.shown, Model) else None
        return "; ".join((self.choices.formula or law or repr(shown)).splitlines())

    @property
    def was_stopped(self) -> bool:
        if isinstance(found := self.found, System):
            return found.record.stopped_by == "interrupt"
        return any(each.run and each.run.stopped_by == "interrupt" for each in models_of(found))

    def candidates(self) -> list[Candidate]:
        """The search's choice, the best named laws and the best of each size, by their scores."""
        if not (isinstance(model := self.found, Model) and model.run):
            return []
        fits = {None: model.chosen_fit} | {label_of(fit.components): fit for fit in model.laws}
        fits |= {str(row): fit for row, fit in enumerate(model.fits)}
        ranked = sorted(fits.items(), key=lambda pair: (bool(pair[0]), pair[1].score.total))
        unique: dict[object, tuple[str | None, Fit]] = {}
        for key, fit in ranked:  # A law may have several spellings.
            unique.setdefault(fit.law or fit.template, (key, fit))
        return [
            Candidate(
                key,
                fit.law or "",
                str(model.formula_of(fit)),
                r2_text(fit.r2),
                f"{fit.score.total - model.chosen_fit.score.total:z,.1f}",
            )
            for key, fit in unique.values()
        ]


@contextmanager
def noting_warnings() -> Iterator[Callable[[], tuple[str, ...]]]:
    """Less those that a summary gives in its own place."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        for category in (MisfitWarning, ExtrapolationWarning, DeprecationWarning, ResourceWarning):
            warnings.simplefilter("ignore", category)
        yield lambda: tuple(dict.fromkeys(str(each.message) for each in caught or ()))


def contents_of(result: FitResult, source: SourceFile, checks: bool = True) -> list[Content]:
    found, shown = result.found, result.shown
    with noting_warnings():
        if isinstance(shown, System):
            return [*dynamics_summary.summarise(shown, shown.trace).contents]
        assert not isinstance(found, System)
        contents: list[Content] = []
        for model, searched in zip(models_of(shown), models_of(found), strict=True):
            validation = Validation.of(model, None, None)
            headline, quality, *rest = formula_sections(
                model, searched, model.data, validation, MAX_DOTS
            )
            # The constants come right after the first plots.
            further = [each for each in rest[1:2] if any(charts_in([each]))]
            rest = [each for each in rest if not any(each is other for other in further)]
            failed = diagnostic_sections(model, Questions(), is_page=False) if checks else []
            contents += [
                headline,
                quality,
                *map(_alerts_of, failed),
                *rest[:-1],
                *further,
                rest[-1],
            ]
        left_out = source.charts(result.choices) if result.choices.excluded else []
    return [_with_left_out(each, left_out) for each in contents]


def _alerts_of(section: Section) -> Section:
    alerts = (e for e in section.contents if isinstance(e, Sentence) and e.style == "alert")
    return Section("", [*alerts])


def _with_left_out(part: Content, table_charts: Sequence[Chart]) -> Content:
    """Wherever the rows are drawn as they were measured, so are those that were left out."""

    def completed(chart: Chart) -> Chart:
        if any(isinstance(mark, Dots) and "adjusted" in mark.label for mark in chart.marks):
            return chart
        same = (e for e in table_charts if (e.x.title, e.y.title) == (chart.x.title, chart.y.title))
        marks = [mark for each in same for mark in each.marks if mark.label == LEFT_OUT]
        return replace(chart, marks=[*chart.marks, *marks])

    if isinstance(part, Section):
        return replace(part, contents=[_with_left_out(e, table_charts) for e in part.contents])
    return Gallery([*map(completed, part.charts)]) if isinstance(part, Gallery) else part


def charts_in(contents: Sequence[Content]) -> Iterator[Chart]:
    for part in unfolded(contents):
        if isinstance(part, Section):
            yield from charts_in(part.contents)
        elif isinstance(part, Gallery):
            yield from part.charts
