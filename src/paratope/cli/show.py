"""`paratope show`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from typer import Argument

from paratope.cli.fit_options import Json, Page
from paratope.cli.predict import open_saved
from paratope.cli.question_options import QuestionOptions
from paratope.errors import InputError


@dataclass
class ShowCommand(QuestionOptions):
    """Print a saved model again, and answer questions of it."""

    saved: Annotated[Path, Argument(metavar="MODEL", help="A file from `fit --save`.")]
    report: Page = None
    json: Json = False

    def __post_init__(self) -> None:
        from paratope.cli.summary_view import print_summary
        from paratope.model.model import Model
        from paratope.model.several import Outputs, models_of
        from paratope.report.formula_summary import summarise
        from paratope.saving.outputs import REPORT, check_outputs

        check_outputs([(self.report, REPORT)], inputs=[self.saved])
        if not isinstance(found := open_saved(self.saved, self.select), Model | Outputs):
            raise InputError(f"{self.saved} holds a system of equations, and not a formula.")
        questions = self.questions(found.domain)
        tables = [model.fitted_rows() for model in models_of(found)] if self.report else None
        print_summary(summarise(found, questions=questions), self.json)
        if self.report:
            from paratope.report.page import write_page

            write_page(self.report, summarise(found, tables, questions=questions))
