"""A typed formula before its fit: how it reads, and its text with its constants' choices."""

from dataclasses import dataclass, field

from paratope.app.options import fit_options, is_series, number_in, with_role
from paratope.app.source import SourceFile
from paratope.cli.fit_request import FitRequest
from paratope.errors import InputError
from paratope.formula.components import final_names
from paratope.formula.expression import Parameter, Variable
from paratope.formula.formula import Formula
from paratope.formula.implicit import as_typed
from paratope.formula.names import quoted
from paratope.formula.parameters import level_constants, parameters_in, with_named
from paratope.formula.parse import FormulaError
from paratope.laws.rewriting import with_constants_set
from paratope.laws.typed import TypedForm
from paratope.model.model import Model
from paratope.model.problems import read_form, typed_form
from paratope.report.notation import equation
from paratope.report.summary import Equation
from paratope.saving.workbench import Choices, ConstantChoices


@dataclass(frozen=True)
class Preview:
    text: str = ""
    equation: Equation | None = None
    constants: dict[str, str] = field(default_factory=dict)  # with their meanings
    group: str | None = None  # between whose levels a constant can be shared
    error: str = ""
    span: tuple[int, int] | None = None  # of the characters at fault


def preview_of(source: SourceFile, choices: Choices) -> Preview:
    if not (text := choices.formula).strip():
        return Preview()
    choices = choices.model_copy(update={"constants": {}})
    try:
        if not is_series(choices):
            return _of_formula(source, choices)
        named = parameters_in(source.series_problem(choices).skeleton.typed.formulas)
        return Preview(text, None, dict.fromkeys(filter(str.isidentifier, named), ""))
    except InputError as error:
        span = error.span if isinstance(error, FormulaError) and not is_series(choices) else None
        return Preview(text, error=str(error), span=span)


def _of_formula(source: SourceFile, choices: Choices) -> Preview:
    request, table = FitRequest(fit_options(source.name, choices)), source.table(choices)
    written = _written_form(source, choices)  # Its errors have their places in the text as typed.
    data = request.rows(table, lambda note: None).data
    form = typed_form(request.formula(table) or "", data, request.settings, {}, has_holes=False)
    expression, names = as_typed(form.expression, data.names)
    constants = [*parameters_in(expression)]
    symbols = {name: Variable(at) for at, name in enumerate(constants, len(names))}
    shown = Formula(with_named(expression, symbols), (*names, *constants))
    meanings = {p.name: role.meaning for law in form.components for role, p in law.parameters}
    groups = [] if level_constants(written.expression) else with_role(choices, "group")
    return Preview(
        choices.formula,
        equation(data.target_name, shown),
        meanings | {name: meanings.get(name, "") for name in constants},
        next(iter(groups), None),
    )


def _written_form(source: SourceFile, choices: Choices) -> TypedForm:
    options, names = fit_options(source.name, choices), source.whole_table(choices).header.names
    settings = FitRequest(options).settings
    return read_form(choices.formula, names, settings, False, options.target or "")


def with_constants_written(source: SourceFile, choices: Choices) -> Choices:
    """The formula then says which are fixed, and which have a value for each group."""
    if (preview := preview_of(source, choices)).error:
        raise InputError(preview.error)
    values, free = {}, {}
    for name in preview.constants:
        own = choices.constants.get(name, ConstantChoices())
        if own.fixed and not is_series(choices):
            values[name] = f"{number_in(own.fixed, f'The value of {name!r}'):.15g}"
            continue
        free[name] = own
        if preview.group and not own.is_shared:
            values[name] = f"{name}[{quoted(preview.group)}]"
    text = choices.formula
    if values:
        names = source.whole_table(choices).header.names
        text = with_constants_set(text, _written_form(source, choices), names, values)
    return choices.model_copy(update={"formula": text.strip(), "constants": free})


def editable(model: Model) -> tuple[str, dict[str, ConstantChoices]]:
    """A found formula as a text to edit, whose constants start where the search left them."""
    fit, names = model.chosen_fit, model.domain.names
    constants = {
        name: ConstantChoices(start=f"{each.value:.6g}", is_shared=each.column is None)
        for name, each in fit.template.parameters.items()
    }
    if not (fit.law and len(fit.components) == 1):
        return str(model.template), constants
    (law,), fixed = fit.components, {}
    own = final_names([law], [*names, model.domain.target])
    for role, value in zip(law.law.roles, law.constants, strict=True):
        if not parameters_in(value):
            fixed[role.name] = ConstantChoices(fixed=str(Formula(value, names)))
        elif not isinstance(value, Parameter) or own[value.name].name != value.name:
            return str(model.template), constants
    arguments = ", ".join(str(Formula(each, names)) for each in law.arguments)
    return f"{law.law.name}({arguments})", constants | fixed
