"""What `paratope track` shows while it runs."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from rich.console import Group
from rich.live import Live
from rich.table import Table

from paratope.cli.terminal import console, note, printable
from paratope.tracking.space import TunedVariable
from paratope.tuning.run import TuningRun

LINE_SECONDS = 10.0  # Between lines, when standard error is no terminal.
GAUGE_WIDTH = 21
SPARK_WIDTH = 60
_BARS = "▁▂▃▄▅▆▇█"


@contextmanager
def live_view(run: TuningRun) -> Iterator[Callable[[], None]]:
    """Yields the function that brings the view up to date."""
    terminal = console(stderr=True)
    if terminal.is_terminal:
        with Live(console=terminal, refresh_per_second=5) as live:
            yield _throttled(lambda: live.update(panel(run)), 0.1)
            live.update(panel(run))
    else:
        yield _throttled(lambda: note(_progress(run)), LINE_SECONDS)


def panel(run: TuningRun) -> Group:
    best = run.best
    latest = run.log.recent[-1].params if run.log.recent else {}
    table = Table("variable", "best", "last tried", "best within its bounds", box=None)
    for name, variable in run.tracker.variables.items():
        at = best.params[name] if best else None
        table.add_row(name, _number(at), _number(latest.get(name)), _gauge(variable, at))
    values = [row.value for row in run.log.recent][-SPARK_WIDTH:]
    last = values[-1] if values else None
    table.add_row("value", _number(best.value if best else None), _number(last), "")
    for name, reading in (run.log.recent[-1].named if run.log.recent else {}).items():
        table.add_row(name, "", _number(reading), "")
    failure = [f" Last failure: {printable(run.last_failure)}"] if run.last_failure else []
    status = f" {_counts(run)}, {len(run.running)} running. Ctrl-C stops; nothing is lost."
    return Group(table, f" Recent values: {_sparkline(values)}", status, *failure)


def setting(params: dict[str, float | str]) -> str:
    return ", ".join(f"{name} = {_number(value)}" for name, value in params.items())


def _throttled(action: Callable[[], None], seconds: float) -> Callable[[], None]:
    due = 0.0

    def act() -> None:
        nonlocal due
        if time.monotonic() >= due:
            due = time.monotonic() + seconds
            action()

    return act


def _counts(run: TuningRun) -> str:
    goal = f" of {run.plan.evaluations:,}" if run.plan.evaluations else ""
    return (
        f"{run.status.capitalize()}: {run.log.rows:,}{goal} evaluated, {run.log.failures:,} failed"
    )


def _progress(run: TuningRun) -> str:
    line = _counts(run)
    if best := run.best:
        line += f"; best {_number(best.value)} at {setting(best.params)}"
    return f"{line}; last failure: {run.last_failure}" if run.last_failure else line


def _number(value: float | str | None) -> str:
    if isinstance(value, str):
        return printable(value)
    return "" if value is None else "failed" if math.isnan(value) else f"{value:.6g}"


def _gauge(variable: TunedVariable, at: Any) -> str:
    if variable.choices:
        return printable(
            " ".join(f"{'●' if text == at else '○'} {text}" for text in variable.choices)
        )
    if variable.low == variable.high:
        return "fixed"
    track = ["─"] * GAUGE_WIDTH
    if at is not None:
        scale = math.log if variable.log else float
        low, high = scale(variable.low), scale(variable.high)
        track[round((scale(at) - low) / (high - low) * (GAUGE_WIDTH - 1))] = "●"
    return f"{variable.low:g} {''.join(track)} {variable.high:g}"


def _sparkline(values: list[float]) -> str:
    """A bar for each value, and × for a failure."""
    measured = [value / 2 for value in values if not math.isnan(value)]  # Halves cannot overflow.
    low = min(measured, default=0.0)
    spread = max(measured, default=0.0) - low or 1.0
    return "".join(
        "×" if math.isnan(value) else _BARS[round((value / 2 - low) / spread * (len(_BARS) - 1))]
        for value in values
    )
