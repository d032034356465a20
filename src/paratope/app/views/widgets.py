"""The few kinds of control that the page is made of.

The user's text goes into an element's text, value or one of its `props`. It never goes into the
string that `.props()` parses, and into HTML only through the templates, which escape it.
"""

from collections.abc import Callable, Mapping
from typing import Any

from jinja2 import ChoiceLoader, PackageLoader
from nicegui import ui

from paratope.app.options import in_controls
from paratope.app.session import Change, Session
from paratope.report.page import TEMPLATES

_LOADERS = [PackageLoader(__package__), PackageLoader("paratope.report")]
templates = TEMPLATES.overlay(loader=ChoiceLoader(_LOADERS))
Handler = Callable[..., Any]


def macro(name: str, *arguments: Any) -> str:
    return str(getattr(templates.get_template("parts.html").module, name)(*arguments))


def markup(name: str, *arguments: Any) -> ui.html:
    return ui.html(macro(name, *arguments), sanitize=False)


def box(classes: str = "", tag: str = "div") -> ui.element:
    return ui.element(tag).classes(classes)


def heading(text: str, level: int = 2) -> None:
    markup("heading", text, level)


def live(session: Session, changes: set[Change], build: Handler, classes: str = "") -> ui.element:
    """A box that is built again after each of those changes."""
    container = box(classes)

    def rebuild(change: Change) -> None:
        if change in changes:
            with container.clear():
                build(session)

    with container:
        build(session)
    session.changed.subscribe(rebuild)
    return container


def follow(session: Session, changes: set[Change], update: Callable[[], Any]) -> None:
    """For a control that stays, and is only brought up to date."""
    update()
    session.changed.subscribe(lambda change: update() if change in changes else None)


def message(text: str, style: str = "error") -> None:
    if text:
        role = "alert" if style == "error" else "status"
        ui.label(in_controls(text)).classes(style).props(f"role={role}")


def named(element: Any, name: str) -> Any:
    """For screen readers."""
    element.props["aria-label"] = name
    return element


def button(text: str, on_click: Handler | None, kind: str = "outline") -> ui.button:
    return ui.button(text, on_click=on_click).props(f"no-caps unelevated {kind}")


def icon_button(icon: str, name: str, on_click: Handler) -> ui.button:
    element = named(ui.button(icon=icon, on_click=on_click).props("flat dense size=sm"), name)
    element.props["title"] = name
    return element


def field(label: str, value: str, on_done: Handler | None = None, hint: str = "") -> ui.input:
    """`on_done` gets the text when the user leaves the field or presses Enter."""
    element = ui.input(label or None, value=value, placeholder=hint or None)
    element.props("dense outlined stack-label autocomplete=off spellcheck=false")
    if on_done:
        element.on("change", lambda event: on_done(str(event.args).strip()), args=None)
    return element


def lines_field(label: str, value: str, hint: str = "") -> ui.textarea:
    element = ui.textarea(label, value=value, placeholder=hint or None)
    return element.props("dense outlined stack-label autogrow spellcheck=false")


def choice(label: str, options: Mapping[Any, str], value: Any, on_change: Handler) -> ui.select:
    element = ui.select(
        dict(options),
        label=label or None,
        value=value if value in options else None,
        on_change=lambda event: on_change(event.value),
    )
    return element.props("dense outlined options-dense stack-label transition-duration=0")


def on_pick(element: ui.element, event: str, handler: Callable[[str], Any]) -> None:
    """For HTML that holds controls, each with its `value`."""
    script = "e => { const c = e.target.closest('[value]'); if (c) emit(c.value); }"
    element.on(event, lambda event: handler(str(event.args)), js_handler=script)
