"""The forms that ask something of the result on show."""

from collections.abc import Callable
from functools import partial
from typing import Any

from nicegui import ui

from paratope.app import questions as kinds
from paratope.app.result import FitResult
from paratope.app.session import Change, Session
from paratope.app.views.contents import show
from paratope.app.views.results import no_result, titles
from paratope.app.views.widgets import (
    box,
    button,
    choice,
    field,
    follow,
    heading,
    lines_field,
    live,
)
from paratope.dynamics.system import System
from paratope.formula.names import as_typed_name
from paratope.model.domain import Domain
from paratope.model.model import Model
from paratope.model.several import models_of
from paratope.report.notation import within
from paratope.report.summary import Section

_OF_THE_CURVE = {
    "Halfway point": "halfway",
    "Area": "area",
    "Peak": "peak",
    "Place of the peak": "peak_at",
    "Steepest slope": "steepest",
}


class QuestionsTab:
    """A new answer leaves the forms as they are."""

    def __init__(self, session: Session) -> None:
        self._session, self._answers = session, dict[str, ui.element]()
        live(session, {Change.SELECTION}, lambda _: self._build(), "questions")
        follow(session, {Change.ANSWER}, self._show_answers)

    def _build(self) -> None:
        self._answers.clear()
        if (result := self._session.work.current) is None:
            no_result()
        elif isinstance(shown := result.shown, System):
            self._simulation(result, shown)
        else:
            self._of_formula(result, models_of(shown))

    def _show_answers(self) -> None:
        result = self._session.work.current
        for kind, place in self._answers.items():
            with place.clear():
                for part in result.answers.get(kind, ()) if result else ():
                    if isinstance(part, Section) and kind != kinds.CHECKS:
                        show(self._session, part.contents)  # The form has its heading.
                    else:
                        show(self._session, [part])

    def _place_for(self, kind: str) -> None:
        self._answers[kind] = box("answer").props("aria-live=polite")

    def _of_formula(self, result: FitResult, models: tuple[Model, ...]) -> None:
        domain, ask = models[0].domain, partial(self._session.ask, result)
        used = [domain.names[at] for at in sorted({at for m in models for at in m.formula.columns})]
        quantities = [name for name in used if name not in domain.categories]
        point, at = dict(result.asked.point), dict(result.asked.at)
        ui.label(f"On show: {result.title:.200}").classes("remark subject")

        heading("Predict", 3)
        with box("form"):
            predict = partial(ask, kinds.PREDICT, point=point)
            _inputs(domain, used, point, predict)
            button("Predict", predict)
        self._place_for(kinds.PREDICT)

        if len(used) > 1 and quantities:
            heading("Other inputs", 3)
            ui.label("Where they stand, for an unknown or a quantity of the curve.").classes(
                "remark"
            )
            with box("form"):
                _inputs(domain, [n for n in used if [n] != quantities], at, None)
        if quantities:
            self._unknowns(result, quantities, partial(ask, kinds.INVERT, at=at))
        self._quantities(result, models[0], quantities, partial(ask, kinds.DERIVE, at=at))
        self._comparisons(result, bool(domain.categories) and len(models) == 1)

        heading("Check the fit", 3)
        button("Give the checks, and the constants’ intervals", partial(ask, kinds.CHECKS))
        self._place_for(kinds.CHECKS)

    def _unknowns(self, result: FitResult, quantities: list[str], ask: Callable[..., Any]) -> None:
        heading("Read an unknown back", 3)
        with box("form"):
            label, hint = "Readings", "An unknown on each line, with its replicates"
            readings = lines_field(label, result.asked.readings, hint).classes("long")
            first, names = result.asked.solve_for or quantities[0], {n: n for n in quantities}
            wanted = choice("Find", names, first, lambda _: None)
            wanted.visible = len(quantities) > 1

            def read_back() -> Any:
                solve_for = wanted.value if len(quantities) > 1 else ""
                return ask(readings=readings.value.strip(), solve_for=solve_for or "")

            button("Read back", read_back)
        self._place_for(kinds.INVERT)

    def _quantities(
        self, result: FitResult, model: Model, quantities: list[str], ask: Callable[..., Any]
    ) -> None:
        def derive(text: str = "") -> Any:
            lines = dict.fromkeys(filter(None, [*typed.value.splitlines(), text]))
            typed.value = "\n".join(lines)
            return ask(quantities=typed.value)

        heading("Work out a quantity", 3)
        with box("form"):
            example = next(iter(model.chosen_fit.template.parameters), "k")
            hint = f"A formula of the constants on each line, such as 1/{example}"
            typed = lines_field("Quantities", result.asked.quantities, hint).classes("long")
            button("Work out", lambda: derive())
        with box("form"):
            for name in quantities[:1]:
                along = as_typed_name(name, model.domain.names)
                for label, function in _OF_THE_CURVE.items():
                    button(label, partial(derive, f"{function}({along})"), "flat dense")
        self._place_for(kinds.DERIVE)

    def _comparisons(self, result: FitResult, has_groups: bool) -> None:
        session, results = self._session, self._session.work.results
        others = {at: title for at, title in titles(session).items() if results[at] is not result}
        heading("Compare", 3)
        with box("form"):
            if others:
                other = choice("With the fit", others, max(others), lambda _: None).classes("long")
                button("Compare", lambda: session.compare(result, results[other.value]))
            else:
                ui.label("Fit another formula to these rows, to compare the two.").classes("remark")
        self._place_for(kinds.COMPARE)
        if has_groups:
            button("Test whether the groups differ", partial(session.ask, result, kinds.GROUPS))
            self._place_for(kinds.GROUPS)

    def _simulation(self, result: FitResult, system: System) -> None:
        names, count = system.names, len(system.states)
        usual = [*system.values[0, :count], *system.record.means[count:]]
        point = {
            n: f"{value:.4g}"
            for n, value in zip([*names.states, *names.inputs], usual, strict=True)
        }
        point |= result.asked.point
        last = f"{system.trace.series.times.max():g}" if system.trace else ""

        def simulate() -> Any:
            return self._session.ask(result, kinds.SIMULATE, point=point, until=until.value or " ")

        heading("Simulate", 3)
        with box("form"):
            for name in point:
                label = f"{name} at the start" if name in names.states else f"{name}, held at"
                _text_into(point, name, label, "", simulate)
            until = field(f"Until {names.time}", result.asked.until.strip() or last)
            until.on("keydown.enter", simulate, args=[])
            button("Simulate", simulate)
        self._place_for(kinds.SIMULATE)


def _inputs(
    domain: Domain, names: list[str], values: dict[str, str], on_enter: Callable[[], Any] | None
) -> None:
    for name in names:
        if category := domain.categories.get(name):
            levels = {str(level): str(level) for level in category.levels}
            options = levels if on_enter else {"": "Each", **levels}
            choice(name, options, values.get(name, ""), partial(values.__setitem__, name))
        else:
            low, high = domain.ranges[domain.names.index(name)]
            hint = f"{within(low, low, high)} to {within(high, low, high)}"
            _text_into(
                values, name, name, "a date or a time" if name in domain.origins else hint, on_enter
            )


def _text_into(
    values: dict[str, str], name: str, label: str, hint: str, on_enter: Callable[[], Any] | None
) -> None:
    each = field(label, values.get(name, ""), hint=hint)
    each.on_value_change(lambda event: values.update({name: event.value}))
    if on_enter:
        each.on("keydown.enter", on_enter, args=[])
