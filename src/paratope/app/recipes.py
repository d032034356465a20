"""The command and the Python that give a result again."""

import shlex
from collections.abc import Iterator
from dataclasses import fields
from typing import Any

from paratope.app.options import dynamics_options, fit_options, table_options, with_role
from paratope.app.questions import SIMULATE, answered_kinds, questions_of, simulated_from
from paratope.app.result import FitResult
from paratope.cli.dynamics_options import DynamicsOptions
from paratope.cli.fit_options import FitOptions
from paratope.cli.table_options import bounds_in, numbers_in
from paratope.dynamics.system import System
from paratope.formula.names import split_unit
from paratope.model.several import Classes, Outputs
from paratope.report.answer_sections import Questions

_WIDTH = 76  # of a line, before it is broken
_OF_READING = ("sheet", "encoding", "header", "rows", "decimal", "date_order")


def _questions(result: FitResult) -> Questions:
    if isinstance(shown := result.shown, System):
        return Questions()
    return questions_of(result.asked, shown.domain, answered_kinds(result))


def command_for(result: FitResult, file: str) -> str:
    """For a POSIX shell."""
    file = f"./{file}" if file.startswith("-") else file
    options: FitOptions | DynamicsOptions
    if isinstance(result.found, System):
        name, options = "dynamics", dynamics_options(file, result.choices)
    else:
        name, options, asked = "fit", fit_options(file, result.choices), _questions(result)
        options.select, options.solve_for = result.selected, asked.solve_for
        options.predict = [",".join(_pairs(point)) for point in asked.predict] or None
        options.invert = [",".join(map(repr, each)) for each in asked.invert or ()] or None
        options.derive, options.at = [*asked.derive] or None, _pairs(asked.at or {}) or None
    lines = [f"paratope {name} {shlex.quote(file)}"]
    for flag in _flags(options):
        if len(lines[-1]) + len(flag) > _WIDTH:
            lines.append(" ")
        lines[-1] += f" {flag}"
    return " \\\n".join(lines)


def _pairs(point: Any) -> list[str]:
    """A unit may hold a comma, which would end the pair."""
    return [f"{split_unit(n)[0] if ',' in n else n}={value}" for n, value in point.items()]


def _flags(options: FitOptions | DynamicsOptions) -> Iterator[str]:
    for each in sorted(fields(options), key=lambda each: each.kw_only is True):
        value, flag = getattr(options, each.name), f"--{each.name.replace('_', '-')}"
        if each.name == "file" or value == each.default:
            continue
        if isinstance(value, bool):
            yield flag if value else "--month-first"
            continue
        for text in map(str, value if isinstance(value, list) else [value]):
            yield f"{flag}{'=' if text.startswith('-') else ' '}{shlex.quote(text)}"


def python_for(result: FitResult, file: str) -> str:
    reading, found = table_options(file, result.choices).reading([]), result.found
    given: dict[str, Any] = {"columns": _columns_of(result)}
    given |= {name: own for name in _OF_READING if (own := getattr(reading, name)) is not None}
    groups = [] if isinstance(found, System) else [*found.domain.categories]
    given |= _given(categorical=groups, exclude=[*reading.excluded], missing=reading.missing)
    lines = ["import paratope", "", _call("table = paratope.read_table", [repr(file)], given)]
    fit = _of_system(result, found, file) if isinstance(found, System) else _of_model(result, file)
    return "\n".join([*lines, *fit]) + "\n"


def _columns_of(result: FitResult) -> list[str]:
    """Those that were fitted. Another may be ambiguous, or have gaps of its own."""
    if isinstance(found := result.found, System):
        return [name for name, role in result.choices.roles.items() if role != "not used"]
    return [*found.domain.names, *with_role(result.choices, "target", "error bar")]


def _of_system(result: FitResult, system: System, file: str) -> list[str]:
    options = dynamics_options(file, result.choices)
    given = _given(
        states=options.states,
        inputs=options.inputs,
        runs=options.runs,
        equations=options.equation,
        sigma=options.sigma and options.sigma[0],
        loss=result.choices.loss,
        effort=options.effort != 1 and options.effort,
    )
    given |= _of_constants(options) | {"random_state": options.seed}
    lines = [_call("system = paratope.fit_dynamics", ["table", repr(options.time)], given)]
    lines.append("print(system)")
    if SIMULATE in answered_kinds(result):
        start, until, inputs = simulated_from(result.asked, system)
        times = [system.record.first_times[0], until]
        lines.append(f"print(system.simulate({start!r}, {times!r}, {inputs or None!r}, band=0.9))")
    return lines


def _of_model(result: FitResult, file: str) -> list[str]:
    options, found = fit_options(file, result.choices), result.found
    assert not isinstance(found, System)
    inputs = [*found.domain.names]
    data = [f"rows[{inputs!r}]", f"rows[{options.target!r}]"]
    data += [f"sigma=rows[{options.sigma!r}]"] if options.sigma else []
    lines = ["rows = table.dropna()"]
    if options.formula:
        given = _given(loss=options.loss) | _of_constants(options)
        lines.append(_call("model = paratope.fit_formula", [repr(options.formula), *data], given))
    else:
        kind = "Classifier" if isinstance(found, Classes) else "Regressor"
        given = _given(loss=kind == "Regressor" and options.loss, effort=options.effort)
        given |= {"random_state": options.seed, "n_jobs": options.jobs}
        lines.append(_call(f"search = paratope.Symbolic{kind}", [], given))
        lines.append(_call("model = search.fit", data, {}) + ".model_")
    if (key := result.selected) is not None:
        lines.append(f"model = model.select({int(key) if key.isdigit() else key!r})")
    lines.append("print(model)")
    return lines if isinstance(found, Outputs) else [*lines, *_asking(_questions(result))]


def _asking(questions: Questions) -> Iterator[str]:
    for point in questions.predict:
        columns = {name: [value] for name, value in point.items()}
        yield f"point = {columns!r}"
        yield f"print(model.predict(point), model.predict_interval(point, {questions.level}))"
    at = _given(at=questions.at)
    for text in questions.derive:
        yield f"print({_call('model.derive', [repr(text)], at)})"
    if questions.invert:
        given = _given(solve_for=questions.solve_for) | at
        yield f"print({_call('model.invert', [repr(questions.invert)], given)})"


def _of_constants(options: FitOptions | DynamicsOptions) -> dict[str, Any]:
    bounds = {
        name: tuple(end and float(end) for end in ends)
        for name, ends in bounds_in(options.bound).items()
    }
    return _given(start=numbers_in(options.start, "--start", "k=0.1"), bounds=bounds)


def _given(**arguments: Any) -> dict[str, Any]:
    return {name: value for name, value in arguments.items() if value}


def _call(function: str, sources: list[str], values: dict[str, Any]) -> str:
    """`repr` keeps the user's text a text."""
    arguments = [*sources, *(f"{name}={value!r}" for name, value in values.items())]
    line = f"{function}({', '.join(arguments)})"
    if len(line) <= _WIDTH:
        return line
    return "\n".join([f"{function}(", *(f"    {each}," for each in arguments), ")"])
