"""The models that Paratope 0.1.0 saved open whole, and go on."""

import re

import numpy as np
import pandas as pd
import pytest
from commands import paratope
from saved_answers import recorded

from paratope import load

pytestmark = [pytest.mark.usefixtures("in_a_copy"), pytest.mark.parametrize("version", [1])]
MODELS = recorded(1, "models")


def numbers(lines):
    return np.array([line.split(",") for line in lines], dtype=float)


@pytest.mark.parametrize("name", MODELS)
def test_a_model_is_whole(name, opened):
    model, said = opened(name), MODELS[name]
    model = model.model_ if name.startswith("searched") else model
    assert str(model.formula) == said["formula"]
    assert model.front[list(said["front"][0])].to_dict("records") == said["front"]
    assert (model.constants, model.constant_units) == (said["constants"], said["constant_units"])
    errors = {label: float(error) for label, error in said["standard_errors"].items()}
    assert model.standard_errors == pytest.approx(errors)
    assert model.reduced_chi_squared == pytest.approx(said["reduced_chi_squared"])
    excel = paratope("export", f"{name}.json", "--to", "excel").out.strip()
    assert re.fullmatch(r"=IF\(COUNT\([^)]+\)=\d,(.+),NA\(\)\)", excel)[1] == said["excel"][1:]
    lines = paratope("predict", f"{name}.json", "table.csv", "--interval", 0.9).out.splitlines()
    assert numbers(lines[1:6]) == pytest.approx(numbers(said["predictions"]))


def test_a_search_goes_on():
    table, model = pd.read_csv("table.csv"), load("searched.json")
    assert (model.effort, model.max_size, model.loss) == (0.03, 12, "squared")
    model.set_params(warm_start=True).fit(table[["m (kg)", "v (m/s)"]], table["E (J)"])
    assert model.predict(table) == pytest.approx(table["m (kg)"] * table["v (m/s)"] ** 2 / 2, 0.02)
