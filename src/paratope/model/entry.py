"""One formula of a model, with what is known of its quality."""

from dataclasses import dataclass

import numpy as np

from paratope.data.observations import Observations
from paratope.formula.levels import level_constants
from paratope.formula.tape import Tape
from paratope.formula.template import Template
from paratope.model.constant_units import constant_units
from paratope.stats.deviance import Likelihood
from paratope.stats.doubt import doubtful_numbers, with_freed
from paratope.stats.noise import Noise
from paratope.stats.summaries import r_squared, root_mean_square, row_lengths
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

    @property
    def level_rows(self) -> dict[str, np.ndarray]:
        """The places in `uncertainty` of each level constant's values, which follow the others."""
        rows, start = {}, len(self.template.labels)
        for each in level_constants(self.template.expression):
            rows[each.label], start = start + np.arange(len(each.values)), start + len(each.values)
        return rows

    def sways(self, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The formula's values, and how far each independent error of its constants moves them."""
        spread, varying = self.uncertainty.spread, level_constants(self.template.expression)
        predicted, slopes = self.loose.jacobian(inputs)
        with np.errstate(all="ignore"):
            # A slope may be NaN, as that by an exponent is where its base is below 0.
            sways = np.where(np.isnan(slopes), 0.0, slopes) @ spread[: slopes.shape[1]]
            if varying:
                tape = Tape(self.template.expression)
                values = tape.forward(inputs, {v.label: v.at(inputs[:, v.column]) for v in varying})
                by_label, rows = tape.by_constant(tape.backward(values)), self.level_rows
                for each in varying:
                    own = rows[each.label][each.category.places(inputs[:, each.column])]
                    sways += by_label[each.label][:, None] * spread[own]
        return predicted, sways

    def bounds(
        self, inputs: np.ndarray, noise: Noise, level: float, sigma: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The predictions, and the ends of their intervals."""
        predicted, sways = self.sways(inputs)
        errors = row_lengths(sways)
        if isinstance(noise, Likelihood):
            return noise.expected(predicted), *noise.bounds(predicted, errors, level)
        reach = self.uncertainty.half_widths(predicted, errors, level, sigma)
        return predicted, *noise.interval(predicted, reach)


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
