"""Where to start a fit, given starting values for all, some or none of the constants."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from paratope.data.observations import Observations
from paratope.fitting.locations import have_stayed, locations_in
from paratope.fitting.minima import ImplicitMinima, Minima
from paratope.formula.implicit import solution_in
from paratope.formula.template import Template

_ROWS, _ROWS_FOR_PEAKS, _ROWS_IF_ALL_GIVEN = 500, 4000, 10_000


def best_start(template: Template, data: Observations, given: Mapping[str, float]) -> np.ndarray:
    """The best of several descents on a least-squares table, for a formula of shared constants.

    A peak or a step that the user has placed stays there. Among equal minima, it is the one
    nearest to the user's own start, or else the plainest.
    """
    first = np.array([given.get(key, 1.0) for key in template.labels], float).clip(*template.bounds)
    is_given = np.array([key in given for key in template.labels])
    locations = locations_in(template.keyed, data, given)
    rows = _ROWS_IF_ALL_GIVEN if is_given.all() else _ROWS_FOR_PEAKS if locations else _ROWS
    with np.errstate(all="ignore"):
        minima = ImplicitMinima if solution_in(template.keyed) else Minima
        search, ends = minima(template, replace(data.sample(rows), input_errors={})), []

        def is_in_place(end: np.ndarray) -> bool:
            return not locations or have_stayed(search.at(end), locations, given, data)

        if (sure := search.beyond_doubt(first, given)) is not None and is_in_place(sure):
            return search.plainest(sure, ~is_given)
        if locations:
            found = search.descents(first, given, narrow=[*locations])
            ends = search.least([*filter(is_in_place, found)])
        ends = ends or search.least(search.descents(first, given))
        # A start so far off that its constant has no effect leads nowhere, and so is no guide.
        if ends and not search.has_effect(ends[0])[is_given].all():
            ends = search.least(ends + search.descents(np.ones_like(first), {}))
        if not ends:
            return first

        def oddness(end: np.ndarray) -> tuple[float, int]:
            distances = np.abs(end - first) / (np.abs(end) + np.abs(first)).clip(1e-300)
            return round(distances[is_given].sum(), 2), int(np.count_nonzero(end < 0))

        calm = ends[:1] if is_given.all() else search.without_aliases(ends)
        return min((search.plainest(end, ~is_given) for end in calm), key=oddness)
