"""The loop of `paratope track`: ask, run the program, log, tell; and end at the best setting."""

import math
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import replace

from paratope.errors import InputError
from paratope.tracking.strategy import Status
from paratope.tracking.tracker import Best, Trial
from paratope.tuning.checkpoint import resume, save_checkpoint
from paratope.tuning.log import Log
from paratope.tuning.plan import Plan
from paratope.tuning.program import Reading

PATIENCE = 20  # Failures in a row, after which a run is blind or, with no success yet, broken.
REPORT_SECONDS = 0.2


class TuningRun:
    """A plan being carried out, from wherever its log ends."""

    def __init__(self, plan: Plan, log: Log) -> None:
        self.plan, self.log = plan, log
        self.tracker = resume(plan, log)
        self.running: dict[Future[Reading | None], Trial] = {}
        self.last_failure = ""
        self.position = log.recent[-1].params if log.recent else None  # As last given to a program.
        self._program, self._context_program = plan.program(), plan.context_program()
        self._unfinished = self.tracker.pending  # Cut short when the last run ended.
        self._has_worked = self._stopping = False
        self._failures = 0
        self._rows_before = log.rows
        self._final: Best | None = None  # Where the last trials are heading.
        # Until a program has printed it, no trial depends on the context.
        self._context = dict.fromkeys(plan.context, 0.0)
        for row in log.recent:
            self._note_context(row.named)

    @property
    def best(self) -> Best | None:
        return self._final or self.tracker.best

    @property
    def status(self) -> Status:
        """The tracker's. A published preset never holds, but is as blind when all readings fail."""
        latest = [row.value for row in list(self.log.recent)[-PATIENCE:]]
        is_dead = len(latest) == PATIENCE and all(map(math.isnan, latest))
        return Status.HOLDING if is_dead else self.tracker.status

    @property
    def is_finished(self) -> bool:
        return self._remaining <= 0 and not (self._final and self._final.params != self.position)

    def stop(self) -> None:
        """End the running trials, which stay pending. Safe to call from a signal handler."""
        self._stopping = True

    def go(self, report: Callable[[], None]) -> None:
        """Go on until stopped or out of evaluations, calling `report` several times a second."""
        with ThreadPoolExecutor(self.plan.jobs) as pool:
            try:
                self._launch(pool)
                while self.running:
                    finished, _ = wait(self.running, REPORT_SECONDS, FIRST_COMPLETED)
                    for future in sorted(finished, key=lambda future: self.running[future].id):
                        self._record(self.running.pop(future), future.result())
                    if finished:
                        self._launch(pool)
                    report()
            finally:
                self.stop()
        if self._failures and not self._has_worked and (self._broken or not self.tracker.best):
            raise InputError(
                f"The command never worked in {self._failures} runs. The last: {self.last_failure}"
            )

    @property
    def _broken(self) -> bool:
        """A run that has gone well before may just have met a dead meter, and holds."""
        return self._failures >= PATIENCE and not self._has_worked and self.tracker.best is None

    @property
    def _remaining(self) -> float:
        return (self.plan.evaluations or math.inf) - self.log.rows

    def _launch(self, pool: ThreadPoolExecutor) -> None:
        """Fill the free jobs, with the checkpoint on disk before any of them starts."""
        trials = []
        if not (self._stopping or self._broken):
            self._plan_ending()
            wanted = max(min(self.plan.jobs, self._remaining), not self.is_finished)
            if wanted > len(self.running):
                self._read_context()
            if not self._stopping:
                trials = [self._next_trial() for _ in range(int(wanted) - len(self.running))]
        save_checkpoint(self.plan, self.log, self.tracker)
        for trial in trials:
            self.running[pool.submit(self._measure, trial, dict(self._context))] = trial
            self.position = trial.params

    def _plan_ending(self) -> None:
        """Keep the last evaluations for the way to the best setting, if there is one system."""
        has_nothing_to_do = self._remaining <= 0 and self.log.rows == self._rows_before
        if self._final or self._unfinished or self.plan.jobs > 1 or has_nothing_to_do:
            return
        if self._remaining < math.inf and (best := self.tracker.best):
            steps = self.tracker.steps_to(best.x)
            if self.plan.max_step is not None:
                steps += 1
            self._final = best if self._remaining <= max(steps, 1) else None

    def _next_trial(self) -> Trial:
        if self._unfinished:
            return self._unfinished.pop(0)
        if self._final:
            return self.tracker.ask_at(self._final.x, self._context)
        return self.tracker.ask(self._context)

    def _read_context(self) -> None:
        """If that fails the context stays as it was, unless there has been none."""
        if self._context_program and (read := self._context_program.measure({}, self._is_stopping)):
            self._note_context(read.named)
            if read.failure:
                self.last_failure = f"the context command: {read.failure}"
                if not self.log.rows:
                    raise InputError(f"The context command failed: {read.failure}")

    def _note_context(self, named: dict[str, float]) -> None:
        read = self.plan.split(named)[1]
        self._context |= {name: value for name, value in read.items() if math.isfinite(value)}

    def _is_stopping(self) -> bool:
        return self._stopping

    def _measure(self, trial: Trial, context: dict[str, float]) -> Reading | None:
        reading = self._program.measure(trial.params, self._is_stopping)
        if reading is None or self._context_program is None:
            return reading
        return replace(reading, named=context | reading.named)

    def _record(self, trial: Trial, reading: Reading | None) -> None:
        if reading is None:
            return
        self.tracker.tell(trial, reading.value, *self.plan.split(reading.named))
        self._note_context(reading.named)
        self.log.append(trial.params, reading, self.best, self.status)
        if reading.failure:
            self.last_failure, self._failures = reading.failure, self._failures + 1
        else:
            self._has_worked = True
