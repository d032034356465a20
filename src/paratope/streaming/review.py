"""The routine look at a settled law: has it drifted, and do its errors leave a pattern?

Only a pattern leads to a search, and the longer searches fail, the rarer they become.
"""

from paratope.formula.expression import columns
from paratope.streaming.contest import Replay
from paratope.streaming.events import Event, Kind
from paratope.streaming.identification import begin_identification
from paratope.streaming.lag_search import candidates_for, with_lags
from paratope.streaming.law import LONG_SPAN, EarlierLaw, Law
from paratope.streaming.residuals import rows_since_rise
from paratope.streaming.rows import STRETCH
from paratope.streaming.state import REVIEW_ROWS, State
from paratope.streaming.window import WINDOW

_LONGEST_PAUSE = 32_768  # rows
_MARGIN = 8.0  # nats to replace a settled law; more where errors agree, and so count for less
_OUTAGE = 256  # rows without an input, after which a law that does without it is sought
_NOTABLE_DRIFT = 0.05  # of the target's spread


def review(state: State, law: Law) -> Event | None:
    regime, now = state.regime, state.window.count
    if state.age >= 2 * REVIEW_ROWS:
        state.least_noise = min(state.least_noise, law.noise)
    if state.window.lacks(columns(law.first), _OUTAGE):
        return begin_identification(state, law, now - REVIEW_ROWS)
    state.autocorrelation = law.autocorrelation
    if (latest := state.rows_since(now - REVIEW_ROWS)).held:
        law.keep_what_is_untested(latest)
    else:
        law.release(latest)
    state.note_variety(rows := state.rows_since(regime.start))
    margin = _MARGIN * state.overlap(law) / (1 - law.autocorrelation)
    if now >= regime.lags_at and rows.cover(law.first):
        pause = min(state.age // 2, WINDOW // 2) if state.has_lags(law.first) else state.age
        regime.lags_at = now + min(pause, _LONGEST_PAUSE)
        if candidates := candidates_for(state, law.expression, rows):
            holder = Replay.on(state.archive.contender(law.expression, rows), rows)
            if (best := with_lags(state, holder, candidates, margin)) is not holder:
                regime.search_at, regime.failures = now, 0  # The search has new columns to use.
                return _replace(state, law, holder, best)
    if now >= regime.search_at and rows.cover(law.first):
        holder = Replay.on(state.archive.contender(law.expression, rows), rows).despite_jitter()
        # A formula that is new is looked at again soon, even if its regime is old.
        regime.search_at = now + min(state.age, state.rows - state.events[-1].row, WINDOW)
        if holder.leaves_a_pattern():
            # With an alarm on its way, these rows may be of two laws, which no formula should mix.
            if run_length := state.alarm(law, state.threshold / 2):
                return begin_identification(state, law, now - run_length)
            best = state.challenge(holder, margin)
            regime.search_at = now + min(REVIEW_ROWS << regime.failures // 2, _LONGEST_PAUSE)
            if best is not holder:
                return _replace(state, law, holder, best)
            if not state.fits_poorly and (age := rows_since_rise(holder.errors, state.least_noise)):
                state.fits_poorly = True
                return state.report("poor fit", law, not_before=state.window.number_at(now - age))
    return state.report_drift(law, _NOTABLE_DRIFT)


def guard_against_jitter(state: State, law: Law) -> None:
    """Between reviews: a leader with a short memory is misled within a few dozen held rows."""
    now = state.window.count
    if now % STRETCH or law.is_frozen or law.span >= LONG_SPAN:
        return
    if (latest := state.rows_since(now - STRETCH)).held and latest.steadied(set(latest.held)):
        law.keep_what_is_untested(latest)


def _replace(state: State, law: Law, holder: Replay, best: Replay) -> Event | None:
    """A better formula has turned up, though there was no alarm."""
    state.law = best.law
    if best.form == holder.form:
        return None
    kind: Kind = "law refined"
    if state.archive.place(best.form) is not None:
        kind = "law recalled"
    elif state.events[-1].kind == "law recalled" and best.noise < 0.8 * holder.noise:
        kind = "new law"  # That recall was a mistake.
    elif holder.noise > 1.2 * state.least_noise:
        kind = "new law"
        state.archive.add(EarlierLaw(law.expression, state.least_noise))
    return state.report(kind, best.law)
