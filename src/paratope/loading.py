"""Opening any saved file."""

from typing import Any

from paratope import storage
from paratope.errors import InputError
from paratope.storage import FilePath


def load(path: FilePath) -> Any:
    """What `save` wrote: either regressor, the result of `fit_formula`, or a Tracker."""
    kind, content = storage.read_any(path)
    match kind:
        case "model":
            from paratope.model.saved import from_content

            model = from_content(content, path)
            if model.run is None:
                return model
            from paratope.estimator import SymbolicRegressor

            return SymbolicRegressor.from_model(model)
        case "tracker":
            from paratope.tracking.tracker import Tracker

            return Tracker.from_data(content)
        case "stream":
            from paratope.streaming import saved
            from paratope.streaming.regressor import StreamingRegressor

            return StreamingRegressor.from_stream(saved.from_content(content, path))
    raise InputError(f"{path} holds a {kind:.40}, which `load` does not open.")
