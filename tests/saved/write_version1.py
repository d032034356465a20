"""How version1/ was written: with Paratope 0.1.0, in that folder, and tests/ on the path."""

import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from saved_answers import of_stream, of_tracker
from saved_processes import BOUNDS, MIXED, bowl, hills, noisy, plant, stream_rows

from paratope import StreamingRegressor, Tracker, fit_formula, load

PARATOPE = [sys.executable, "-c", "from paratope.cli.main import main; main()"]


def run(*arguments):
    return subprocess.run([*PARATOPE, *arguments], check=True, stdout=subprocess.PIPE).stdout


def write_models():
    random = np.random.default_rng(0)
    m, v, days = random.uniform(1, 5, 40).round(2), random.uniform(1, 9, 40).round(2), np.arange(40)
    table = pd.DataFrame({"day": pd.date_range("2024-03-01", periods=40), "m (kg)": m})
    table["v (m/s)"], table["bar"] = v, (0.01 * m * v**2).round(3)
    table["E (J)"] = (0.5 * m * v**2 * random.normal(1, 0.02, 40)).round(3)
    table["wear"] = (0.3 * days + 2 * m + random.normal(0, 0.1, 40) + 9 * (days == 7)).round(3)
    table.to_csv("table.csv", index=False)
    energy = ["--target", "E", "--inputs", "m,v"]
    searches = {
        "searched": energy,
        "searched-units": [*energy, "--units", "--sigma", "bar"],
        "searched-relative": [*energy, "--loss", "relative", "--require", "m", "--guess", "m*v"],
        "searched-dates-huber": ["--target", "wear", "--inputs", "day,m", "--loss", "huber"],
        "searched-paper": [*energy, "--preset", "paper"],
    }
    for name, flags in searches.items():
        small = ["--effort", "0.03", "--max-size", "12", "--jobs", "1"]
        run("fit", "table.csv", *flags, *small, "--save", f"{name}.json")
    typed = [*energy, "--units", "--sigma", "bar", "--formula", "k*m*v**2 + E0"]
    run("fit", "table.csv", *typed, "--save", "typed.json")
    X = {"m (kg)": m, "v (m/s)": v}
    fit_formula("a*b*m*v**n", X, table["E (J)"], loss="absolute").save("typed-undetermined.json")
    return {name: of_model(f"{name}.json") for name in [*searches, "typed", "typed-undetermined"]}


def of_model(path):
    model = load(path)
    model = getattr(model, "model_", model)
    lines = run("predict", path, "table.csv", "--interval", "0.9").decode().splitlines()
    return {
        "formula": str(model.formula),
        "front": model.front.to_dict("records"),
        "constants": model.constants,
        "standard_errors": {name: str(error) for name, error in model.standard_errors.items()},
        "constant_units": model.constant_units,
        "reduced_chi_squared": model.reduced_chi_squared,
        "excel": run("export", path, "--to", "excel").decode().strip(),
        "predictions": lines[1:6],
    }


def other_peaks(tracker):
    if tracker.preset != "default" or len(tracker.variables) != 3:
        return []
    system = tracker._strategy
    if system.patrol:
        cells = [rival.cell for rival in system.patrol.rivals.values()]
    else:
        cells = sorted(system.network.memory.cells.values(), key=lambda cell: cell.loss)[1:]
    return [system.network.cube.to_box(cell.point).tolist() for cell in cells]


def write_trackers(other_peaks=other_peaks):
    walk = {"start": {"flow": 4, "workers": 8, "rate": 1e-3}, "max_step": {"flow": 0.2}}
    runs = {
        "new": (BOUNDS, {}, bowl, 0),
        "head-start": (BOUNDS, {}, bowl, 0),
        "exact": (BOUNDS, {}, bowl, 25),
        "exact-peaks": (BOUNDS, {"maximize": True}, hills, 1500),
        "noisy": (BOUNDS, {}, noisy(bowl, 0.1, 0), 300),
        "noisy-peaks": (BOUNDS, {"maximize": True}, noisy(hills, 0.1, 0), 4000),
        "walking": (MIXED, walk, plant, 40),
        "walking-noisy": (MIXED, walk, noisy(plant, 0.05, 0), 200),
        **{
            name: (BOUNDS, {"preset": name}, bowl, 400)
            for name in ["paper", "opt-ainet", "dopt-ainet"]
        },
    }
    said = {}
    for name, (variables, options, function, count) in runs.items():
        tracker = Tracker(variables, seed=1, **options)
        tracker.run(function, count)
        if name == "head-start":
            for x in [[1.0, 2.0, 6.0], [9.0, 9.0, 1.0]]:
                tracker.observe(x, bowl(np.array(x)))
        elif count:
            trials = [tracker.ask() for _ in range(4)]
            tracker.tell(trials[1], function(trials[1].x))
        tracker.save(f"tracker-{name}.json")
        said[name] = of_tracker(tracker) | {"other_peaks": other_peaks(tracker)}
    return said


def write_track():
    command = ["track", "--var", "x=0:10", "--var", "n=1:9:int", "--seed", "1", "--json"]
    meter = ["--", "python3", "meter.py", "{x}", "{n}"]
    run(*command, "--evaluations", "30", *meter)
    Path("hang").touch()
    with subprocess.Popen([*PARATOPE, *command, *meter], stdout=subprocess.PIPE) as process:
        while not Path("hanging").exists():
            time.sleep(0.1)
        process.terminate()
        said = json.loads(process.stdout.read())
    Path("hang").unlink()
    Path("hanging").unlink()
    state = json.loads(Path("track.csv.state.json").read_text())["content"]["tracker"]
    return said | {"pending": [trial.params for trial in Tracker.from_data(state).pending]}


def write_streams():
    model, said = StreamingRegressor(random_state=0), {}
    spells = [("ratio", 3), ("ratio", 57), ("ratio", 240), ("steeper ratio", 150), ("sum", 40)]
    spells += [("sum", 260), ("ratio", 100)]
    names = {0: "stream-new", 1: "stream-unconfirmed", 4: "stream-changing", 6: "stream"}
    for seed, (law, count) in enumerate(spells):
        for x, y in stream_rows(law, count, seed):
            model.learn_one(x, y)
        if seed in names:
            model.save(f"{names[seed]}.json")
            said[names[seed]] = of_stream(model)
    rows = [*stream_rows("ratio", 250, 0), *stream_rows("sum", 250, 1)]
    log = pd.DataFrame([x | {"y": y} for x, y in rows])
    log.insert(0, "day", pd.date_range("2024-03-01", periods=len(log)))
    log.loc[17, "b"] = np.nan
    log.to_csv("log.csv", index=False)
    run("watch", "log.csv", "--inputs", "day,a,b,c", "--checkpoint", "watch.json")
    return said | {"watch": of_stream(load("watch.json"))}


if __name__ == "__main__":
    expected = {
        "trackers": write_trackers(),
        "track": write_track(),
        "models": write_models(),
        "streams": write_streams(),
    }
    Path("expected.json").write_text(json.dumps(expected, indent=1) + "\n")
