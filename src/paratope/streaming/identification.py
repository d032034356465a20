"""What follows an alarm. Earlier laws and searches compete on the rows since the change, and the
best so far predicts. An identification ends in at most one event.
"""

import math

import numpy as np

from paratope.formula.expression import Constant
from paratope.streaming.contest import Replay, best_of, refitted
from paratope.streaming.events import Event
from paratope.streaming.lag_search import candidates_for, with_lags
from paratope.streaming.law import Law
from paratope.streaming.state import ALARM, REVIEW_ROWS, Identification, Regime, State

# It first searches, may first announce a new law, and must end, after these rows.
_FIRST_SEARCH, _SOONEST, _LATEST = 32, 128, 416
_HIGHEST_THRESHOLD = 4 * ALARM


def begin_identification(state: State, law: Law, onset: int) -> Event | None:
    """The event is that of a law which held so briefly that it was not yet announced."""
    law.reset_alarms()
    identification, event = state.identification, None
    if identification and onset < identification.adopted_at + _FIRST_SEARCH:
        return None  # A formula that fails on its first fresh rows was wrong all along.
    if identification and identification.has_stood:
        event, identification = _announce(state, law.before_alarm()), None
    if identification is None:
        state.archive.add(law.remembered())
        state.identification = identification = Identification(interrupted=state.regime)
    state.regime = Regime(start=onset, search_at=onset + _FIRST_SEARCH)
    identification.adopted_at, state.review_at = onset, 0
    return event


def identify(state: State, law: Law, identification: Identification) -> Event | None:
    archive, now = state.archive, state.window.count
    rows = state.rows_since(state.regime.start)
    level = Replay.on(refitted(Constant(float(np.median(rows.target))), rows), rows)
    holder = (
        Replay.on(archive.contender(law.expression, rows), rows) if rows.cover(law.first) else level
    )
    plain = [] if state.is_easily_overfitted(holder.law) else [level.contender]
    best = best_of(holder, [*plain, *archive.contenders(rows)], margin=0.0)
    if archive.recognises(best, level):
        return _close(state, identification, best, is_as_before=best.contender.is_unchanged)
    if now >= state.regime.search_at or state.age >= _LATEST:
        best = state.challenge(best, margin=2.0)
        if candidates := candidates_for(state, best.contender.expression, best.rows):
            best = with_lags(state, best, candidates, margin=2.0)
        state.regime.search_at = now + min(state.age, 64)
        is_tried = best.form == holder.form and state.age >= 2 * _FIRST_SEARCH
        identification.has_stood = is_tried and not best.leaves_a_pattern()
        if state.age >= (_SOONEST if identification.has_stood else _LATEST):
            return _close(state, identification, best, is_as_before=False)
    elif state.age >= _FIRST_SEARCH and (unifying := _unifying_law(state, identification, best)):
        state.law, state.identification = unifying, None
        state.regime = Regime(identification.interrupted.start, search_at=now + REVIEW_ROWS)
        return state.report("law refined", unifying) if archive.place(unifying.first) != 0 else None

    state.law = best.law
    if best.form != holder.form:
        identification.adopted_at, identification.has_stood = now, False
    low, high = float(rows.target.min()), float(rows.target.max())
    reach = math.inf if best.law.is_exact or archive.place(best.form) is not None else high - low
    identification.bounds = (low - reach, high + reach)
    return None


def _unifying_law(state: State, identification: Identification, best: Replay) -> Law | None:
    """Inputs that have left their old range may only have shown up a flaw of the formula.

    If so, there is one law that fits the rows on both sides of the alarm.
    """
    rows, own = state.rows_since(identification.interrupted.start), best.contender.expression
    old = len(rows) - len(best.rows)
    is_possible = state.events and old >= _FIRST_SEARCH and rows.cover(own)
    if not (identification.unifying_searches and is_possible and rows.move_on_after(old)):
        return None
    identification.unifying_searches -= 1
    noise = 1.15 * max(rows.marginal_noise(state.archive.laws[0].noise), rows.rounding)
    for formula in state.search(rows, own) or ():
        fitted = refitted(formula, rows).expression
        errors = rows.errors(fitted)
        if max(rows.noise(errors, before=old), rows.noise(errors, after=old)) <= noise:
            return Law.through(fitted, rows)[0]
    return None


def _close(
    state: State, identification: Identification, best: Replay, is_as_before: bool
) -> Event | None:
    state.law, state.identification = best.law, None
    state.regime.search_at = state.window.count + min(state.age, REVIEW_ROWS)
    if event := _announce(state, best.law) or state.report_drift(best.law, share=0.0):
        return event
    # The law stands. Its errors have heavier tails than the test allows for, or have grown.
    state.threshold = min(1.6 * state.threshold, _HIGHEST_THRESHOLD)
    if is_as_before:
        state.regime = identification.interrupted
        if (rows := state.rows_since(state.regime.start)).cover(best.form):
            state.law, _ = Law.through(best.contender.expression, rows)
    return None


def _announce(state: State, law: Law) -> Event | None:
    """Unless it is the law that held last."""
    if (place := state.archive.place(law.first)) == 0:
        return None
    state.threshold = ALARM
    return state.report("new law" if place is None else "law recalled", law)
