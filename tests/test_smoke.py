"""One short use of each dependency and each family of compiled kernels.

`.ci/smoke` runs this on the lowest declared versions and on the newest, where the only further
packages are pytest and openpyxl.
"""

import io
import subprocess
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import numpy as np
import pandas as pd
import pytest
import sympy
from commands import PROGRAM
from saved_answers import FOLDERS, assert_holds, of_model, of_system, printed, recorded
from saved_processes import BOUNDS, TOPS, bowl, noisy, stream_rows

from paratope import (
    StreamingRegressor,
    SymbolicClassifier,
    SymbolicRegressor,
    Tracker,
    fit_dynamics,
    fit_formula,
    load,
)

# Only Paratope's own use of what is deprecated fails, and not one dependency's use of another.
pytestmark = [
    pytest.mark.filterwarnings(f"error::{category}:paratope")
    for category in ["DeprecationWarning", "PendingDeprecationWarning", "FutureWarning"]
]
QUICK = {"effort": 0.02, "random_state": 0}


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def table():
    table = pd.DataFrame(np.random.default_rng(0).uniform(1, 5, (60, 2)), columns=["m", "v"])
    return table.assign(E=table.m * table.v**2 / 2)


def test_a_search_is_saved_loaded_and_exported(table):
    SymbolicRegressor(n_jobs=2, **QUICK).fit(table[["m", "v"]], table.E).save("model.json")
    model, scope = load("model.json"), {}
    assert model.predict(table) == pytest.approx(table.E)
    m, v = sympy.symbols("m v")
    assert sympy.simplify(model.formula_.sympy() - m * v**2 / 2) == 0
    exec(model.export("numpy"), scope)
    assert scope["formula"](2.0, 3.0) == pytest.approx(9)


def test_the_catalogue_is_installed_and_names_a_law(table):
    rate = 7 * table.m / (2 + table.m) + np.random.default_rng(0).normal(0, 0.01, 60)
    model = SymbolicRegressor(**QUICK).fit({"substrate": table.m}, rate)
    assert model.law_ == "michaelis_menten"
    assert model.components_.km.item() == pytest.approx(2, rel=0.02)


def test_sympy_evaluates_a_formula_on_arrays(table):
    model = fit_formula("k*max(m, 2)", table[["m"]], 3 * np.maximum(table.m, 2))
    function = sympy.lambdify("m", model.formula.sympy())
    assert function(np.array([1.0, 4.0])) == pytest.approx([6, 12])


def test_a_classifier_with_a_category(table):
    X = table[["m"]].assign(lot=["A", "B"] * 30)
    passed = X.m.where(X.lot == "A", X.m + 2) > 4
    assert SymbolicClassifier(**QUICK).fit(X, passed).score(X, passed) > 0.9


def test_a_typed_fit_with_units_and_errors(table):
    y = table.E + np.random.default_rng(1).normal(0, 0.1, 60)
    units = {"m": "kg", "v": "m/s", "E": "J"}
    model = fit_formula("k*m*v**2 + E0", table[["m", "v"]], y, units=units)
    slope_and_offset, covariance = np.polyfit(2 * table.E, y, 1, cov=True)
    assert [*model.constants.values()] == pytest.approx(slope_and_offset, rel=1e-5)
    assert model.covariance == pytest.approx(covariance, rel=1e-3)
    assert model.constant_units["E0"] == "J"
    low, high = model.predict_interval(table, 0.9)
    assert 0.8 < np.mean((low < y) & (y < high)) < 1


@pytest.mark.parametrize("noise", [0, 0.05])
def test_a_tracker(noise):
    tracker, function = Tracker(BOUNDS, seed=0), noisy(bowl, noise, seed=0)
    tracker.run(function, 200)
    tracker.save("tracker.json")
    assert load("tracker.json").run(function, 200).x == pytest.approx(TOPS[0], abs=0.3)


def test_a_stream():
    model = StreamingRegressor(**QUICK)
    for x, y in stream_rows("ratio", 150, seed=0):
        model.learn_one(x, y)
    assert model.predict_one({"a": 2, "b": 2, "c": 2}) == pytest.approx(2.5, abs=0.1)


def test_a_differential_equation():
    times = np.linspace(0, 5, 40)
    x = 3 * np.exp(-0.7 * times) + np.random.default_rng(0).normal(0, 0.01, 40)
    system = fit_dynamics({"t": times, "x": x}, **QUICK)
    assert system.simulate([1.0], [0, 1]).x[1] == pytest.approx(np.exp(-0.7), rel=0.03)


def test_the_files_of_a_release_load():
    model, system = (load(FOLDERS[2] / f"{name}.json") for name in ["groups", "system-found"])
    assert_holds(of_model(model), recorded(2, "models")["groups"]["members"])
    assert_holds(of_system(system), recorded(2, "systems")["found"]["members"])


@pytest.mark.parametrize("name", ["table.csv", "table.xlsx", "table.parquet"])
def test_a_file_with_dates_is_read(name):
    days = pd.date_range("2024-03-01", periods=20)
    table = pd.DataFrame({"day": days, "Länge (µm)": 1.5 + 0.25 * np.arange(20)})
    if name == "table.csv":
        table.to_csv(name, index=False, sep=";", decimal=",", encoding="cp1252")
    elif name == "table.xlsx":
        table.to_excel(name, index=False, engine="openpyxl")
    else:
        pytest.importorskip("pyarrow")
        table.to_parquet(name)
    printed("fit", name, "--formula", "Länge = a + b*day", "--save", "line.json")
    assert load("line.json").constants == pytest.approx({"a": 1.5, "b": 0.25})


def test_the_installed_command(table):
    def run(*arguments):
        return subprocess.check_output([PROGRAM, *arguments], encoding="utf-8")

    table.to_csv("table.csv", index=False)
    assert "--formula" in run("fit", "--help")
    said = run("fit", "table.csv", "--effort", "0.02", "--save", "model.json")
    assert "row  size" in said
    predictions = pd.read_csv(io.StringIO(run("predict", "model.json", "table.csv")))
    assert predictions.prediction.to_numpy() == pytest.approx(table.E)
    assert "double formula(double m, double v)" in run("export", "model.json", "--to", "c")


def test_a_report_is_filled_in_from_the_installed_templates(table):
    table.rename(columns={"E": "<E>"}).to_csv("table.csv", index=False)
    printed("fit", "table.csv", "--effort", "0.02", "--report", "report.html")
    page = Path("report.html").read_text(encoding="utf-8")
    assert all(part in page for part in ("A formula for &lt;E&gt;", "<svg", "<math", "@media"))


def test_a_plot(table):
    from paratope.report.formula_plots import plot_fit

    X = table[["m", "v"]]
    plot_fit(fit_formula("k*m*v**2", X, table.E), X, table.E).figure.savefig("fit.png")
    assert Path("fit.png").read_bytes().startswith(b"\x89PNG")


def test_a_search_on_a_dask_cluster(table):
    distributed = pytest.importorskip("distributed")
    place = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None}
    quiet = {"scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}, "silence_logs": 50}
    with (
        distributed.LocalCluster(n_workers=1, threads_per_worker=1, **place, **quiet) as cluster,
        distributed.Client(cluster) as client,
    ):
        y = table.E + np.random.default_rng(1).normal(0, 0.1, 60)
        model = SymbolicRegressor(**QUICK).fit(table[["m", "v"]], y, executor=client)
        assert all(client.run(lambda dask_worker: dask_worker.state.executed_count).values())
    assert model.predict(table) == pytest.approx(table.E, abs=0.2)


def test_the_gest_generator():
    vocs = pytest.importorskip("gest_api.vocs")
    from paratope.gest import TrackerGenerator

    problem = vocs.VOCS(variables={"x": [-5, 5]}, objectives={"loss": "MINIMIZE"})
    generator = TrackerGenerator(problem, seed=0)
    for _ in range(50):
        generator.ingest([each | {"loss": (each["x"] - 1) ** 2} for each in generator.suggest(1)])
    assert generator.tracker.best.params == pytest.approx({"x": 1}, abs=0.01)


def test_the_workbench_serves_its_page(tmp_path):
    pytest.importorskip("nicegui")
    (file := tmp_path / "line.csv").write_text("x,y\n1,2\n2,4.1\n3,5.9\n")
    command = [PROGRAM, "app", file, "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            with build_opener(ProxyHandler({})).open(server.stdout.readline(), timeout=120) as page:
                assert b"Read 3 rows" in page.read()
        finally:
            server.terminate()
