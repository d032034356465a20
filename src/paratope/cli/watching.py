"""The run behind `paratope watch`."""

import json
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from paratope.cli.signals import Interrupts
from paratope.cli.terminal import note, say
from paratope.compilation import on_compiling
from paratope.data.live import Feed, Wanted, is_file, open_feed
from paratope.errors import InputError
from paratope.report.pictures import check_picture_path, save_picture
from paratope.saving.outputs import PLOT, STREAM, check_outputs, only_warning
from paratope.streaming import saved
from paratope.streaming.events import Event
from paratope.streaming.searches import DEFAULTS, Searches, changed
from paratope.streaming.source import Source
from paratope.streaming.stream import Stream
from paratope.wording import COMPILING, counted, listed

_CHECKPOINT_SECONDS = 10.0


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
            return saved.load_stream(self.checkpoint)
        return Stream(Searches(DEFAULTS, self.seed))

    def _read(self, stream: Stream, interrupts: Interrupts) -> None:
        follows = self.follow and is_file(self.file)
        while True:
            with open_feed(self.file, self._columns(stream), follows) as feed:
                self._learn(stream, feed, interrupts)
            if not follows:
                return
            note(f"{self.file} was replaced.")

    def _columns(self, stream: Stream) -> Wanted:
        """A resumed stream keeps its columns, unless others are named."""
        source, wanted = stream.source, self.wanted
        target = wanted.target or (source.target_name if source else None)
        origins = source.origins if source else {}
        return replace(wanted, target=target, inputs=wanted.inputs or stream.names, origins=origins)

    def _learn(self, stream: Stream, feed: Feed, interrupts: Interrupts) -> None:
        source = stream.source = stream.source or Source(feed.target_name)
        if source.target_name != feed.target_name:
            raise InputError(f"{self.checkpoint} follows {source.target_name!r}, not this target.")
        source.origins |= feed.origins
        stream.add_columns(feed.names)
        places = [stream.names.index(name) for name in feed.names]
        after = f", after {counted(stream.rows, 'row')}" if stream.rows else ""
        left_out = f" Left out: {'; '.join(feed.left_out)}." if feed.left_out else ""
        note(f"Watching {feed.target_name!r} from {listed(feed.names)}{after}.{left_out}")
        due = time.monotonic() + _CHECKPOINT_SECONDS
        for row in source.unseen(feed.rows):
            inputs = np.full(len(stream.names), np.nan)
            inputs[places] = row[:-1]
            with interrupts.held():
                source.count(row)
                if event := stream.learn(inputs, row[-1]):
                    self._print(event)
            if time.monotonic() > due:
                with only_warning():
                    self._save(stream)
                due = time.monotonic() + _CHECKPOINT_SECONDS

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
        """With --json, standard output holds nothing but events."""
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
