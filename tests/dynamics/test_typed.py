"""Typed equations: their constants, starts and errors, and what the user may know of them."""

import numpy as np
import pandas as pd
import pytest
from courses import course, exact, predation
from scipy.optimize import curve_fit

from paratope import InputError, fit_dynamics

TIMES = np.linspace(0, 10, 41)
DECAY = course(lambda _, s: -0.4 * s, [5.0], TIMES, noise=0.05)


def chain(_, state):
    return [-0.9 * state[0], 0.9 * state[0] - 0.25 * state[1]]


def test_constants_starts_and_errors_are_those_of_least_squares():
    system = fit_dynamics(DECAY, equations="dx/dt = -k*x")
    best, covariance = curve_fit(lambda t, x0, k: x0 * np.exp(-k * t), DECAY["t"], DECAY["x"])
    assert [system.starts["x"].item(), system.constants["k"]] == pytest.approx(best, rel=1e-4)
    errors = [system.start_errors["x"].item(), system.standard_errors["k"]]
    assert errors == pytest.approx(np.sqrt(np.diag(covariance)), rel=1e-3)


@pytest.mark.parametrize(
    "equations",
    [
        "x'' = -w*x - c*x'",
        "d2x/dt2 = -w*x - c*dx/dt",
        ["d²x/dt² = -w*x - c*x_dot"],
        {"x": "v", "v": "-w*x - c*v"},
        "dx/dt = v; dv/dt = -w*x - c*v",
    ],
)
def test_second_order_in_each_spelling(equations):
    table = course(lambda _, s: [s[1], -4 * s[0] - 0.3 * s[1]], [1, 0.5], TIMES)
    system = fit_dynamics(table, equations=equations)
    assert system.constants == pytest.approx({"w": 4, "c": 0.3}, rel=1e-5)
    assert system.starts.to_numpy()[0] == pytest.approx([1, 0.5], rel=1e-5)


def test_a_species_that_is_not_measured():
    table = course(chain, [2, 0], TIMES, "AB", noise=0.005).drop(columns="A")
    equations = {"A": "-k1*A", "B": "k1*A - k2*B"}
    system = fit_dynamics(table, equations=equations, initial={"A": 2, "B": 0})
    assert system.constants == pytest.approx({"k1": 0.9, "k2": 0.25}, rel=0.02)
    assert system.start_errors.to_numpy().tolist() == [[0, 0]]


def test_stiff_kinetics_over_nine_decades_need_no_starting_values():
    def robertson(_, s):
        fast, slow = 3e7 * s[1] ** 2, 1e4 * s[1] * s[2] - 0.04 * s[0]
        return [slow, -slow - fast, fast]

    table = course(robertson, [1, 0, 0], np.r_[0, np.geomspace(1e-4, 1e4, 50)], "ABC", share=0.01)
    equations = {"A": "k3*B*C - k1*A", "B": "k1*A - k3*B*C - k2*B**2", "C": "k2*B**2"}
    system = fit_dynamics(table, equations=equations)
    assert system.constants == pytest.approx({"k1": 0.04, "k2": 3e7, "k3": 1e4}, rel=0.05)


def test_chaos_is_fitted_over_a_long_run():
    def lorenz(_, s):
        return [10 * (s[1] - s[0]), s[0] * (28 - s[2]) - s[1], s[0] * s[1] - 8 / 3 * s[2]]

    table = course(lorenz, [1, 5, 20], np.arange(2500) * 0.02, "xyz", noise=0.5)
    system = fit_dynamics(table, equations={"x": "s*(y-x)", "y": "x*(r-z) - y", "z": "x*y - b*z"})
    for name, value in {"s": 10, "r": 28, "b": 8 / 3}.items():
        assert abs(system.constants[name] - value) < 4 * system.standard_errors[name] < value / 30


@pytest.mark.parametrize(("side", "per_run"), [("k[bath]*(a - x)", None), ("k*(a - x)", True)])
def test_constants_for_each_run(side, per_run):
    rates = {"cold": 0.2, "warm": 0.5, "hot": 1.1}
    runs = [
        course(lambda _, s, k=k: k * (3 - s), [0.0], TIMES, noise=0.01, seed=at).assign(bath=name)
        for at, (name, k) in enumerate(rates.items())
    ]
    system = fit_dynamics(pd.concat(runs), runs="bath", equations={"x": side}, per_run=per_run)
    assert system.constants["k"] == pytest.approx(rates, rel=0.02)
    assert system.constants["a"] == pytest.approx(3, rel=0.01)
    hot = system.for_run("hot").simulate([0], [0, 1])["x"].iloc[-1]
    assert hot == pytest.approx(3 * (1 - np.exp(-1.1)), rel=0.01)

    def model(_, a, *own):
        return np.concatenate(
            [a + (x0 - a) * np.exp(-k * TIMES) for x0, k in np.reshape(own, (3, 2))]
        )

    _, covariance = curve_fit(model, None, pd.concat(runs)["x"], [3, 0.1, 0.2, 0.1, 0.5, 0.1, 1])
    errors = [system.standard_errors["a"], *system.standard_errors["k"].values()]
    assert errors == pytest.approx(np.sqrt(np.diag(covariance))[::2], rel=0.01)


def test_a_column_without_an_equation_drives_and_t_is_the_time():
    heater = np.where((TIMES >= 2) & (TIMES < 6), 1.0, 0.0)
    table = pd.DataFrame({"time": TIMES, "u": heater, "note": "x"})
    table["x"] = sum(
        sign * 3 * (1 - np.exp(-(TIMES - at).clip(0))) for sign, at in ((1, 2), (-1, 6))
    )
    table["x"] += 0.1 * (TIMES - 1) + 0.1 * np.exp(-TIMES)
    system = fit_dynamics(table, "time", equations={"x": "b*u - k*x + r*t"})
    assert system.constants == pytest.approx({"b": 3, "k": 1, "r": 0.1}, rel=1e-5)
    again = system.simulate([0], TIMES, {"u": heater})["x"].to_numpy()
    assert again == pytest.approx(table["x"], abs=1e-5)


def test_the_column_of_the_runs_is_no_constant():
    runs = [course(lambda _, s, d=d: -0.1 * d * s, [5.0], TIMES).assign(dose=d) for d in (2, 5)]
    system = fit_dynamics(pd.concat(runs), runs="dose", equations="x' = -k*dose*x")
    assert system.constants == pytest.approx({"k": 0.1})


def test_a_column_of_rates_does_not_become_the_state():
    system = fit_dynamics(DECAY.assign(**{"dx/dt": -0.4 * DECAY["x"]}), equations="dx/dt = -k*x")
    assert system.states == ["x"]


def test_a_state_in_the_wrong_case_is_pointed_out():
    with pytest.warns(Warning) as caught:
        fit_dynamics(DECAY, equations="x' = -X")
    assert "For the column, write 'x'" in str(caught[0].message)


@pytest.mark.parametrize(("guess", "expected"), [(0.2, 0.25), (1.0, 0.9)])
def test_one_starting_value_chooses_between_equal_fits(guess, expected):
    table = course(chain, [2, 0], TIMES, "AB", noise=0.005).drop(columns="A")
    equations = {"A": "-k1*A", "B": "k1*A - k2*B"}
    system = fit_dynamics(table, equations=equations, initial={"B": 0}, start={"k1": guess})
    assert system.constants["k1"] == pytest.approx(expected, rel=0.03)


def test_pulses_stay_where_they_were_put():
    def rates(t, state):
        return 3 * np.exp(-((t - 3) ** 2)) + np.exp(-((t - 7) ** 2)) - 0.4 * state

    equation = "x' = a*exp(-(t - ta)**2) + b*exp(-(t - tb)**2) - k*x"
    table = course(rates, [1], TIMES, noise=0.01)
    system = fit_dynamics(table, equations=equation, start={"ta": 7.2, "tb": 2.8})
    assert system.constants == pytest.approx({"a": 1, "ta": 7, "b": 3, "tb": 3, "k": 0.4}, rel=0.03)


def test_a_poor_starting_value_does_no_harm():
    table = course(predation, [2, 1], TIMES, "xy", noise=0.02)
    equations = {"x": "a*x - b*x*y", "y": "c*x*y - d*y"}
    system = fit_dynamics(table, equations=equations, start={"b": 300})
    assert system.constants == pytest.approx({"a": 1.3, "b": 0.7, "c": 0.45, "d": 0.9}, rel=0.03)


def test_units_of_constants():
    table = course(predation, [2, 1], TIMES, ["x (mol/L)", "y (g)"]).rename(columns={"t": "t (h)"})
    equations = {"x": "a*x - b*x*y", "y": "c*x*y - d*y"}
    system = fit_dynamics(table, equations=equations, units="headers")
    assert system.states == ["x", "y"]
    assert system.constant_units == {"a": "1/h", "b": "1/(g*h)", "c": "L/(h*mol)", "d": "1/h"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"equations": {"x": "-a*b*x"}}, "do not determine 'a', 'b'"),
        ({"equations": {"x": "-k*x"}, "bounds": {"k": (0, 0.3)}}, "A bound holds 'k'"),
        ({"equations": {"x": "k*sin(40*t)"}}, "explain less than half|No one solution"),
    ],
)
def test_doubts_are_said(arguments, message):
    with pytest.warns(RuntimeWarning) as caught:
        fit_dynamics(DECAY, **arguments)
    assert pd.Series([str(each.message) for each in caught]).str.contains(message).any()


def test_a_wild_reading_is_left_out():
    table = DECAY.copy()
    table.loc[17, "x"] = 99.0
    system = fit_dynamics(table, equations={"x": "-k*x"})
    assert system.record.outliers == 1
    assert system.constants["k"] == pytest.approx(0.4, rel=0.02)


@pytest.mark.parametrize(
    ("times", "per_unit"),
    [
        (pd.Timestamp("2024-02-27") + pd.to_timedelta(TIMES, "D"), 1),
        (pd.to_timedelta(TIMES, "min"), 60),
        (
            [
                f"{day:%d.%m.%Y %H:%M}"
                for day in pd.Timestamp("2024-02-27") + pd.to_timedelta(TIMES, "D")
            ],
            1,
        ),
        ([f"{(23 + int(t)) % 24}:{int(t % 1 * 60):02}:00" for t in TIMES], 3600),
        (1.7e9 + TIMES, 1),
    ],
)
def test_kinds_of_time(times, per_unit):
    system = fit_dynamics(DECAY.assign(t=times), equations={"x": "-k*x"})
    clean = fit_dynamics(DECAY, equations={"x": "-k*x"})
    assert system.constants["k"] * per_unit == pytest.approx(clean.constants["k"], rel=1e-4)
    expected = clean.simulate(None, TIMES).to_numpy()
    assert system.simulate(None, times).to_numpy() == pytest.approx(expected, rel=1e-3)


def test_the_order_of_rows_and_an_index_do_not_matter():
    clean = fit_dynamics(DECAY, equations={"x": "-k*x"}).constants
    for table in DECAY.sample(frac=1, random_state=0), DECAY[::-1], DECAY.set_index("t"):
        assert fit_dynamics(table, equations={"x": "-k*x"}).constants == clean


def test_all_of_many_rows_are_fitted():
    times = np.linspace(0, 10, 60_000)
    values = 5 * np.exp(-0.4 * times) + 0.05 * np.random.default_rng(0).standard_normal(len(times))
    system = fit_dynamics({"t": times, "x": values}, equations={"x": "-k*x"})
    best, covariance = curve_fit(lambda t, x0, k: x0 * np.exp(-k * t), times, values)
    assert system.constants["k"] == pytest.approx(best[1], abs=0.3 * covariance[1, 1] ** 0.5)
    assert system.standard_errors["k"] == pytest.approx(covariance[1, 1] ** 0.5, rel=0.02)


def test_a_band_holds_new_measurements_from_a_new_start():
    times, hits = np.linspace(0, 8, 25), []
    truth = exact(predation, [4, 0.6], times)
    start = {"a": 1, "b": 1, "c": 0.5, "d": 1}
    for seed in range(25):
        table = course(predation, [2, 1], times, "xy", noise=0.05, seed=seed)
        system = fit_dynamics(
            table, equations={"x": "a*x - b*x*y", "y": "c*x*y - d*y"}, start=start
        )
        band = system.simulate({"y": 0.6, "x": 4}, times, band=0.9)
        fresh = truth + 0.05 * np.random.default_rng(100 + seed).standard_normal(truth.shape)
        lows, highs = band[["x low", "y low"]].to_numpy(), band[["x high", "y high"]].to_numpy()
        hits.append((lows < fresh) & (fresh < highs))
    assert 0.83 < np.mean(hits) < 0.96


def test_an_explosion_says_when():
    table = course(lambda _, s: 0.5 * s**2, [0.1], TIMES)
    system = fit_dynamics(table, equations={"x": "k*x**2"})
    with pytest.warns(RuntimeWarning, match=r"explodes at t = 2\b"):
        found = system.simulate([1.0], [0, 1, 3], band=0.9)
    assert found["x"].tolist() == pytest.approx([1, 2, np.nan], nan_ok=True, rel=1e-5)
    assert found.iloc[-1].isna().all()


TWO_RUNS = pd.concat([DECAY.assign(run=1), DECAY.assign(run=2)])


@pytest.mark.parametrize(
    ("table", "arguments", "message"),
    [
        (DECAY[:5], {}, "too few points: 5"),
        (DECAY[:2], {"equations": {"x": "-k*x"}}, "too few points"),
        (DECAY[:0], {}, "no numbers"),
        (pd.concat([DECAY, DECAY * [1, 0.6]]), {}, "repeated.*row 0 and in row 41.*`runs`"),
        (pd.concat([DECAY, DECAY.assign(t=TIMES + 0.1)]), {}, "starts again in row 41"),
        (DECAY.assign(y=3.0), {}, "'y' never changes"),
        (TWO_RUNS.assign(y=TWO_RUNS["run"]), {"runs": "run"}, "'y' never changes"),
        (DECAY.assign(x=np.inf), {}, "infinite in row 0"),
        (DECAY.assign(x=["1", "two"] * 20 + ["3"]), {"states": ["x"]}, "real numbers"),
        (DECAY.assign(**dict.fromkeys("abcdef", DECAY["x"])), {}, "at most 6"),
        (DECAY.to_numpy(), {}, "DataFrame"),
        (DECAY, {"time": "when"}, "no column 'when'"),
        (DECAY, {"inputs": ["x"], "states": ["x"]}, "only one of"),
        (DECAY, {"order": 3}, "1 or 2"),
        (DECAY, {"equations": "x'' = -x", "order": 1}, "of order 2"),
        (DECAY, {"equations": "-k*x"}, "Write each equation"),
        (DECAY, {"equations": ["dh/dt = -k*x", "x = -c*h"]}, "as dx/dt = ... or as x' ="),
        (DECAY, {"equations": {"x'": "v", "v": "-k*x"}}, "no derivative"),
        (DECAY, {"equations": "h' = f(h); x = h + base"}, "typed in full"),
        (DECAY, {"equations": "x' = -k*x(t - 1)"}, "Only an input can be delayed"),
        (DECAY, {"equations": "x' = k*x(1 - x)"}, "Write a product"),
        (DECAY, {"equations": "x' = -h; h' = x", "initial": {"x": "h", "h": "x"}}, "no formulas"),
        (DECAY, {"template": "x = f(x)"}, "no derivative"),
        (DECAY.assign(z=TIMES), {"equations": "dx/dz = -k*x"}, "by 'z', but the time is 't'"),
        (DECAY.assign(Temp=TIMES), {"equations": "x' = -k*temp"}, "For the column, write Temp"),
        (DECAY.assign(**{"feed rate": 1}), {"equations": "x' = feed_rate"}, "write `feed rate`"),
        (DECAY, {"equations": {"x": "sine(x)"}}, "no function"),
        (DECAY, {"equations": {"x": "f(g(x))"}}, "within another"),
        (DECAY, {"equations": {"x": "j0(x)"}}, "cannot hold j0"),
        (DECAY, {"equations": {"x": "__import__('os')"}}, "Cannot read"),
        (DECAY, {"equations": {"y": "-k*y"}}, "None of the states"),
        (DECAY, {"equations": {"x": "log(-1 - k*k)"}}, "no value"),
        (DECAY, {"equations": {"x": "-k*x"}, "start": {"q": 1}}, "none of the formula's constants"),
        (DECAY, {"per_run": True}, "need `runs`"),
        (DECAY, {"equations": {"x": "-k[t]*x"}}, "only by the column of `runs`"),
        (DECAY, {"equations": {"x": "-x"}, "template": {"x": "f(x)"}}, "not both"),
        (DECAY, {"units": {"x": "m"}}, "'t' has no unit"),
    ],
)
def test_bad_input_names_its_cause(table, arguments, message):
    with pytest.raises(InputError, match=message):
        fit_dynamics(table, **arguments)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([1, 2], TIMES), "a finite value for each of 'x'"),
        (({"y": 1}, TIMES), "a value for each of 'x'"),
        (([1], [2, 1]), "must rise"),
        (([1], []), "at least one"),
        (([1], pd.date_range("2024", periods=3)), "were numbers"),
        (([1], TIMES, {"u": 1}), "no inputs"),
        (([1], TIMES, None, 90), "between 0 and 1"),
        (([1], TIMES, None, 0.9, -1), "readings must count"),
        ((None, [-1, 0]), "begin there"),
    ],
)
def test_a_bad_simulation_names_its_cause(arguments, message):
    system = fit_dynamics(DECAY, equations={"x": "-k*x"}, start={"k": 1})
    with pytest.raises(InputError, match=message):
        system.simulate(*arguments)
