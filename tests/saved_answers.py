"""What a saved file answers, as plain data and through public names alone.

A release's writer records these answers beside its files, and the tests ask for them again.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commands import paratope
from saved_processes import stream_rows

FOLDERS = {version: Path(__file__).parent / "saved" / f"version{version}" for version in (1, 2)}


def recorded(version, kind):
    """The answers that the release gave for its files of this kind, by each file's name."""
    if version == 1:
        return json.loads((FOLDERS[1] / "expected.json").read_text(encoding="utf-8"))[kind]
    return json.loads((FOLDERS[version] / f"expected-{kind}.json").read_text(encoding="utf-8"))


def cases(kind):
    return [(version, name) for version in FOLDERS for name in recorded(version, kind)]


def assert_holds(answer, said, rel=1e-9, where="the answer"):
    """The answer holds all that was said, and perhaps further keys."""
    if isinstance(said, dict):
        assert said.keys() <= answer.keys(), where
        for key in said:
            assert_holds(answer[key], said[key], rel, f"{where}[{key!r}]")
    elif isinstance(said, list):
        assert len(answer) == len(said), where
        for place, pair in enumerate(zip(answer, said, strict=True)):
            assert_holds(*pair, rel, f"{where}[{place}]")
    elif isinstance(said, float):
        assert answer == pytest.approx(said, rel=rel, nan_ok=True), where
    else:
        assert answer == said, where


def write_rows(name):
    """Write the rows to predict for this model as rows.csv, and give them as Python users would."""
    files = ["table.csv", "lot-D.csv"] if name.endswith("added") else ["table.csv"]
    rows = pd.concat([pd.read_csv(file, nrows=4) for file in files], ignore_index=True)
    if name == "arrays":
        rows = rows[["m (kg)", "v (m/s)"]].set_axis(["x0", "x1"], axis=1)
    rows.to_csv("rows.csv", index=False)
    if name == "arrays":
        return rows.to_numpy()
    return rows.assign(
        day=pd.to_datetime(rows.day),
        clock=pd.to_timedelta(rows.clock).dt.total_seconds(),
        share=rows.share.str.rstrip("%").astype(float) / 100,
    )


def plain(value):
    """JSON's types, with text for a formula."""

    def converted(item):
        if isinstance(item, pd.DataFrame):
            return item.to_dict("records")
        return item.tolist() if isinstance(item, np.ndarray | np.generic) else str(item)

    return json.loads(json.dumps(value, default=converted))


def printed(*arguments):
    done = paratope(*arguments)
    assert done.status == 0, done.err
    return done.out


def member(model, name):
    """A typed fit has the members of an estimator, less the trailing underscore."""
    return getattr(model, f"{name}_" if hasattr(model, "get_params") else name)


def listed(value):
    """A member's value for each formula: outputs give a list, and three classes a dict."""
    if isinstance(value, dict):
        return list(value.values())
    return value if isinstance(value, list) else [value]


def values_of(model, rows):
    return getattr(model, "predict_proba", model.predict)(rows)


def of_model(model):
    names = ["formula", "template", "front", "alternatives", "holes", "level_constants"]
    names += ["constants", "standard_errors", "constant_units"]
    said = {name: member(model, name) for name in names}
    if hasattr(model, "get_params"):
        said["settings"] = model.get_params()
    if hasattr(model, "classes_"):
        said["classes"] = model.classes_
    elif len(listed(said["formula"])) == 1:
        fit = getattr(model, "model_", model)
        said |= {name: getattr(fit, name) for name in ["covariance", "reduced_chi_squared"]}
        said["at_bounds"] = fit.at_bounds
    return plain(said)


def of_predictions(model, rows):
    """Of the chosen formula, and then of each row of the front, which this selects in turn."""
    said = {"values": values_of(model, rows), "intervals": model.predict_interval(rows, 0.9)}
    counts = [len(front) for front in listed(member(model, "front"))]
    said["front"] = []
    for row in range(max(counts)):
        choice = [min(row, count - 1) for count in counts] if len(counts) > 1 else row
        said["front"].append(values_of(model.select(choice), rows))
    return plain(said)


def of_system(system):
    names = ["states", "equations", "template", "constants", "standard_errors", "constant_units"]
    names += ["starts", "start_errors", "alternatives", "r2"]
    return plain({name: getattr(system, name) for name in names} | {"runs": [*system.starts.index]})


def of_simulations(system, times, inputs):
    """Each run from its fitted start, and then from a new one, with their bands."""
    runs = [system.for_run(run) for run in system.starts.index]
    courses = [each.simulate(None, times, inputs, band=0.9) for each in runs]
    start = dict.fromkeys(system.states, 0.5)
    courses.append(system.simulate(start, times, inputs, band=0.9))
    return plain([course.to_dict("list") for course in courses])


def of_tracker(tracker):
    best = tracker.best
    return {
        "best": best and {"params": best.params, "value": best.value},
        "evaluations": tracker.evaluations,
        "pending": [{"id": trial.id, "params": trial.params} for trial in tracker.pending],
    }


def events_of(model):
    return [
        [each.row, each.kind, each.since, each.before and str(each.before), str(each.after)]
        for each in model.events_
    ]


def of_stream(model):
    return {
        "formula": str(model.formula_),
        "noise": str(model.noise_),
        "span": str(model.span_),
        "predictions": [model.predict_one(x) for x, _ in stream_rows("ratio", 5, 99)],
        "events": events_of(model),
    }
