"""Numbers that a search made exact are a hypothesis. Errors must allow for its being wrong."""

import math
from collections.abc import Collection
from itertools import count

import numpy as np

from paratope.data.observations import Observations
from paratope.formula.expression import Call, Constant, Expression, call, nodes
from paratope.formula.template import Template
from paratope.stats.noise import Noise
from paratope.stats.uncertainty import linearised

# A number that the rows fix to this share of its size, and find exact, is no coincidence.
_BEYOND_DOUBT = 1e-3
_BEYOND_DOUBT_IF_COMMON = 7e-3  # for a square, a cube or a square root, within two errors
_MOST_DOUBTED = 12


def with_freed(template: Template, places: Collection[int]) -> Template:
    """With constants in place of the exact numbers and square roots at these of its nodes."""
    numbers = count()

    def rebuild(node: Expression) -> Expression:
        place = next(numbers)
        if isinstance(node, Call):
            node = Call(node.operator, tuple(map(rebuild, node.operands)))
        match node:
            case Constant(value, False) if place in places:
                return Constant(value, name=f"#{place}")
            case Call("sqrt", (base,)) if place in places:
                return call("**", base, Constant(0.5, name=f"#{place}"))
        return node

    return Template(rebuild(template.expression)) if places else template


def doubtful_numbers(
    template: Template, data: Observations, noise: Noise, rows: int
) -> tuple[int, ...]:
    """The places of the numbers that could be otherwise, and that no constant stands in for."""
    predicted = template.evaluate(data.inputs)
    with np.errstate(all="ignore"):
        scales, residuals = noise.scales(data, predicted), noise.residuals(data, predicted)
    if not np.isfinite(residuals).all():
        return ()
    size = noise.effective_size(residuals) * math.sqrt(noise.rows_per_draw * len(residuals) / rows)
    places = [place for place, node in enumerate(nodes(template.expression)) if _is_exact(node)]
    loose = with_freed(template, places[:_MOST_DOUBTED])
    slopes = dict(zip(loose.labels, loose.jacobian(data.inputs)[1].T, strict=True))
    values = dict(zip(loose.labels, loose.values.tolist(), strict=True))
    kept, doubted = [slopes[label] for label in template.labels], []
    for place in places[:_MOST_DOUBTED]:
        slope = slopes[f"#{place}"]
        # An exponent over a negative base must be whole. And some rows must be left to judge by.
        if not np.isfinite(slope).all() or len(kept) + 3 > len(residuals):
            continue
        fit = linearised(np.column_stack([*kept, slope]), scales)
        deviation, value = size * math.hypot(*fit.root[-1]), abs(values[f"#{place}"])
        is_common = value in (0.5, 2, 3) and abs(fit.step(residuals)[-1]) < 2 * deviation
        least = _BEYOND_DOUBT_IF_COMMON if is_common else _BEYOND_DOUBT
        if fit.determined[-1] and least * value < deviation < value:
            kept.append(slope)
            doubted.append(place)
    return tuple(doubted)


def _is_exact(node: Expression) -> bool:
    return (
        not node.fitted if isinstance(node, Constant) else getattr(node, "operator", "") == "sqrt"
    )
