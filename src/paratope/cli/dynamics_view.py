"""What `paratope dynamics` shows before its result: what it read, and the best system so far."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from paratope.cli.terminal import note, status_line
from paratope.compilation import on_compiling
from paratope.data.table import Table
from paratope.dynamics.discovery import Attempt
from paratope.dynamics.problem import DynamicsProblem
from paratope.formula.names import split_unit
from paratope.wording import COMPILING, counted, listed


def what_was_read(problem: DynamicsProblem, table: Table) -> str:
    series, names = problem.series, problem.series.names
    states = np.array(names.variables)
    text = f"Read {counted(problem.rows, 'row')}"
    if names.run_column:
        text += f" in {counted(len(names.runs), 'run')}"
    text += f"; {listed(states[series.counts > 0].tolist())} over {names.time!r}"
    ways = zip(names.inputs, series.held, strict=True)
    if driving := [f"{n!r} (held from row to row)" if is_held else repr(n) for n, is_held in ways]:
        text += f", driven by {', '.join(driving)}"
    if hidden := states[series.counts == 0].tolist():
        text += f"; {listed(hidden)} not measured"
    if missing := int((problem.rows - series.counts[series.counts > 0]).sum()):
        text += f"; {counted(missing, 'gap')}"
    if repeats := sum(int((np.diff(series.times[run]) == 0).sum()) for run in series.runs):
        text += f"; {counted(repeats, 'replicate')}"
    used = {*names.columns, *names.outputs, names.run_column}
    others = [n for n in table.header.names if used.isdisjoint({n, split_unit(n)[0]})]
    left_out = [listed(others), *table.remarks] if others else [*table.remarks]
    if timeless := len(table.lines) - problem.rows:
        left_out.append(f"{counted(timeless, 'row')} with no time")
    return text + (f". Left out: {'; '.join(left_out)}." if left_out else ".")


@contextmanager
def live_progress() -> Iterator[Callable[[str, Attempt | None], None]]:
    due = time.monotonic() + 1  # A quick fit says nothing.

    def report(stage: str, best: Attempt | None) -> None:
        nonlocal due
        if time.monotonic() >= due:
            show(f"{stage}: " if best else f"{stage}.", best.lines() if best else [])
            due = time.monotonic() + 0.2

    with on_compiling(lambda: note(COMPILING)), status_line() as show:
        yield report
