"""All that a stream knows, as plain data, and the steps that identifications and reviews share."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from paratope.formula.expression import Constant, Expression, columns, evaluate
from paratope.formula.formula import Formula
from paratope.streaming.archive import Archive
from paratope.streaming.backup import Backup
from paratope.streaming.contest import FAR_BETTER, Contender, Replay, best_of
from paratope.streaming.events import Event, Kind
from paratope.streaming.forecast import Forecast
from paratope.streaming.forms import form_of, with_free_exponents
from paratope.streaming.history import History
from paratope.streaming.lag_selection import Candidates
from paratope.streaming.lags import Lag
from paratope.streaming.law import Law
from paratope.streaming.rows import HELD, Rows, rest_at_setpoints, spreads
from paratope.streaming.searches import FEWEST_ROWS, Searches
from paratope.streaming.source import Source
from paratope.streaming.timeline import Timeline
from paratope.streaming.window import WINDOW, Window

MAX_EVENTS = 1000
REVIEW_ROWS = 128  # rows between looks at a settled law
ALARM = 20.0  # nats: four wild rows
MAX_HORIZON = 64  # readings
_INDEPENDENT = 64  # errors that a search needs
_SAMPLE = 64  # rows that show how the inputs have varied


@dataclass
class Regime:
    """The time since the process last changed."""

    start: int = 0
    search_at: int = FEWEST_ROWS
    lags_at: int = 0  # when a review next looks for lags
    failures: int = 0  # searches in a row that found nothing better


@dataclass
class Identification:
    interrupted: Regime = field(default_factory=Regime)  # to go back to if the alarm was false
    adopted_at: int = 0  # when the present form took the lead
    has_stood: bool = False  # whether it has since outlasted a search, and left no pattern
    unifying_searches: int = 2  # left, for a formula that also fits the rows before the alarm
    bounds: tuple[float, float] = (-math.inf, math.inf)  # on what an untried formula predicts


@dataclass
class State:
    """Times are on the window's clock, except `rows` and those of events."""

    searches: Searches
    delay: int = 0  # rows by which each target comes late
    names: list[str] = field(default_factory=list)  # of the inputs and the lagged columns
    lags: dict[int, Lag] = field(default_factory=dict)  # by their columns
    spare_lags: set[int] = field(default_factory=set)  # offered to searches, though not in use
    history: History = field(default_factory=History)
    rows: int = 0
    gaps: int = 0  # rows that lacked the target, or an input of the formula
    window: Window = field(default_factory=Window)
    law: Law | None = None
    least_noise: float = math.inf  # of that law
    fits_poorly: bool = False  # whether that has been reported of it
    threshold: float = ALARM
    outlier_run: int = 0  # in a row, up to now
    provisional: Expression | None = None  # a remembered law that explains them
    archive: Archive = field(default_factory=Archive)
    regime: Regime = field(default_factory=Regime)
    identification: Identification | None = field(default_factory=Identification)
    review_at: int = 2
    events: list[Event] = field(default_factory=list)
    timeline: Timeline = field(default_factory=Timeline)
    autocorrelation: float = 0.0  # of the noise, at the last review
    exercised: np.ndarray | None = None  # a sample of the inputs over which the law has held
    forecast: Forecast = field(default_factory=Forecast)
    backup: Backup | None = None  # if targets come late
    source: Source | None = None  # if the rows come from files

    @property
    def age(self) -> int:
        return self.window.count - self.regime.start

    @property
    def formula(self) -> Formula:
        return self._written(self.law) if self.law else Formula(Constant(0.0), tuple(self.names))

    @property
    def input_names(self) -> list[str]:
        return [name for column, name in enumerate(self.names) if column not in self.lags]

    def candidates(self, rows: Rows) -> Candidates:
        """The lagged columns that these rows could have, as far as the history reaches."""
        sources = sorted(rows.known - self.lags.keys(), key=self.names.__getitem__)
        held = rows.subset(rows.numbers >= self.history.first)
        return Candidates(self.history, held, sources, self.delay)

    def has_lags(self, expression: Expression) -> bool:
        return not columns(expression).isdisjoint(self.lags)

    def overlap(self, law: Law) -> float:
        """How many errors count as one, since all were made before any of them was known."""
        return 1 + law.horizon * self.history.persistence() ** 2 if law.horizon else 1.0

    def is_easily_overfitted(self, law: Law) -> bool:
        """Among smooth lagged columns, errors that overlap always seem to have some explanation."""
        return self.has_lags(law.first) and self.overlap(law) > 2

    def alarm(self, law: Law, threshold: float) -> int:
        """As `Law.alarm`. Errors that overlap are each less evidence, and a new formula needs more
        of them, so the overlap counts twice.
        """
        return law.alarm(threshold) and law.alarm(threshold * self.overlap(law) ** 2)

    def add_lags(self, lags: Sequence[Lag], keeping: set[int]) -> list[int]:
        """Give each lag a column, and return those. Any that no formula needs are reused."""
        assert self.law is not None
        formulas = [self.law.first, *self.archive.formulas, *(e.form for e in self.events[-1:])]
        free = sorted(self.lags.keys() - keeping.union(*map(columns, formulas)))
        slots = [*free, *range(len(self.names), len(self.names) + len(lags))][: len(lags)]
        self.widen(self.names + [""] * (len(lags) - len(free)))
        places = self.window.places(0)
        for column, lag in zip(slots, lags, strict=True):
            self.lags[column] = lag
            self.name_lag(column)
            self.window.inputs[places, column] = self.history.values(
                lag, self.window.numbers[places]
            )
        if slots:
            self.exercised = None  # It lacks them.
            self.forecast.forget_columns()
        return slots

    def name_lag(self, column: int, taken: Sequence[str] = ()) -> None:
        lag = self.lags[column]
        target_name = self.source.target_name if self.source else "y"
        if target_name in self.names:
            target_name = "target"
        name = lag.name(target_name if lag.source is None else self.names[lag.source])
        while name in self.names or name in taken:
            name += "'"
        self.names[column] = name

    def widen(self, names: list[str]) -> None:
        self.names = names
        self.window.widen(len(names))
        self.history.widen(len(names))

    def rows_since(self, count: int) -> Rows:
        rows = replace(
            self.window.since(count), names=self.names, autocorrelation=self.autocorrelation
        )
        if self.delay and len(rows) > 1:
            spacing = int(np.median(np.diff(rows.numbers)))
            rows = replace(rows, horizon=min(self.delay // spacing, MAX_HORIZON))
        if self.exercised is None:
            return rows
        held = frozenset(column for column, share in self._variety(rows) if share < HELD)
        return replace(rows, held=held, exercised=self._exercised)

    def note_variety(self, rows: Rows) -> None:
        """Keep a sample of these rows, if they exercise the law more than any before."""
        shares = [share for _, share in self._variety(rows)]
        if min(shares, default=1.0) > 0.5 and math.prod(shares) >= 1:
            self.exercised = rows.inputs[:: math.ceil(len(rows) / _SAMPLE)].copy()

    @property
    def _exercised(self) -> np.ndarray:
        assert self.exercised is not None
        if not (added := len(self.names) - self.exercised.shape[1]):
            return self.exercised
        return np.pad(self.exercised, ((0, 0), (0, added)), constant_values=np.nan)

    def _variety(self, rows: Rows) -> list[tuple[int, float]]:
        """Each input of the announced law, and its spread in these rows over that in the sample.

        One that mostly rests at setpoints has none, however far apart those are.
        """
        if self.exercised is None or not self.events:
            return []
        used = sorted(columns(self.events[-1].form) & rows.known)
        now, before = spreads(rows.inputs[:, used]), spreads(self._exercised[:, used])
        now[rest_at_setpoints(rows.inputs[:, used], before)] = 0.0
        pairs = zip(used, now.tolist(), before.tolist(), strict=True)
        return [(column, a / b) for column, a, b in pairs if b > 0]

    def challenge(self, holder: Replay, margin: float) -> Replay:
        """Search once, if that has been earned, and return the better formula."""
        regime, now = self.regime, self.window.count
        rows, own = holder.rows, holder.contender.expression
        is_risky = self.is_easily_overfitted(holder.law)
        if is_risky and len(rows) < _INDEPENDENT * self.overlap(holder.law):
            return holder
        # Searches also fail when the rows hold two regimes, so every third tries the newest alone.
        is_recent = regime.failures % 3 == 2 and self.age >= 2 * REVIEW_ROWS
        start = now - min(self.age, WINDOW) // 3 if is_recent else regime.start
        if is_recent and not (rows := self.rows_since(start)).cover(own):
            regime.failures += 1
            return holder
        found = self.search(rows, own)
        formulas = found or []
        # An exponent that looks exact on these rows may be one that drifts.
        formulas += [free for f in (own, *formulas[:1]) if (free := with_free_exponents(f)) != f]
        contenders = [self.archive.contender(each, rows) for each in formulas]
        contenders += [
            r for r in self.archive.contenders(rows) if form_of(r.expression) != holder.form
        ]
        judged = Replay.on(Contender(own, holder.contender.nats), rows) if is_recent else holder
        best = best_of(judged, contenders, margin)
        if best is judged or ((is_recent or is_risky) and best.noise > FAR_BETTER * judged.noise):
            if found is not None:
                regime.failures += 1
            return holder
        regime.start, regime.failures = start, 0
        return best

    def search(self, rows: Rows, own: Expression) -> list[Expression] | None:
        """Among the inputs, this formula's lagged columns and the spare ones: others mislead."""
        offered = replace(
            rows, known=rows.known - (self.lags.keys() - columns(own) - self.spare_lags)
        )
        return self.searches.run(offered, [own, *self.archive.formulas], self.window.count)

    @np.errstate(invalid="ignore")  # Both formulas may be infinite on a row.
    def report_drift(self, law: Law, share: float) -> Event | None:
        """Once the formula last reported is off by the noise, and by a share of y's spread."""
        rows = self.rows_since(max(self.regime.start, self.window.count - REVIEW_ROWS))
        if not rows.cover(law.first):
            return None
        told = self.events[-1]
        shifts = evaluate(law.expression, rows.inputs) - told.after(rows.inputs)
        if rows.noise(shifts) <= max(1.5 * law.formula_noise, share * rows.spread(rows.target)):
            return None
        return self.report("constants drifted", law, not_before=told.row)

    def report(self, kind: Kind, law: Law, not_before: int = 0) -> Event:
        if kind not in ("constants drifted", "poor fit"):
            self.least_noise, self.fits_poorly, self.exercised = math.inf, False, None
            self.note_variety(self.window.since(self.regime.start))
        before = self.events[-1].after if self.events else None
        since = max(self.window.number_at(self.regime.start), not_before)
        event = Event(self.rows, kind, before, self._written(law), since, form_of(law.first))
        self.events = [*self.events, event][-MAX_EVENTS:]
        return event

    def _written(self, law: Law) -> Formula:
        return Formula(law.readable(), tuple(self.names))
