"""Taking the result away: as files, as source text, and as the way to get it again."""

from functools import partial
from pathlib import Path

from nicegui import ui

from paratope.app.downloads import Download, downloads_of, exported, languages_of
from paratope.app.recipes import command_for, python_for
from paratope.app.result import FitResult
from paratope.app.session import Change, Session
from paratope.app.views.results import no_result
from paratope.app.views.widgets import box, button, choice, heading, live, message, named
from paratope.errors import InputError


async def download(session: Session, wanted: Download) -> None:
    try:
        ui.download.content(await session.worker.run(wanted.make), wanted.name)
    except InputError as error:
        session.refuse_file(str(error))


def exports_tab(session: Session) -> None:
    live(session, {Change.ANSWER}, _build, "exports")


def _build(session: Session) -> None:
    if (result := (work := session.work).current) is None:
        no_result()
        return
    file = work.source.name
    ui.label(f"On show: {result.title:.200}").classes("remark subject")
    heading("Files", 3)
    with box("form"):
        data = Download("The data", Path(file).name, lambda: work.source.data)
        for each in [*downloads_of(work, result), data]:
            button(each.label, partial(download, session, each)).props("icon=download")
    _source(session, result)
    heading("The same result, without this page", 3)
    if result.was_stopped:
        text = "This search was stopped early. These search to the end, and may find a better one."
        message(text, "warning")
    _code("the command", command_for(result, file))
    _code("the Python", python_for(result, file))


def _source(session: Session, result: FitResult) -> None:
    async def show(language: str) -> None:
        try:
            text, notes = await session.worker.run(partial(exported, result, language))
        except InputError as error:
            text, notes = "", [str(error)]
        with place.clear():
            if text:
                _code("the formula", text)
            for note in notes:
                message(note, "remark" if text else "error")

    heading("The formula for another program", 3)
    choice("Program", languages_of(result), None, show).classes("narrow")
    place = box()


def _code(what: str, text: str) -> None:
    with box("code"):
        named(ui.label(text).classes("source").props("role=code"), what)
        button(f"Copy {what}", None, "flat dense size=sm").on(
            "click", js_handler="e => paratope.copy(e)"
        )
