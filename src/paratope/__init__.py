"""Find the formula behind a table of measurements, and follow an optimum that moves."""

import os
from importlib import import_module
from typing import Any

# Imported on first use: scikit-learn alone takes a second, which `paratope --help` must not pay.
_HOMES = {
    "ExtrapolationWarning": "paratope.errors",
    "InputError": "paratope.errors",
    "MisfitWarning": "paratope.errors",
    "StreamingRegressor": "paratope.streaming.regressor",
    "SymbolicClassifier": "paratope.classifier",
    "SymbolicRegressor": "paratope.estimator",
    "compare": "paratope.model.comparing",
    "fit_dynamics": "paratope.dynamics.fit",
    "fit_formula": "paratope.model.given_formula",
    "read_table": "paratope.data.data_frame",
    "Tracker": "paratope.tracking.tracker",
}
__all__ = [*_HOMES, "load"]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'paratope' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def load(path: str | os.PathLike[str]) -> Any:
    """Open a file that a ``save`` method, a checkpoint or the command line wrote.

    The file is JSON. Loading runs no code from it, and files of earlier versions open too.

    Parameters
    ----------
    path : str or path
        The file.

    Returns
    -------
    object
        What was saved: a `SymbolicRegressor`, `SymbolicClassifier`, `Model`, `System`, `Tracker`
        or `StreamingRegressor`.

    Raises
    ------
    InputError
        If the file cannot be read, is damaged, or holds something else.

    Examples
    --------
    >>> from paratope import fit_formula, load
    >>> fit_formula("a*x", [1, 2, 3], [2.1, 3.9, 6.0]).save("line.json")
    >>> load("line.json").predict([2.5]).round(1)
    array([5.])
    """
    from paratope.errors import InputError
    from paratope.saving.format import kind_of, read_document

    document = read_document(path)
    match kind := kind_of(document, path):
        case "model":
            from paratope.model.several import Classes, from_saved_model, models_of

            model = from_saved_model(document, path)
            if models_of(model)[0].run is None:
                return model
            name = "SymbolicClassifier" if isinstance(model, Classes) else "SymbolicRegressor"
            return __getattr__(name).from_model(model)
        case "system":
            from paratope.dynamics.saved import from_document

            return from_document(document, path)
        case "tracker":
            from paratope.tracking.tracker import Tracker

            return Tracker.load(path)
        case "stream":
            from paratope.streaming.regressor import StreamingRegressor

            return StreamingRegressor.from_document(document, path)
    raise InputError(f"{path} holds a {kind:.40}, which `load` does not open.")
