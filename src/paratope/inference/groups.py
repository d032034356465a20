"""Whether groups differ in some constants: the formula with those shared, against one without."""

from collections.abc import Collection, Iterable, Iterator

import numpy as np

from paratope.data.observations import Observations
from paratope.errors import InputError
from paratope.fitting.level_changes import all_varying, by_level
from paratope.fitting.solver import Solver
from paratope.fitting.starts import best_start
from paratope.formula.expression import Expression
from paratope.formula.parameters import with_parameters
from paratope.formula.template import Template
from paratope.inference.comparison import Rival
from paratope.likelihood.base import Likelihood
from paratope.wording import listed


def shared_and_separate(
    template: Template,
    names: Collection[str],
    column: int,
    data: Observations,
    likelihood: Likelihood,
) -> tuple[Rival, Rival]:
    """With one value of these constants for all levels of the category, and with one for each."""

    def best(starts: Iterable[Expression]) -> Rival:
        if not (found := [*filter(None, (Rival.of(each, data, likelihood) for each in starts))]):
            raise InputError(f"No fit was found in which the groups share {listed([*names])}.")
        return min(found, key=lambda rival: rival.misfit)

    shared = best(_shared_starts(template, names, data, likelihood))
    lacking = [name for name in names if template.parameters[name].column is None]
    own = all_varying(template.expression, lacking, column, Solver(data, likelihood))
    # From the shared fit too, so that it is sure to be no worse.
    return shared, best([own, by_level(shared.fit.expression, names, column, data)])


def _shared_starts(
    template: Template, names: Collection[str], data: Observations, likelihood: Likelihood
) -> Iterator[Expression]:
    tested = [template.parameters[name] for name in names]
    varies = any(each.column is not None for each in tested)
    for share in (0.5, 0.0, 1.0) if varies else (0.5,):
        common = (each.shared(float(np.quantile(each.values, share))) for each in tested)
        yield (start := with_parameters(template.expression, common))
    if varies and not (plain := Template(start)).varying:
        yield plain.with_values(best_start(plain, likelihood.weighed(data), {})).expression
