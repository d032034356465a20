"""The description length of a filled form: as a plain formula's, but the known part is free."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from paratope.choice.between_rows import BetweenRows
from paratope.choice.candidate import Candidate
from paratope.choice.fitting import CompiledFitter
from paratope.choice.priors import form_nats
from paratope.choice.proof import is_finite_throughout, rows_explain_gaps
from paratope.choice.scoring import DIMENSIONAL_NATS, GAP_NATS, UNPROVED
from paratope.data.observations import Observations
from paratope.engine.blocks import mean_blocks, spread_of
from paratope.engine.compiled_task import CompiledTask, most_constants
from paratope.engine.rules import EXACT_SHARE
from paratope.formula import expression as tree
from paratope.formula.expression import Call, Expression, Variable
from paratope.formula.holes import closed, sites
from paratope.formula.known_form import KnownForm
from paratope.formula.levels import (
    label_of,
    labels_in,
    level_constants,
    with_named,
    without_levels,
)
from paratope.formula.template import Template
from paratope.guided.fillings import in_terms_of, is_bred
from paratope.guided.interactions import interaction_nats
from paratope.guided.joint_fit import QUICK, Accuracy, JointFit, JointFitter
from paratope.guided.shapes import Shapes
from paratope.guided.standard_curves import as_curve, curve_nats
from paratope.stats.deviance import Deviance, Logistic
from paratope.stats.noise import Noise
from paratope.stats.summaries import root_mean_square
from paratope.task.task import Task

_LOG_ODDS = 10.0  # Between the rows, log-odds are wild only far beyond this.
# A template comes of theory, whose quantities may well be in units that need no factors. And its
# author expects each argument of an unknown function to matter.
_COHERENT_NATS, _UNUSED_NATS = 2.0, 1.5
_IDLE_NATS, _IDLE_ERRORS = 2.0, 1.5
_INTERPOLATING_NATS = 10.0  # for each constant beyond those that the points support
# A yes or no says so little that a dozen inputs may each seem to help. More nodes than can be read
# at a glance must gain more: on four such tables, that costs 0.001 of AUC.
_READABLE, _UNREADABLE_NATS = 25, 2.0
_BARRED = 1e7  # nats, for each demand of the user's that a formula does not meet


@dataclass(frozen=True)
class GuidedTask:
    """A task, with what the plain search knows nothing of."""

    task: Task
    form: KnownForm
    shapes: Shapes | None = None
    has_template: bool = False
    parts: tuple[Expression, ...] = ()  # that other outputs have, and that this one may share
    # With units: the exponents of each hole's arguments, and then those of its value.
    dimensions: Mapping[str, np.ndarray] = field(default_factory=dict)

    @property
    def hole_guesses(self) -> tuple[Expression, ...]:
        """With a template, a guess is one of an unknown function."""
        return self.task.guesses if self.has_template else ()

    def categories_of(self, name: str) -> tuple[int, ...]:
        """Those by which a hole's constants may vary, or one of the user's own."""
        form = self.form
        if form.by_level or form.hole_categories:
            return form.hole_categories.get(name, ())
        return tuple(self.task.data.categories_by_column)


@dataclass(frozen=True)
class Scored:
    fit: JointFit
    nats: float  # of the form and the fit alone
    error: float
    faults: int  # limits, required inputs and shapes that it does not meet
    risks: float  # nats for what it does between the rows

    @property
    def expression(self) -> Expression:
        return self.fit.expression

    @property
    def length(self) -> float:
        return self.nats + self.risks + _BARRED * self.faults

    @property
    def is_whole(self) -> bool:
        """Whether no hole still has a stand-in."""
        return not any(label.startswith("~") for label in labels_in(self.expression))

    def candidate(self, expression: Expression) -> Candidate:
        return Candidate(expression, self.error, self.length, self.fit.is_exact)


class GuidedScorer:
    """Fits and scores formulas on some rows, under one noise."""

    def __init__(self, job: GuidedTask, data: Observations, noise: Noise) -> None:
        self.job, self.data, self.noise = job, data, noise
        self.fitter = self.fitter_under(noise)
        self._points: dict[tuple[int, ...], int] = {}  # how many distinct ones these columns have
        inputs = job.task.data.inputs
        self._ranges = inputs.min(axis=0), inputs.max(axis=0)
        self._frame_is_finite = is_finite_throughout(closed(job.form.frame), *self._ranges)

    def fitter_under(self, noise: Noise) -> JointFitter:
        data, target = self.data, self.data.target
        if isinstance(noise, Deviance):
            blur = target + EXACT_SHARE * spread_of(target, np.ones(len(target)))
            least = 0.0 if noise.has_known_size else root_mean_square(noise.residuals(data, blur))
        else:
            least = EXACT_SHARE * spread_of(target, noise.scales(data, target))
        return JointFitter(data, noise, least)

    def __call__(self, expression: Expression, accuracy: Accuracy = QUICK) -> Scored | None:
        fit = self.fitter(expression, accuracy)
        return self.score(fit) if fit else None

    def score(self, fit: JointFit) -> Scored:
        whole, holes = closed(fit.expression), [at[0] for at in sites(fit.expression).values()]
        fillings = [site.operands[0] for site in holes]
        unexplained = 0.0 if self.noise.has_known_size else self._unexplained(fit)
        gaps = 0.0 if fit.is_exact else self._gap_nats(whole, fillings)
        nats = fit.nats + sum(
            self._form_nats(site, unexplained, must_be_law=gaps > 0)
            for site in holes
            if not any(label.startswith("~") for label in labels_in(site))
        )
        nats += _idle_nats(fit, fillings) + _COHERENT_NATS * sum(map(_bare_powers, fillings))
        nats += 0.0 if fit.is_exact else self._interpolation_nats(whole)
        if isinstance(self.noise, Logistic):
            nats += _UNREADABLE_NATS * (max(map(tree.size, fillings)) > _READABLE)
        faults, dimensional = self._faults(whole, holes)
        risks = gaps + (0.0 if fit.is_exact else self._between_rows_nats(whole))
        error = self.noise.error(self.data, fit.predicted)
        return Scored(fit, nats + DIMENSIONAL_NATS * dimensional, error, faults, risks)

    def _interpolation_nats(self, whole: Expression) -> float:
        """Levels that were measured at the same few points share whatever else happened at those,
        and so those count as the rows of the curve."""
        used = tuple(sorted(tree.columns(whole) - {*self.fitter.levels}))
        if not (used and self.fitter.levels):
            return 0.0
        if used not in self._points:
            self._points[used] = len(np.unique(self.data.inputs[:, used], axis=0))
        count = len([*filter(is_bred, labels_in(whole))])
        return _INTERPOLATING_NATS * max(count - max(most_constants(self._points[used]), 2), 0)

    def _unexplained(self, fit: JointFit) -> float:
        middle = np.full(len(fit.predicted), np.median(self.data.target))
        left, total = (
            root_mean_square(self.noise.residuals(self.data, each))
            for each in (fit.predicted, middle)
        )
        return min(left / total, 1.0) ** 2 if total > 0 else 0.0

    def _form_nats(self, site: tree.Call, unexplained: float, must_be_law: bool) -> float:
        filling, inputs = _over_own_inputs(site)
        width = len(inputs)

        def nats_with(dimensions: list[float]) -> float:
            return form_nats(filling, dimensions, unexplained, must_be_law, len(self.data.target))

        nats = nats_with(self.dimensions(site.operator, width))
        nats = min(nats, interaction_nats(filling, width, len(self.data.target)))
        if inputs and as_curve(filling):
            table = np.column_stack([tree.evaluate(each, self.data.inputs) for each in inputs])
            nats = min(nats, curve_nats(filling, table))
        if not self.job.has_template:
            return nats
        if not self.job.dimensions:
            nats = min(nats, nats_with([0.0] * (width + 1)) + _COHERENT_NATS)
        return nats + _UNUSED_NATS * (width - len(tree.columns(filling)))

    def dimensions(self, hole: str, width: int) -> list[float]:
        """Each as one number. Without units, each input and the value have one of their own."""
        if len(self.job.dimensions.get(hole, ())) != width + 1:
            return np.exp(np.arange(width + 1) % 53 / 17).tolist()
        compiled = self._inspectors[hole][0].task
        return [*compiled.box["dimension"][:width].tolist(), float(compiled.rules[0]["dimension"])]

    def _gap_nats(self, whole: Expression, fillings: list[Expression]) -> float:
        """The poles and edges of the known part are the user's to answer for. One that a filling
        may reach, as in sqrt(a**2 + f(b)), has a price, and is not barred."""
        for formula in fillings:
            if not is_finite_throughout(formula, *self._ranges):
                return GAP_NATS if rows_explain_gaps(formula, self.data) else UNPROVED
        is_open = self.job.has_template and self._frame_is_finite
        return 2 * GAP_NATS * (is_open and not is_finite_throughout(whole, *self._ranges))

    def _faults(self, whole: Expression, holes: list[Call]) -> tuple[int, int]:
        """And how many constants must carry units."""
        task, shapes, dimensional = self.job.task, self.job.shapes, 0
        most = most_constants(len(self.data.target)) + len(self.job.form.constants)
        faults = len({*task.required} - tree.columns(whole)) + (len(labels_in(whole)) > most)
        for site in holes:
            faults += tree.size(site.operands[0]) > task.settings.max_size
            body = in_terms_of(without_levels(site.operands[0]), site.operands[1:])
            if body is None or any(label.startswith("~") for label in labels_in(site)):
                continue
            faults += not tree.operators(body) <= {*task.settings.searched, "+", "-", "negative"}
            inspector, blocks = self._inspectors[site.operator]
            if checked := inspector(body, blocks, 1):
                faults, dimensional = (
                    faults + (not checked.sound),
                    dimensional + checked.dimensional,
                )
        return faults + bool(shapes and not shapes.hold(whole)), dimensional

    @cached_property
    def _inspectors(self) -> dict[str, tuple[CompiledFitter, np.ndarray]]:
        """For each hole, over its arguments; with one row, as the inspection needs no more."""
        found, settings = {}, replace(self.job.task.settings, loss="squared", quantile=None)
        for hole, (site, *_) in sites(self.job.form.frame).items():
            values = [tree.evaluate(each, self.data.inputs[:1]) for each in site.operands[1:]]
            row = np.nan_to_num(np.array(values or [np.ones(1)]).T).clip(-1e50, 1e50)
            dimensions = self.job.dimensions.get(hole) if values else None
            task = Task(Observations(np.ones_like(row), np.zeros(1)), settings, dimensions)
            blocks = mean_blocks(row, np.zeros(1), np.ones(1))
            found[hole] = CompiledFitter(CompiledTask.of(task)), blocks
        return found

    def _between_rows_nats(self, whole: Expression) -> float:
        """For the levels of the first row."""
        row = self.data.inputs[0]
        own = {
            each.label: tree.Constant(float(each.at(row[each.column])))
            for each in level_constants(whole)
        }
        nats = self._between_rows.nats(with_named(whole, own))
        return nats if math.isfinite(nats) else UNPROVED

    @cached_property
    def _between_rows(self) -> BetweenRows:
        data, noise = self.data, self.noise
        if isinstance(noise, Logistic):
            data = replace(data, target=np.resize([-_LOG_ODDS, _LOG_ODDS], len(data.target)))
        return BetweenRows(data, Noise() if isinstance(noise, Deviance) else noise)


def _idle_nats(fit: JointFit, fillings: list[Expression]) -> float:
    """A constant's digits are given within its own size, and so a term whose coefficient the rows
    cannot tell from 0 would cost next to nothing."""
    template, sums = Template(fit.expression), [[*tree.terms(each)] for each in fillings]
    leading = {_coefficient_of(term) for terms in sums if len(terms) > 1 for term in terms}
    errors = np.linalg.norm(fit.spread[: len(template.labels)], axis=1) + 1e-300
    shortfalls = (_IDLE_ERRORS - np.abs(template.values) / errors).clip(0, 1)
    is_counted = [is_bred(label) and label in leading for label in template.labels]
    return _IDLE_NATS * float(shortfalls[is_counted].sum())


def _coefficient_of(term: Expression) -> str:
    while isinstance(term, Call) and term.operator in ("*", "/", "negative"):
        term = term.operands[0]
    return label_of(term)


def _bare_powers(filling: Expression) -> int:
    """In a*x**n[batch], all levels meet just where x is 1: a coincidence of x's unit."""
    powers = (n.operands for n in tree.nodes(filling) if isinstance(n, Call) and n.operator == "**")
    count = sum(bool(level_constants(power) and not labels_in(base)) for base, power in powers)
    return count if count == len(level_constants(filling)) else 0


def _over_own_inputs(site: tree.Call) -> tuple[Expression, Sequence[Expression]]:
    """The filling of a typical level, and the inputs that it could use: its arguments where those
    can be made out, and else their columns."""
    filling, arguments = without_levels(site.operands[0]), site.operands[1:]
    if (body := in_terms_of(filling, arguments)) is not None:
        return body, arguments
    own = sorted(set().union(*map(tree.columns, (filling, *arguments))))
    places = [Variable(own.index(at) if at in own else 0) for at in range(own[-1] + 1)]
    return tree.with_inputs(filling, places), [*map(Variable, own)]
