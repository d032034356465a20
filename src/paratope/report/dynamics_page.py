"""One self-contained page about a system of differential equations."""

from paratope.dynamics.system import System
from paratope.errors import InputError
from paratope.report.dynamics_summary import summarise
from paratope.report.page import write_page
from paratope.saving.files import FilePath


def write_report(path: FilePath, system: System) -> None:
    """Write one self-contained HTML page on a system of differential equations.

    Parameters
    ----------
    path : str or path
        The file to write.
    system : System
        As `fit_dynamics` returned it. A loaded one no longer holds its measurements.

    Examples
    --------
    >>> from paratope import fit_dynamics
    >>> from paratope.report.dynamics_page import write_report
    >>> table = {"t": [0, 1, 2, 3, 4], "x": [8.0, 4.1, 1.9, 1.0, 0.5]}
    >>> write_report("decay.html", fit_dynamics(table, equations="dx/dt = -k*x", random_state=0))
    """
    if system.trace is None:
        raise InputError("A report needs the system of a fit; a saved one holds no measurements.")
    write_page(path, summarise(system, system.trace))
