"""Turning what the user knows into a guided search, or refusing it before any search starts."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import count
from typing import Any

import numpy as np

from paratope.choice.candidate import Choice
from paratope.data.observations import Observations
from paratope.errors import InputError
from paratope.formula import expression as tree
from paratope.formula.expression import UNBOUNDED, Constant, Expression
from paratope.formula.formula import Formula
from paratope.formula.holes import closed, reopened, sites
from paratope.formula.known_form import KnownForm
from paratope.formula.levels import LevelConstant, label_of, with_levels, with_named
from paratope.formula.names import split_unit
from paratope.formula.template import Template
from paratope.guided.fillings import in_terms_of, is_bred, relabelled
from paratope.guided.shapes import Shapes
from paratope.model.constant_units import hole_dimensions
from paratope.model.given_formula import check_use_of_categories
from paratope.model.starts import best_start
from paratope.search.outcome import Outcome, Progress
from paratope.stats.deviance import Deviance
from paratope.stats.noise import Learned, Noise
from paratope.task.knowledge import Knowledge
from paratope.task.task import Task, WarmStart

_PLAIN_SHARE = 0.65  # of a time limit, for a plain search that may keep to the shapes by itself
# If it does, so much of the effort goes to a guided one, whose formula must save so many nats.
_FURTHER_SHARE, _CLEAR_GAIN = 0.3, 2.0
_RETREATS = (1.0, 0.9, 1.1, 0.5, 2.0, 0.1, 10.0, 1e-3, 1e3, -1.0, 1e-9, 1e9)


def is_guided(task: Task, knowledge: Knowledge) -> bool:
    is_deviance = isinstance(task.settings.noise, Deviance)
    return bool(task.data.categories or is_deviance or knowledge != Knowledge())


class Guidance:
    def __init__(
        self,
        task: Task,
        knowledge: Knowledge,
        parts: Sequence[Expression] = (),
        ranges: Sequence[tuple[float, float]] = (),
    ) -> None:
        """The formula must have a value throughout any `ranges` of the inputs."""
        data, self._noise = task.data, task.settings.noise
        if task.settings.preset == "paper":
            raise InputError(
                "The paper's search takes no categories, template, shapes or such a loss."
            )
        if isinstance(self._noise, Learned) and data.has_error_bars:
            self._noise = Noise()
        self._task, self._has_template = task, knowledge.template is not None
        self._parts = tuple(_as_bred(part, f"#part{at}.") for at, part in enumerate(parts))
        self._shapes = Shapes.of(knowledge, data, self._noise) if knowledge.has_shapes else None
        if ranges:
            low, high = np.array(ranges).T
            self._shapes = Shapes(low, high, {}, UNBOUNDED, data.categories_by_column)
        quantities = [at for at in range(len(data.names)) if at not in data.categories_by_column]
        self._form = KnownForm.unknown(quantities)
        if knowledge.template is not None:
            self._form = _checked_form(knowledge.template, task)
        frame, dimensions = self._form.frame, task.dimensions
        self._units = {} if dimensions is None else hole_dimensions(frame, dimensions)
        self._first = self._with_constant_fillings()

    def _with_constant_fillings(self) -> Expression:
        data, frame = self._task.data, self._form.frame
        table = self._noise.weighed(data.sample(4096))
        if not self._has_template:
            level = np.average(table.target, weights=table.weights)
            level = data.target.mean() if self._noise.loss == "poisson" else level
            level = np.clip(level, *(self._shapes.limits if self._shapes else UNBOUNDED))
            return with_named(frame, {"#f": Constant(float(level), name="#f")})
        template = Template(closed(frame))
        start = _defined(template, best_start(template, table, {}), data)
        values = dict(zip(template.labels, start.tolist(), strict=True))
        filled = with_named(frame, {n: Constant(value, name=n) for n, value in values.items()})
        constants = []
        for label, column in self._form.by_level.items():
            category, value = data.categories_by_column[column], values.get(label, 1.0)
            # Values that start all alike would be held so.
            spread = 1 + 0.1 * np.linspace(-1, 1, len(category.levels))
            constants.append(LevelConstant(label, column, category, (value or 1.0) * spread))
        return with_levels(filled, constants)

    def search(
        self, warm_start: WarmStart, report: Callable[[Progress], None], **options: Any
    ) -> Outcome:
        """`options` are those of both searches."""
        task, shapes = self._task, self._shapes
        is_plain = not (
            task.data.categories or self._has_template or isinstance(self._noise, Deviance)
        )
        if not (is_plain and shapes):
            return self._guided_search(task, self._noise, warm_start, report, options)
        before = self._plain_search(shapes, warm_start, report, options)
        plain, settings = before.choice, task.settings
        holds = shapes.hold(plain.chosen.expression)
        if holds and before.stopped_by in ("exact fit", "interrupt"):
            return replace(before, choice=_keeping(plain, shapes))
        left = settings.max_time and max(settings.max_time - before.seconds, 0.1)
        settings = replace(
            settings,
            max_time=0.5 if before.stopped_by == "interrupt" else left,
            effort=settings.effort * (_FURTHER_SHARE if holds else 1.0),
        )
        others = (each.expression for each, _ in plain.alternatives)
        start = replace(before.warm_start, formulas=(*before.warm_start.formulas, *others))
        task = replace(task, settings=settings)
        try:
            after = self._guided_search(task, plain.noise, start, report, options)
        except InputError:
            if not holds:
                raise
            return replace(before, choice=_keeping(plain, shapes))
        gain = plain.chosen.description_length - after.choice.chosen.description_length
        if holds and gain < _CLEAR_GAIN:
            start = replace(before.warm_start, rounds=after.warm_start.rounds)
            after = replace(after, choice=_keeping(plain, shapes), warm_start=start)
        return replace(
            after,
            stopped_by="interrupt" if before.stopped_by == "interrupt" else after.stopped_by,
            evaluations=after.evaluations + before.evaluations,
            seconds=after.seconds + before.seconds,
        )

    def _guided_search(
        self,
        task: Task,
        noise: Noise,
        start: WarmStart,
        report: Callable[[Progress], None],
        options: Any,
    ) -> Outcome:
        from paratope.guided.run import guided_search
        from paratope.guided.scoring import GuidedTask

        job = GuidedTask(
            task, self._form, self._shapes, self._has_template, self._parts, self._units
        )
        given = (*start.formulas, *(() if self._has_template else task.guesses))
        starts = [self._first, *filter(None, map(self._reopened, given))]
        return guided_search(job, noise, starts, rounds=start.rounds, report=report, **options)

    def _plain_search(
        self, shapes: Shapes, start: WarmStart, report: Callable[[Progress], None], options: Any
    ) -> Outcome:
        from paratope.search.run import search

        def report_if_proved(progress: Progress) -> None:
            if progress.so_far is None or shapes.hold(progress.so_far.choice.chosen.expression):
                report(progress)

        settings = self._task.settings
        settings = settings.shared(_PLAIN_SHARE) if settings.max_time else settings
        task = replace(self._task, settings=settings)
        return search(task, warm_start=start, report=report_if_proved, **options)

    def _reopened(self, formula: Expression) -> Expression | None:
        """An earlier formula as a filling of this form, if it is one."""
        own = self._form.constants
        formula = _as_bred(formula, "#", own)
        nodes = {label_of(node): node for node in tree.nodes(formula) if label_of(node) in own}
        found = reopened(self._form.frame, formula)
        return found and with_named(found, nodes)


def _defined(template: Template, values: np.ndarray, data: Observations) -> np.ndarray:
    """These constants, or others for the holes or for all, at which every row has a value."""
    is_hole = np.array([*map(is_bred, template.labels)])
    for base in (values, np.ones(len(values))):
        for factor in _RETREATS:
            for start in (np.where(is_hole, factor * base, base), factor * base):
                if np.isfinite(template.with_values(start).evaluate(data.inputs)).all():
                    return start
    undefined = ~np.isfinite(template.with_values(values).evaluate(data.inputs))
    row = zip(data.names, data.inputs[undefined][0], strict=True)
    where = ", ".join(f"{name} = {value:g}" for name, value in row)
    raise InputError(f"The template has no value where {where}.")


def _as_bred(formula: Expression, prefix: str, kept: Sequence[str] = ()) -> Expression:
    numbers = count()
    named = (replace(c, name=c.name or f"n{next(numbers)}") for c in tree.fitted_nodes(formula))
    formula = tree.with_constants(formula, named)
    nodes = {label: node for node in tree.nodes(formula) if (label := label_of(node))}
    return with_named(
        formula, {n: relabelled(nodes[n], prefix + n) for n in nodes if n not in kept}
    )


def _keeping(choice: Choice, shapes: Shapes) -> Choice:
    """Without the formulas that cannot be proved to keep to the shapes."""
    others = [pair for pair in choice.alternatives if shapes.hold(pair[0].expression)]
    total = sum(weight for _, weight in others)
    return replace(
        choice,
        front=tuple(each for each in choice.front if shapes.hold(each.expression)),
        alternatives=tuple((each, weight / total) for each, weight in others),
    )


def _checked_form(text: str, task: Task) -> KnownForm:
    data, categories = task.data, task.data.categories_by_column
    form = KnownForm.typed(text, data.names, categories, task.settings.user_functions)
    used, holes = tree.columns(form.frame), [at[0] for at in sites(form.frame).values()]
    for guess in task.guesses:
        if not any(in_terms_of(guess, site.operands[1:]) for site in holes):
            raise InputError(
                "With a template, a guess is a formula for one of its unknown functions, and so "
                f"uses only that function's arguments; not {Formula(guess, data.names)}."
            )
    check_use_of_categories(form.frame, form.by_level, data)
    if (unknowns := len(form.constants) + len(holes)) > len(data.target):
        raise InputError(
            f"The template has {unknowns} constants and functions, and so needs at least as many "
            "distinct rows."
        )
    if missing := sorted({*task.required} - used - {*categories}):
        raise InputError(f"{data.names[missing[0]]!r} is required, but is not in the template.")
    unused = {split_unit(n)[0].casefold(): n for at, n in enumerate(data.names) if at not in used}
    for label in form.constants:
        if label == split_unit(data.target_name)[0] and label != "y":
            raise InputError(f"The template cannot use the target, {label!r}.")
        if name := unused.get(label.casefold()):
            message = f"{label!r} is fitted as a constant. For the column, write {name!r}."
            warnings.warn(message, UserWarning, stacklevel=2)
    return form
