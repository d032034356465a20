"""What follows an alarm. Memory and searches compete on the rows since the change, and the best
so far predicts. An inquiry ends in at most one event.
"""

import math

import numpy as np

from paratope.formula.expression import Constant
from paratope.streaming.events import Event
from paratope.streaming.law import Law
from paratope.streaming.rivals import Verdict, best_of, refitted
from paratope.streaming.state import ALARM, CHECKUP, Inquiry, Regime, State

# An inquiry first searches, may first announce a new law, and must end, after so many rows.
_FIRST_SEARCH, _SOONEST, _LATEST = 32, 128, 416
_DULLEST_ALARM = 4 * ALARM


def open_inquiry(state: State, law: Law, onset: int) -> Event | None:
    """The event is that of a law which held so briefly that its own inquiry is still open."""
    law.calm_down()
    inquiry, event = state.inquiry, None
    if inquiry and onset < inquiry.adopted_at + _FIRST_SEARCH:
        return None  # A formula that fails on its first fresh rows was wrong all along.
    if inquiry and inquiry.has_stood:
        event, inquiry = _announce(state, law.before_alarm()), None
    if inquiry is None:
        state.memory.add(law.remembered())
        state.inquiry = inquiry = Inquiry(interrupted=state.regime)
    state.regime = Regime(start=onset, search_at=onset + _FIRST_SEARCH)
    inquiry.adopted_at, state.review_at = onset, 0
    return event


def inquire(state: State, law: Law, inquiry: Inquiry) -> Event | None:
    memory, now = state.memory, state.window.count
    rows = state.window.since(state.regime.start)
    level = Verdict.on(refitted(Constant(float(np.median(rows.target))), rows), rows)
    holder = (
        Verdict.on(memory.rival(law.expression, rows), rows) if rows.cover(law.first) else level
    )
    best = best_of(holder, [level.rival, *memory.rivals(rows)], margin=0.0)
    if memory.recognises(best, level):
        return _close(state, inquiry, best, is_as_before=best.rival.is_unchanged)
    if now >= state.regime.search_at or state.age >= _LATEST:
        best = state.challenge(best, margin=2.0)
        state.regime.search_at = now + min(state.age, 64)
        is_tried = best.form == holder.form and state.age >= 2 * _FIRST_SEARCH
        inquiry.has_stood = is_tried and not best.leaves_a_pattern()
        if state.age >= (_SOONEST if inquiry.has_stood else _LATEST):
            return _close(state, inquiry, best, is_as_before=False)
    elif state.age >= _FIRST_SEARCH and (bridge := _bridge(state, inquiry, best)):
        state.law, state.inquiry = bridge, None
        state.regime = Regime(inquiry.interrupted.start, search_at=now + CHECKUP)
        return state.report("law refined", bridge) if memory.place(bridge.first) != 0 else None

    state.law = best.law
    if best.form != holder.form:
        inquiry.adopted_at, inquiry.has_stood = now, False
    low, high = float(rows.target.min()), float(rows.target.max())
    reach = math.inf if best.law.is_exact or memory.place(best.form) is not None else high - low
    inquiry.bounds = (low - reach, high + reach)
    return None


def _bridge(state: State, inquiry: Inquiry, best: Verdict) -> Law | None:
    """Inputs that have left their old range may only have shown up a flaw of the formula.

    If so, there is one law that fits the rows on both sides of the alarm.
    """
    rows, own = state.window.since(inquiry.interrupted.start), best.rival.expression
    old = len(rows) - len(best.rows)
    is_possible = state.events and old >= _FIRST_SEARCH and rows.cover(own)
    if not (inquiry.bridges and is_possible and rows.move_on_after(old)):
        return None
    inquiry.bridges -= 1
    noise = 1.15 * max(state.memory.laws[0].noise, rows.rounding)
    for formula in (
        state.searches.run(rows, [own, *state.memory.formulas], state.window.count) or ()
    ):
        fitted = refitted(formula, rows).expression
        sides = np.split(rows.errors(fitted), [old])
        if all(rows.noise(side) <= noise for side in sides):
            return Law.through(fitted, rows)[0]
    return None


def _close(state: State, inquiry: Inquiry, best: Verdict, is_as_before: bool) -> Event | None:
    state.law, state.inquiry = best.law, None
    state.regime.search_at = state.window.count + min(state.age, CHECKUP)
    if event := _announce(state, best.law) or state.report_drift(best.law, share=0.0):
        return event
    # The law stands. Its errors have heavier tails than the test allows for, or have grown.
    state.threshold = min(1.6 * state.threshold, _DULLEST_ALARM)
    if is_as_before:
        state.regime = inquiry.interrupted
        if (rows := state.window.since(state.regime.start)).cover(best.form):
            state.law, _ = Law.through(best.rival.expression, rows)
    return None


def _announce(state: State, law: Law) -> Event | None:
    """Unless it is the law that held last."""
    if (place := state.memory.place(law.first)) == 0:
        return None
    state.threshold = ALARM
    return state.report("new law" if place is None else "law recalled", law)
