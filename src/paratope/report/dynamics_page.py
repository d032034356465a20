"""One self-contained page about a system of differential equations."""

from collections.abc import Iterator

from paratope.dynamics.record import Trace
from paratope.dynamics.system import System
from paratope.errors import InputError
from paratope.report import dynamics_charts as charts
from paratope.report import dynamics_facts as facts
from paratope.report import page
from paratope.saving.files import FilePath
from paratope.wording import counted


def write_report(path: FilePath, system: System) -> None:
    """Of a system as `fit_dynamics` returned it, which still knows its measurements."""
    if system.trace is None:
        raise InputError("A report needs the system of a fit; a saved one holds no measurements.")
    title = f"Differential equations for {', '.join(system.r2)}"
    page.save_page(path, title, _parts(system, system.trace))


def _parts(system: System, trace: Trace) -> Iterator[str]:
    names, runs = system.names, charts.courses(system, trace)
    for state, formula in system.rounded_equations.items():
        yield page.rate_equation(state, names.time, formula)
    yield page.code(repr(system))
    yield from (page.code(f"{name} = {body}") for name, body in system.functions.items())
    yield from (page.paragraph(f"Warning: {doubt}") for doubt in system.doubts)
    header, *rows = facts.state_table(system)
    yield page.table(header, rows)
    yield from map(page.remark, facts.remarks(system))
    picker = (
        page.picker("Run", [""] * len(runs), 0, [run.name for run in runs]) if len(runs) > 1 else ""
    )
    panes = (page.pane(at, page.pictures(charts.over_time(system, r))) for at, r in enumerate(runs))
    cut = page.remark("Only the first part of the series is drawn.") * trace.is_cut_short
    yield page.section("Trajectories", picker, *panes, cut)
    yield page.section("Phase plane", page.pictures(charts.phase_planes(system, runs)))
    header, *rows = facts.run_table(system)
    yield page.section(
        "Constants and starts",
        page.code("\n".join(system.lines(system.template))),
        page.table(["constant", "value", "unit"], facts.constant_rows(system)),
        page.table(header, rows),
    )
    if len(rivals := system.alternative_rows(rounded=True)) > 1:
        rows = [[f"{r['weight']:.0%}", "; ".join(r[s] for s in system.states)] for r in rivals]
        yield page.section(
            "Systems that the measurements cannot tell apart",
            page.table(["weight", "formula"], rows),
            page.remark("They differ from other starts. A run from one would tell them apart."),
        )
    fitted = f"{counted(system.record.points, 'value')} in {counted(len(names.runs), 'run')}"
    yield page.remark(f"Fitted by Paratope to {fitted}. A ± is one standard error.")
