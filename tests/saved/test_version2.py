"""The models and systems that Paratope 0.2.0 saved open whole, and go on."""

import inspect
import io

import ironcalc
import numpy as np
import pandas as pd
import pytest
from saved_answers import (
    assert_holds,
    listed,
    member,
    of_model,
    of_predictions,
    of_simulations,
    of_system,
    plain,
    printed,
    recorded,
    values_of,
    write_rows,
)
from scipy.integrate import solve_ivp

from paratope import ExtrapolationWarning, load

pytestmark = [pytest.mark.usefixtures("in_a_copy"), pytest.mark.parametrize("version", [2])]
MODELS, SYSTEMS = recorded(2, "models"), recorded(2, "systems")
SEARCHES = [name for name, said in MODELS.items() if "--effort" in (said["command"] or "")]
each_model = pytest.mark.parametrize("name", MODELS)
each_system = pytest.mark.parametrize("name", SYSTEMS)


def table_of(text):
    return pd.read_csv(io.StringIO(text))


def defined(source, name):
    scope = {}
    exec(source, scope)
    return scope[name]


@each_model
def test_a_model_is_whole(name, opened):
    assert_holds(of_model(opened(name)), MODELS[name]["members"])


@each_model
def test_a_model_predicts_as_it_did_with_each_formula_of_its_front(name, opened):
    answer, said = of_predictions(opened(name), write_rows(name)), MODELS[name]["predictions"]
    assert_holds(answer["values"], said["values"])
    assert_holds(answer["front"], said["front"])


@each_model
def test_a_model_gives_the_intervals_that_it_did(name, opened):
    intervals = opened(name).predict_interval(write_rows(name), 0.9)
    assert_holds(plain(intervals), MODELS[name]["predictions"]["intervals"], rel=1e-6)


@each_model
def test_the_command_predicts_as_it_did(name):
    write_rows(name)
    answer = table_of(printed("predict", f"{name}.json", "rows.csv", "--interval", 0.9))
    said = table_of("\n".join(MODELS[name]["printed"]))
    assert_holds(plain(answer), plain(said), rel=1e-6)


def in_spreadsheet(text, row):
    sheet = ironcalc.create("book", "en", "UTC")
    for column, cell in enumerate(row, 1):
        sheet.set_user_input(0, 2, column, str(cell))
    sheet.set_user_input(0, 1, 1, text)
    sheet.evaluate()
    return sheet.get_cell_value(0, 1, 1)


@each_model
def test_a_spreadsheet_laid_out_as_the_fitted_table_gives_the_predictions(name):
    model, rows = load(f"{name}.json"), write_rows(name)
    if name == "selected":
        rows = rows[model.feature_names_in_]
    elif name != "arrays":
        rows = rows.assign(day=rows.day.dt.date, clock=rows.clock / 86400)
    texts = listed(model.export("excel"))
    values = [[in_spreadsheet(text, row) for text in texts] for row in np.asarray(rows)]
    said = MODELS[name]["predictions"]["values"]
    assert np.array(values) == pytest.approx(np.reshape(said, (len(rows), -1)), rel=1e-6)


@each_model
def test_a_model_exports_programs_that_give_its_predictions(name):
    model, rows = load(f"{name}.json"), write_rows(name)
    if name != "arrays":
        rows = rows.assign(day=range(len(rows)))
    else:
        rows = pd.DataFrame(rows, columns=["x0", "x1"])
    said = np.reshape(MODELS[name]["predictions"]["values"], (len(rows), -1))
    for source, values in zip(listed(model.export("numpy")), said.T, strict=True):
        formula = defined(source, "formula")
        # A parameter begins as its column's name does, whatever becomes of the unit.
        columns = {column.split()[0]: rows[column].to_numpy() for column in rows}
        names = [each.split("_")[0] for each in inspect.signature(formula).parameters]
        assert formula(*map(columns.get, names)) == pytest.approx(values, rel=1e-6)
    for language in ["latex", "sympy", "c"]:
        assert all(listed(model.export(language)))


@pytest.mark.parametrize("name", SEARCHES)
def test_a_search_resumes_from_the_command_line(name):
    """With next to no effort, so that all that it knows must come from the file."""
    path, flags = f"{name}.json", MODELS[name]["command"].split()[:-1]
    before = load(path)
    printed("fit", *flags, "--effort", 0.002, "--resume", "--checkpoint", path)
    after = load(path)
    fronts = (listed(member(model, "front")) for model in (before, after))
    for old, new in zip(*fronts, strict=True):
        assert new.r2.max() >= old.r2[old.chosen].item() - 0.02


@pytest.mark.parametrize("name", ["searched", "template", "groups", "shapes", "classes-three"])
def test_a_search_goes_on_in_python_with_the_settings_that_it_had(name):
    model, rows, table = load(f"{name}.json"), write_rows(name), pd.read_csv("table.csv")
    targets = {"groups": "c", "shapes": "effect", "classes-three": "grade"}
    model.set_params(warm_start=True)
    model.fit(table[model.feature_names_in_], table[targets.get(name, "E (J)")])
    said = np.array(MODELS[name]["predictions"]["values"])
    assert values_of(model, rows) == pytest.approx(said, rel=0.05, abs=0.1)
    if name == "template":
        assert model.holes_["f"].variables == load("template.json").holes_["f"].variables
    if name == "shapes":
        values = model.predict({"m (kg)": np.linspace(0, 50, 500)})
        assert values.min() >= 0 and np.diff(values).min() >= 0


@pytest.mark.parametrize(
    "name",
    ["groups", "groups-added", "template-levels", "typed-levels", "typed-levels-added"],
)
@pytest.mark.parametrize("way", ["python", "command"])
def test_a_model_learns_a_new_level_and_keeps_the_others(name, way):
    new = pd.read_csv("lot-E.csv")
    if way == "python":
        model = load(f"{name}.json").add_levels(new, new.c)
    else:
        printed("fit", "lot-E.csv", "--add-levels", f"{name}.json", "--save", "added.json")
        model = load("added.json")
    assert model.predict(new) == pytest.approx(4.2 * np.exp(-0.73 * new["m (kg)"]), rel=0.03)
    said = MODELS[name]["predictions"]["values"]
    assert model.predict(write_rows(name)) == pytest.approx(said, rel=0.01)


def test_a_model_says_where_its_alternatives_part():
    points = load("searched-alternatives.json").suggest(2, ranges={"m (kg)": (1, 20)})
    assert len(points) == 2 and points["m (kg)"].between(1, 20).all()
    assert points["m (kg)"].max() > 5  # They agree on the fitted range.


@each_system
def test_a_system_is_whole(name, opened):
    assert_holds(of_system(opened(f"system-{name}")), SYSTEMS[name]["members"])


@each_system
def test_a_system_simulates_as_it_did(name, opened):
    answer = of_simulations(opened(f"system-{name}"), **SYSTEMS[name]["given"])
    for course, said in zip(answer, SYSTEMS[name]["simulations"], strict=True):
        for column, values in said.items():
            # 0.2.0 linearised the spread between runs, which gave a new run a wrong band.
            if not (course is answer[-1] and "per-run" in name and " " in column):
                assert course[column] == pytest.approx(values, rel=1e-4, abs=1e-5), column


@pytest.mark.parametrize("name", ["typed-per-run", "found-per-run"])
def test_a_new_runs_band_holds_the_runs_that_were_fitted(name):
    system, times = load(f"system-{name}.json"), SYSTEMS[name]["given"]["times"]
    with pytest.warns(ExtrapolationWarning, match="Each run has its own"):
        band = system.simulate({"C": 0.5}, times, band=0.9)
    for run in system.starts.index:
        course = system.for_run(run).simulate({"C": 0.5}, times)
        assert course.C.between(band["C low"], band["C high"]).all()


@each_system
def test_a_system_exports_a_program_that_gives_its_simulation(name):
    system, said = load(f"system-{name}.json"), SYSTEMS[name]
    run = system.for_run(said["members"]["runs"][0])
    course = np.array([said["simulations"][0][state] for state in system.states])
    times = [0, 1, 6] if name == "typed-dates" else said["given"]["times"]
    inputs = [lambda _: 2.0] if said["given"]["inputs"] else []
    rates = defined(run.export("scipy"), "rhs")
    solved = solve_ivp(rates, (0, 6), course[:, 0], t_eval=times, args=inputs, rtol=1e-8, atol=1e-9)
    assert solved.y == pytest.approx(course, rel=1e-4, abs=1e-5)
    assert all(system.export(language) for language in ["latex", "sympy", "c"])


@pytest.mark.parametrize("name", ["typed", "typed-per-run", "found", "found-input"])
def test_the_command_follows_the_series_that_a_system_was_fitted_to(name):
    answer = table_of(printed("predict", f"system-{name}.json", "series.csv"))
    series = pd.read_csv("series.csv")
    for state in SYSTEMS[name]["members"]["states"]:
        assert answer[state].to_numpy() == pytest.approx(series[state].to_numpy(), abs=0.15)
