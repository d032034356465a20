"""The result: formulas as they arrive, those to pick from, and the one on show."""

from nicegui import ui

from paratope.app.result import Candidate, FitResult
from paratope.app.session import Change, Session
from paratope.app.typed import editable
from paratope.app.views.contents import show
from paratope.app.views.widgets import box, button, choice, follow, live, markup, message, on_pick
from paratope.model.model import Model


def no_result() -> None:
    text = "Nothing is fitted yet. Search with the large button, or fit a formula of your own."
    ui.label(text).classes("nothing")


def titles(session: Session) -> dict[int, str]:
    results = enumerate(session.work.results)
    return {
        at: f"{at + 1}. {'' if each.choices.formula else 'Found: '}{each.title:.90}"
        for at, each in results
    }


def progress(session: Session) -> None:
    def update() -> None:
        strip.visible = bool(underway := session.underway)
        if underway:
            stage.text, equations.text = underway.stage, "\n".join(underway.equations)
            bar.value, bar.props["indeterminate"] = underway.fraction or 0, not underway.fraction

    with box("progress") as strip:
        bar = ui.linear_progress(show_value=False, size="6px").props("aria-label=Progress")
        stage = ui.label().classes("remark").props("role=status")
        equations = ui.label().classes("source")
    follow(session, {Change.STATUS}, update)


def result_tab(session: Session) -> None:
    live(session, {Change.STATUS}, _notices)
    with box("result"):
        live(session, {Change.ARRIVAL, Change.RESULTS}, _lists, "lists")
        live(session, {Change.ARRIVAL, Change.SELECTION}, _details, "details")


def _notices(session: Session) -> None:
    work = session.work
    message(session.fit_error)
    if session.underway:
        return
    if work.current is None:
        no_result()
    elif work.is_on_other_rows(work.current):
        message("The rows or their roles have changed since this fit. Fit again.", "warning")


def _lists(session: Session) -> None:
    work, result = session.work, session.work.current
    if underway := session.underway:
        arrivals = [*enumerate(underway.arrivals)][::-1]
        rows = [each.candidates()[0]._replace(key=str(at), nats="") for at, each in arrivals]
        shown = next((str(at) for at, each in arrivals if each is underway.shown), None)
        listing = markup("candidates", "The best so far", rows, shown)
        on_pick(listing, "change", lambda at: session.pick_arrival(int(at)))
        return
    if result and len(work.results) > 1:
        at = work.results.index(result)
        choice("Fit on show", titles(session), at, lambda at: session.show(work.results[at]))
    if result and len(rows := result.candidates()) > 1:
        _candidates(session, result, rows)


def _candidates(session: Session, result: FitResult, rows: list[Candidate]) -> None:
    listing = markup("candidates", "Formulas found, the best first", rows, result.selected)
    on_pick(listing, "change", lambda key: session.select(result, key or None))
    text = (
        "The score weighs fit against simplicity. Within 3 of the best, a formula may be as good."
    )
    ui.label(text).classes("remark")


def _details(session: Session) -> None:
    underway = session.underway
    if (result := underway.shown if underway else session.work.current) is None:
        return
    for warning in result.warnings:
        message(warning, "warning")
    if result.was_stopped and not underway:
        message("The search was stopped early. This is the best that it had found.", "note")
    show(session, result.contents)
    if isinstance(model := result.shown, Model) and not (result.choices.formula or underway):
        text = "Edit this formula, or fix its constants"
        button(text, lambda: session.set_formula(*editable(model))).classes("spaced")
