"""The catalogue by its pictures."""

from itertools import groupby

import numpy as np
from nicegui import ui

from paratope.app.law_pictures import outline_of
from paratope.app.options import with_role
from paratope.app.session import Session
from paratope.app.views.widgets import box, field, heading, icon_button, macro, on_pick
from paratope.formula.named_law import NamedLaw
from paratope.formula.names import as_typed_name
from paratope.laws.catalogue import catalogue
from paratope.report.law_list import laws_with


def law_dialog(session: Session) -> ui.dialog:
    async def pick(name: str) -> None:
        dialog.close()
        law, inputs = catalogue()[name], _inputs(session)
        await session.set_formula(f"{name}({', '.join(inputs[: len(law.inputs)])})", {})
        await session.fit_typed()

    async def update() -> None:
        words, width = (search.value or "").split(), len(_inputs(session))
        laws = [law for law in laws_with(words) if len(law.inputs) <= max(width, 1)]
        html = await session.worker.run(lambda: _cards(laws))
        if words == (search.value or "").split():
            cards.content = html

    with ui.dialog().props("transition-duration=0") as dialog, box("catalogue"):
        with box("bar"):
            heading("Pick a law")
            search = field("Look for", "", hint="such as growth, peak or enzyme").props("autofocus")
            icon_button("close", "Close", dialog.close)
        cards = ui.html(sanitize=False).classes("laws")
    search.on_value_change(update)
    dialog.on_value_change(lambda event: update() if event.value else None)
    on_pick(cards, "click", pick)
    return dialog


def _inputs(session: Session) -> list[str]:
    choices = session.work.settled
    return [as_typed_name(name, [*choices.roles]) for name in with_role(choices, "input")]


def _cards(laws: list[NamedLaw]) -> str:
    def points(law: NamedLaw) -> str:
        heights = outline_of(law)
        pairs = zip(np.linspace(4, 116, len(heights)), 56 - 52 * heights, strict=True)
        return " ".join(f"{x:.1f},{y:.1f}" for x, y in pairs)

    by_subject = groupby(laws, lambda law: law.subject)
    return macro("laws", [(name, [(law, points(law)) for law in own]) for name, own in by_subject])
