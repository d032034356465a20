"""Formulas with lagged columns, as contenders. A column is kept only if one wins with it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from paratope.formula.expression import (
    Call,
    Constant,
    Expression,
    Variable,
    call,
    columns,
    evaluate,
    size,
    sum_of,
    terms,
    with_inputs,
)
from paratope.streaming.backup import READINGS
from paratope.streaming.contest import FAR_BETTER, Contender, Replay, best_of, refitted
from paratope.streaming.lag_selection import Candidates, select
from paratope.streaming.lags import Lag
from paratope.streaming.rows import Rows
from paratope.streaming.state import State

MAX_INPUTS = 50  # With more, chance alone would offer too many lags.
_FEWEST_ROWS = 32
# Lags bind the user to give every row, so they must be far better than none. With a delay that
# is so already, and this share of the noise is enough.
_WORTHWHILE = 0.85
_TERM_SIZE = 4  # nodes: a sign, a factor, their product and the column


def candidates_for(state: State, expression: Expression, rows: Rows) -> Candidates | None:
    """None unless the formula has lags, or its errors hint at some."""
    state.history.drop_spikes(rows.steps(), state.history.count)
    candidates = state.candidates(rows)
    if len(rows := candidates.rows) < _FEWEST_ROWS or len(candidates.sources) > MAX_INPUTS:
        return None
    is_hopeful = state.has_lags(expression) or candidates.hint_at(rows.errors(expression))
    return candidates if is_hopeful else None


def with_lags(state: State, holder: Replay, candidates: Candidates, margin: float) -> Replay:
    """The holder, or a formula with other lags that wins by `margin` nats, or one with fewer."""
    own, width = holder.contender.expression, len(state.names)
    recursive = _recursive(state, candidates)
    proposals = [(None, recursive), *_proposals(state, candidates, own)]
    places = {Lag(source, 0): source for source in candidates.sources}
    places |= {lag: column for column, lag in state.lags.items()}
    new = [*dict.fromkeys(lag for _, lags in proposals for lag in lags if lag not in places)]
    places |= {lag: column for column, lag in enumerate(new, width)}
    rows = _widened(state, holder.rows, new)
    sums = [_sum(start, sorted(places[lag] for lag in lags), rows) for start, lags in proposals]
    contenders = [refitted(each, rows) for each in dict.fromkeys(sums) if rows.cover(each)]
    lagged = {*state.lags, *range(width, width + len(new))}
    plain = [each for each in contenders if lagged.isdisjoint(columns(each.expression))]
    judged = Replay.on(holder.contender, rows)
    best = best_of(judged, [each for each in contenders if each not in plain], margin)
    rivals = [Replay.on(each, rows) for each in plain] + ([] if state.has_lags(own) else [judged])
    share = _WORTHWHILE if state.delay else FAR_BETTER
    if best.form == judged.form or any(best.noise > share * each.noise for each in rivals):
        return _pruned(state, holder)

    # A sum of filtered inputs may beat the recursive one, whose columns yet suit a search.
    found, spare = best.contender.expression, {places[lag] for lag in recursive} & lagged
    wanted = columns(found) | spare
    added = [column for column in sorted(wanted) if column >= width]
    slots = state.add_lags([new[column - width] for column in added], keeping=wanted)
    moved = dict(enumerate(range(width + len(new)))) | dict(zip(added, slots, strict=True))
    state.spare_lags = {moved[column] for column in spare}
    found = with_inputs(found, [*map(Variable, moved.values())])
    return Replay.on(Contender(found, best.contender.nats), state.rows_since(state.regime.start))


def _pruned(state: State, holder: Replay) -> Replay:
    """Without the lagged terms that no longer pay for their length."""
    parts = [*terms(holder.contender.expression)]  # Their signs lie in their factors.
    shorter = [
        refitted(sum_of(parts[:place] + parts[place + 1 :]), holder.rows)
        for place, term in enumerate(parts)
        if len(parts) > 1 and state.has_lags(term)
    ]
    best = best_of(holder, shorter, margin=0.0)
    return holder if best is holder else _pruned(state, best)


def _most_terms(state: State) -> int:
    return (state.searches.settings.max_size - 1) // _TERM_SIZE


def _recursive(state: State, candidates: Candidates) -> list[Lag]:
    """The terms of an ARX model, if the last reading is known in time."""
    if candidates.rows.horizon or not (of_target := candidates.of_target()):
        return []
    unfiltered = [lag for lag in candidates.of_inputs() if not lag.time_constant]
    return select(candidates, unfiltered + of_target, _most_terms(state))


def _proposals(
    state: State, candidates: Candidates, own: Expression
) -> Iterator[tuple[Expression | None, list[Lag]]]:
    """Each is a formula to start from, or none, and the terms to add to it."""
    max_size, most = state.searches.settings.max_size, _most_terms(state)
    of_inputs, of_target = candidates.of_inputs(), candidates.of_target()
    yield None, select(candidates, candidates.present(), most, whitens=True)
    yield None, (driving := select(candidates, of_inputs, most, whitens=True))  # output error
    if of_target and candidates.rows.horizon:
        # Errors that overlap cannot be whitened, and would let chance choose among many columns.
        earlier = [replace(lag, rows=lag.rows + of_target[0].rows) for lag in driving]
        few = [*dict.fromkeys([*of_target[:READINGS], *driving, *earlier])]
        yield None, select(candidates, few, most, is_final=True)
    if not _is_linear(own) and (room := (max_size - size(own) - 2) // _TERM_SIZE) > 0:
        given = evaluate(own, candidates.rows.inputs)
        for pool in (candidates.present(), of_inputs):
            if lags := select(candidates, pool, room, whitens=True, given=given):
                yield own, lags
        if not candidates.rows.horizon and (
            lags := select(candidates, of_target, room, given=given)
        ):
            yield own, lags


def _linear_column(term: Expression) -> int | None:
    match term:
        case Call("*", (Constant(), Variable(column))):
            return column
    return None


def _is_linear(expression: Expression) -> bool:
    return all(not columns(term) or _linear_column(term) is not None for term in terms(expression))


def _sum(start: Expression | None, chosen: Sequence[int], rows: Rows) -> Expression:
    """A formula plus a multiple of each column, and a constant: with rough values to fit from."""
    first = [] if start is None else [start]
    present = {_linear_column(term) for each in first for term in terms(each)}
    parts = [*first, *(call("*", Constant(0.0), Variable(c)) for c in chosen if c not in present)]
    if not any(isinstance(term, Constant) for each in first for term in terms(each)):
        parts.append(Constant(0.0 if first else float(np.median(rows.target))))
    return sum_of(parts)


def _widened(state: State, rows: Rows, lags: Sequence[Lag]) -> Rows:
    """With a further column for each lag, and without the rows that then have a gap."""
    added = np.array([state.history.values(lag, rows.numbers) for lag in lags])
    added = added.reshape(len(lags), len(rows)).T
    is_known = np.isfinite(added).mean(axis=0) > 0.5
    exercised = rows.exercised
    if len(exercised):
        exercised = np.pad(exercised, ((0, 0), (0, len(lags))), constant_values=np.nan)
    known = rows.known | set((rows.inputs.shape[1] + np.flatnonzero(is_known)).tolist())
    wide = replace(rows, inputs=np.c_[rows.inputs, added], known=known, exercised=exercised)
    is_whole = np.isfinite(added[:, is_known]).all(axis=1)
    return wide.subset(is_whole) if is_whole.sum() >= _FEWEST_ROWS // 2 else rows
