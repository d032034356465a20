"""The buttons that fit, and what the user knows: a formula, its constants and the noise."""

from functools import partial

from nicegui import ui

from paratope.app.options import is_series
from paratope.app.session import Change, Session
from paratope.app.views.laws import law_dialog
from paratope.app.views.widgets import (
    box,
    button,
    choice,
    field,
    follow,
    heading,
    lines_field,
    live,
    markup,
    message,
    named,
)
from paratope.saving.workbench import ConstantChoices

_LOSSES = {
    "": "The usual",
    "auto": "Learn it from the rows",
    "squared": "The same on every row",
    "relative": "A share of the value",
    "huber": "With outliers",
    "poisson": "That of counts",
}
_EFFORTS = {0.1: "Quick", 1.0: "Usual: seconds", 6.0: "Thorough: a minute", 60.0: "Ten minutes"}
_LIMITS = {"fixed": "fix at", "low": "least", "high": "most", "start": "start"}


def search_panel(session: Session) -> None:
    async def search_or_stop() -> None:
        await session.search() if session.underway is None else session.stop()

    def update() -> None:
        wanted = "Find equations" if is_series(session.work.settled) else "Find a law"
        start.text = "Stop, and keep the best" if session.underway else wanted
        start.enabled = bool(session.underway) or not session.work.overview.error

    start = button("", search_or_stop, "size=lg").classes("main")
    follow(session, {Change.STATUS}, update)


def formula_panel(session: Session) -> None:
    async def typed(text: str | None) -> None:
        if (text or "") != session.work.choices.formula:
            await session.type_formula(text or "")

    def update() -> None:
        series, is_idle = is_series(session.work.settled), session.underway is None
        formula.label = "Your equations" if series else "Your formula"
        formula.props["placeholder"] = "such as x' = -k*x" if series else "such as a*exp(-k*x) + c"
        laws.visible, laws.enabled = not series, is_idle
        fit.enabled = bool(session.work.preview.text) and not session.work.preview.error

    heading("Or say what you know")
    laws = button("Pick a law by its picture", law_dialog(session).open)
    formula = lines_field("", "").classes("typed").on_value_change(lambda e: typed(e.value))
    formula.on("keydown.enter.exact.prevent", session.fit_typed, args=[])
    live(session, {Change.PREVIEW}, _preview)
    _constants(session)
    fit = button("Fit", session.fit_typed, "")
    follow(session, {Change.FORMULA}, lambda: formula.set_value(session.work.choices.formula))
    follow(session, {Change.STATUS, Change.PREVIEW}, update)
    with ui.expansion("Noise and effort").props("dense switch-toggle-side duration=0"):
        live(session, {Change.FILE}, _settings, "stack")


def _preview(session: Session) -> None:
    preview = session.work.preview
    if preview.span:
        start, end = preview.span
        markup("faulty", preview.text[:start], preview.text[start:end], preview.text[end:])
    message(preview.error)
    if preview.equation:
        markup("summary", [preview.equation]).classes("preview")


def _constants(session: Session) -> None:
    """They stay while the formula is half typed, and are built again only if they change."""
    built: object = None

    def update(change: Change) -> None:
        nonlocal built
        preview, series = session.work.preview, is_series(session.work.settled)
        wanted = preview.constants, preview.group, series
        if change is Change.FORMULA or (
            change is Change.PREVIEW and wanted != built and not preview.error
        ):
            built = wanted
            with rows.clear():
                for name, meaning in preview.constants.items():
                    _constant(session, name, meaning, preview.group, series)

    rows = box("stack constant-choices")
    update(Change.FORMULA)
    session.changed.subscribe(update)


def _constant(session: Session, name: str, meaning: str, group: str | None, series: bool) -> None:
    own = session.work.choices.constants.get(name, ConstantChoices())
    choose = partial(session.choose_constant, name)
    with box("constant"):
        with box("bar"):
            ui.label(name).classes("name")
            ui.label(meaning).classes("remark").props["title"] = meaning
            if group:
                shared = ui.checkbox("shared", value=own.is_shared).props("dense size=xs")
                shared.on_value_change(lambda event: choose(is_shared=event.value))
                named(shared, f"Share {name} between the groups")
        with box("limits"):
            for key, hint in [*_LIMITS.items()][series:]:
                each = named(field("", getattr(own, key), hint=hint), f"{name}: {hint}")
                each.on_value_change(lambda event, key=key: choose(**{key: event.value.strip()}))
                each.on("keydown.enter", session.fit_typed, args=[])


def _settings(session: Session) -> None:
    choices = session.work.choices
    choice("Noise", _LOSSES, choices.loss, lambda loss: session.choose(loss=loss))
    choice("Effort of a search", _EFFORTS, choices.effort, lambda own: session.choose(effort=own))
