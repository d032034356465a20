"""One formula of a model, with what is known of its quality."""

from dataclasses import dataclass

import numpy as np

from paratope.data.observations import Observations
from paratope.formula.template import Template
from paratope.model.constant_units import constant_units
from paratope.stats.doubt import doubtful_numbers, with_freed
from paratope.stats.noise import Noise
from paratope.stats.summaries import r_squared, root_mean_square
from paratope.stats.uncertainty import Uncertainty, assess


@dataclass(frozen=True)
class Entry:
    template: Template
    error: float  # under the noise and the weights
    rmse: float
    r2: float
    uncertainty: Uncertainty  # of the constants of `loose`
    units: tuple[str, ...]  # of the constants, if the fit was given units
    doubted: tuple[int, ...] = ()  # the nodes, parents first, whose exact numbers may not be so

    @property
    def loose(self) -> Template:
        """The formula with its doubted numbers as constants too."""
        return with_freed(self.template, self.doubted)

    @property
    def own(self) -> list[int]:
        """The places of the formula's own constants among those of `loose`."""
        return list(map(self.loose.labels.index, self.template.labels))

    def half_widths(
        self, inputs: np.ndarray, level: float, sigma: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The predictions, and how far a new measurement may lie from them."""
        predicted, slopes = self.loose.jacobian(inputs)
        slopes = np.where(
            np.isnan(slopes), 0.0, slopes
        )  # as by an exponent, where its base is below 0
        return predicted, self.uncertainty.half_widths(predicted, slopes, level, sigma)


def make_entry(
    template: Template, error: float, data: Observations, noise: Noise, rows: int, doubts: bool
) -> Entry:
    """`data` may be a sample of the `rows` that were fitted. With `doubts`, the formula's exact
    numbers are the search's guesses, and not the user's word."""
    predicted = template.evaluate(data.inputs)
    doubted = doubtful_numbers(template, data, noise, rows) if doubts else ()
    return Entry(
        template,
        error,
        rmse=root_mean_square(data.target - predicted),
        r2=r_squared(data.target, predicted),
        uncertainty=assess(with_freed(template, doubted), data, noise, rows, len(doubted)),
        units=constant_units(template, data.all_units()) if data.keeps_to_units else (),
        doubted=doubted,
    )
