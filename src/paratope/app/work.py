"""All that has been done with one file."""

from dataclasses import dataclass, field, replace

from paratope.app import questions
from paratope.app.result import FitResult, contents_of
from paratope.app.source import Overview, SourceFile, overview_of
from paratope.app.typed import Preview, preview_of
from paratope.report.chart import Axis, Chart
from paratope.saving.workbench import Choices


@dataclass(eq=False)
class Work:
    source: SourceFile
    choices: Choices = field(default_factory=Choices)
    results: list[FitResult] = field(default_factory=list)
    current: FitResult | None = None
    overview: Overview = field(default_factory=Overview)
    preview: Preview = field(default_factory=Preview)
    # As the user has zoomed them, by "x" or "y" and their titles, so that like plots move together.
    axes: dict[tuple[str, str], Axis] = field(default_factory=dict)

    @property
    def settled(self) -> Choices:
        """With the roles that the page shows."""
        return self.choices.model_copy(update={"roles": self.overview.roles})

    def as_viewed(self, chart: Chart) -> Chart:
        x, y = self.axes.get(("x", chart.x.title)), self.axes.get(("y", chart.y.title))
        return replace(chart, x=x or chart.x, y=y or chart.y)

    def is_on_other_rows(self, result: FitResult) -> bool:
        then, now = result.choices, self.settled
        return (then.reading, then.excluded, then.roles) != (now.reading, now.excluded, now.roles)

    # These call the library, and so are for the worker.

    def read(self) -> None:
        self.overview = overview_of(self.source, self.choices)
        self.preview = preview_of(self.source, self.settled) if self.overview.table else Preview()

    def work_out(self, result: FitResult) -> None:
        result.contents = contents_of(result, self.source)
        kinds = questions.asked_kinds(result.asked)
        result.answers = {kind: questions.answer(result, kind) for kind in kinds}

    def keep(self, result: FitResult) -> None:
        """It takes the place, and the questions, of an earlier fit of the same typed formula."""

        def is_same(each: FitResult) -> bool:
            then, now = each.choices, result.choices
            return (then.formula, then.roles, then.loss) == (now.formula, now.roles, now.loss)

        earlier = next(filter(is_same, self.results), None) if result.choices.formula else None
        result.asked = earlier.asked if earlier else result.asked
        self.work_out(result)
        others = [result if each is earlier else each for each in self.results]
        self.results, self.current = others if earlier else [*others, result], result
