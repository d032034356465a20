"""The table: its columns' roles, how it is read, its plots and its rows."""

from functools import partial
from typing import get_args

import numpy as np
from nicegui import ui

from paratope.app.options import READING_LABELS, is_series
from paratope.app.session import Change, Session
from paratope.app.source import Overview
from paratope.app.views.contents import gallery
from paratope.app.views.plot import PLOT_HINT
from paratope.app.views.widgets import (
    box,
    choice,
    field,
    follow,
    heading,
    icon_button,
    live,
    macro,
    message,
    named,
)
from paratope.cli.table_options import lines_in
from paratope.errors import InputError
from paratope.saving.workbench import Role

_ROWS_ON_A_PAGE, _MOST_COLUMNS = 50, 60
_ROLES = {role: role for role in get_args(Role)}
_READING_CHOICES = {
    "decimal": {"": "As the file shows", "point": "Point: 1.5", "comma": "Comma: 1,5"},
    "dates": {
        "": "As the file shows",
        "day": "Day first: 31/12/24",
        "month": "Month first: 12/31/24",
        "year": "Year first: 24/12/31",
    },
}
_READING_HINTS = {
    "header": "0 for none",
    "rows": "such as 12-80",
    "missing": "such as -1, NA",
    "sheet": "of a workbook",
    "encoding": "such as cp1250",
}


def columns(session: Session) -> None:
    """The lists stay while the columns do, so that one keeps the focus as it is used."""
    lists: dict[str, ui.select] = {}

    async def set_role(name: str, role: Role) -> None:
        if session.work.overview.roles.get(name, role) != role:
            await session.set_role(name, role)

    def update() -> None:
        roles = session.work.overview.roles
        if [*roles] != [*lists]:
            lists.clear()
            with grid.clear():
                for name, role in roles.items():
                    ui.label(name).props["title"] = name
                    lists[name] = choice("", _ROLES, role, partial(set_role, name))
                    named(lists[name], f"Role of {name}")
        for name, role in roles.items():
            lists[name].value = role
        hint.visible = not is_series(session.work.settled)

    heading("Columns")
    grid = box("roles")
    hint = ui.label("For differential equations, make a column the time.").classes("remark")
    follow(session, {Change.ROWS}, update)


def data_tab(session: Session) -> None:
    live(session, {Change.ROWS}, _notes)
    with ui.expansion("How the file is read").props(
        "dense switch-toggle-side duration=0"
    ) as details:
        live(session, {Change.FILE}, _reading, "reading")

    def open_if_needed() -> None:
        view = session.work.overview
        if view.error and (
            view.table is None or any(f"--{n}" in view.error for n in ("day", *READING_LABELS))
        ):
            details.open()

    follow(session, {Change.ROWS}, open_if_needed)
    live(session, {Change.ROWS}, _plots)
    _left_out(session)
    _rows(session)


def _notes(session: Session) -> None:
    message(session.work.overview.error)
    for note in session.work.overview.notes:
        message(note, "note")


def _reading(session: Session) -> None:
    async def change(name: str, value: str) -> None:
        reading = session.work.choices.reading.model_copy(update={name: value})
        # Another sheet has other lines.
        await session.choose_rows(reading=reading, **({"excluded": ()} if name == "sheet" else {}))

    for name, label in READING_LABELS.items():
        value, on_change = getattr(session.work.choices.reading, name), partial(change, name)
        if name in _READING_CHOICES:
            choice(label, _READING_CHOICES[name], value, on_change)
        else:
            field(label, value, on_change, _READING_HINTS[name])


def _plots(session: Session) -> None:
    if charts := session.work.overview.charts:
        gallery(session, charts)
        ui.label(PLOT_HINT).classes("remark")


def _left_out(session: Session) -> None:
    async def leave_out(text: str) -> None:
        try:
            wanted = lines_in([text])
        except InputError as error:
            with complaint.clear():
                message(str(error))
        else:
            await session.leave_out({*wanted})

    def update() -> None:
        lines.value = ", ".join(map(str, session.work.choices.excluded))
        lines.visible = session.work.overview.table is not None
        complaint.clear()

    lines = field("Lines to leave out", "", leave_out, "such as 7, 23").classes("narrow spaced")
    complaint = box()
    follow(session, {Change.ROWS}, update)


def _rows(session: Session) -> None:
    first = 0

    def turn(pages: int) -> None:
        nonlocal first
        table, work = session.work.overview.table, session.work
        count = 0 if table is None else len(table.lines)
        last_page = (count - 1) // _ROWS_ON_A_PAGE * _ROWS_ON_A_PAGE
        first = max(min(first + pages * _ROWS_ON_A_PAGE, last_page), 0)
        rows = range(first, min(first + _ROWS_ON_A_PAGE, count))
        cells.content = _page(work.overview, rows, work.choices.excluded)
        if table is None:
            cells.content = macro("lines", work.source.first_lines())
        place.text = f"Rows {rows.start + 1:,} to {rows.stop:,} of {count:,}"
        pager.visible = count > _ROWS_ON_A_PAGE

    with box("pager") as pager:
        icon_button("chevron_left", "Earlier rows", lambda: turn(-1))
        place = ui.label()
        icon_button("chevron_right", "Later rows", lambda: turn(1))
    cells = ui.html(sanitize=False)
    follow(session, {Change.ROWS}, lambda: turn(0))


def _page(view: Overview, rows: range, excluded: tuple[int, ...]) -> str:
    if view.table is None:
        return ""
    table, used = view.table.take(rows), view.used_lines
    is_used = np.ones(len(rows), bool) if used is None else np.isin(table.lines, used)
    reasons = [
        "on request" if line in excluded else "" if is_in else table.unread.get(line, "no value")
        for line, is_in in zip(table.lines.tolist(), is_used, strict=True)
    ]
    cells = zip(*(column.written() for column in table.columns[:_MOST_COLUMNS]), strict=True)
    roles = [*view.roles.items()][:_MOST_COLUMNS]
    return macro("cells", roles, [*zip(table.lines.tolist(), cells, reasons, strict=True)])
