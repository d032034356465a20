"""The page as a whole: the bar on top, the first screen, and the workbench."""

from functools import partial
from pathlib import Path

from nicegui import ui

from paratope.app import saved
from paratope.app.downloads import Download
from paratope.app.examples import EXAMPLES
from paratope.app.session import Change, Session
from paratope.app.views.data import columns, data_tab
from paratope.app.views.exports import download, exports_tab
from paratope.app.views.formula import formula_panel, search_panel
from paratope.app.views.plot import redraw_plots
from paratope.app.views.questions import QuestionsTab
from paratope.app.views.results import progress, result_tab
from paratope.app.views.widgets import (
    box,
    button,
    choice,
    follow,
    heading,
    live,
    markup,
    message,
    named,
    on_pick,
    templates,
)

_TABS = {"Data": data_tab, "Result": result_tab, "Ask": QuestionsTab, "Take away": exports_tab}


def build_page(session: Session) -> None:
    ui.colors(primary="#0b62b0")
    ui.add_head_html(templates.get_template("head.html").render())
    with box("paratope page"):
        live(session, {Change.FILE}, _top_bar, "top")
        live(session, {Change.STATUS}, lambda _: message(session.file_error), "file-error")
        with box("welcome") as welcome:
            _welcome(session)
        with box("bench") as bench:
            with box("side", "aside") as side:
                columns(session)
                search_panel(session)
                formula_panel(session)
            with box("view"):
                _tabs(session)

    def update() -> None:
        welcome.visible, bench.visible = not session.works, bool(session.works)
        side.visible = session.work.overview.table is not None

    follow(session, {Change.ROWS}, update)
    follow(session, {Change.AXES}, redraw_plots)


def _open_button(text: str, kind: str) -> None:
    button(text, None, kind).on("click", js_handler="() => paratope.chooseFile()")


def _top_bar(session: Session) -> None:
    heading("Paratope", 1)
    if not (works := session.works):
        return
    work = session.work
    if len(works) > 1:
        names = {at: Path(each.source.name).name for at, each in enumerate(works)}
        files = choice("", names, works.index(work), lambda at: session.switch_to(works[at]))
        named(files, "The file on show").classes("file")
    else:
        ui.label(Path(work.source.name).name).classes("file")
    _open_button("Open a file", "flat")
    with button("Examples", None, "flat"), ui.menu():
        for each in EXAMPLES:
            ui.menu_item(each.title, partial(session.open_example, each))
    name = f"{Path(work.source.name).stem}-work.json"
    wanted = Download("Save work", name, partial(saved.to_bytes, work))
    button(wanted.label, partial(download, session, wanted), "flat")


def _welcome(session: Session) -> None:
    with box("drop"):
        heading("Drop a table here")
        ui.label("CSV, text, Excel or Parquet, or work that you saved here.")
        _open_button("Open a file", "size=lg")
        ui.label("Or copy cells in a spreadsheet, with their names, and paste them here: Ctrl+V.")
    heading("Or try an example")
    cards = markup("examples", EXAMPLES)
    on_pick(cards, "click", lambda at: session.open_example(EXAMPLES[int(at)]))
    ui.label("Your data stays on this computer.").classes("remark")


def _tabs(session: Session) -> None:
    with ui.tabs(on_change=lambda event: setattr(session, "tab", event.value)) as tabs:
        for name in _TABS:
            ui.tab(name)
    tabs.props("no-caps dense align=left active-color=primary")
    progress(session)
    panels = {}
    for name, build in _TABS.items():
        with named(box("panel").props("role=tabpanel"), name) as panels[name]:
            build(session)

    def update() -> None:
        tabs.value = session.tab
        for name, panel in panels.items():
            panel.visible = name == session.tab

    follow(session, {Change.STATUS}, update)
    tabs.on_value_change(update)
