"""Where to start a typed formula that calls named laws."""

from collections.abc import Mapping
from copy import copy

import numpy as np

from paratope.data.observations import Observations
from paratope.fitting.law_starts import LawScan
from paratope.fitting.projection import linear_constants
from paratope.fitting.starts import best_start
from paratope.formula.components import Component, Components, with_replaced
from paratope.formula.expression import evaluate
from paratope.formula.template import Template
from paratope.laws.prominence import plain_peaks
from paratope.likelihood.dispersion import is_only_noise
from paratope.likelihood.summaries import root_mean_square

_FIRST_STEPS, _STEPS = 4, 25
_ROWS_FOR_PEAKS = 4000


def start_for(
    template: Template, components: Components, table: Observations, given: Mapping[str, float]
) -> np.ndarray:
    """Values for its constants, which must all be shared, on a least-squares table."""
    if not components:
        return best_start(template, table, given)
    components = with_replaced(components, template.parameters)
    shuffled = table.take(np.random.default_rng(0).permutation(len(table.target)))
    seen = _from_plain_peaks(components, table, given)
    rows = _ROWS_FOR_PEAKS if any(map(_places, components)) else None
    scans = [LawScan(components, shuffled, template.keyed, seen | {**given}, rows)]
    if scans[0].cost < np.inf:
        quick = copy(scans[0]).descend(_FIRST_STEPS).values
        by_key = dict(zip(template.labels, quick, strict=True))
        with np.errstate(all="ignore"):
            residuals = table.target - template.tape.forward(table.inputs.T, by_key)[0]
        if is_only_noise(residuals * table.scales, table, len(quick)):
            return quick
    if seen and not given and sum(bool(_places(each)) for each in components) == 1:
        scans.append(LawScan(components, shuffled, template.keyed))  # It may show only a flank.
    starts = [each.descend(_STEPS).values for each in scans if each.cost < np.inf]
    is_known = [each.prior is not None or key in given for key, each in template.parameters.items()]
    if not (starts and (linear_constants(template) | is_known).all()):
        starts.append(best_start(template, table, given))

    def cost(values: np.ndarray) -> float:
        residuals = table.target - template.with_values(values).evaluate(table.inputs)
        return float(np.nan_to_num(root_mean_square(residuals * table.scales), nan=np.inf))

    return min(starts, key=cost)


def _places(component: Component) -> list[str]:
    """The name of its position, if it is a peak and that is fitted."""
    is_peak = component.law.subject == "peaks" and component.law.roles[0].kind in (
        "height",
        "amount",
    )
    return [each.name for each in component.of_kind("place")] if is_peak else []


def _from_plain_peaks(
    components: Components, table: Observations, given: Mapping[str, float]
) -> dict[str, float]:
    """Places and widths for the peaks that the user has not placed, from left to right."""
    peaks = [each for each in components if _places(each)]
    if not peaks:
        return {}
    placed = [given[key] for each in peaks for key in _places(each) if key in given]
    plain = plain_peaks(evaluate(peaks[0].arguments[0], table.inputs), table.target, len(peaks))
    free = [p for p in plain if all(abs(p.place - place) > p.half_width for place in placed)]
    found: dict[str, float] = {}
    if plain:
        for each in peaks:
            found |= {width.name: plain[0].half_width for width in each.of_kind("width")}
    open_ones = [each for each in peaks if _places(each)[0] not in given]
    for each, peak in zip(
        open_ones, sorted(free[: len(open_ones)], key=lambda p: p.place), strict=False
    ):
        found |= {width.name: peak.half_width for width in each.of_kind("width")}
        found[_places(each)[0]] = peak.place
    return found
