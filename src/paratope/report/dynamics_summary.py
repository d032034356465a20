"""The summary of a system of differential equations."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict
from itertools import product

import numpy as np

from paratope.data.dates import since
from paratope.dynamics.printing import left_side
from paratope.dynamics.record import FittedRuns
from paratope.dynamics.system import System
from paratope.errors import InputError
from paratope.formula.formula import Formula
from paratope.formula.typeset import MATHML, symbol
from paratope.likelihood.scatter import Scatter
from paratope.report import dynamics_charts as charts
from paratope.report.chart import LEVEL
from paratope.report.notation import (
    constants_section,
    definitions,
    equation,
    r2_text,
    with_error,
    with_unit,
)
from paratope.report.summary import (
    Content,
    Equation,
    Gallery,
    Listing,
    Panes,
    Picker,
    Section,
    Sentence,
    Summary,
)
from paratope.wording import counted, fitted_without

_ENDINGS = {"time": "The time is up.", "interrupt": "Interrupted."}
_SIMULATED_TIMES = 600
_EXACT_R2 = 1 - 1e-12


def summarise(system: System, trace: FittedRuns | None = None) -> Summary:
    """All that is reported of a system. With the `trace` of its measurements, it has charts."""
    sections = [
        _headline(system),
        _quality(system),
        *(_plots(system, trace) if trace else []),
        _responses(system),
        _constants(system),
        _runs(system),
        _alternatives(system),
        _provenance(system),
    ]
    title = f"Differential equations for {', '.join(system.r2)}"
    return Summary(title, sections, _ENDINGS.get(system.record.stopped_by, ""))


def simulation_section(
    system: System, start: Mapping[str, float], until: float, inputs: Mapping[str, float]
) -> Section:
    """A run from any start, with each input held at one value."""
    begin = system.record.first_times[0]
    if not until > begin:
        raise InputError(f"The simulation starts at {begin:g}, and must end after that.")
    drawn = charts.simulated(system, start, np.linspace(begin, until, _SIMULATED_TIMES), inputs)
    ends = {name: f"{last:.4g}" for name, (_, last) in drawn.items()}
    contents: list[Content] = [
        Gallery([chart for chart, _ in drawn.values()]),
        Sentence(f"The band should hold {LEVEL:.0%} of new measurements.", "remark"),
        Listing([{system.names.time: f"{until:g}"} | ends]),
    ]
    return Section("Simulation", contents)


def _rates(system: System, formulas: Mapping[str, Formula]) -> Iterator[Equation]:
    def change(name: str) -> str:
        return f'<mi mathvariant="normal">d</mi>{symbol(name, MATHML)}'

    time = system.names.time
    for state, formula in formulas.items():
        left = MATHML.fraction % (change(state), change(time))
        yield equation(
            left_side(state, system.names),
            formula,
            symbol(state, MATHML) if state in system.outputs else left,
        )


def _headline(system: System) -> Section:
    contents: list[Content] = [
        *_rates(system, system.rounded_equations),
        *definitions(system.equations.values()),
        Sentence(repr(system), "code"),
        *(Sentence(doubt, "warning") for doubt in system.doubts),
        *map(Sentence, filter(None, [fitted_without(system.record.excluded)])),
    ]
    if per_run := sorted(system.parts.per_run):
        text = f"Each run has its own {', '.join(per_run)}; the equations show the median."
        contents.append(Sentence(text))
    equations = {state: str(formula) for state, formula in system.equations.items()}
    return Section("", contents, {"equations": equations, "doubts": system.doubts})


def _quality(system: System) -> Section:
    record, rows, errors = system.record, [], {}
    for state, r2 in system.r2.items():
        at = system.names.variables.index(state)
        noise = "none" if r2 > _EXACT_R2 else _noise(record.scatters[at])
        errors[state] = rmse = record.rmse[at]
        unseen, linear = (
            (f"{each:.4g}" for each in record.validation[state]) if record.validation else ("", "")
        )
        row = {"state": state, "R²": r2_text(r2), "RMSE": f"{rmse:.4g}"}
        rows.append(row | {"unseen": unseen, "best linear": linear, "noise": noise})
    contents: list[Content] = [Listing(rows), *map(Sentence, _remarks(system))]
    validation = {
        n: {"error": own, "linear": linear} for n, (own, linear) in record.validation.items()
    }
    return Section("", contents, {"r2": system.r2, "rmse": errors, "validation": validation})


def _noise(scatter: Scatter) -> str:
    if scatter.chi is not None:
        return f"{scatter.chi:.2g} times the error bars"
    share = f"{100 * scatter.share:.2g}% of the value, at least " if scatter.share else ""
    return f"{share}{scatter.floor:.2g}"


def _responses(system: System) -> Section:
    """From each input to each measured column that it moves."""
    names, rows, facts = system.names, [], []
    used = [n for at, n in enumerate(names.inputs, len(names.states)) if at in system.parts.columns]
    for source, output in product(used, system.r2):
        if not (found := system.response(source, output)).gain:
            continue
        lags = map(with_error, found.time_constants, found.time_constant_errors)
        rows.append(
            {
                "from": source,
                "to": output,
                "gain": with_error(found.gain, found.gain_error),
                "time constants": ", ".join(lags),
                "dead time": with_error(found.dead_time, found.dead_time_error)
                if found.dead_time
                else "",
                "periods": ", ".join(f"{period:.3g}" for period in found.periods),
            }
        )
        facts.append({"input": source, "output": output} | asdict(found))
    contents: list[Content] = [
        Listing(rows),
        Sentence("At rest, with each input at its mean.", "remark"),
    ]
    return Section("Step responses", contents if rows else [], {"responses": facts})


def _remarks(system: System) -> Iterator[str]:
    names, record = system.names, system.record
    if names.origin:
        yield f"{names.time!r} is in {since(names.origin)}."
    if record.validation:
        yield "'unseen' is the RMSE of free runs through stretches that the fit did not see."
    if record.outliers:
        yield f"Left out: {counted(record.outliers, 'lone reading')} far from the course."
    if record.dispersion > 1.5 and min(system.r2.values()) < _EXACT_R2:
        draws = round(record.points / record.dispersion)
        yield f"Neighbouring errors are alike, so the {record.points:,} values count as {draws:,}."
    if record.is_unbroken and record.segments > len(names.runs):
        yield (
            "Small errors add up in chaos and over very long runs, so the fit is of "
            f"{record.segments:,} segments that nearly meet. A simulation from the start follows "
            "the measurements only for a while."
        )


def _plots(system: System, trace: FittedRuns) -> list[Section]:
    runs = charts.solved_runs(system, trace)
    planes = charts.phase_planes(system, runs)
    contents: list[Content] = [
        Picker("Run", [run.name for run in runs], [""] * len(runs)),
        Panes([[Gallery(charts.over_time(system, run))] for run in runs]),
    ]
    if trace.is_cut_short:
        contents.append(Sentence("Only the first part of the series is drawn.", "remark"))
    return [
        Section("Trajectories", contents),
        Section("Phase plane", [Gallery(planes)] if planes else []),
    ]


def _constants(system: System) -> Section:
    template = {state: str(formula) for state, formula in system.template.items()}
    return constants_section(system, _rates(system, system.template), {}, template=template)


def _runs(system: System) -> Section:
    """Each run's start and own constants."""
    names = system.names
    headings = {at: f"{state} at the start" for at, state in enumerate(names.states)}
    for at, label in enumerate(system.parts.labels, len(names.states)):
        if label in system.parts.per_run:
            headings[at] = with_unit(label, system.constant_units)
    rows = [
        ({names.run_column: run} if names.run_column else {})
        | {heading: with_error(values[at], errors[at]) for at, heading in headings.items()}
        for run, values, errors in zip(names.runs, system.values, system.errors, strict=True)
    ]

    def by_run(table: np.ndarray) -> dict[str, dict[str, float]]:
        starts = (dict(zip(names.states, row, strict=False)) for row in table.tolist())
        return dict(zip(names.runs, starts, strict=True))

    facts = {
        "starts": by_run(system.values),
        "start_times": dict(zip(names.runs, system.record.first_times, strict=True)),
        "start_errors": by_run(system.errors),
    }
    return Section("Runs" if names.run_column else "Start", [Listing(rows)], facts)


def _alternatives(system: System) -> Section:
    rows = [
        {
            "weight": f"{row['weight']:.0%}",
            "rates": "; ".join(row[s] for s in system.names.variables),
        }
        for row in system.alternative_rows(rounded=True)
    ]
    contents: list[Content] = [
        Listing(rows, "formulas", brief=4),
        Sentence("They differ from other starts. A run from one would tell them apart.", "remark"),
    ]
    heading = "The measurements cannot tell these apart"
    facts = {"alternatives": system.alternative_rows()}
    return Section(heading, contents if len(rows) > 1 else [], facts)


def _provenance(system: System) -> Section:
    names, record = system.names, system.record
    fitted = f"{counted(record.points, 'value')} in {counted(len(names.runs), 'run')}"
    facts = {
        "time": names.time,
        "time_origin": names.origin,
        "states": system.states,
        "outputs": system.outputs,
        "inputs": names.inputs,
        "excluded_lines": record.excluded,
        "stopped_by": record.stopped_by,
        "proposer": system.fit.proposer,
    }
    text = f"Fitted by Paratope to {fitted}. A ± is one standard error."
    return Section("", [Sentence(text, "remark")], facts)
