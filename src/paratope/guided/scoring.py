"""The description length of a filled form: as a plain formula's, but the known part is free."""

import math
from dataclasses import dataclass, replace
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
from paratope.formula.expression import Expression, Variable
from paratope.formula.holes import closed, sites
from paratope.formula.known_form import KnownForm
from paratope.formula.levels import (
    is_lookup,
    labels_in,
    level_constants,
    with_named,
    without_levels,
)
from paratope.guided.joint_fit import QUICK, Accuracy, JointFit, JointFitter
from paratope.guided.shapes import Shapes
from paratope.stats.deviance import Deviance, Logistic
from paratope.stats.noise import Noise
from paratope.stats.summaries import root_mean_square
from paratope.task.task import Task

_LOG_ODDS = 10.0  # Between the rows, log-odds are wild only far beyond this.
_BARRED = 1e7  # nats, for each demand of the user's that a formula does not meet


@dataclass(frozen=True)
class GuidedTask:
    """A task, with what the plain search knows nothing of."""

    task: Task
    form: KnownForm
    shapes: Shapes | None = None
    has_template: bool = False
    parts: tuple[Expression, ...] = ()  # that other outputs have, and that this one may share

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
        gaps = (
            0.0 if fit.is_exact else self._gap_nats([whole] if self._frame_is_finite else fillings)
        )
        nats = fit.nats + sum(
            form_nats(*self._over_own_columns(site), unexplained, must_be_law=gaps > 0)
            for site in holes
            if not any(label.startswith("~") for label in labels_in(site))
        )
        faults, dimensional = self._faults(whole, fillings)
        risks = gaps + (0.0 if fit.is_exact else self._between_rows_nats(whole))
        error = self.noise.error(self.data, fit.predicted)
        return Scored(fit, nats + DIMENSIONAL_NATS * dimensional, error, faults, risks)

    def _unexplained(self, fit: JointFit) -> float:
        middle = np.full(len(fit.predicted), np.median(self.data.target))
        left, total = (
            root_mean_square(self.noise.residuals(self.data, each))
            for each in (fit.predicted, middle)
        )
        return min(left / total, 1.0) ** 2 if total > 0 else 0.0

    def _over_own_columns(self, site: tree.Call) -> tuple[Expression, list[float]]:
        """The filling over just the columns that it could use, each of a dimension of its own."""
        filling = without_levels(site.operands[0])
        own = sorted(set().union(*map(tree.columns, (filling, *site.operands[1:]))))
        places = [Variable(own.index(at) if at in own else 0) for at in range(len(self._ranges[0]))]
        dimensions = np.exp(np.arange(len(own) + 1) % 53 / 17).tolist()
        return tree.with_inputs(filling, places), dimensions

    def _gap_nats(self, formulas: list[Expression]) -> float:
        for formula in formulas:
            if not is_finite_throughout(formula, *self._ranges):
                return GAP_NATS if rows_explain_gaps(formula, self.data) else UNPROVED
        return 0.0

    def _faults(self, whole: Expression, fillings: list[Expression]) -> tuple[int, int]:
        """And how many constants must carry units."""
        task, shapes, dimensional = self.job.task, self.job.shapes, 0
        plain, settings = [*map(without_levels, fillings)], task.settings
        sizes = [tree.size(each) for each in fillings]
        faults = len({*task.required} - tree.columns(whole)) + (max(sizes) > settings.max_size)
        faults += len(labels_in(whole)) > most_constants(len(self.data.target)) + len(
            self.job.form.constants
        )
        if not self.job.has_template:
            used = {name for name in tree.operators(whole) if not is_lookup(name)}
            checked = self._inspector(plain[0], self._blocks, 1)
            faults += not used <= {*settings.searched, "+", "-", "negative"}
            if checked:
                faults, dimensional = faults + (not checked.sound), checked.dimensional
        return faults + bool(shapes and not shapes.hold(whole)), dimensional

    @cached_property
    def _inspector(self) -> CompiledFitter:
        return CompiledFitter(CompiledTask.of(self.job.task))

    @cached_property
    def _blocks(self) -> np.ndarray:
        """Of one row, as the inspection needs none."""
        return mean_blocks(self.data.inputs[:1], np.zeros(1), np.ones(1))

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
