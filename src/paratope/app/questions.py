"""The questions that the page has of a result, each answered on its own."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from paratope.app.options import number_in
from paratope.app.result import FitResult, noting_warnings
from paratope.cli.question_options import point_of
from paratope.dynamics.system import System
from paratope.errors import InputError
from paratope.model.comparing import one_formula
from paratope.model.domain import Domain
from paratope.model.model import Model
from paratope.model.several import models_of
from paratope.report.answer_sections import Questions, answer_sections, diagnostic_sections
from paratope.report.comparison_summary import groups_section, summarise_comparison
from paratope.report.dynamics_summary import simulation_section
from paratope.report.summary import Content, Section, Sentence
from paratope.saving.workbench import Asked

PREDICT, INVERT, DERIVE, SIMULATE = "predict", "invert", "derive", "simulate"
CHECKS, GROUPS, COMPARE = "checks", "groups", "compare"
Values = dict[str, float]


def _filled(texts: dict[str, str]) -> dict[str, str]:
    return {name: text.strip() for name, text in texts.items() if text.strip()}


def asked_kinds(asked: Asked) -> list[str]:
    """Those that are saved with a result, and go into its report."""
    if asked.until:
        return [SIMULATE]
    texts = {PREDICT: _filled(asked.point), INVERT: asked.readings, DERIVE: asked.quantities}
    return [kind for kind, text in texts.items() if text]


def answered_kinds(result: FitResult) -> list[str]:
    """A question that has no answer must not spoil the report or the command."""
    firsts = {kind: parts[0] for kind, parts in result.answers.items() if parts}
    return [kind for kind in asked_kinds(result.asked) if isinstance(firsts.get(kind), Section)]


def questions_of(asked: Asked, domain: Domain, kinds: Sequence[str]) -> Questions:
    questions = Questions()
    if PREDICT in kinds:
        questions = replace(questions, predict=[point_of(_filled(asked.point), domain)])
    if INVERT in kinds:
        lines = (line.replace(", ", " ").replace(";", " ") for line in asked.readings.splitlines())
        readings = [[number_in(word, "A reading") for word in line.split()] for line in lines]
        invert = [*filter(None, readings)] or None
        questions = replace(questions, invert=invert, solve_for=asked.solve_for or None)
    if DERIVE in kinds:
        texts = map(str.strip, asked.quantities.splitlines())
        questions = replace(questions, derive=[*filter(None, texts)])
    if questions.derive or questions.invert:
        others = {n: text for n, text in _filled(asked.at).items() if n != questions.solve_for}
        questions = replace(questions, at=point_of(others, domain) or None)
    return questions


def simulated_from(asked: Asked, system: System) -> tuple[Values, float, Values]:
    """The start, the last time and the inputs."""
    start, inputs = (
        {name: number_in(asked.point.get(name, ""), repr(name)) for name in names}
        for names in (system.states, system.names.inputs)
    )
    return start, number_in(asked.until, "The last time"), inputs


def answer(result: FitResult, kind: str) -> list[Content]:
    def sections() -> Sequence[Content]:
        if isinstance(shown := result.shown, System):
            return [simulation_section(shown, *simulated_from(result.asked, shown))]
        return [each for m in models_of(shown) for each in _of_formula(m, result.asked, kind)]

    return _or_error(sections)


def _of_formula(model: Model, asked: Asked, kind: str) -> list[Section]:
    if kind == GROUPS:
        return [groups_section(model, [], None)]
    if kind == CHECKS:
        wanted = Questions(confidence_intervals=True, checks=True)
        return diagnostic_sections(model, wanted, is_page=False)
    return answer_sections(model, questions_of(asked, model.domain, [kind]))


def comparison(results: dict[str, FitResult]) -> list[Content]:
    def sections() -> Sequence[Content]:
        models = {name: one_formula(result.shown) for name, result in results.items()}
        return summarise_comparison(models).contents

    return _or_error(sections)


def _or_error(sections: Callable[[], Sequence[Content]]) -> list[Content]:
    try:
        with noting_warnings() as noted:
            return [*sections(), *(Sentence(each, "warning") for each in noted())]
    except InputError as error:
        return [Sentence(str(error), "error")]
