"""What `paratope compare` does: fit each formula to the same rows, open any models, and compare."""

from dataclasses import replace
from pathlib import Path

from paratope.cli.compare import CompareCommand
from paratope.cli.fit_options import FitOptions
from paratope.cli.fit_rows import read_rows
from paratope.cli.summary_view import print_summary
from paratope.cli.table_options import bounds_in, functions_in, names_in, numbers_in
from paratope.cli.terminal import note
from paratope.data.files import read_table
from paratope.data.observations import Observations
from paratope.data.selection import explaining_names
from paratope.errors import InputError
from paratope.formula.expression import Expression
from paratope.formula.names import find_column
from paratope.formula.parameters import parameters_in, with_parameters
from paratope.formula.parse import left_hand_side
from paratope.model.comparing import one_formula
from paratope.model.given_formula import columns_in, fit_form, marked_columns
from paratope.model.model import Model
from paratope.model.problems import check_constants, read_form, typed_form
from paratope.model.several import from_saved_model
from paratope.problem.knowledge import Knowledge
from paratope.problem.settings import Settings
from paratope.report.comparison_summary import groups_section, summarise_comparison
from paratope.report.formula_summary import summarise
from paratope.report.summary import Panes, Section, Summary, unfolded
from paratope.saving.format import read_document
from paratope.saving.outputs import REPORT, check_outputs

_OF_A_FORMULA = ("start", "bound", "function", "target", "sigma", "input_sigma", "loss")


def run(options: CompareCommand) -> None:
    paths = [*([] if options.formula else [Path(options.file)]), *(options.models or ())]
    _check_combination(options, len(paths) + len(options.formula or ()))
    check_outputs([(options.report, REPORT)], inputs=[options.file, *paths])
    models = {str(at): each for at, each in enumerate(_fitted(options), 1)}
    for path in paths:
        try:
            document = read_document(path)
        except InputError as error:
            advice = "" if options.formula else " If it is a table, add --formula."
            raise InputError(f"{error}{advice}") from error
        models[str(path)] = one_formula(from_saved_model(document, path))
    if len(models) > 1 or not (options.by or options.constant):
        summary = page = summarise_comparison(models)
    else:
        (model,) = models.values()
        tests = groups_section(model, names_in(options.constant), options.by)
        summary = page = _with_tests(summarise(model), tests)
        if options.report:
            page = _with_tests(summarise(model, [model.fitted_rows()]), tests)
    print_summary(summary, options.json)
    if options.report:
        from paratope.report.page import write_page

        write_page(options.report, page)


def _with_tests(summary: Summary, tests: Section) -> Summary:
    """Of the chosen formula alone, after its headline."""
    headline, *rest = unfolded(each for each in summary.contents if isinstance(each, Panes))
    return Summary(summary.title, [headline, tests, *rest])


def _check_combination(options: CompareCommand, count: int) -> None:
    given = [name.replace("_", "-") for name in _OF_A_FORMULA if getattr(options, name)]
    if given and not options.formula:
        raise InputError(f"--{given[0]} is for --formula. A saved model is compared as it is.")
    if (options.by or options.constant) and count > 1:
        raise InputError("--by and --constant test the groups of one model, and there are several.")
    if not (options.by or options.constant) and count < 2:
        raise InputError(
            "Give two or more models, each as a --formula or a saved file; or one, with --by."
        )


def _fitted(options: CompareCommand) -> list[Model]:
    """A row that lacks a value for one formula is left out for all."""
    if not (formulas := options.formula):
        return []
    loss = (options.loss or "squared").lower()
    settings = Settings(loss=loss, functions=functions_in(options.function), operators=())
    reading = options.reading([options.target, options.sigma, options.by])
    table = read_table(options.file, reading)
    names = [*table.header.names]
    targets = {left_hand_side(each, names) for each in formulas} - {None}
    if len(targets) > 1:
        raise InputError("The formulas have different targets, and so do not compare.")
    target = options.target or next(iter(targets), None)
    with explaining_names(table):
        by = [names[find_column(options.by, names)]] if options.by else []
        used = [[*columns_in(each, names, target or names[-1], settings), *by] for each in formulas]
        used = [[name for name in each if name not in targets] for each in used]
        groups = [[*marked_columns(each, names, settings), *by] for each in formulas]
    together = FitOptions(
        options.file,
        inputs=[name for each in used for name in each],
        categorical=[name for each in groups for name in each],
        sigma=options.sigma,
        input_sigma=options.input_sigma,
        input_correlation=options.input_correlation,
        loss=options.loss,
        formula=formulas[0],
    )
    data = read_rows(
        table, reading, [target] if target else [], formulas[0], together, settings, note
    ).data

    start = numbers_in(options.start, "--start", "k=0.1")
    bounds = Knowledge.of(None, (), (), None, None, bounds_in(options.bound)).bounds
    constants = [
        parameters_in(read_form(each, names, settings, False, data.target_name).expression)
        for each in formulas
    ]
    check_constants({**start, **bounds}, [*{name: None for each in constants for name in each}])
    models = []
    for formula, columns, own in zip(formulas, used, constants, strict=True):
        rows = _with_columns(data, columns)
        form = typed_form(
            formula, rows, settings, {n: bounds[n] for n in own if n in bounds}, False
        )
        if by:
            form = form.with_expression(_varying(form.expression, rows.names.index(by[0]), rows))
        begun = {name: start[name] for name in own if name in start}
        models.append(fit_form(form, rows, settings, Knowledge(), begun))
    return models


def _with_columns(data: Observations, names: list[str]) -> Observations:
    """By a category that a formula does not name, its constants must not come to vary."""
    kept = [at for at, name in enumerate(data.names) if name in names]
    return replace(
        data,
        inputs=data.inputs[:, kept],
        names=tuple(data.names[at] for at in kept),
        places=tuple(data.places[at] for at in kept),
        categories={name: each for name, each in data.categories.items() if name in names},
        input_errors={name: each for name, each in data.input_errors.items() if name in names},
    )


def _varying(form: Expression, column: int, data: Observations) -> Expression:
    """With all of its shared constants varying by the category, unless it says which do."""
    constants = parameters_in(form).values()
    if any(each.column == column for each in constants):
        return form
    category = data.categories_by_column[column]
    shared = (each for each in constants if each.column is None)
    return with_parameters(form, (each.by_level(column, category) for each in shared))
