"""Losses, error bars and checkpoints. A decay has a closed form, which `fit_formula` fits too."""

import numpy as np
import pandas as pd
import pytest
from commands import paratope

from paratope import InputError, fit_dynamics, fit_formula, load
from paratope.dynamics.columns import FrameColumns
from paratope.dynamics.discovery import Discovery
from paratope.dynamics.problem import Request
from paratope.problem.settings import Settings

RANDOM = np.random.default_rng(0)
TIMES = np.linspace(0, 8, 80)
TRUTH, BARS = 90 * np.exp(-0.4 * TIMES), RANDOM.uniform(0.1, 1, 80)
NOISY = TRUTH + BARS * RANDOM.standard_normal(80)
WILD = NOISY + 25 * (np.arange(80) % 16 > 13)


@pytest.mark.filterwarnings("ignore:The solution strays")
@pytest.mark.parametrize(
    ("values", "options"),
    [
        (WILD, {"loss": "squared"}),
        (WILD, {"loss": "huber"}),
        (WILD, {"loss": "absolute"}),
        (NOISY, {"loss": "relative"}),
        (NOISY, {"loss": "quantile", "quantile": 0.25}),
        (NOISY, {"loss": "abs(y - p)**1.5"}),
        (RANDOM.poisson(TRUTH / 5), {"loss": "poisson"}),
        (NOISY, {"sigma": BARS}),
        (NOISY, {"sigma": 3 * BARS}),
        (NOISY, {"sigma": BARS / 3}),
    ],
)
def test_a_decay_is_fitted_as_its_closed_form_is(values, options):
    system = fit_dynamics({"t": TIMES, "x": values}, equations="x' = -k*x", **options)
    closed = fit_formula("a*exp(-k*t)", {"t": TIMES}, values, **options)
    error = closed.standard_errors["k"]
    assert system.constants["k"] == pytest.approx(closed.constants["k"], abs=0.15 * error)
    own = system.standard_errors["k"] / system.record.dispersion**0.5
    is_kinked = options.get("loss") in ("absolute", "quantile", "abs(y - p)**1.5")
    assert own == pytest.approx(error, rel=0.5 if is_kinked else 0.03)


def test_a_robust_search_sees_through_bursts():
    system = fit_dynamics({"t": TIMES, "x": WILD}, loss="huber", effort=0.02, random_state=0)
    assert [*system.constants.values()] == pytest.approx([0.4], rel=0.01)


def test_the_command_takes_error_bars_and_a_checkpoint(tmp_path):
    pd.DataFrame({"t": TIMES, "x": NOISY, "dx": BARS}).to_csv(tmp_path / "decay.csv", index=False)
    saved = tmp_path / "system.json"
    options = ["--sigma", "x=dx", "--loss", "huber", "--checkpoint", saved, "--effort", "0.02"]
    assert "times the error bars" in paratope("dynamics", tmp_path / "decay.csv", *options).out
    assert load(saved).states == ["x"]


def test_a_reading_needs_its_error_bar():
    table = {"t": TIMES, "x": NOISY, "dx": np.where(TIMES == 0, np.nan, BARS)}
    with pytest.raises(InputError, match="'x' needs an error bar above 0 in row 0"):
        fit_dynamics(table, sigma="dx")


def test_a_search_that_is_killed_leaves_a_system(tmp_path):
    def report(stage, _):
        if stage == "Breeding formulas":
            raise SystemExit

    table, saved = FrameColumns({"t": TIMES, "x": NOISY}), tmp_path / "system.json"
    with pytest.raises(SystemExit):
        Discovery(table, Request("t"), Settings(), 0, report, saved).run()
    assert load(saved).record.stopped_by == "checkpoint"
