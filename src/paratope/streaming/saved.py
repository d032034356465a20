"""A stream as a saved file, from which it goes on exactly."""

from typing import Any

import numpy as np

from paratope import storage
from paratope.engine.antibody import MAX_GENES
from paratope.formula import flat as trees
from paratope.formula.expression import constants, size
from paratope.plain import from_plain, sealed, unsealed
from paratope.storage import FilePath
from paratope.streaming.forgetting import GAUGES, LEADER, SPANS
from paratope.streaming.law import Law
from paratope.streaming.stream import Stream
from paratope.streaming.timeline import STRETCHES
from paratope.streaming.window import WINDOW


def save(stream: Stream, path: FilePath) -> None:
    storage.write(path, "stream", sealed(stream))


def load_stream(path: FilePath) -> Stream:
    return from_content(storage.read(path, "stream"), path)


def from_content(content: dict[str, Any], path: FilePath) -> Stream:
    with unsealed(content, path) as state:
        stream = from_plain(Stream, state)
        _check(stream)
    return stream


def _check(stream: Stream) -> None:
    """The kernels check no bounds, so every shape and index must be right."""
    width, window, law, timeline = len(stream.names), stream.window, stream.law, stream.timeline
    shapes = [(window.inputs, (WINDOW, width)), (window.target, (WINDOW,))]
    shapes += [(timeline.squares, (STRETCHES,)), (timeline.counts, (STRETCHES,))]
    formulas = [*stream.memory.formulas, *filter(None, [stream.hunch])]
    if law is not None:
        shapes += _shapes(law)
        formulas.append(law.first)
    if any(array.shape != shape or array.dtype != float for array, shape in shapes):
        raise ValueError("an array has the wrong shape")
    if timeline.length < 1 or (law is not None and law.gauges[LEADER] not in range(len(SPANS))):
        raise ValueError("a count is out of range")
    for formula in formulas:
        if trees.from_plain(trees.to_plain(formula), width) != formula or size(formula) > MAX_GENES:
            raise ValueError("a formula is malformed")


def _shapes(law: Law) -> list[tuple[np.ndarray, tuple[int, ...]]]:
    count, followers = len(constants(law.first)), len(SPANS)
    return [
        (law.constants, (followers, 2, count)),
        (law.moments, (followers, 3, count, count)),
        (law.typical, (count, count)),
        (law.scores, (followers,)),
        (law.calm, (count,)),
        (law.gauges, (GAUGES,)),
    ]
