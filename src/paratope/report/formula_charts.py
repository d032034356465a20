"""The charts that a formula is judged by, for the page and for Python alike."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from paratope.data.observations import Observations
from paratope.fitting.orthogonal import fitted_values
from paratope.formula.expression import evaluate
from paratope.model.components import parts_of
from paratope.model.model import Model
from paratope.report.chart import (
    FORMULA,
    LEVEL,
    LEVEL_PENS,
    OTHERS,
    TESTED,
    Axis,
    Band,
    Chart,
    Curve,
    Dots,
    Mark,
    Outside,
    Ring,
    spans_decades,
    suits_log,
)
from paratope.report.notation import alternative_name, with_unit, within

_BEYOND = 0.2  # of an input's range, at each end
_CURVE_POINTS = 300
_ABOUT_A_PEAK = np.linspace(-3, 3, 31)  # widths
_PER_CYCLE, _MOST_POINTS = 24, 2000
_LEVELS_DRAWN, _LEVEL_POINTS = 12, 60
_HEADROOM = 0.5  # of the rows' span. A curve that goes further must not flatten them.
_PARTED = 0.02  # of a chart's height: an alternative that stays closer is not drawn
_RESOLVED = 0.1  # of the least value
INPUTS_OF_A_CONSTANT = 6


def shown_columns(model: Model, data: Observations) -> list[int]:
    """The formula's inputs. A constant is drawn against the first few of the table's."""
    return (
        quantities(model, model.formula.columns)
        or quantities(model, _given_columns(data))[:INPUTS_OF_A_CONSTANT]
    )


def quantities(model: Model, columns: Sequence[int]) -> list[int]:
    return [column for column in columns if column not in model.domain.categories_by_column]


def _given_columns(data: Observations) -> list[int]:
    """A column that the caller left out is 0 throughout."""
    return np.flatnonzero(data.inputs.any(axis=0)).tolist()


def typical_row(model: Model, data: Observations) -> np.ndarray:
    """The row nearest to the medians, by rank. The medians themselves may never occur together."""
    used = data.inputs[:, model.formula.columns]
    distances = np.where(np.isfinite(model.prediction(data.inputs)), 0.0, np.inf)
    for values, ordered in zip(used.T, np.sort(used.T), strict=True):
        ranks = ordered.searchsorted(values, "left") + ordered.searchsorted(values, "right")
        # A factor of 0 would hide what the other inputs do.
        distances += (ranks / len(values) - 1) ** 2 + (values == 0)
    return data.inputs[distances.argmin()]


def input_chart(
    model: Model,
    data: Observations,
    column: int,
    typical: np.ndarray,
    held_out: Observations | None = None,
) -> Chart:
    """The formula along one input, with the others as in the `typical` row."""
    fitted = model.domain.ranges[column]
    dots = [_partial_residuals(model, data, column, typical)]
    if held_out:
        unseen = _partial_residuals(model, held_out, column, typical)
        dots.append(replace(unseen, label="held-out rows", pen=TESTED))
    along = np.concatenate([fitted, *(each.x for each in dots)])
    x = Axis.along(_title(model, data.names[column]), along, _BEYOND)
    if along.min() > 0 > x.low:  # Most inputs that are always positive cannot be otherwise.
        x = replace(x, low=0.0)
    # Through some rows too, where a spike that fits only one of them would show.
    grid = np.unique(np.r_[x.spaced(_CURVE_POINTS), along[:_CURVE_POINTS], _details(model, x)])
    points = _varied(typical, column, grid)
    with warnings.catch_warnings(action="ignore"):
        curve, band = model.predict(points), model.predict_interval(points, LEVEL)
    others = _alternative_curves(model, data, points, grid)

    measured = np.concatenate([each.y for each in dots])
    grows = model.chosen_fit.scatter.share > 0
    is_log = _resolves_decades(model, measured) if x.is_log else grows and suits_log(measured)
    room = Axis.around("", measured, is_log, _HEADROOM)
    drawn = np.concatenate([curve, *band, *(line.y for line in others)])
    drawn = drawn[drawn > 0] if is_log else drawn
    reach = np.concatenate([measured, drawn.clip(room.low, room.high)])
    y = Axis.around(_title(model, data.target_name), reach, is_log)
    marks: list[Mark] = [*dots, Curve(grid, curve, "formula")]
    marks += [Band(grid, *band, f"{LEVEL:.0%} interval"), Outside(*fitted, "beyond the data")]
    return Chart(x, y, marks + [line for line in others if _parts_from(curve, line.y, y)])


def _resolves_decades(model: Model, measured: np.ndarray) -> bool:
    """Where constant noise swamps the least values, a logarithmic axis would show mostly that."""
    floor = model.chosen_fit.scatter.floor
    return spans_decades(measured) and bool(floor < _RESOLVED * measured.min())


def level_chart(model: Model, data: Observations, column: int) -> Chart:
    """For a formula of one quantity: the rows as measured, and a curve for each of some levels."""
    along, others = data.inputs[:, column], [at for at in model.formula.columns if at != column]
    _, first, group = np.unique(
        data.inputs[:, others], axis=0, return_index=True, return_inverse=True
    )
    x, pens = Axis.along(_title(model, data.names[column]), along), LEVEL_PENS
    grid, marks = np.union1d(x.spaced(_LEVEL_POINTS), along[:_LEVEL_POINTS]), list[Mark]()
    grid = grid[(along.min() <= grid) & (grid <= along.max())]
    for at, row in enumerate(first[:_LEVELS_DRAWN]):
        own, pen = group.ravel() == at, pens[at % len(pens)]
        label = ", ".join(describe(model, each, data.inputs[row]) for each in others)
        curve = model.prediction(_varied(data.inputs[row], column, grid))
        marks += [
            Dots(along[own], data.target[own], "", pen, lines=data.take(own).row_numbers),
            Curve(grid, curve, label if len(first) <= len(pens) else "", pen),
        ]
    drawn = data.target[group.ravel() < _LEVELS_DRAWN]
    return Chart(
        x,
        Axis.around(_title(model, data.target_name), drawn, _resolves_decades(model, drawn)),
        marks,
    )


def components_chart(model: Model, data: Observations) -> Chart | None:
    """For a sum along one input: the rows, the whole curve, and each part on the baseline."""
    fit, parts = model.chosen_fit, parts_of(model.chosen_fit)
    if not fit.law or len(fit.laws) < 2 or len(used := model.formula.columns) != 1:
        return None
    along = data.inputs[:, used[0]]
    x = Axis.along(_title(model, data.names[used[0]]), along)
    grid = np.union1d(x.spaced(_CURVE_POINTS), _details(model, x))
    grid = grid[(along.min() <= grid) & (grid <= along.max())]
    points, baselines = (
        _varied(data.inputs[0], used[0], grid),
        [e for e in fit.laws if e not in parts],
    )
    baseline = sum((evaluate(each.expression, points) for each in baselines), 0 * grid)
    curves = (
        [baseline + evaluate(each.expression, points) for each in parts] if len(parts) > 1 else []
    )
    marks: list[Mark] = [
        Dots(along, data.target, "data", lines=data.row_numbers),
        Curve(grid, model.prediction(points), "formula"),
    ]
    marks += [
        Curve(grid, each, "" if at else "components", OTHERS[0]) for at, each in enumerate(curves)
    ]
    marks += [Curve(grid, baseline, "baseline", OTHERS[1])] if baselines else []
    reach = np.concatenate([data.target, *curves, *([baseline] if baselines else [])])
    return Chart(x, Axis.around(_title(model, data.target_name), reach), marks)


def _details(model: Model, x: Axis) -> np.ndarray:
    """Further points for a curve of narrow peaks, or of many cycles."""
    found = [np.empty(0)]
    for each in model.chosen_fit.laws:
        for place, width in product(each.of_kind("place"), each.of_kind("width")[:1]):
            found.append(place.value + width.value * _ABOUT_A_PEAK)
        for period in each.of_kind("period"):
            found.append(
                x.spaced(min(int(_PER_CYCLE * (x.high - x.low) / period.value), _MOST_POINTS))
            )
    return np.concatenate(found)


def describe(model: Model, column: int, row: np.ndarray) -> str:
    """Such as "T = 300" or "batch = A"."""
    domain = model.domain
    if category := domain.categories_by_column.get(column):
        return f"{domain.names[column]} = {category.levels[category.places(row[column])]}"
    return f"{domain.names[column]} = {within(row[column], *domain.ranges[column])}"


def _varied(row: np.ndarray, column: int, values: np.ndarray) -> np.ndarray:
    points = np.tile(row, (len(values), 1))
    points[:, column] = values
    return points


def _partial_residuals(model: Model, data: Observations, column: int, typical: np.ndarray) -> Dots:
    """Each row lies as far from the curve, for the noise there, as from its own prediction."""
    along, bars = data.inputs[:, column], _error_bars(data)
    if set(model.formula.columns) <= {column} or model.likelihood.is_log_odds:
        errors = data.input_errors.get(data.names[column])
        x_bars = None if errors is None else errors[:, 0] / data.scales
        return Dots(along, data.target, "data", bars=bars, x_bars=x_bars, lines=data.row_numbers)
    own, on_curve = model.prediction(data.inputs), model.prediction(_varied(typical, column, along))
    noise_at = model.chosen_fit.scatter.at
    with np.errstate(all="ignore"):
        stretch = np.nan_to_num(noise_at(on_curve) / noise_at(own), nan=1.0, posinf=1.0)
        moved = on_curve + stretch * (data.target - own)
    bars = None if bars is None else stretch * bars
    return Dots(along, moved, "data, adjusted", bars=bars, lines=data.row_numbers)


def _alternative_curves(
    model: Model, data: Observations, points: np.ndarray, grid: np.ndarray
) -> list[Curve]:
    """Those of the weightiest others, if the formula is itself one of the alternatives."""
    if all(fit.template != model.chosen_fit.template for fit, _ in model.contenders):
        return []
    given = set(_given_columns(data))
    others = [
        (alternative_name(at), fit, weight)
        for at, (fit, weight) in enumerate(model.contenders)
        if fit.template != model.chosen_fit.template and given >= set(model.formula_of(fit).columns)
    ]
    return [
        Curve(
            grid,
            model.likelihood.expected(fit.template.evaluate(points)),
            f"alternative {name} ({weight:.0%})",
            pen,
        )
        for (name, fit, weight), pen in zip(others, OTHERS, strict=False)
    ]


def _parts_from(curve: np.ndarray, other: np.ndarray, axis: Axis) -> bool:
    gaps = np.abs(axis.shares(curve).clip(0, 1) - axis.shares(other).clip(0, 1))
    return bool((gaps > _PARTED).any())


def agreement_chart(model: Model, data: Observations) -> Chart:
    """Measured against predicted."""
    predicted, title = model.prediction(data.inputs), _title(model, data.target_name)
    both = np.concatenate([predicted, data.target])
    y = Axis.around(title, both, suits_log(both))
    dots = Dots(predicted, data.target, "data", bars=_error_bars(data), lines=data.row_numbers)
    ends = y.spaced(2)
    return Chart(replace(y, title=f"predicted {title}"), y, [dots, Curve(ends, ends, "formula")])


def residual_chart(model: Model, data: Observations) -> Chart:
    predicted = model.prediction(data.inputs)
    if len(columns := quantities(model, model.formula.columns)) > 1:
        along, title = predicted, f"predicted {_title(model, data.target_name)}"
    elif shown := columns or shown_columns(model, data):
        along, title = data.inputs[:, shown[0]], _title(model, data.names[shown[0]])
    else:
        along, title = np.arange(len(predicted)), "row"
    residuals, kind = data.target - predicted, "measured − predicted"
    if (bars := _error_bars(data)) is not None:
        residuals = data.target - fitted_values(model.chosen_fit.template, data)
        residuals, kind = residuals / bars, "residual, in error bars"
    elif "relative" in model.likelihood.error_name:
        residuals, kind = model.likelihood.residuals(data, predicted), "relative residual"
        if getattr(model.likelihood, "is_proportional", False):
            kind = "log(measured / predicted)"
    is_odds = model.likelihood.is_log_odds and along is predicted
    x, y = (
        (Axis.around if is_odds else Axis.along)(title, along),
        Axis.around(kind, np.append(residuals, 0)),
    )
    return Chart(
        x, y, [Dots(along, residuals, lines=data.row_numbers), Curve(x.spaced(2), np.zeros(2))]
    )


def front_chart(model: Model, tested: Sequence[float] = (), label: str = "") -> Chart:
    """`tested` is a second error for each row of the front, which `label` names."""
    sizes = np.array([model.formula_of(fit).size for fit in model.fits])
    # An exact fit has no place on a logarithmic axis, so it is drawn at the limit of precision.
    floor = max(1e-16 * model.fits[0].error, np.finfo(float).tiny)
    errors = np.maximum([fit.error for fit in model.fits], floor)
    others = np.maximum(tested, floor)
    marks: list[Mark] = [
        Dots(sizes, errors, "fitted rows", FORMULA),
        Curve(sizes.repeat(2)[1:], errors.repeat(2)[:-1]),
        *([Dots(sizes, others, label, TESTED)] if len(others) else []),
        Ring(sizes[model.chosen], errors[model.chosen], "this formula"),
    ]
    reach = np.concatenate([errors, others.clip(max=2 * errors.max())])
    x = replace(Axis.around("size, in nodes", sizes), is_whole=True)
    return Chart(x, Axis.around(model.likelihood.error_name, reach, spans_decades(errors)), marks)


def _error_bars(data: Observations) -> np.ndarray | None:
    return 1 / data.scales if data.has_error_bars else None


def _title(model: Model, name: str) -> str:
    return with_unit(name, model.domain.units, model.domain.origins.get(name))
