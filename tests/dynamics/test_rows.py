"""Replicates, starts before the first row, and long series."""

import io

import numpy as np
import pandas as pd
import pytest
from commands import paratope
from courses import course, predation, shape
from scipy.integrate import odeint
from scipy.interpolate import CubicSpline
from scipy.optimize import curve_fit
from scipy.signal import lfilter

from paratope import InputError, fit_dynamics

TIMES = np.linspace(0, 10, 21)
SECOND_ORDER = {"a": "-k*a**2"}


def reaction(times):
    times = np.asarray(times, float)
    noise = np.random.default_rng(0).normal(0, 0.01, len(times))
    return pd.DataFrame({"t": times, "a": (1 + noise) / (1 / 0.06 + 0.4 * times)})


def replicated(rates, start, times, names="x", noise=0.05, count=3):
    """One whole series after another."""
    tables = [course(rates, start, times, names, noise, seed=seed) for seed in range(count)]
    return pd.concat(tables, ignore_index=True)


def decay(_, state):
    return -0.4 * state


def test_two_readings_at_the_first_time():
    system = fit_dynamics(reaction([0, 0, 8, 20, 45, 75, 130]), equations=SECOND_ORDER)
    assert system.constants["k"] == pytest.approx(0.4, rel=0.05)


@pytest.mark.parametrize(
    "arrange",
    [
        lambda table: table,
        lambda table: table.sort_values(["t", "x"]),
        lambda table: table.sample(frac=0.7, random_state=0),
        lambda table: table[table["t"].isin([0, 5])],
    ],
)
def test_replicates_give_the_constants_and_errors_of_least_squares(arrange):
    table = arrange(replicated(decay, [5.0], TIMES))
    system = fit_dynamics(table, equations="x' = -k*x")
    best, covariance = curve_fit(lambda t, x0, k: x0 * np.exp(-k * t), table["t"], table["x"])
    assert system.constants["k"] == pytest.approx(best[1], rel=1e-3)
    assert system.standard_errors["k"] == pytest.approx(covariance[1, 1] ** 0.5, rel=0.01)


def test_thousands_of_replicates():
    times = np.repeat(TIMES[::4], 1000)
    values = 5 * np.exp(-0.4 * times) + np.random.default_rng(0).normal(0, 0.1, len(times))
    system = fit_dynamics({"t": times, "x": values}, equations="x' = -k*x")
    assert system.constants["k"] == pytest.approx(0.4, rel=0.005)


def test_replicates_in_several_runs_are_searched():
    runs = [
        replicated(predation, [x, 1], np.linspace(0, 12, 30), "xy", count=x).assign(run=x)
        for x in (2, 3)
    ]
    system = fit_dynamics(pd.concat(runs), runs="run", effort=0.1)
    assert shape(system) == ["c*x - c*x*y", "-c*y + c*x*y"]


def test_replicates_do_not_make_a_smooth_input_a_setting():
    times = np.linspace(0, 20, 60)
    table = replicated(lambda t, s: 2 * np.sin(t) - 0.5 * s, [0], times, noise=0.01)
    table = table.assign(u=np.sin(table["t"])).sort_values("t")
    system = fit_dynamics(table, equations="x' = b*u - k*x")
    assert system.constants == pytest.approx({"b": 2, "k": 0.5}, rel=0.005)
    again = system.simulate([0], table["t"], {"u": table["u"]})["x"]
    assert again.to_numpy() == pytest.approx(table["x"], abs=0.05)


def test_a_step_that_is_logged_as_two_rows_at_one_time():
    times = np.sort(np.r_[TIMES, 4])
    table = {"t": times, "u": np.arange(22) > 8, "x": 3 * (1 - np.exp(-(times - 4).clip(0)))}
    system = fit_dynamics(table, equations="x' = b*u - k*x")
    assert system.constants == pytest.approx({"b": 3, "k": 1}, rel=1e-4)


def test_only_the_wild_one_of_the_replicates_is_left_out():
    table = replicated(decay, [5.0], TIMES)
    table.loc[10, "x"] = 99.0
    system = fit_dynamics(table, equations="x' = -k*x")
    assert (system.record.outliers, system.record.points) == (1, 62)
    assert system.constants["k"] == pytest.approx(0.4, rel=0.02)


def test_predict_starts_from_the_mean_of_the_replicates(tmp_path):
    system = fit_dynamics(replicated(decay, [5.0], TIMES), equations="x' = -k*x")
    system.save(tmp_path / "decay.json")
    text = b"t,x\n0,3.9\n2,\n0,\n0,4.1\n2,1.7\n"
    done = paratope("predict", tmp_path / "decay.json", "-", "--interval", 0.9, stdin=text)
    expected = system.simulate([4], [0, 2], band=0.9, readings=2).loc[[0, 2, 0, 0, 2]]
    assert pd.read_csv(io.StringIO(done.out)).to_numpy() == pytest.approx(expected.to_numpy())


LATE = reaction([10, 25, 45, 70, 120])


def test_a_known_start_before_the_first_row():
    system = fit_dynamics(LATE, equations=SECOND_ORDER, initial={"t": 0, "a": 0.06})
    assert system.constants["k"] == pytest.approx(0.4, rel=0.02)
    found = system.simulate(None, [0, 10])["a"].tolist()
    assert found == pytest.approx([0.06, 1 / (1 / 0.06 + 4)], rel=0.005)


def test_runs_that_are_first_read_at_different_times_share_a_known_start():
    runs = [course(decay, [5.0], TIMES, noise=0.02, seed=n)[n:].assign(run=n) for n in (4, 0, 7)]
    table = pd.concat(runs).rename(columns={"t": "hours"})
    system = fit_dynamics(table, "hours", runs="run", initial={"t": 0, "x": 5}, effort=0.1)
    assert system.equations["x"](np.array([[1.0, 0]])) == pytest.approx(-0.4, rel=0.02)


@pytest.mark.parametrize(
    ("times", "when", "per_unit"),
    [
        (pd.Timestamp("2024-02-27") + pd.to_timedelta(LATE["t"], "D"), "2024-02-27", 1),
        (pd.to_timedelta(LATE["t"], "min"), pd.Timedelta(0), 60),
        (["9:10", "9:25", "9:45", "10:10", "11:00"], "9:00", 1),
    ],
)
def test_a_known_start_at_a_date_or_a_clock_time(times, when, per_unit):
    table = LATE.assign(t=times)
    system = fit_dynamics(table, equations=SECOND_ORDER, initial={"t": when, "a": 0.06})
    assert system.constants["k"] * per_unit == pytest.approx(0.4, rel=0.02)
    with pytest.raises(InputError, match="as in the column"):
        fit_dynamics(table, equations=SECOND_ORDER, initial={"t": 0, "a": 0.06})


@pytest.mark.parametrize(("shift", "time"), [(0, {}), (1990, {}), (3, {"t": "first"})])
def test_a_known_start_at_the_first_row(shift, time):
    table = course(decay, [5.0], TIMES, noise=0.02).assign(t=TIMES + shift)
    system = fit_dynamics(table, equations="x' = -k*x", initial={"x": 5} | time)
    assert system.simulate(None, [shift])["x"].item() == 5
    assert system.constants["k"] == pytest.approx(0.4, rel=0.02)


@pytest.mark.parametrize(
    ("table", "initial", "message"),
    [
        (LATE, {"a": 0.06}, 'initial={"t": 0, "a": 0.06}.*"first"'),
        (LATE.assign(t=LATE["t"] + 1990), {"a": 0.06}, "State its time"),
        (LATE, {"t": 20, "a": 0.06}, "rows before the known start"),
        (LATE, {"t": "soon", "a": 0.06}, "as in the column"),
        (LATE, {"t": np.nan, "a": 0.06}, "as in the column"),
    ],
)
def test_a_known_start_with_no_plain_time_is_refused(table, initial, message):
    with pytest.raises(InputError, match=message):
        fit_dynamics(table, equations=SECOND_ORDER, initial=initial)


def test_an_input_before_the_first_row_is_said_to_be_assumed():
    table = course(lambda t, s: np.cos(t) - s, [0], TIMES, noise=0.05).assign(u=np.cos(TIMES))
    with pytest.warns(UserWarning, match="'u' is taken to be as in that row"):
        fit_dynamics(table[1:], equations="x' = b*u - k*x", initial={"t": 0, "x": 0})


def test_the_command_says_how_to_state_the_time_of_a_start():
    command = "dynamics", "-", "--equation", "a' = -k*a**2", "--json", "--initial"
    text = LATE.to_csv(index=False).encode()
    done = paratope(*command, "a=0.06", stdin=text)
    assert done.status == 2
    assert "--initial t=0,a=0.06" in done.err
    done = paratope(*command, "t=0,a=0.06", stdin=text)
    assert done.json["constants"]["k"] == pytest.approx(0.4, rel=0.02)
    assert done.json["start_times"] == {"": 0}
    assert "Read 5 rows; 'a' over 't'." in done.err


@pytest.fixture(scope="module")
def duffing():
    """Driven by many sines, and read about eight times in each of its own periods."""
    random, times = np.random.default_rng(0), np.arange(3000.0)
    waves = np.outer(times, np.linspace(0.02, 1.5, 150)) + random.uniform(0, 2 * np.pi, 150)
    force = CubicSpline(times, 0.01 * np.sin(waves).sum(axis=1))

    def rates(state, t):
        return [state[1], force(t) - 0.07 * state[1] - 0.5 * state[0] - 0.1 * state[0] ** 3]

    values = odeint(rates, [0, 0], times, rtol=1e-6)[:, 0] + random.normal(0, 0.003, len(times))
    return pd.DataFrame({"t": times, "u": force(times), "y": values})


@pytest.mark.parametrize("rows", [1000, 3000])
def test_more_rows_of_a_fast_oscillator_do_not_spoil_its_fit(duffing, rows):
    system = fit_dynamics(duffing[:rows], equations="y'' = g*u - c*y' - k*y - k3*y**3")
    assert system.r2["y"] > 0.99
    assert system.constants == pytest.approx({"g": 1, "c": 0.07, "k": 0.5, "k3": 0.1}, rel=0.03)


@pytest.mark.filterwarnings("ignore:The equations explain less than half")
@pytest.mark.parametrize("rows", [500, 3000, 20_000])
def test_a_long_quiet_tail_does_not_spoil_a_fit(rows):
    times = np.arange(float(rows))
    values = 5 * np.exp(-times / 40) * np.cos(0.6 * times)
    values += np.random.default_rng(0).normal(0, 0.2, rows)
    system = fit_dynamics({"t": times, "x": values}, equations="x'' = -w*x - c*x'")
    assert system.constants == pytest.approx({"w": 0.36, "c": 0.05}, rel=0.05)
    assert system.record.scatters[0].share == 0


@pytest.mark.parametrize("initial", [None, {"x": 0}])
def test_a_brief_event_in_a_long_log_is_not_missed(initial):
    times, kept = np.arange(20_000.0), np.exp(-0.2)
    pulse = 1.0 * (abs(times - 3015) < 15)
    values = 3 * lfilter([0, 1 - kept], [1, -kept], pulse)
    values += np.random.default_rng(0).normal(0, 0.02, len(times))
    table = {"t": times, "u": pulse, "x": values}
    system = fit_dynamics(table, equations="x' = b*u - k*x", initial=initial)
    assert system.constants == pytest.approx({"b": 0.6, "k": 0.2}, rel=0.02)
