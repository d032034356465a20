"""A summary's contents on the page: the report's own HTML, with plots that respond."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

from paratope.app.options import in_controls
from paratope.app.result import charts_in
from paratope.app.session import Session
from paratope.app.views.plot import Plot
from paratope.app.views.widgets import box, choice, heading, markup
from paratope.report.chart import Chart
from paratope.report.summary import Content, Gallery, Panes, Picker, Section, Sentence

_WIDE, _LOW, _STRIP, _HALF = (2100, 900), (2100, 720), (2100, 560), (1040, 760)


def show(session: Session, contents: Sequence[Content]) -> None:
    picker = next((each for each in contents if isinstance(each, Picker)), None)
    parts = (each for each in contents if each is not picker)
    for has_charts, run in groupby(parts, lambda each: any(charts_in([each]))):
        if not has_charts:
            markup("summary", [*map(_in_controls, run)])
            continue
        for part in run:
            match part:
                case Section(title, inner):
                    with box(tag="section"):
                        heading(title, 3)
                        show(session, inner)
                case Panes():
                    _panes(session, part, picker)
                case Gallery(charts):
                    gallery(session, charts)


def _in_controls(part: Content) -> Content:
    if isinstance(part, Section):
        return replace(part, contents=[*map(_in_controls, part.contents)])
    if isinstance(part, Sentence) and part.style in ("error", "warning", "alert"):
        return replace(part, text=in_controls(part.text))
    return part


def _panes(session: Session, panes: Panes, picker: Picker | None) -> None:
    def pick(at: int) -> None:
        with pane.clear():
            show(session, panes.panes[at])

    if picker and len(picker.labels) > 1:
        choice(picker.name, dict(enumerate(picker.labels)), panes.first, pick).classes("narrow")
    pane = box()
    pick(panes.first)


def gallery(session: Session, charts: Sequence[Chart]) -> None:
    """A lone chart is wide, and so are two along one axis, such as a curve and its residuals."""
    if len(charts) == 2 and charts[0].x.title == charts[1].x.title:
        upper, lower = charts
        has_own_curve = any(each.label for each in lower.marks)
        _plots(session, [upper], _LOW if has_own_curve else _WIDE)
        _plots(session, [replace(lower, x=upper.x)], _LOW if has_own_curve else _STRIP)
    else:
        _plots(session, charts, _WIDE if len(charts) == 1 else _HALF)


def _plots(session: Session, charts: Sequence[Chart], size: tuple[int, int]) -> None:
    markup("key", charts)
    with box("plots"):
        for chart in charts:
            Plot(session, chart, size).classes("" if size is _HALF else "wide")
