"""A chart that zooms, switches its axes, and tells which row was clicked."""

from typing import Any

import numpy as np
from nicegui import ElementFilter, ui

from paratope.app.session import Change, Session
from paratope.app.views.widgets import box, button, icon_button, named
from paratope.report.chart import Axis, Chart, Curve, Dots
from paratope.report.svg import to_svg

PLOT_HINT = "Drag to zoom. Click a point to leave it out, or to put it back."
_REACH = 12  # pixels from a click to its dot
_FEW = 0.2  # of the values, which a logarithmic axis may hide
_ZOOM = 0.2  # of an axis, at each end


class Plot(ui.element):
    """The library draws it. `page.js` reports clicks, drags and keys, in shares of the axes."""

    def __init__(self, session: Session, chart: Chart, size: tuple[int, int]) -> None:
        super().__init__("div")
        self._session, self._chart, self._size = session, chart, size
        with self.classes("plot"):
            self._picture = ui.html(sanitize=False).props("tabindex=0 role=group")
            named(self._picture, "A plot. The arrow keys move it.")
            has_rows = any(isinstance(e, Dots) and e.lines is not None for e in chart.marks)
            self._picture.props["title"] = PLOT_HINT if has_rows else "Drag to zoom."
            with box("tools"):
                self._logs = {side: self._log_button(side) for side in "xy"}
                icon_button("zoom_in", "Zoom in", lambda: self._zoom(_ZOOM))
                icon_button("zoom_out", "Zoom out", lambda: self._zoom(-_ZOOM / (1 - 2 * _ZOOM)))
                icon_button("crop_free", "Show all", self._reset)
        script = "e => emit(e.detail)"
        self.on("plotclick", lambda event: self._click(*event.args), js_handler=script)
        self.on("plotmove", lambda event: self._move(*event.args), js_handler=script)
        self.on("dblclick", self._reset, args=[])
        self._drawn: tuple[Axis, Axis] | None = None
        self.draw()

    @property
    def _viewed(self) -> Chart:
        return self._session.work.as_viewed(self._chart)

    def draw(self) -> None:
        if ((chart := self._viewed).x, chart.y) != self._drawn:
            self._drawn = chart.x, chart.y
            self._picture.content = to_svg(chart, *self._size)
            for side, each in self._logs.items():
                each.props["aria-pressed"] = str(getattr(chart, side).is_log).lower()

    def _values(self, side: str) -> np.ndarray:
        marks: list[Any] = [each for each in self._chart.marks if isinstance(each, Dots)]
        marks = marks or [each for each in self._chart.marks if isinstance(each, Curve)]
        values = np.concatenate([[], *(getattr(each, side) for each in marks)])
        return values[np.isfinite(values)]

    def _log_button(self, side: str) -> ui.button:
        element = button(f"log {side}", lambda: self._switch(side), "flat dense size=sm")
        values = self._values(side)
        element.visible = bool(values.size and np.mean(values < 0) < _FEW < np.mean(values > 0))
        return element

    def _switch(self, side: str) -> None:
        now, own = getattr(self._viewed, side), getattr(self._chart, side)
        if now.is_log != own.is_log:
            self._set(**{side: None})
        else:
            other = Axis.around if now.is_log else Axis.logarithmic
            self._set(**{side: other(now.title, self._values(side))})

    def _zoom(self, share: float) -> None:
        self._move(share, 1 - share, share, 1 - share)

    def _move(self, left: float, right: float, bottom: float, top: float) -> None:
        self._set(x=self._viewed.x.part(left, right), y=self._viewed.y.part(bottom, top))

    def _reset(self) -> None:
        self._set(x=None, y=None)

    def _set(self, **axes: Axis | None) -> None:
        known = self._session.work.axes
        for side, axis in axes.items():
            known.pop(key := (side, getattr(self._chart, side).title), None)
            known |= {key: axis} if axis else {}
        self._session.tell(Change.AXES)

    async def _click(self, across: float, up: float, width: float, height: float) -> None:
        """Leave the nearest row out, or put it back."""
        chart, near = self._viewed, list[tuple[float, int]]()
        for dots in chart.marks:
            if isinstance(dots, Dots) and dots.lines is not None:
                x, y = chart.x.shares(dots.x) - across, chart.y.shares(dots.y) - up
                apart = np.hypot(x * width, y * height)
                near += zip(apart[apart < _REACH], dots.lines[apart < _REACH].tolist(), strict=True)
        if near and not self._session.underway:
            await self._session.leave_out({*self._session.work.choices.excluded} ^ {min(near)[1]})


def redraw_plots() -> None:
    for plot in ElementFilter(kind=Plot):
        plot.draw()
