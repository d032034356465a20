"""The run behind `paratope watch`."""

import json
import math
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from paratope.cli.signals import Interrupts
from paratope.cli.terminal import note, say
from paratope.compilation import on_compiling
from paratope.data.live import Feed, ReplacedEarly, is_file, open_feed
from paratope.data.rows import Wanted
from paratope.errors import InputError
from paratope.report.pictures import check_picture_path, save_picture
from paratope.saving.outputs import PLOT, STREAM, check_outputs, only_warning
from paratope.streaming import saved
from paratope.streaming.events import Event
from paratope.streaming.history import INPUTS, as_delay
from paratope.streaming.searches import DEFAULTS, Searches, changed
from paratope.streaming.source import Source
from paratope.streaming.stream import Stream
from paratope.wording import COMPILING, counted, listed

_CHECKPOINT_SECONDS, _RETURN_SECONDS = 10.0, 0.2


@dataclass
class WatchRun:
    file: str
    wanted: Wanted
    follow: bool
    changes: dict[str, Any]  # to the search's settings
    seed: int
    checkpoint: Path | None
    resume: bool
    plot: Path | None
    as_json: bool
    level: float | None  # of the intervals, if rows without a target are to be predicted
    delay: int | None  # None for the checkpoint's, or else 0

    def run(self) -> None:
        stream = self._open_stream()
        stream.searches.settings = changed(stream.searches.settings, **self.changes)
        if self.plot:
            check_picture_path(self.plot)
        interrupts = Interrupts()
        with interrupts.heeded(), on_compiling(lambda: note(COMPILING)):
            try:
                with suppress(KeyboardInterrupt):
                    self._read(stream, interrupts)
            finally:  # What was learned outlives a bad line, or a closed pipe.
                self._save(stream)
        if stream.law is not None:
            self._sum_up(stream, stream.law.noise)

    def _open_stream(self) -> Stream:
        if self.resume and not self.checkpoint:
            raise InputError("--resume needs --checkpoint FILE.")
        check_outputs([(self.checkpoint, STREAM), (self.plot, PLOT)], inputs=[self.file])
        if self.checkpoint and self.checkpoint.exists():
            if not self.resume:
                raise InputError(f"{self.checkpoint} exists. Add --resume, or name another file.")
            stream = saved.load_stream(self.checkpoint)
            if self.delay not in (None, stream.delay):
                raise InputError(
                    f"{self.checkpoint} was learned with --delay {stream.delay}. "
                    "For another delay, name another file."
                )
            return stream
        return Stream(Searches(DEFAULTS, self.seed), as_delay(self.delay or 0))

    def _read(self, stream: Stream, interrupts: Interrupts) -> None:
        follows = self.follow and is_file(self.file)
        while True:
            wanted = self._wanted(stream)
            with suppress(ReplacedEarly), open_feed(self.file, wanted, follows) as feed:
                self._learn(stream, feed, interrupts)
            if not follows:
                return
            note(f"{self.file} was replaced.")
            while not is_file(self.file):  # between its removal and its return
                time.sleep(_RETURN_SECONDS)

    def _wanted(self, stream: Stream) -> Wanted:
        """A resumed stream keeps its columns, unless others are named."""
        wanted = replace(self.wanted, whole_lines=self.checkpoint is not None)
        wanted = replace(wanted, inputs=wanted.inputs or stream.input_names)
        if (source := stream.source) is None:
            return wanted
        target = wanted.target or source.target_name
        options = replace(
            wanted.options, scales_percent=source.scales_percent, expected=[target, *wanted.inputs]
        )
        return replace(
            wanted, target=target, options=options, origins=source.origins, head=source.head
        )

    def _learn(self, stream: Stream, feed: Feed, interrupts: Interrupts) -> None:
        chosen = feed.chosen
        source = stream.source = stream.source or Source(chosen.target_name)
        if source.target_name != chosen.target_name:
            raise InputError(f"{self.checkpoint} follows {source.target_name!r}, not this target.")
        source.origins, source.head = source.origins | chosen.origins, feed.head
        stream.add_columns(chosen.names)
        places = [stream.names.index(name) for name in chosen.names]
        after = f", after {counted(stream.rows, 'row')}" if stream.rows else ""
        left_out = f" Left out: {'; '.join(chosen.left_out)}." if chosen.left_out else ""
        note(f"Watching {chosen.target_name!r} from {listed(chosen.names)}{after}.{left_out}")
        due = time.monotonic() + _CHECKPOINT_SECONDS
        for placed in source.unseen(feed.rows):
            inputs = np.full(len(stream.names), np.nan)
            *values, target = placed.row.values
            inputs[places] = values
            with interrupts.held():
                source.count(placed)
                if event := stream.learn(inputs, target):
                    self._print(event)
                if self.level is not None and (stream.delay or math.isnan(target)):
                    self._predict(stream, self.level, source.target_name)
            if time.monotonic() > due:
                with only_warning():
                    self._save(stream)
                due = time.monotonic() + _CHECKPOINT_SECONDS

    def _predict(self, stream: Stream, level: float, name: str) -> None:
        """The row just learned, since a late target on its line tells of it too."""
        row, inputs = stream.rows, stream.history.row(stream.rows)[INPUTS:]
        value, is_fallback = stream.predict(inputs, row)
        low, high = stream.interval(inputs, level, row)
        caveat = stream.why_a_fallback(inputs, row) if is_fallback else None
        if self.as_json:
            numbers = {"value": value if stream.law else math.nan, "low": low, "high": high}
            finite = {key: each if math.isfinite(each) else None for key, each in numbers.items()}
            say(json.dumps({"row": row, "kind": "prediction", **finite, "caveat": caveat}))
        elif stream.law:
            value_text, low_text, high_text = _to_the_width([value, low, high], high - low)
            line = f"row {row}: {name} = {value_text} ({100 * level:g}%: {low_text} to {high_text})"
            say(f"{line}. {caveat}" if caveat else line)
        else:
            say(f"row {row}: no prediction. {caveat}")

    def _save(self, stream: Stream) -> None:
        if self.checkpoint and stream.rows:
            saved.save(stream, self.checkpoint)

    def _print(self, event: Event) -> None:
        if not self.as_json:
            say(str(event))
            return
        formulas = {"before": event.before and str(event.before), "after": str(event.after)}
        say(json.dumps({"row": event.row, "kind": event.kind, "since": event.since} | formulas))

    def _sum_up(self, stream: Stream, noise: float) -> None:
        """With --json, standard output holds nothing but JSON."""
        assert stream.source is not None
        name, gaps = stream.source.target_name, stream.gaps
        rows = counted(stream.rows, "row") + (f" ({gaps:,} with a gap)" if gaps else "")
        doubt = ", not yet confirmed" if stream.identification else ""
        summary = f"After {rows}: {name} = {stream.formula}, with errors of {noise:.3g}{doubt}."
        (note if self.as_json else say)(summary)
        if self.plot:
            from paratope.report.timeline import plot_timeline

            save_picture(plot_timeline(stream), self.plot)
            note(f"Drew {self.plot}.")


def _to_the_width(values: list[float], width: float) -> list[str]:
    """With the digits that show an interval of this width to a hundredth."""
    largest = max(map(abs, values))
    digits = 3 + math.log10(largest / width) if 0 < width < math.inf else 6
    return [f"{float(f'{value:.{int(min(digits, 15))}g}'):.15g}" for value in values]
