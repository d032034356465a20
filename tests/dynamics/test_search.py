"""Systems that the search must find. A small effort keeps rs-IGP short."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from courses import course, exact, predation, shape
from scipy.integrate import solve_ivp

from paratope import fit_dynamics
from paratope.dynamics.columns import FrameColumns
from paratope.dynamics.discovery import Discovery
from paratope.dynamics.problem import Request
from paratope.problem.settings import Settings

find = partial(fit_dynamics, effort=0.02, random_state=0)
TIMES = np.linspace(0, 12, 150)
PREDATION = course(predation, [2, 1], TIMES, "xy", share=0.04)
PREDATORY = ["c*x - c*x*y", "-c*y + c*x*y"]


def test_noisy_predation_with_uneven_times_and_gaps_holds_from_another_start():
    random = np.random.default_rng(1)
    table = course(predation, [2, 1], np.sort(random.uniform(0, 14, 160)), "xy", share=0.04)
    table.loc[random.random(160) < 0.2, "x"] = np.nan
    system = find(table.drop(index=range(60, 80)))
    assert shape(system) == PREDATORY
    found = system.simulate([5, 0.5], TIMES[:60]).to_numpy()
    assert found == pytest.approx(exact(predation, [5, 0.5], TIMES[:60]), rel=0.2)


def test_exact_data_gives_exact_numbers_and_one_constant_for_a_shared_term():
    def epidemic(_, s):
        return [-0.37 * s[0] * s[1], 0.37 * s[0] * s[1] - s[1]]

    system = find(course(epidemic, [9, 0.1], TIMES, "SI"))
    assert repr(system) == "dS/dt = -0.37*S*I\ndI/dt = -I + 0.37*S*I"
    assert system.constants == {"c1": 0.37}


def test_a_pendulum_is_found_from_its_angle_alone():
    def pendulum(_, s):
        return [s[1], -0.3 * s[1] - 9.8 * np.sin(s[0])]

    system = find(course(pendulum, [2.2, 0], TIMES, ["angle"], noise=0.02))
    assert system.states == ["angle", "angle_dot"]
    assert shape(system) == ["angle_dot", "-c*angle_dot - c*sin(angle)"]
    assert list(system.constants.values()) == pytest.approx([0.3, 9.8], rel=0.02)


@pytest.mark.parametrize("noise", [0.0, 0.01])
def test_an_input_drives_a_tank(noise):
    def inflow(t):
        return 1 + 0.8 * np.sin(t) * np.cos(0.37 * t)

    def tank(t, s, inflow=inflow):
        return 1.4 * inflow(t) - 0.8 * np.sqrt(s)

    times = np.linspace(0, 30, 300)
    system = find(course(tank, [0.3], times, "h", noise).assign(u=inflow(times)), inputs=["u"])
    assert shape(system) == ["c*u - c*sqrt(h)"]
    expected = exact(partial(tank, inflow=lambda t: 0.5 + t / 30), [2], TIMES)
    found = system.simulate([2], TIMES, {"u": lambda t: 0.5 + t / 30}).to_numpy()
    assert found == pytest.approx(expected, rel=0.02)


def test_runs_that_differ_get_a_constant_each():
    rates = {"a": 0.3, "b": 0.6, "c": 1.4}
    runs = [
        course(lambda _, s, k=k: 2.4 - k * s, [0.2], TIMES[::3], noise=0.02, seed=at).assign(run=n)
        for at, (n, k) in enumerate(rates.items())
    ]
    system = find(pd.concat(runs), runs="run")
    assert sorted(map(type, system.constants.values()), key=str) == [dict, float]
    for run, k in rates.items():
        assert sorted(system.for_run(run).constants.values()) == pytest.approx([k, 2.4], rel=0.03)


def test_an_unknown_function_is_found_within_typed_equations():
    def grazing(_, s):
        eaten = s[0] / (1.5 + s[0]) * s[1]
        return [0.9 * s[0] - 2.2 * eaten, 0.6 * 2.2 * eaten - 0.7 * s[1]]

    table = course(grazing, [2, 1], TIMES, "xy", share=0.005)
    system = find(table, template={"x": "r*x - bite(x)*y", "y": "e*bite(x)*y - m*y"})
    assert shape(system)[0] == "r*x - c*x/(c + x)*y"
    expected = {"r": 0.9, "e": 0.6, "m": 0.7, "c1": 2.2, "c2": 1.5}
    assert system.constants == pytest.approx(expected, rel=0.03)


def test_rs_igp_finds_a_form_that_the_library_lacks():
    table = course(lambda _, s: 1.3 / np.sqrt(1 + s**3), [0.1], TIMES)
    system = fit_dynamics(table, random_state=0, effort=0.5)
    assert system.equations["x"](np.array([[30.0, 0]])) == pytest.approx(1.3 / 27001**0.5, rel=1e-3)


def test_a_periodic_force_needs_only_the_time_as_an_input():
    table = course(lambda t, s: 1.5 * np.cos(4.3 * t) - 0.6 * s, [3], TIMES, noise=0.02)
    assert shape(find(table, inputs=["t"])) == ["-c*x + c*cos(c*t)"]


def test_runs_at_several_temperatures_give_arrhenius():
    runs = [
        course(lambda _, s, T=T: -2e6 * np.exp(-5000 / T) * s, [1], TIMES[::8], noise=0.003, seed=T)
        .assign(T=T, run=T)
        for T in (290, 300, 310, 320, 335)
    ]  # fmt: skip
    assert shape(find(pd.concat(runs), runs="run", inputs=["T"])) == ["-c*x*exp(-c/T)"]


def test_a_fast_start_on_logarithmic_times():
    times = np.r_[0, np.geomspace(0.01, 100, 40)]
    table = course(lambda _, s: [-5 * s[0], 5 * s[0] - 0.05 * s[1]], [1, 0], times, "AB", 0.005)
    assert shape(find(table)) == ["-c*A", "c*A - c*B"]


def test_counts_that_fall_to_zero_get_no_term_for_that():
    counts = np.random.default_rng(0).poisson(200 * np.exp(-0.3 * np.arange(41)))
    assert shape(find({"t": np.arange(41), "x": counts})) == ["-c*x"]


def test_the_errors_of_a_rough_solver_get_no_term():
    rough = solve_ivp(predation, (0, 12), [2, 1], t_eval=TIMES).y
    assert shape(find({"t": TIMES, "x": rough[0], "y": rough[1]})) == PREDATORY


def test_units_and_operators_limit_the_terms():
    table = course(lambda _, s: 0.4 - np.sin(s), [2.6], TIMES, noise=0.003)
    assert shape(find(table)) == ["c - sin(x)"]
    assert "sin(x)" not in repr(find(table, units={"t": "s", "x": "m"}))
    assert "(x" not in repr(find(table, operators=["+", "*"]))


def test_noise_alone_and_a_random_walk_give_no_law():
    steps = np.random.default_rng(0).standard_normal(len(TIMES))
    with pytest.warns(RuntimeWarning, match="less than half"):
        assert repr(find({"t": TIMES, "x": 5 + steps})) == "dx/dt = 0"
    with pytest.warns(RuntimeWarning):
        assert find({"t": TIMES, "x": steps.cumsum()}).states == ["x"]


def test_the_scales_of_time_and_states_do_not_matter():
    system = find(PREDATION * [1e5, 1e-9, 1e12])
    assert shape(system) == PREDATORY


def test_a_long_series_is_searched_on_a_sample_and_fitted_whole():
    table = course(predation, [2, 1], np.linspace(0, 300, 30_000), "xy", noise=0.05)
    system = find(table)
    assert system.record.points == 60_000
    assert list(system.constants.values()) == pytest.approx([1.3, 0.7, 0.9, 0.45], rel=2e-3)


def test_ctrl_c_keeps_the_best_so_far():
    def report(stage, _):
        if stage == "Breeding formulas":
            raise KeyboardInterrupt

    system = Discovery(FrameColumns(PREDATION), Request("t"), Settings(), 0, report).run()
    assert system.record.stopped_by == "interrupt"
    assert min(system.r2.values()) > 0.95
