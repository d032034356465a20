"""Small changes to a fitted formula, each kept if it shortens the description."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from paratope.discovery.fillings import form_of, has_ties, untied
from paratope.discovery.finishing import Finisher, found_keys
from paratope.fitting.fit import Fit
from paratope.fitting.level_changes import with_fewer, with_more
from paratope.formula.expression import Constant, Expression
from paratope.formula.holes import filled, has_laws, holes
from paratope.formula.numbers import MINUS_ONE, ONE, ZERO
from paratope.formula.parameters import level_constants
from paratope.formula.template import Template
from paratope.scoring.scorer import Scorer

_MOST_CHANGES = 12
_WEAK, _MOST_DROPS = 3.0, 3  # standard errors, within which a few plain numbers are tried


def refined(
    draft: Expression, scorer: Scorer, finisher: Finisher, grows: bool, is_late: Callable[[], bool]
) -> Fit | None:
    """With the right constants varying by level, and finished. Only if it `grows` may more vary."""
    grows = grows and bool(scorer.data.categories)
    tried = {form_of(draft)}

    def climbed(best: Fit, changes: Callable[[Fit], Iterable[Expression]]) -> Fit:
        for _ in range(_MOST_CHANGES):
            for change in changes(best):
                if is_late():
                    return best
                if (form := form_of(change)) not in tried:
                    tried.add(form)
                    fit = scorer.score(scorer.solver.fit(change), proves=False)
                    if fit and fit.score.total < best.score.total:
                        best = fit
                        break
            else:
                break
        return best

    def level_changes(fit: Fit) -> Iterator[Expression]:
        yield from with_fewer(fit)
        if grows:
            changes = with_more(fit, scorer.solver, scorer.problem.settings.operators)
            yield from map(_absorbed, changes)

    def all_changes(fit: Fit) -> Iterator[Expression]:
        yield from level_changes(fit)
        yield from map(finisher.tidy, _with_plain_numbers(fit, scorer))

    def finished(expression: Expression) -> Fit | None:
        formula = finisher.finished(expression)
        return scorer.as_it_stands(formula) if formula else None

    has_levels = grows or Template(draft).varying
    if has_levels and (fit := scorer.score(scorer.solver.fit(draft), proves=False)):
        draft = climbed(fit, level_changes).expression
    if any(hole.is_provisional for hole in holes(draft).values()):
        return scorer.as_it_stands(draft, proves=False)
    best = finished(draft)
    if best and (better := climbed(best, all_changes)) is not best:
        fit = finished(better.expression)
        best = fit if fit and fit.score.total < best.score.total else best
    if best and has_laws(draft) and not (has_laws(best.expression) or scorer.problem.is_lone_hole):
        return _as_likely_as(scorer.as_it_stands(draft, proves=False), best)
    return best


def _as_likely_as(law: Fit | None, reduced: Fit) -> Fit:
    """In a template, exact numbers may leave a law without its name, as in 1/sqrt(1 - v**2/c**2).
    It is still that law, and so must not score worse for them."""
    if law is None:
        return reduced
    most = law.score.evidence + law.score.form - reduced.score.evidence
    return replace(reduced, score=reduced.score._replace(form=min(reduced.score.form, most)))


def _absorbed(expression: Expression) -> Expression:
    """A new level constant takes in the constants beside it, unless some are tied."""
    for name, hole in holes(expression).items():
        if level_constants(hole.body) and not (has_ties(hole.body) or hole.components):
            expression = filled(expression, name, untied(hole.body), hole.is_provisional)
    return expression


def _with_plain_numbers(fit: Fit, scorer: Scorer) -> Iterator[Expression]:
    """With one of them for a constant that lies near it, the nearest first. A formula that breaks a
    shape may keep it with a term less, however far that is from 0."""
    template, distances = fit.template, {}
    errors, values = fit.covariance.standard_errors + 1e-300, template.values
    for key in found_keys(template):
        at = template.spans[key].start
        for number in _plain_numbers(fit, key, scorer.problem.is_lone_hole):
            distance = abs(values[at] - number.value) / errors[at]
            if distance < _WEAK or (fit.score.violations and number == ZERO):
                distances[key, number] = distance
    for key, number in sorted(distances, key=distances.__getitem__)[:_MOST_DROPS]:
        yield template.replaced({key: number})


def _plain_numbers(fit: Fit, key: str, is_lone_hole: bool) -> list[Constant]:
    """A named law says which its constants often are. In a template, 0 and ±1 are likelier than in
    a bred formula, whose neighbours are tried instead."""
    hole, node = fit.template.owners[key]
    if hole and hole.components:
        roles = (role for each in hole.components for role, own in each.parameters if own == node)
        usual = {role.usual for role in roles}
        return [Constant(value, fitted=False) for value in usual if value is not None]
    if not is_lone_hole:
        return [ZERO, ONE if node.value > 0 else MINUS_ONE]
    return [ZERO] if fit.score.violations or fit.template.varying else []
