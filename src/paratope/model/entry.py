"""One formula of a model, with what is known of its quality."""

from dataclasses import dataclass

from paratope.data.observations import Observations
from paratope.formula.template import Template
from paratope.model.constant_units import constant_units
from paratope.model.losses import r_squared
from paratope.model.uncertainty import Uncertainty, assess
from paratope.stats.losses import root_mean_square
from paratope.task.settings import Loss


@dataclass(frozen=True)
class Entry:
    template: Template
    error: float  # under the loss and the weights
    rmse: float
    r2: float
    uncertainty: Uncertainty
    units: tuple[str, ...]  # of the constants, if the fit was given units


def make_entry(
    template: Template, error: float, data: Observations, loss: Loss, rows: int
) -> Entry:
    """`data` may be a sample of the `rows` that were fitted."""
    predicted = template.evaluate(data.inputs)
    return Entry(
        template,
        error,
        rmse=root_mean_square(data.target - predicted),
        r2=r_squared(data.target, predicted),
        uncertainty=assess(template, data, loss, rows),
        units=constant_units(template, data.all_units()) if data.keeps_to_units else (),
    )
