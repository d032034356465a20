"""What `paratope fit` shows while it searches: the best formula so far."""

from collections.abc import Iterator
from contextlib import contextmanager

from paratope.cli.terminal import note, status_line
from paratope.data.observations import Observations
from paratope.discovery.outcome import Progress
from paratope.formula.printing import to_text
from paratope.model.several_searches import Report
from paratope.wording import COMPILING


@contextmanager
def live_progress() -> Iterator[Report]:
    def report(data: Observations, progress: Progress, _: object) -> None:
        if progress.so_far is None:
            note(COMPILING)
            return
        best = progress.so_far.choice.chosen
        is_odds = progress.so_far.choice.likelihood.is_log_odds
        left = f"log-odds({data.target_name})" if is_odds else data.target_name
        stage = f"{progress.fraction:4.0%}  error {best.error:<9.3g} "
        show(stage, [f"{left} = {to_text(best.expression, data.names)}"])

    with status_line() as show:
        yield report
