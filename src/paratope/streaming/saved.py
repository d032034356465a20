"""A stream as the content of its file, and back, so that it goes on exactly."""

from array import array
from dataclasses import asdict
from typing import Any, get_args

import numpy as np

from paratope.engine.antibody import MAX_GENES
from paratope.formula.expression import Expression, constants, size
from paratope.formula.flat import from_plain, to_plain
from paratope.formula.formula import Formula
from paratope.saving import stream as schema
from paratope.saving.fields import Nodes
from paratope.saving.files import FilePath
from paratope.streaming.archive import Archive
from paratope.streaming.backup import Backup
from paratope.streaming.events import Event, Kind
from paratope.streaming.forecast import Backtest, Forecast
from paratope.streaming.forgetting import LEADER, SPANS, STATISTICS
from paratope.streaming.history import INPUTS, MAX_ROWS, History, as_delay
from paratope.streaming.intervals import KEPT, RecentErrors
from paratope.streaming.lags import Lag
from paratope.streaming.law import EarlierLaw, Law
from paratope.streaming.plane import Plane
from paratope.streaming.searches import DEFAULTS, Searches, changed
from paratope.streaming.source import Source
from paratope.streaming.state import Identification, Regime
from paratope.streaming.stream import Stream
from paratope.streaming.support import Support
from paratope.streaming.timeline import STRETCHES, Timeline
from paratope.streaming.window import WINDOW, Window


def save(stream: Stream, path: FilePath) -> None:
    schema.STREAM_FILE.save(path, to_saved(stream))


def load_stream(path: FilePath) -> Stream:
    return schema.STREAM_FILE.load(path, from_saved)


def to_saved(stream: Stream) -> schema.SavedStream:
    searches, window, history = stream.searches, stream.window, stream.history
    places = window.places(0)
    return schema.SavedStream(
        names=stream.names,
        rows=stream.rows,
        gaps=stream.gaps,
        law=_saved_law(stream.law) if stream.law else None,
        earlier_laws=[
            schema.SavedEarlierLaw(nodes=to_plain(law.expression), noise=law.noise)
            for law in stream.archive.laws
        ],
        events=[_saved_event(event, stream.names) for event in stream.events],
        searches=schema.SavedSearches(
            effort=searches.settings.effort,
            operators=searches.settings.operators,
            max_size=searches.settings.max_size,
            seed=searches.seed,
            count=searches.count,
            paid_until=searches.paid_until,
        ),
        least_noise=stream.least_noise,
        fits_poorly=stream.fits_poorly,
        threshold=stream.threshold,
        outlier_run=stream.outlier_run,
        provisional=to_plain(stream.provisional) if stream.provisional else None,
        regime=schema.SavedRegime(**asdict(stream.regime)),
        identification=schema.SavedIdentification(**asdict(stream.identification))
        if stream.identification
        else None,
        review_at=stream.review_at,
        source=_saved_source(stream.source) if stream.source else None,
        timeline=schema.SavedTimeline(**asdict(stream.timeline)),
        autocorrelation=stream.autocorrelation,
        exercised=stream.exercised,
        forecast=_saved_forecast(stream.forecast),
        delay=stream.delay,
        lags=[schema.SavedLag(column=column, **asdict(lag)) for column, lag in stream.lags.items()],
        spare_lags=sorted(stream.spare_lags),
        history=schema.SavedRowHistory(
            table=history.table[: history.count], room=len(history.table) - history.count
        ),
        backup=schema.SavedBackup(**asdict(stream.backup)) if stream.backup else None,
        window=schema.SavedWindow(
            inputs=window.inputs[places],
            target=window.target[places],
            numbers=window.numbers[places],
            count=window.count,
        ),
    )


def _saved_law(law: Law) -> schema.SavedLaw:
    return schema.SavedLaw(
        nodes=to_plain(law.first),
        constants=law.constants,
        moments=law.moments,
        typical=law.typical,
        scores=law.scores,
        serial=law.serial,
        outstanding=law.outstanding,
        is_frozen=law.is_frozen,
        baseline=law.baseline,
        statistics=law.statistics,
    )


def _saved_forecast(forecast: Forecast) -> schema.SavedForecast:
    backtest = None
    if test := forecast.backtest:
        nodes, plane = to_plain(test.expression), _saved_plane(test.plane)
        backtest = schema.SavedBacktest(
            start=test.start, nodes=nodes, noise=test.noise, plane=plane
        )
    return schema.SavedForecast(
        plane=_saved_plane(forecast.plane),
        support=schema.SavedSupport(**asdict(forecast.support)) if forecast.support else None,
        backtest=backtest,
        products=forecast.products,
        squares=forecast.squares,
        last_inputs=forecast.last_inputs,
        steps=forecast.steps,
        waited=forecast.waited,
        usual_wait=forecast.usual_wait,
        next_errors=schema.SavedRecentErrors(**asdict(forecast.next_errors)),
        later_errors=schema.SavedRecentErrors(**asdict(forecast.later_errors)),
    )


def _saved_plane(plane: Plane | None) -> schema.SavedPlane | None:
    return schema.SavedPlane(**asdict(plane)) if plane else None


def _saved_source(source: Source) -> schema.SavedSource:
    return schema.SavedSource(
        target_name=source.target_name,
        origins=source.origins,
        scales_percent=source.scales_percent,
        head=list(source.head),
        row_keys=np.array(source.row_keys, np.int64),
        rows=source.rows,
        opening=source.opening,
    )


def _saved_event(event: Event, names: list[str]) -> schema.SavedEvent:
    return schema.SavedEvent(
        row=event.row,
        kind=event.kind,
        since=event.since,
        before=to_plain(event.before.expression) if event.before else None,
        after=to_plain(event.after.expression),
        form=to_plain(event.form),
        width=len(event.after.names),
        names={at: name for at, name in enumerate(event.after.names) if name != names[at]},
    )


def from_saved(saved: schema.SavedStream) -> Stream:
    """The kernels check no bounds, so every shape and index is checked here."""
    width, searches, timeline = len(saved.names), saved.searches, saved.timeline
    settings = changed(
        DEFAULTS, effort=searches.effort, operators=searches.operators, max_size=searches.max_size
    )
    laws = [EarlierLaw(_expression(law.nodes, width), law.noise) for law in saved.earlier_laws]
    events: list[Event] = []
    for event in saved.events:
        names = (event.names.get(at, name) for at, name in enumerate(saved.names[: event.width]))
        events.append(_event(event, tuple(names), events))
    stream = Stream(
        searches=Searches(settings, searches.seed, searches.count, searches.paid_until),
        names=saved.names,
        delay=(delay := as_delay(saved.delay)),
        lags={lag.column: _lag(lag, width, delay) for lag in saved.lags},
        spare_lags=set(saved.spare_lags),
        history=_history(saved.history, width, saved.rows),
        backup=_backup(saved.backup, width) if saved.backup else None,
        rows=saved.rows,
        gaps=saved.gaps,
        window=_window(saved.window, width),
        law=_law(saved.law, width) if saved.law else None,
        least_noise=saved.least_noise,
        fits_poorly=saved.fits_poorly,
        threshold=saved.threshold,
        outlier_run=saved.outlier_run,
        provisional=_expression(saved.provisional, width) if saved.provisional else None,
        archive=Archive(laws),
        regime=Regime(**dict(saved.regime)),
        identification=_identification(saved.identification) if saved.identification else None,
        review_at=saved.review_at,
        events=events,
        autocorrelation=saved.autocorrelation,
        exercised=saved.exercised,
        forecast=_forecast(saved.forecast, width) if saved.forecast else Forecast(),
        timeline=Timeline(
            timeline.length,
            _shaped(timeline.squares, STRETCHES),
            _shaped(timeline.counts, STRETCHES),
        ),
        source=_source(saved.source) if saved.source else None,
    )
    if stream.law and (forecast := stream.forecast).plane and not forecast.support:  # version 2
        forecast.adopt(forecast.plane, stream.law, stream.window, stream.regime.start)
    return stream


def _window(saved: schema.SavedWindow, width: int) -> Window:
    window, held = Window(count=saved.count), min(saved.count, WINDOW)
    window.widen(width)
    places = window.places(0)
    window.inputs[places] = _shaped(saved.inputs, held, width)
    window.target[places], window.numbers[places] = _shaped(saved.target, held), saved.numbers
    return window


def _lag(saved: schema.SavedLag, width: int, delay: int) -> Lag:
    is_ahead = saved.source is None and saved.rows <= delay
    if is_ahead or max(saved.column, saved.source or 0) >= width:
        raise ValueError("a lag is out of range")
    return Lag(saved.source, saved.rows, saved.time_constant)


def _history(saved: schema.SavedRowHistory | None, width: int, last: int) -> History:
    """Before version 3 there was none, and so it begins with the next row."""
    if saved is None:
        return History(np.empty((0, INPUTS + width)), 0, last)
    if saved.room > MAX_ROWS:
        raise ValueError("a count is out of range")
    table = _shaped(saved.table, len(saved.table), INPUTS + width)
    return History(
        np.pad(table, ((0, saved.room), (0, 0)), constant_values=np.nan), len(table), last
    )


def _backup(saved: schema.SavedBackup, width: int) -> Backup:
    if max(saved.sources) >= width:
        raise ValueError("a column is out of range")
    plane, support = Plane(**dict(saved.plane)), Support(**dict(saved.support))
    return Backup(
        saved.sources, plane, support, saved.bounds, saved.share, _plane(saved.newest), saved.gain
    )


def _law(saved: schema.SavedLaw, width: int) -> Law:
    first = _expression(saved.nodes, width)
    count, fits = len(constants(first)), len(SPANS)
    if _shaped(saved.statistics, STATISTICS)[LEADER] not in range(fits):
        raise ValueError("a count is out of range")
    return Law(
        first=first,
        constants=_shaped(saved.constants, fits, 2, count),
        moments=_shaped(saved.moments, fits, 3, count, count),
        typical=_shaped(saved.typical, count, count),
        scores=_shaped(saved.scores, fits),
        serial=_shaped(saved.serial, fits, 3),
        outstanding=_shaped(saved.outstanding, len(saved.outstanding), fits, 1, count + 1),
        is_frozen=saved.is_frozen,
        baseline=_shaped(saved.baseline, count),
        statistics=saved.statistics,
    )


def _forecast(saved: schema.SavedForecast, width: int) -> Forecast:
    backtest = None
    if test := saved.backtest:
        backtest = Backtest(
            test.start, from_plain(test.nodes, width), test.noise, _plane(test.plane)
        )
    return Forecast(
        plane=_plane(saved.plane),
        support=Support(**dict(saved.support)) if saved.support else None,
        backtest=backtest,
        products=saved.products,
        squares=saved.squares,
        last_inputs=saved.last_inputs,
        steps=saved.steps,
        waited=saved.waited,
        usual_wait=saved.usual_wait,
        next_errors=RecentErrors(_shaped(saved.next_errors.ring, KEPT, 2), saved.next_errors.count),
        later_errors=RecentErrors(
            _shaped(saved.later_errors.ring, KEPT, 2), saved.later_errors.count
        ),
    )


def _plane(saved: schema.SavedPlane | None) -> Plane | None:
    return Plane(saved.level, saved.centre, saved.slopes) if saved else None


def _source(saved: schema.SavedSource) -> Source:
    fields: dict[str, Any] = dict(saved) | {"row_keys": array("q", saved.row_keys.tolist())}
    return Source(**fields)


def _identification(saved: schema.SavedIdentification) -> Identification:
    interrupted = Regime(**dict(saved.interrupted))
    return Identification(
        interrupted, saved.adopted_at, saved.has_stood, saved.unifying_searches, saved.bounds
    )


def _event(saved: schema.SavedEvent, names: tuple[str, ...], earlier: list[Event]) -> Event:
    kind: Any = saved.kind
    if kind not in get_args(Kind):
        raise ValueError(f"there is no event {kind!r:.40}")
    after, form = from_plain(saved.after, len(names)), from_plain(saved.form, len(names))
    old_names = earlier[-1].after.names if earlier else names
    before = Formula(from_plain(saved.before, len(old_names)), old_names) if saved.before else None
    return Event(saved.row, kind, before, Formula(after, names), saved.since, form)


def _expression(nodes: Nodes, width: int) -> Expression:
    if size(expression := from_plain(nodes, width)) > MAX_GENES:
        raise ValueError("a formula is too long")
    return expression


def _shaped(values: np.ndarray, *shape: int) -> np.ndarray:
    if values.shape != shape or values.dtype != float:
        raise ValueError("an array has the wrong shape")
    return values
