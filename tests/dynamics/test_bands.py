"""Bands and errors: from a measured start, of a new run, and where constants are not determined."""

import io

import numpy as np
import pandas as pd
import pytest
from commands import paratope
from courses import course, exact, predation

from paratope import fit_dynamics, load

TIMES = np.linspace(0, 10, 30)
DECAY = course(lambda _, s: -0.4 * s, [5.0], TIMES, noise=0.05)


def growth(_, state):
    return 0.8 * state * (1 - state / 8)


def test_the_command_s_band_holds_runs_whose_starts_are_noisy_readings(tmp_path):
    times = np.tile(TIMES, 30)
    values = 8 / (1 + 15 * np.exp(-0.8 * times)) + np.random.default_rng(0).normal(0, 0.15, 900)
    table = pd.DataFrame({"run": np.repeat(range(30), 30), "t": times, "x": values})
    system = fit_dynamics(table, runs="run", equations="x' = r*x*(1 - x/K)", start={"r": 1, "K": 7})
    system.save(saved := tmp_path / "growth.json")
    text = table.to_csv(index=False).encode()
    band = pd.read_csv(
        io.StringIO(paratope("predict", saved, "-", "--interval", 0.9, stdin=text).out)
    )
    assert 0.87 < np.mean((band["x low"] < values) & (values < band["x high"])) < 0.94


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    ("rates", "start", "equations", "noise", "readings"),
    [
        (growth, [0.5], "x' = r*x*(1 - x/K)", 0.2, 1),
        (predation, [2, 1], "x' = a*x - b*x*y; y' = c*x*y - d*y", 0.1, 2),
    ],
)
def test_a_band_from_a_measured_start_has_its_stated_odds(rates, start, equations, noise, readings):
    names, truth, random = "xy"[: len(start)], exact(rates, start, TIMES), np.random.default_rng(1)
    runs = [course(rates, start, TIMES, names, noise, seed=n).assign(run=n) for n in range(20)]
    system, hits = fit_dynamics(pd.concat(runs), runs="run", equations=equations), []
    for _ in range(100):
        first = start + random.normal(0, noise, (readings, len(start))).mean(axis=0)
        band = system.simulate(first, TIMES, band=0.9, readings=readings).to_numpy()
        new = truth + random.normal(0, noise, truth.shape)
        hits.append((band[:, len(start) :: 2] < new) & (new < band[:, len(start) + 1 :: 2]))
    assert 0.87 < np.mean(hits) < 0.94


def decays(rates, noise=0.03):
    return pd.concat(
        course(lambda _, s, k=k: -k * s, [5.0], TIMES, noise=noise, seed=at).assign(run=run)
        for at, (run, k) in enumerate(rates.items())
    )


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_the_band_of_a_new_run_allows_for_how_few_runs_were_seen():
    random, hits = np.random.default_rng(0), []
    for _ in range(60):
        table = decays(dict(enumerate(random.normal(0.5, 0.08, 4))), 0.01)
        system = fit_dynamics(table, runs="run", equations="x' = -k[run]*x")
        _, low, high = system.simulate([5], [0, 2], band=0.9).iloc[1]
        new = 5 * np.exp(-2 * random.normal(0.5, 0.08, 200)) + random.normal(0, 0.01, 200)
        hits.append((low < new) & (new < high))
    assert 0.87 < np.mean(hits) < 0.94


def test_a_run_that_was_not_fitted_gets_no_silent_numbers(tmp_path):
    table = decays({"a": 0.2, "b": 0.5, "c": 0.9})
    system = fit_dynamics(table, runs="run", equations="x' = -k[run]*x")
    system.save(saved := tmp_path / "runs.json")
    with pytest.warns(RuntimeWarning, match="Each run has its own 'k'"):
        system.simulate([5], TIMES)
    done = paratope("predict", saved, "-", stdin=b"run,t,x\nz,0,5\nz,1,4.1\na,0,5\na,1,4.1\n")
    assert "no constants of their own: 'z'." in done.err
    assert not paratope("predict", saved, "-", stdin=b"run,t,x\na,0,5\na,1,4.1\n").err
    system.for_run("a").save(saved)
    done = paratope("predict", saved, "-", stdin=b"run,t\nz,0\nz,1\n")
    assert (done.status, done.out) == (2, "")


def width(system, *arguments):
    band = system.simulate(*arguments, band=0.9).iloc[-1]
    return band["x high"] - band["x low"]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    ("side", "seen", "bounds"),
    [
        ("b*u - k*x", 0, None),
        ("b*u - k*x", 0, {"b": (1, 5)}),
        ("b*u + a - k*x", 2, None),
        ("-k*u**b*x", 2, None),
    ],
)
def test_an_input_that_never_moved_widens_the_band_where_it_does(side, seen, bounds, tmp_path):
    fit_dynamics(DECAY.assign(u=seen), equations={"x": side}, bounds=bounds).save(tmp_path / "a")
    system = load(tmp_path / "a")
    assert system.standard_errors["b"] == np.inf
    assert width(system, [5], [0, 1], {"u": seen}) < 0.25
    assert width(system, [5], [0, 1], {"u": 1}) > 100


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    ("rates", "start", "noise", "side", "beyond"),
    [
        (lambda _, s: 0.3 * s * (1 - s / 500), 0.1, 0.01, "r*x*(1 - x/K)", (0.1, 30)),
        (lambda _, s: -800 * s / (2000 + s), 5, 0.05, "-V*x/(K + x)", (2000, 3)),
        (lambda _, s: 50 * (3 - s), 0, 0.02, "K*(a - x)", (0, 0.01)),
    ],
)
def test_a_constant_that_is_only_known_to_be_large_widens_the_band(
    rates, start, noise, side, beyond
):
    table = course(rates, [start], TIMES, noise=noise)
    # With one of the two signs of the noise, the best K is infinite.
    truth = exact(rates, [start], TIMES)[:, 0]
    fits = [
        fit_dynamics(table.assign(x=values), equations={"x": side}, bounds={"K": (0, None)})
        for values in (table["x"], 2 * truth - table["x"])
    ]
    system = max(fits, key=lambda each: each.constants["K"])
    assert system.standard_errors["K"] == np.inf
    _, low, high = system.simulate([beyond[0]], [0, beyond[1]], band=0.9).iloc[1]
    assert low < exact(rates, [beyond[0]], [0, beyond[1]])[1, 0] < high
    assert width(system, None, [0, 5]) < 6 * noise


def test_one_run_s_constant_is_named_where_it_is_at_a_bound_or_not_determined():
    table = decays({"a": 0.2, "b": 0.5, "c": 0.9})
    with pytest.warns(RuntimeWarning, match=r"A bound holds 'k\[a\]', 'k\[c\]'"):
        system = fit_dynamics(
            table, runs="run", equations="x' = -k[run]*x", bounds={"k": (0.3, 0.8)}
        )
    assert (system.constants["k"]["a"], system.constants["k"]["c"]) == (0.3, 0.8)
    table["u"] = 1.0 * (table["run"] != "c")
    with pytest.warns(RuntimeWarning, match=r"do not determine 'b\[c\]'\."):
        system = fit_dynamics(table, runs="run", equations="x' = b[run]*u - k[run]*x")
    assert width(system.for_run("a"), [5], [0, 1], {"u": 1}) < 0.2
    assert width(system.for_run("c"), [5], [0, 1], {"u": 1}) == np.inf
