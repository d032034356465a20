"""Driven plants: measurement equations, delays, responses and new logs, against closed forms."""

import numpy as np
import pandas as pd
import pytest
from commands import paratope
from courses import course, exact, shape
from scipy.integrate import solve_ivp
from scipy.optimize import curve_fit
from scipy.signal import lsim

from paratope import InputError, fit_dynamics, fit_formula, load
from paratope.report.dynamics_page import write_report

pytestmark = pytest.mark.filterwarnings("ignore::paratope.ExtrapolationWarning")
TIMES = np.arange(200.0)
LAGGING = ["x' = (gain*u(t - delay) - x)/tau", "y = x + offset"]


def steps(seed, rows=200, hold=20):
    return np.repeat(np.r_[0, np.random.default_rng(seed).uniform(-1, 2, rows // hold - 1)], hold)


def lagged(u, gain, delay, offset, *taus):
    """From rest, as the sum of the responses to each step."""
    since = (np.arange(len(u))[:, None] - np.arange(1, len(u)) - delay).clip(0)
    rest = sum(
        np.exp(-since / tau) * np.prod([tau / (tau - other) for other in taus if other != tau])
        for tau in taus
    )
    return offset + gain * (1 - rest) @ np.diff(u)


def log(seed, *constants, noise=0.02):
    u = steps(seed)
    y = lagged(u, *constants) + noise * np.random.default_rng(seed).standard_normal(len(u))
    return pd.DataFrame({"t": TIMES, "u": u, "y": y})


LOG = log(0, 2.5, 6.3, 20, 9)


@pytest.fixture(scope="module")
def typed():
    units = {"t": "s", "u": "V", "y": "K", "x": "K"}
    return fit_dynamics(LOG, equations=LAGGING, initial={"t": 0, "x": 0}, units=units)


def test_a_dead_time_between_the_rows_is_fitted_as_scipy_fits_it(typed):
    best, covariance = curve_fit(lagged, LOG.u, LOG.y, [2, 6.5, 20, 10])
    order = ["gain", "delay", "offset", "tau"]
    assert [typed.constants[name] for name in order] == pytest.approx(best, rel=1e-3)
    errors = np.array([typed.standard_errors[name] for name in order])
    assert errors / typed.record.dispersion**0.5 == pytest.approx(
        np.diag(covariance) ** 0.5, rel=0.02
    )
    assert typed.constant_units == {"gain": "K/V", "delay": "s", "tau": "s", "offset": "K"}
    assert str(typed.template["x"]) == "(gain*u(t - delay) - x)/tau"
    assert repr(typed).splitlines()[1].startswith("y = x + ")


def test_the_response_has_the_typed_constants_and_their_errors(typed):
    response, constants, errors = typed.response("u", "y"), typed.constants, typed.standard_errors
    found = response.gain, *response.time_constants, response.dead_time
    assert found == pytest.approx([constants[name] for name in ("gain", "tau", "delay")])
    found = response.gain_error, *response.time_constant_errors, response.dead_time_error
    assert found == pytest.approx([errors[name] for name in ("gain", "tau", "delay")], rel=1e-3)


def test_a_nonlinear_response_depends_on_the_operating_point():
    table = course(lambda t, s: 1.5 + np.sin(t) - 0.8 * np.sqrt(s), [1], TIMES / 10, "h")
    system = fit_dynamics(table.assign(u=1.5 + np.sin(table.t)), equations="h' = u - k*sqrt(h)")
    response = system.response("u", "h", at={"u": 2})  # At rest, h = (u/k)².
    assert (response.gain, *response.time_constants) == pytest.approx([4 / 0.64] * 2, rel=1e-4)


def test_a_new_log_sets_the_hidden_state_from_its_first_rows(typed, tmp_path):
    new = log(1, 2.5, 6.3, 20, 9)[50:].sample(frac=1, random_state=0)
    seen = new.assign(y=new.y.where(new.t < 60, 1e6))
    typed.save(tmp_path / "system.json")
    predicted = load(tmp_path / "system.json").predict(seen, warm_up=10, band=0.9)
    assert [*predicted] == ["y", "y low", "y high"]
    assert np.std(predicted.y - new.y) < 0.025
    assert new.y.between(predicted["y low"], predicted["y high"]).mean() == pytest.approx(
        0.9, abs=0.08
    )

    seen.to_csv(tmp_path / "new.csv", index=False)
    done = paratope("predict", tmp_path / "system.json", tmp_path / "new.csv", "--warm-up", "10")
    assert [float(line.split(",")[1]) for line in done.out.split()[1:]] == pytest.approx(
        [*predicted.y]
    )
    with pytest.raises(InputError, match="hold no measurement"):
        typed.predict(new.drop(columns="y"), warm_up=10)


def test_exports_and_the_report_have_the_delay_and_the_output(typed, tmp_path):
    exec(typed.export("scipy"), program := {})
    times, given = TIMES[:40], (lambda t: 1 - np.cos(max(t, 0) / 5),)
    solved = solve_ivp(
        program["rhs"], (0, 39), [0.0], t_eval=times, args=given, rtol=1e-9, atol=1e-11
    )
    outputs = [program["outputs"](t, x, *given)[0] for t, x in zip(times, solved.y.T, strict=True)]
    assert outputs == pytest.approx([*typed.simulate([0], times, given[0]).y], rel=1e-6)
    exec(typed.export("sympy"), program)
    assert "u(t - 6." in str(program["equations"][0])
    assert "input[1]: 'u at t - 6." in typed.export("c")
    write_report(tmp_path / "report.html", typed)


def test_a_start_may_be_a_formula():
    """A total of 10 is parted between two forms, of which only a ratio is read."""
    times = TIMES[:60] / 6
    a, b = exact(lambda _, s: [-0.5 * s[0], -0.1 * s[1]], [7, 3], times).T
    ratio = a / (a + b) + 0.005 * np.random.default_rng(0).standard_normal(60)
    system = fit_dynamics(
        {"t": times, "ratio": ratio},
        equations="A' = -k*A; B' = -0.1*B; ratio = A/(A + B)",
        initial={"A": "10*share", "B": "10*(1 - share)"},
    )
    closed = fit_formula("1/(1 + (1/share - 1)*exp((k - 0.1)*t))", {"t": times}, ratio)
    assert system.constants == pytest.approx(closed.constants, rel=1e-3)
    assert system.standard_errors == pytest.approx(closed.standard_errors, rel=0.02)
    assert system.starts.A.item() == pytest.approx(10 * system.constants["share"])
    assert system.start_errors.B.item() == pytest.approx(
        10 * system.standard_errors["share"], rel=1e-3
    )


def test_a_hidden_state_may_start_as_a_measured_one_does():
    rates = "H' = (5 - H)/a; T' = (H - T)/2"
    table = course(lambda _, s: [(s[1] - s[0]) / 2, (5 - s[1]) / 7], [1, 1], TIMES[:40], "T", 0.01)
    system = fit_dynamics(table, equations=rates, initial={"H": "T"})
    assert system.starts.H.item() == system.starts["T"].item() == pytest.approx(1, abs=0.02)
    assert system.constants["a"] == pytest.approx(7, rel=0.01)


def identified(table, **options):
    inputs = [name for name in table if name.startswith("u")]
    return fit_dynamics(
        table, inputs=inputs, random_state=0, **{"effort": 0.001, "operators": ["+", "*"]} | options
    )


@pytest.mark.parametrize(("gain", "delay", "taus"), [(-1.5, 3.4, [12, 4]), (2, 27, [5])])
def test_the_search_finds_lags_and_a_dead_time(gain, delay, taus):
    system = identified(log(2, gain, delay, 5, *taus))
    response = system.response("u", "y")
    assert (response.gain, response.dead_time) == pytest.approx((gain, delay), rel=0.03)
    assert response.time_constants == pytest.approx(taus, rel=0.05)
    assert system.validation.loc["y"].tolist() == pytest.approx([0.02, 0.02], rel=0.15)
    new = log(3, gain, delay, 5, *taus)
    assert np.std(system.predict(new, warm_up=15).y - new.y) < 0.03


def test_each_output_gets_its_own_zeros_and_direct_action(tmp_path):
    u, noise = steps(4), 0.02 * np.random.default_rng(0).standard_normal((2, 200))
    inverse, lead = (
        lsim(each, u, TIMES, interp=False)[1]
        for each in [([-8, 1], [50, 15, 1]), ([20, 1], [8, 1])]
    )
    table = pd.DataFrame(
        {"t (s)": TIMES, "u (V)": u, "a (K)": inverse + noise[0], "b (m)": lead + noise[1]}
    )
    table.to_csv(tmp_path / "log.csv", index=False)
    options = [
        "--inputs",
        "u",
        "--units",
        "--effort",
        "0.001",
        "--operators",
        "+,*",
        "--save",
        tmp_path / "system.json",
    ]
    found = paratope("dynamics", tmp_path / "log.csv", *options, "--json").json
    assert (found["states"], found["outputs"]) == (["a_1", "a", "b_1"], ["b"])
    lags = [tau for each in found["responses"] for tau in each["time_constants"]]
    assert lags == pytest.approx([10, 5, 8], rel=0.1)
    assert "K/(s*V)" in found["constant_units"].values()
    predicted = load(tmp_path / "system.json").predict(table)
    assert predicted.to_numpy() == pytest.approx(np.c_[inverse, lead], abs=0.03)


def test_a_sensor_that_saturates_gets_a_curve():
    def sensed(u):
        y = np.tanh(lagged(u, 1, 2.5, 0, 6)) + 0.005 * np.random.default_rng(0).normal(size=200)
        return pd.DataFrame({"t": TIMES, "u": u, "y": y})

    system = identified(sensed(steps(1)), effort=0.03, operators=["+", "*", "tanh", "sqrt"])
    new = sensed(np.r_[np.zeros(20), steps(1)[:19:-1]])
    assert system.validation.error["y"] < system.validation.linear["y"] / 3
    assert np.std(system.predict(new).y - new.y) < 0.03


def test_no_wave_is_drawn_through_a_few_levels_of_an_input():
    """At these four levels, the gain happens to be as a sine would have it."""
    u = np.repeat([0.0, 50, 30, 70, 0], 40)
    table = pd.DataFrame({"t": TIMES, "u": u, "y": lagged(np.sin(u) + u / 30, 10, 0, 20, 9)})
    system = identified(
        table + [0, 0, 0.05] * np.random.default_rng(0).normal(size=(200, 3)),
        order=1,
        operators=None,
    )
    settled = [system.simulate([20], [0, 500], level).y.iloc[-1] for level in range(50, 71, 2)]
    assert (np.diff(settled) > 0).all()


def test_an_amount_that_runs_out_stays_positive():
    """On so few rows, a steady loss of B fits as well as the true one, and is shorter."""
    times = np.linspace(0, 6, 12)
    table = course(lambda _, s: [-s[0] / 2, s[0] / 2 - s[1] / 4], [10, 0], times, "AB", 0.35)
    system = fit_dynamics(table, effort=0.001, operators=["+", "*"], random_state=0)
    assert shape(system) == ["-c*A", "c*A - c*B"]


def test_a_new_log_is_held_or_interpolated_as_the_fitted_one_was():
    """Of these two logs of one plant, only the first mostly stands still."""
    busy = np.r_[0, np.random.default_rng(1).uniform(-1, 2, 199)]
    table = pd.DataFrame({"t": TIMES, "u": busy, "y": lagged(busy, 2.5, 0, 20, 1.5)})
    system = fit_dynamics(log(0, 2.5, 0, 20, 1.5, noise=0), equations="y' = (k*u + b - y)/tau")
    assert system.predict(table).y.to_numpy() == pytest.approx(table.y, abs=1e-4)


def test_a_switch_is_held_however_often_it_moves():
    u = np.r_[0, np.random.default_rng(2).random(199) < 0.5] * 5.0
    table = pd.DataFrame({"t": TIMES, "u": u, "y": lagged(u, 2.5, 0, 20, 1.5)})
    system = fit_dynamics(table, equations="y' = (k*u + b - y)/tau")
    assert system.constants == pytest.approx({"k": 2.5, "b": 20, "tau": 1.5}, rel=1e-4)


def test_a_lively_input_keeps_its_peaks_between_the_rows():
    waves = np.random.default_rng(0).uniform([[0.1], [0]], [[1.3], [6]], (2, 12))
    phasors = np.exp(1j * (TIMES[:, None] * waves[0] + waves[1]))
    u, y = phasors.real.sum(axis=1), (phasors / (1 + 2j * waves[0])).real.sum(axis=1)
    system = fit_dynamics({"t": TIMES, "u": u, "y": y}, equations="y' = (k*u - y)/tau")
    assert system.constants == pytest.approx({"k": 1, "tau": 2}, rel=0.003)


def test_rs_igp_finds_a_curve_that_no_list_holds():
    u = steps(3, 400, 10)
    state = lagged(u, 2, 2.5, 0, 6)
    y = state + 0.4 * np.sin(4 * state) + np.random.default_rng(0).normal(0, 0.02, 400)
    system = fit_dynamics(
        {"t": np.arange(400.0), "u": u, "y": y}, inputs=["u"], effort=0.3, random_state=0
    )
    assert system.validation.error["y"] < 0.04 < 0.2 < system.validation.linear["y"]


def test_a_conserved_total_is_kept():
    def reactions(t, amounts):
        a, b, _ = amounts
        return [-0.1 * a, 0.06 * a - 0.03 * b, 0.04 * a + 0.03 * b]

    times = np.linspace(0, 60, 40)
    amounts = solve_ivp(reactions, (0, 60), [100, 0, 0], t_eval=times, rtol=1e-9).y.T
    table = pd.DataFrame(amounts + np.random.default_rng(0).normal(size=(40, 3)), columns=[*"ABC"])
    system = fit_dynamics(table.assign(t=times), effort=0.02, random_state=0)
    assert sorted(system.constants.values()) == pytest.approx([0.03, 0.04, 0.06], rel=0.06)
    later = system.simulate({"A": 50, "B": 30, "C": 0}, np.linspace(0, 600, 7))
    assert later.sum(axis=1).to_numpy() == pytest.approx(np.full(7, 80.0), abs=1e-6)
