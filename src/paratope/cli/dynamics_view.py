"""What `paratope dynamics` shows: what it read, the best system so far, and the result."""

import json
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

import numpy as np

from paratope.cli.fit_view import aligned, finite
from paratope.cli.terminal import console, note, printable, say
from paratope.compilation import on_compiling
from paratope.data.table import Table
from paratope.dynamics.discovery import Attempt
from paratope.dynamics.problem import DynamicsProblem
from paratope.dynamics.system import System
from paratope.formula.names import split_unit
from paratope.report import dynamics_facts as facts
from paratope.wording import COMPILING, counted, listed

_ALTERNATIVES_SHOWN = 4
_ENDINGS = {"time": "The time is up.", "interrupt": "Interrupted."}


def summary(problem: DynamicsProblem, table: Table) -> str:
    series, names = problem.series, problem.series.names
    states = np.array(names.states)
    text = f"Read {counted(problem.rows, 'row')}"
    text += f" in {counted(len(names.runs), 'run')}" * bool(names.run_column)
    text += f"; {listed(states[series.counts > 0].tolist())} over {names.time!r}"
    ways = zip(names.inputs, series.held, strict=True)
    driving = [f"{name!r}{' (held from row to row)' * is_held}" for name, is_held in ways]
    text += f", driven by {', '.join(driving)}" * bool(driving)
    text += f"; {listed(states[series.counts == 0].tolist())} not measured" * (0 in series.counts)
    if gaps := int((problem.rows - series.counts[series.counts > 0]).sum()):
        text += f"; {counted(gaps, 'gap')}"
    if repeats := sum(int((np.diff(series.times[run]) == 0).sum()) for run in series.runs):
        text += f"; {counted(repeats, 'replicate')}"
    used = {*names.columns, names.run_column}
    others = [n for n in table.header.names if used.isdisjoint({n, split_unit(n)[0]})]
    left_out = [listed(others)] * bool(others) + list(table.remarks)
    if timeless := len(table.lines) - problem.rows:
        left_out.append(f"{counted(timeless, 'row')} with no time")
    return text + (f". Left out: {'; '.join(left_out)}." if left_out else ".")


@contextmanager
def live_progress() -> Iterator[Callable[[str, Attempt | None], None]]:
    """Lines that change on a terminal; in a log, a line for each change, at most one a second."""
    live, shown, due = None, None, time.monotonic() + 1

    def report(stage: str, best: Attempt | None) -> None:
        nonlocal shown, due
        if time.monotonic() < due:
            return
        lines = [f"{stage}:", *best.lines()] if best else [f"{stage}."]
        if live:
            live.start()
            text = "\n  ".join(lines) + "\nCtrl-C stops, and keeps the best." * bool(best)
            live.update(printable(text), refresh=True)
        elif lines != shown:
            note(f"{lines[0]} {'; '.join(lines[1:])}".strip())
        shown, due = lines, time.monotonic() + (0.2 if live else 1)

    with ExitStack() as stack:
        stack.enter_context(on_compiling(lambda: note(COMPILING)))
        if sys.stderr.isatty():
            from rich.live import Live

            live = Live(console=console(stderr=True), transient=True, auto_refresh=False)
            stack.callback(live.stop)
        yield report


def print_result(system: System) -> None:
    if ending := _ENDINGS.get(system.record.stopped_by):
        note(ending)
    say(repr(system))
    blocks = [
        system.lines(system.template) * bool(system.constants)
        + aligned([[f"{name} =", *rest] for name, *rest in facts.constant_rows(system)], 1),
        aligned([row[not system.names.run_column :] for row in facts.run_table(system)], 0),
        aligned(facts.state_table(system), 0),
    ]
    for block in filter(None, blocks):
        say("\n" + "\n".join(f"  {line}" for line in block))
    if remarks := [*facts.remarks(system)]:
        say("\n" + "\n".join(remarks))
    if len(rivals := system.alternative_rows(rounded=True)) > 1:
        say("\nThe measurements cannot tell these apart:")
        rows = [[f"{r['weight']:.0%} ", "; ".join(r[s] for s in system.states)] for r in rivals]
        for line in aligned(rows[:_ALTERNATIVES_SHOWN], 1):
            say(f"  {line}")


def print_json(system: System) -> None:
    names, record, estimate = system.names, system.record, system.estimate

    def by_run(table: np.ndarray) -> dict[str, dict[str, float]]:
        rows = (dict(zip(names.states, row, strict=False)) for row in table.tolist())
        return dict(zip(names.runs, rows, strict=True))

    result = {
        "equations": {state: str(formula) for state, formula in system.equations.items()},
        "template": {state: str(formula) for state, formula in system.template.items()},
        "time": names.time,
        "time_origin": names.origin,
        "states": system.states,
        "inputs": names.inputs,
        "constants": system.constants,
        "standard_errors": system.standard_errors,
        "constant_units": system.constant_units,
        "starts": by_run(estimate.values),
        "start_times": dict(zip(names.runs, record.first_times, strict=True)),
        "start_errors": by_run(estimate.errors),
        "r2": system.r2,
        "rmse": {s: e for s, e in zip(names.states, record.rmse, strict=True) if s in system.r2},
        "alternatives": system.alternative_rows(),
        "doubts": system.doubts,
        "stopped_by": record.stopped_by,
    }
    say(json.dumps(finite(result), allow_nan=False))
