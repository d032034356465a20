"""Several models of the same inputs: one for each output, or for each class but the last."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any, Self

import numpy as np

from paratope.data.arrays import matched_inputs
from paratope.data.observations import Observations
from paratope.errors import InputError
from paratope.formula.expression import Expression, call
from paratope.formula.formula import Formula, Language
from paratope.formula.levels import Level
from paratope.formula.numbers import ONE
from paratope.formula.parameters import level_constants, with_named
from paratope.model.domain import Domain
from paratope.model.levels import columns_of, with_levels_of
from paratope.model.model import Model
from paratope.model.saved import from_saved, to_saved
from paratope.saving.files import FilePath
from paratope.saving.model import MODEL_FILE, SavedClasses, SavedModel


@dataclass(frozen=True, repr=False)
class Outputs:
    models: tuple[Model, ...]

    def __repr__(self) -> str:
        return "\n".join(map(repr, self.models))

    @property
    def domain(self) -> Domain:
        return self.models[0].domain

    @property
    def names(self) -> list[str]:
        """Of the columns of `predict`."""
        return [model.domain.target for model in self.models]

    @property
    def predictions(self) -> list[Formula]:
        """The formula of each column of `predict`."""
        return [model.prediction for model in self.models]

    @property
    def columns(self) -> list[int]:
        """The inputs that any formula uses."""
        return sorted({column for model in self.models for column in model.formula.columns})

    def inputs(self, X: Any) -> np.ndarray:
        known = self.domain
        return matched_inputs(
            X, known.names, self.columns, known.origins, known.units, known.categories
        )

    def predict(self, X: Any) -> np.ndarray:
        inputs = self.inputs(X)
        return np.column_stack([model.predict(inputs) for model in self.models])

    def predict_interval(
        self, X: Any, level: float = 0.9, sigma: Any = None
    ) -> tuple[np.ndarray, np.ndarray]:
        inputs = self.inputs(X)
        bars = by_output(sigma, len(self.models))
        pairs = [
            m.predict_interval(inputs, level, s) for m, s in zip(self.models, bars, strict=True)
        ]
        low, high = np.array(pairs).transpose(1, 2, 0)
        return low, high

    def select(self, row: int | str | Sequence[int | str]) -> Self:
        """With other rows of the fronts chosen: one for each model."""
        rows: Any = row if np.iterable(row) and not isinstance(row, str) else [row]
        if len(rows) != len(self.models):
            raise InputError(
                f"There are {len(self.models)} fronts. Select a row of each, as a list."
            )
        return replace(self, models=tuple(map(Model.select, self.models, rows)))

    def add_levels(self, X: Any, y: Any) -> Self:
        return self._with_levels(X, [(each, None) for each in by_output(y, len(self.models))])

    def _with_levels(self, X: Any, tables: Sequence[tuple[Any, np.ndarray | None]]) -> Self:
        """From each model's target and weights. One that uses no category learns its levels too."""
        needed = columns_of(self.models)
        found = (
            with_levels_of(model, X, target, needed, weights)
            for model, (target, weights) in zip(self.models, tables, strict=True)
        )
        return replace(self, models=tuple(Model(**vars(each)) for each in found))

    def exports(self, language: Language) -> list[str]:
        """The source text of each column of `predict`."""
        return [self.models[0].exported(formula, language) for formula in self.predictions]

    def to_saved(self, rows: bool) -> SavedModel:
        first, *further = (to_saved(model, rows) for model in self.models)
        return first.model_copy(update={"further": further})

    def save(self, path: FilePath, rows: bool = True) -> None:
        MODEL_FILE.save(path, self.to_saved(rows))


@dataclass(frozen=True, repr=False)
class Classes(Outputs):
    """Each formula gives the log-odds of one class, among the rows that are of no earlier one.

    The likelihood of the classes is the product of those of the formulas, so each is fitted alone.
    """

    target: str
    order: tuple[Level, ...]

    @property
    def classes(self) -> list[Level]:
        return sorted(self.order)

    @property
    def names(self) -> list[str]:
        return [f"P({self.target} = {each})" for each in self.classes]

    @property
    def predictions(self) -> list[Formula]:
        formulas = [model.formula.expression for model in self.models]
        if len(formulas) > 1:  # Each has a c1 of its own.
            formulas = [_with_suffix(each, f"_{at}") for at, each in enumerate(formulas, 1)]
        misses = [call("+", ONE, call("exp", each)) for each in formulas]
        hits = [[call("+", ONE, call("exp", call("negative", each)))] for each in formulas] + [[]]
        products = (reduce(partial(call, "*"), misses[:at] + hit) for at, hit in enumerate(hits))
        by_class = dict(zip(self.order, products, strict=True))
        return [Formula(call("/", ONE, by_class[each]), self.domain.names) for each in self.classes]

    def tables(self, data: Observations, classes: Sequence[Level]) -> list[Observations]:
        return class_tables(data, classes, self.order)

    def _chained(self, hits: np.ndarray, misses: np.ndarray) -> np.ndarray:
        ones = np.ones((len(hits), 1))
        chances = np.hstack([hits, ones]) * np.hstack([ones, misses.cumprod(axis=1)])
        return chances[:, [self.order.index(each) for each in self.classes]]

    def predict(self, X: Any) -> np.ndarray:
        """The probability of each of `classes`."""
        hits = super().predict(X)
        return self._chained(hits, 1 - hits)

    def predict_interval(
        self, X: Any, level: float = 0.9, sigma: Any = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Of each probability. Beyond two classes the errors add up in full, so it is wide."""
        low, high = super().predict_interval(X, level, sigma)
        return self._chained(low, 1 - high), self._chained(high, 1 - low)

    def add_levels(self, X: Any, y: Any) -> Self:
        places, steps = self.places(y), range(len(self.models))
        return self._with_levels(X, [(1.0 * (places == at), 1.0 * (places >= at)) for at in steps])

    def places(self, y: Any) -> np.ndarray:
        """Of these labels in the `order`."""
        if unknown := set(labels := np.asarray(y).ravel().tolist()) - set(self.order):
            raise InputError(f"{unknown.pop()!r} is none of the classes.")
        return np.array([*map(self.order.index, labels)])

    def to_saved(self, rows: bool) -> SavedModel:
        classes = SavedClasses(target=self.target, order=self.order)
        return super().to_saved(rows).model_copy(update={"classes": classes})


def _with_suffix(formula: Expression, suffix: str) -> Expression:
    renamed = {v.name: replace(v, name=v.name + suffix) for v in level_constants(formula)}
    return with_named(formula, renamed)


def class_tables(
    data: Observations, classes: Sequence[Level], order: Sequence[Level]
) -> list[Observations]:
    """The rows of each formula, from those whose target is a place among the `classes`."""
    tables, places = [], [classes.index(each) for each in order]
    for at, own in enumerate(order[:-1]):
        rows = data.take(np.isin(data.target, places[at:]))
        title = f"{data.target_name} = {own}"
        if at:
            title += f" | not {', '.join(map(str, order[:at]))}"
        units = {**data.units, title: ""} if data.keeps_to_units else data.units
        tables.append(
            replace(rows, target=1.0 * (rows.target == places[at]), target_name=title, units=units)
        )
    return tables


def by_output(values: Any, count: int) -> list[Any]:
    """A column for each output, from a table of them or from one for all."""
    if values is None or np.ndim(values) < 2:
        return [values] * count
    if np.shape(values)[1] != count:
        raise InputError(f"There are {count} outputs, and values for {np.shape(values)[1]}.")
    return list(np.asarray(values).T)


def models_of(found: Model | Outputs) -> tuple[Model, ...]:
    return found.models if isinstance(found, Outputs) else (found,)


def from_saved_model(document: Any, path: FilePath) -> Model | Outputs:
    """Whatever a saved model holds."""

    def build(saved: SavedModel) -> Model | Outputs:
        models = tuple(Model(**vars(from_saved(each))) for each in (saved, *saved.further))
        if len({model.domain.names for model in models}) > 1:
            raise ValueError("its outputs have different inputs")
        if saved.classes is None:
            return Outputs(models) if saved.further else models[0]
        order = tuple(saved.classes.order)
        if len(set(order)) != len(models) + 1 or not all(m.likelihood.is_log_odds for m in models):
            raise ValueError("its classes do not match its formulas")
        return Classes(models, saved.classes.target, order)

    return MODEL_FILE.from_document(document, path, build)
