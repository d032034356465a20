"""How version2/ was written: with Paratope 0.2.0, in that folder, and tests/ on the path."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import write_version1
from saved_answers import (
    of_model,
    of_predictions,
    of_simulations,
    of_stream,
    of_system,
    of_tracker,
    plain,
    printed,
    write_rows,
)
from saved_processes import BOUNDS, TOPS, bowl, follow, furnace, hills, noisy, stream_rows
from scipy.integrate import solve_ivp
from scipy.special import expit

from paratope import StreamingRegressor, SymbolicRegressor, Tracker, fit_dynamics, fit_formula, load

ENERGY, DECAY = "--target E --inputs m,v", "--target c --inputs m,lot"
GATE = "--function gate(z)=1/(1+exp(-z))"
SEARCHES = {
    "searched": ENERGY,
    "searched-units": f"{ENERGY} --units --sigma bar",
    "searched-relative": f"{ENERGY} --loss relative --require m --guess m*v",
    "searched-dates-huber": "--target wear --inputs day,m --loss huber",
    "searched-clock-percent": "--target level --inputs clock,share --loss absolute",
    "searched-outliers": "--target wear --inputs day,m",
    "searched-alternatives": "--target effect --inputs m",
    "searched-functions": f"--target dose --inputs v {GATE} --operators +,-,*,gate",
    "searched-poisson": "--target count --inputs m --loss poisson",
    "searched-quantile": "--target effect --inputs m --loss quantile --quantile 0.8",
    "searched-logistic": "--target share --inputs v --loss logistic",
    "searched-typed-loss": f"{ENERGY} --loss abs(y-p)**1.5",
    "searched-paper": f"{ENERGY} --preset paper --effort 0.2",
    "groups": DECAY,
    "groups-numbered": "--target gain --inputs m,batch,wet --categorical batch",
    "template": f"{ENERGY} --template k*m*f(v)",
    "template-units": f"{ENERGY} --template m*f(v)+E0 --units",
    "template-two-holes": "--target gain --inputs m,batch,wet --template a[batch]*f(m)+g(wet)",
    "template-levels": f"{DECAY} --template f(m,lot)/m",
    "shapes": "--target effect --inputs m --increasing m --output-range 0: --domain m=0:50",
    "shapes-groups": f"{DECAY} --decreasing m",
    "classes-two": "--target passed --inputs m,v",
    "classes-three": "--target grade --inputs m,v",
    "classes-groups": "--target sound --inputs m,lot",
    "outputs": "--target E,effect --inputs m,v",
    "outputs-groups": "--target c,effect --inputs m,lot",
}
TYPED = {
    "typed": f"{ENERGY} --units --sigma bar --formula k*m*v**2+E0",
    "typed-bounds": f"{ENERGY} --formula k*m*v**n --bound k=0: --bound n=1:1.9",
    "typed-undetermined": f"{ENERGY} --formula a*b*m*v**n --loss absolute",
    "typed-functions": f"--target dose --inputs v {GATE} --formula top*gate(k*(v-mid))",
    "typed-condition": "--target dose --inputs v --formula where(v>5,a*erf(v/b),k*v**2)",
    "typed-poisson": "--target count --inputs m --loss poisson --formula a*m**n",
    "typed-levels": f"{DECAY} --formula a[lot]*exp(-k*m)",
    "typed-levels-bounds": f"{DECAY} --formula a[lot]*exp(-k*m) --bound k=0.5:1",
    "typed-two-categories": "--target gain --inputs m,batch,wet --formula a[batch]*m+b[wet]",
}


def measurements(count, lots, seed):
    random = np.random.default_rng(seed)
    m, v = random.uniform(1, 5, count).round(2), random.uniform(1, 9, count).round(2)
    rows, lot = np.arange(count), np.resize([*lots], count)
    batch, wet, size = (
        random.choice([7, 12], count),
        rows % 2 == 0,
        np.resize([*lots.values()], count),
    )

    def noise(scale):
        return random.normal(0, scale, count)

    share = expit(0.6 * v - 3 + noise(0.1))
    table = {
        "day": pd.date_range("2024-03-01", periods=count),
        "clock": [f"{8 + row // 60}:{row % 60:02}:00" for row in rows],
        "m (kg)": m,
        "v (m/s)": v,
        "lot": lot,
        "batch": batch,
        "wet": wet,
        "share": [f"{each:.1%}" for each in share],
        "bar": 0.01 * m * v**2,
        "E (J)": 0.5 * m * v**2 * (1 + noise(0.02)),
        "wear": 0.3 * rows + 2 * m + noise(0.1) + 9 * (rows % 20 == 7),
        "level": 0.06 * rows + 4 * share + noise(0.05),
        "effect": 6 * m / (2 + m) + noise(0.1),
        "dose": 3.5 * expit(v - 5) + noise(0.02),
        "count": random.poisson(4 * m),
        "c": size * np.exp(-0.73 * m) + noise(0.01),
        "gain": np.where(batch == 7, 1.3, 2.1) * m + 3 * wet + noise(0.05),
        "passed": np.where(2 * m - v + noise(1) > 1, "yes", "no"),
        "grade": np.array(["low", "mid", "high"])[np.digitize(m + v + noise(0.7), [6.5, 9.5])],
        "sound": np.where(m - 0.8 * size + noise(0.4) > 0, "yes", "no"),
    }
    return pd.DataFrame(table).round(dict.fromkeys([*table][2:], 3))


def write_models():
    table = measurements(90, {"A": 2.0, "B": 3.5, "C": 5.0}, seed=0)
    table.to_csv("table.csv", index=False)
    measurements(8, {"D": 6.5}, seed=1).to_csv("lot-D.csv", index=False)
    measurements(8, {"E": 4.2}, seed=2).to_csv("lot-E.csv", index=False)
    small = "--effort 0.02 --max-size 12 --jobs 1"
    commands = {name: f"table.csv {small} {flags} --save" for name, flags in SEARCHES.items()}
    commands["checkpoint-holdout"] = f"table.csv {ENERGY} {small} --holdout 0.2 --checkpoint"
    commands |= {name: f"table.csv {flags} --save" for name, flags in TYPED.items()}
    for name in ["typed-levels", "groups"]:
        commands[f"{name}-added"] = f"lot-D.csv --add-levels {name}.json --save"
    for name, command in commands.items():
        printed("fit", *command.split(), f"{name}.json")
    X, y = table[["m (kg)", "v (m/s)"]], table["E (J)"]
    fit_formula("a*x0*x1**n", X.to_numpy(), y.to_numpy(), sample_weight=y**-2).save("arrays.json")
    selected = SymbolicRegressor(effort=0.02, max_size=12, random_state=0).fit(X, y)
    selected.select(1).save("selected.json")
    return {name: of_file(name, commands.get(name)) for name in [*commands, "arrays", "selected"]}


def of_file(name, command):
    path, rows = f"{name}.json", write_rows(name)
    said = {"command": command, "members": of_model(load(path))}
    said["predictions"] = of_predictions(load(path), rows)
    said["printed"] = printed("predict", path, "rows.csv", "--interval", 0.9).splitlines()
    Path("rows.csv").unlink()
    return said


def write_series():
    random, times, tables = np.random.default_rng(0), np.linspace(0, 10, 41), []
    for run, rate, start in [("cold", 0.3, 2.0), ("warm", 0.6, 3.0), ("hot", 0.9, 1.5)]:

        def rates(t, state, rate=rate):
            a, b, c, level, x, speed = state
            fed = 1.0 + 2 * (3 <= t < 7)
            return [
                -0.7 * a,
                0.7 * a - 0.2 * b,
                -rate * c,
                1.5 * fed - 0.8 * level,
                speed,
                -2 * x - 0.3 * speed,
            ]

        first = [start, 0, start, start, start, 0]
        course = solve_ivp(rates, (0, 10), first, t_eval=times, rtol=1e-9, atol=1e-9).y[:5].T
        table = pd.DataFrame(course + random.normal(0, 0.02, course.shape), columns=[*"ABChx"])
        clock = {"t": times, "day": pd.Timestamp("2024-03-01") + pd.to_timedelta(times, "D")}
        tables.append(
            table.round(3).assign(**clock, run=run, u=1 + 2 * ((times >= 3) & (times < 7)))
        )
    pd.concat(tables).to_csv("series.csv", index=False)
    return pd.read_csv("series.csv", parse_dates=["day"])


def write_systems():
    series, found = write_series(), {"effort": 0.1, "random_state": 0}
    chain, units = "A' = -k*A; B' = k*A - q*B", {"t": "min", "A": "mol/L", "B": "mol/L"}
    requests = {
        "typed": {"equations": chain, "runs": "run", "units": units, "initial": {"B": 0}},
        "typed-per-run": {"equations": "C' = -k[run]*C", "runs": "run"},
        "typed-input": {"equations": "h' = g*u - k*h", "inputs": ["u"]},
        "typed-second-order": {"equations": "x'' = -k*x - c*x'"},
        "typed-hidden": {"equations": "Z' = -k*Z; B' = k*Z - q*B", "initial": {"Z": 2}},
        "typed-undetermined": {"equations": "A' = -a*b*A"},
        "typed-bounds": {"equations": "A' = -k*A", "bounds": {"k": (0, 0.68)}},
        "typed-dates": {"equations": "A' = -k*A", "time": "day"},
        "typed-functions": {"equations": "A' = -k*mm(A)", "functions": {"mm(z)": "z/(50 + z)"}},
        "template": {"template": "A' = -f(A); B' = f(A) - q*B", "runs": "run", **found},
        "found": {"states": ["A", "B"], "runs": "run", **found},
        "found-one-run": {"states": ["A", "B"], **found},
        "found-per-run": {"states": ["C"], "runs": "run", "per_run": True, **found},
        "found-input": {"states": ["h"], "inputs": ["u"], "runs": "run", **found},
        "found-second-order": {"states": ["x"], "order": 2, **found},
    }
    said = {}
    for name, request in requests.items():
        path, table = f"system-{name}.json", series
        if "runs" not in request:
            table = series[series.run == "cold"]
        fit_dynamics(table, **request).save(path)
        times = [0, 1, 2.5, 6]
        if name == "typed-dates":
            times = ["2024-03-01", "2024-03-02", "2024-03-07"]
        given = {"times": times, "inputs": {"u": 2.0} if "inputs" in request else None}
        said[name] = {"members": of_system(load(path)), "given": given}
        said[name]["simulations"] = of_simulations(load(path), **given)
    return said


def other_peaks(tracker):
    return [peak.x for peak in tracker.peaks[1:]]


def write_trackers():
    said = write_version1.write_trackers(other_peaks)
    box, start = {"a": (0, 10), "b": (0, 10)}, {"start": {"a": 1, "b": 4}}
    measured, context = {"constraints": {"heat": (None, 8)}}, {"context": {"load": (1, 2)}}
    runs = {
        "measured": (start | measured, [None]),
        "context": (context, [1, 2, 1, 2]),
        "measured-context": (start | measured | context, [1, 2, 1, 2]),
        "linear": ({"constraints": {"a + b": (None, 8)}}, [None]),
        "equality": ({"constraints": {"a + b": (8, 8)}, "preset": "paper"}, [None]),
    }
    trackers = {"noisy-peaks": load("tracker-noisy-peaks.json")}
    function = noisy(hills, 0.1, 1)
    while np.abs(other_peaks(trackers["noisy-peaks"]) - TOPS[1:]).max() > 0.05:
        trackers["noisy-peaks"].run(function, 500)
    for name, (options, loads) in runs.items():
        trackers[name] = tracker = Tracker(box, seed=1, **options)
        process = furnace(0.02, seed=0, is_measured="measured" in name)
        for each in loads:
            follow(tracker, process, 100 // len(loads), each)
        tracker.ask()
    for name, function in {
        "holding": lambda x: np.nan,
        "lost": noisy(lambda x: 90, 0.1, 1),
    }.items():
        trackers[name] = tracker = Tracker(BOUNDS, start=[3, 3, 6], seed=1)
        tracker.run(noisy(bowl, 0.1, 0), 250)
        tracker.run(function, 60)
        assert tracker.status == name, tracker.status
    for name, tracker in trackers.items():
        tracker.save(f"tracker-{name}.json")
        said[name] = of_tracker(tracker) | {"other_peaks": other_peaks(tracker)}
    return said


def write_track():
    shutil.copy(Path(__file__).parent / "version1" / "meter.py", ".")
    flags = "--var a=0:10 --var b=0:10 --start a=1 --start b=4 --max-step 0.5 --log furnace.csv"
    flags += " --constraint heat<=8 --constraint a-b<=2 --context load=1:2 --json"
    program = ["--", "python3", "furnace.py", "{a}", "{b}"]
    said = json.loads(printed("track", *flags.split(), "--evaluations", 30, *program))
    furnace_run = said | {"flags": flags.split(), "program": program}
    return write_version1.write_track() | {"furnace": furnace_run}


def write_streams():
    said = write_version1.write_streams()
    models = {name: StreamingRegressor(random_state=0, max_size=20) for name in ["sensor", "alarm"]}
    random, error = np.random.default_rng(0), 0.0
    for row, (x, y) in enumerate(stream_rows("ratio", 420, 0)):
        error = 0.9 * error + random.normal(0, 0.05)
        models["sensor"].learn_one(x, y + error if row < 300 or row % 10 == 0 else None)
    for x, y in [*stream_rows("ratio", 250, 0), *stream_rows("sum", 3, 1)]:
        models["alarm"].learn_one(x, y)
    for name, model in models.items():
        model.save(f"stream-{name}.json")
    for name in [*said, "stream-sensor", "stream-alarm"]:
        model = load(f"{name}.json")
        intervals = [model.predict_interval_one(x) for x, _ in stream_rows("ratio", 5, 99)]
        said[name] = of_stream(model) | {"intervals": intervals, "settings": model.get_params()}
    return said


if __name__ == "__main__":
    for kind in sys.argv[1:] or ["models", "systems", "trackers", "track", "streams"]:
        answers = plain(globals()[f"write_{kind}"]())
        lines = [f"{json.dumps(name)}: {json.dumps(each)}" for name, each in answers.items()]
        Path(f"expected-{kind}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
