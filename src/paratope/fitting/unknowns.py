"""A template's vector as the unknowns of a least-squares problem on some rows."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from paratope.data.observations import Observations
from paratope.fitting.linear import Blocks, LeastSquares
from paratope.fitting.orthogonal import OrthogonalDistance
from paratope.formula.template import Template
from paratope.likelihood.summaries import finite


class LevelPrior(NamedTuple):
    """A Gaussian on each value of each level constant, in the order of the vector."""

    widths: np.ndarray
    centres: np.ndarray | None = None  # With None, each constant's mean is a further unknown.


def crossed_values(template: Template) -> int:
    """How many values its level constants have, beside those of the category that has the most."""
    totals = _values_by_category(template)
    return totals.total() - max(totals.values(), default=0)


def _values_by_category(template: Template) -> Counter[int | None]:
    return Counter(each.column for each in template.varying for _ in each.values)


class Unknowns:
    """The template's vector and then, if it `pools`, the mean of each level constant.

    Where inputs have error bars, a prediction is the target less its orthogonal distance.
    """

    def __init__(self, template: Template, data: Observations, pools: bool) -> None:
        inputs, self._target = data.inputs, data.target
        self.template, self._inputs, self._places = template, inputs, template.places_in(inputs)
        self._orthogonal = OrthogonalDistance(template, data) if data.input_errors else None
        self._last: tuple[bytes | None, list[Any]] = None, []
        values, varying = template.values, template.varying
        self.count, self.first_level = len(values), len(template.labels)
        self.spans = [template.spans[each.name] for each in varying]
        means = [values[span].mean() for span in self.spans] if pools else []
        self.start = np.concatenate([values, means])
        self.means = np.arange(self.count, len(self.start))
        unbounded = np.array([[-np.inf], [np.inf]]).repeat(len(means), axis=1)
        self.low, self.high = np.concatenate([template.bounds, unbounded], axis=1)
        # The category with the most values is eliminated, and any others count as shared.
        self.own, self.shared = np.zeros((1, 0), int), np.arange(len(self.start))
        self._index, self._eliminated = np.zeros(len(inputs), int), list[str]()
        if varying:
            ((column, _),) = _values_by_category(template).most_common(1)
            self._eliminated = [each.name for each in varying if each.column == column]
            spans = [template.spans[key] for key in self._eliminated]
            self.own = np.column_stack([self.shared[span] for span in spans])
            self.shared = np.delete(self.shared, self.own.ravel())
            self._index = self._places[self._eliminated[0]] - spans[0].start
        # For each level value, which of the level constants it belongs to.
        self.owners = np.repeat(np.arange(len(varying)), [len(each.values) for each in varying])

    def _by_key(self, values: np.ndarray) -> dict[str, Any]:
        return {key: values[places] for key, places in self._places.items()}

    def predicted(self, values: np.ndarray) -> Any:
        if self._orthogonal:
            return self._target - self._orthogonal.nearest(self._by_key(values)).distances
        return self._forward(values)[0]

    def _forward(self, values: np.ndarray) -> list[Any]:
        """The last is kept, since a descent goes on from the point that it has just tried."""
        if (key := values.tobytes()) != self._last[0]:
            self._last = key, self.template.tape.forward(self._inputs.T, self._by_key(values))
        return self._last[1]

    def derivatives(self, values: np.ndarray) -> tuple[np.ndarray, dict[str, Any]]:
        if not self._orthogonal:
            with np.errstate(all="ignore"):
                return self.template.derivatives_from(self._forward(values), len(self._inputs))
        # A distance is least at its point, so that the point's own move does not change it.
        inputs, distances, shares = self._orthogonal.nearest(constants := self._by_key(values))
        derivatives = self.template.derivatives(inputs, constants)[1]
        return self._target - distances, {key: shares * each for key, each in derivatives.items()}

    def gradient(self, derivatives: dict[str, Any], weighted: np.ndarray) -> np.ndarray:
        """Jᵀ times a vector."""
        total = np.zeros(len(self.start))
        for key, places in self._places.items():
            terms = finite(derivatives[key] * weighted)
            total += np.bincount(np.broadcast_to(places, len(terms)), terms, len(total))
        return total

    def along(self, derivatives: dict[str, Any], step: np.ndarray) -> Any:
        """J times a vector."""
        return sum(finite(derivatives[key] * step[at]) for key, at in self._places.items())

    def deviations(self, values: np.ndarray, prior: LevelPrior) -> np.ndarray:
        """Of each level value from its prior's centre."""
        centres = values[self.means][self.owners] if prior.centres is None else prior.centres
        return values[self.first_level : self.count] - centres

    def joined(self, blocks: Blocks) -> np.ndarray:
        whole = np.empty((len(self.start), *blocks.shared.shape[1:]))
        whole[self.shared] = blocks.shared
        if self.own.size:
            whole[self.own] = blocks.own
        return whole

    def least_squares(
        self,
        derivatives: dict[str, Any],
        scales: np.ndarray,
        residuals: np.ndarray,
        values: np.ndarray,
        prior: LevelPrior | None,
        is_held: np.ndarray | None = None,
    ) -> LeastSquares:
        """The linearised problem. A prior is one more row for each level value."""
        rows, further = len(residuals), len(prior.widths) if prior else 0
        table = np.zeros((rows + further, len(self.shared) + 1), order="F")
        shared = table[:, :-1]
        own = np.zeros((rows + further, len(self._eliminated)), order="F")
        index = np.zeros(rows + further, int)
        index[:rows] = self._index

        def put(key: str, at: Any, places: Any, entries: np.ndarray) -> None:
            entries = entries if is_held is None else np.where(is_held[places], 0.0, entries)
            if key in self._eliminated:
                own[at, self._eliminated.index(key)] = entries
                index[at] = places - self.template.spans[key].start
            else:
                shared[at, self.shared.searchsorted(places)] = entries

        for key, places in self._places.items():
            if not isinstance(places, int):
                put(key, np.arange(rows), places, derivatives[key] * scales)
            elif is_held is None or not is_held[places]:  # A shared constant comes first anyway.
                np.multiply(derivatives[key], scales, out=shared[:rows, places])
        for block in (shared, own):
            block[~np.isfinite(block)] = 0.0
        if prior:
            for number, each in enumerate(self.template.varying):
                members = np.flatnonzero(self.owners == number)
                put(
                    each.name, rows + members, self.first_level + members, 1 / prior.widths[members]
                )
                if prior.centres is None:
                    shared[rows + members, number - len(self.means)] = -1 / prior.widths[members]
            residuals = np.concatenate([residuals, -self.deviations(values, prior) / prior.widths])
        table[:, -1] = residuals
        return LeastSquares(table, own, index, len(self.own))
