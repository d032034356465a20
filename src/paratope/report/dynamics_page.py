"""One self-contained page about a system of differential equations."""

from paratope.dynamics.system import System
from paratope.errors import InputError
from paratope.report.dynamics_summary import summarise
from paratope.report.page import write_page
from paratope.saving.files import FilePath


def write_report(path: FilePath, system: System) -> None:
    """Of a system as `fit_dynamics` returned it, which still knows its measurements."""
    if system.trace is None:
        raise InputError("A report needs the system of a fit; a saved one holds no measurements.")
    write_page(path, summarise(system, system.trace))
