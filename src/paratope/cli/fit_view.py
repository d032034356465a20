"""What `paratope fit` shows: the best formula while it searches, and the result."""

import json
import math
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from paratope.cli.terminal import console, note, printable, say
from paratope.data.observations import Observations
from paratope.discovery.outcome import Progress
from paratope.formula.printing import to_text
from paratope.model.model import Model
from paratope.model.several import Classes, Outputs, models_of
from paratope.report.formula_facts import (
    constant_rows,
    front_table,
    level_tables,
    plainly,
    quality,
    scores,
)
from paratope.wording import COMPILING

_ROWS_PAST_THE_CHOSEN = 3
_ALTERNATIVES_SHOWN = 4
_LEVELS_SHOWN = 20
_ENDINGS = {
    "exact fit": "The fit is exact",
    "budget": "The budget of work is spent",
    "time": "The time is up",
    "interrupt": "Interrupted",
}


@contextmanager
def live_progress() -> Iterator[Callable[[Observations, Progress], None]]:
    """One line that changes on a terminal; in a log, a line for each gain, at most one a second."""
    live = None
    if sys.stderr.isatty():
        from rich.live import Live

        live = Live(console=console(stderr=True), transient=True, auto_refresh=False)
    shown, due = None, 0.0

    def report(data: Observations, progress: Progress) -> None:
        nonlocal shown, due
        if progress.so_far is None:
            note(COMPILING)
            return
        best = progress.so_far.choice.chosen
        formula = to_text(best.expression, data.names)
        is_odds = progress.so_far.choice.likelihood.is_log_odds
        left = f"log-odds({data.target_name})" if is_odds else data.target_name
        line = f"{progress.fraction:4.0%}  error {best.error:<9.3g} {left} = {formula}"
        if live:
            live.start()
            live.update(printable(line) + "\n      Ctrl-C stops, and keeps the best.", refresh=True)
        elif formula != shown and time.monotonic() >= due:
            note(line)
            shown, due = formula, time.monotonic() + 1

    try:
        yield report
    finally:
        if live:
            live.stop()


def print_result(
    found: Model | Outputs, tests: Sequence[Observations | None], suggestions: int
) -> None:
    for at, (model, held_out) in enumerate(zip(models_of(found), tests, strict=True)):
        if at:
            say()
        _print_model(model, held_out, suggestions)


def _print_model(model: Model, held_out: Observations | None, suggestions: int) -> None:
    if run := model.run:
        note(f"{_ENDINGS[run.stopped_by]}: {run.evaluations:,} formulas in {run.seconds:.1f} s.")
        tested = [scores(model, fit, held_out) for fit in model.fits] if held_out else []
        table = front_table(model, tested)
        shown = table[: model.chosen + 2 + _ROWS_PAST_THE_CHOSEN]
        for at, line in enumerate(aligned(shown, right=len(table[0]) - 1)):
            say(f"{'>' if at == model.chosen + 1 else ' '} {line}")
        if hidden := len(table) - len(shown):
            say(f"  ... and {hidden} larger, which --json, --report and --save hold.")
        say()
    say(repr(model))
    for hole, filling in model.holes.items():
        say(f"  where {hole} = {filling}")
    if model.constants:
        say(f"\n  {model.subject} = {model.template}")
        rows = [
            [f"{name} =", value, f"± {error}", unit]
            for name, value, error, unit in constant_rows(model)
        ]
        for line in aligned(rows, right=1):
            say(f"  {line}")
    for table in level_tables(model):
        say()
        for line in aligned(table[: 1 + _LEVELS_SHOWN], right=len(table[0])):
            say(f"  {line}")
        if (hidden := len(table) - 1 - _LEVELS_SHOWN) > 0:
            say(f"  ... and {hidden} more, which --json, --report and --save hold.")
    say("\n" + "; ".join(f"{name} {value}" for name, value in quality(model, held_out)))
    if model.likelihood.loss in ("auto", "poisson"):
        say(f"Noise: {model.noise}.")
    if run and run.knowledge.has_shapes:
        say(f"Proved: {run.knowledge.shapes_in_words}.")
    if len(rivals := model.alternative_rows()) > 1:
        say("\nThe rows cannot tell these apart:")
        rows = [[f"{row['weight']:.0%} ", row["formula"]] for row in rivals[:_ALTERNATIVES_SHOWN]]
        for line in aligned(rows, right=1):
            say(f"  {line}")
    if suggestions:
        say("\nMeasure next at:")
        for point in model.suggested_rows(suggestions):
            say("  " + ", ".join(f"{name} = {plainly(value)}" for name, value in point.items()))


def aligned(rows: list[list[str]], right: int) -> list[str]:
    """The first `right` columns are set flush right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    gap = "  " if right > 1 else " "
    return [
        gap.join(
            cell.rjust(width) if at < right else cell.ljust(width)
            for at, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in rows
    ]


def print_json(
    found: Model | Outputs, tests: Sequence[Observations | None], suggestions: int
) -> None:
    """One formula is described at the top level, and several in a list."""
    parts = [_described(*pair, suggestions) for pair in zip(models_of(found), tests, strict=True)]
    result = parts[0] if len(parts) == 1 else {"outputs": parts}
    if isinstance(found, Classes):
        chances = [*map(str, found.predictions)]
        result |= {"target": found.target, "classes": found.classes, "probabilities": chances}
    say(json.dumps(finite(result), allow_nan=False))


def _described(model: Model, held_out: Observations | None, suggestions: int) -> dict[str, Any]:
    formula, fit = model.formula, model.chosen_fit
    result = {
        "formula": str(formula),
        "latex": formula.latex(),
        "size": formula.size,
        "target": model.domain.target,
        "inputs": model.domain.names,
        "rows": model.domain.rows,
        "rmse": fit.rmse,
        "r2": fit.r2,
        "reduced_chi_squared": model.reduced_chi_squared,
        "held_out": held_out and scores(model, fit, held_out)._asdict(),
        "template": str(model.template),
        "constants": model.constants,
        "standard_errors": model.standard_errors,
        "level_constants": model.level_rows(),
        "holes": {hole: str(filling) for hole, filling in model.holes.items()},
        "constant_units": model.constant_units,
        "date_origins": model.domain.origins,
        "at_bounds": model.at_bounds,
        "noise": model.noise,
        "front": model.front_rows(),
        "alternatives": model.alternative_rows(),
        "suggestions": model.suggested_rows(suggestions) if suggestions else [],
    }
    if run := model.run:
        result |= {name: getattr(run, name) for name in ("stopped_by", "evaluations", "seconds")}
    return result


def finite(value: Any) -> Any:
    """Strict JSON has only null for NaN and infinity."""
    match value:
        case dict():
            return {key: finite(item) for key, item in value.items()}
        case list():
            return [finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
