"""Each kernel against NumPy or SciPy."""

from dataclasses import replace

import numpy as np
import pytest
from courses import course, exact, predation

from paratope import fit_dynamics
from paratope.dynamics.columns import FrameColumns
from paratope.dynamics.integrator import STEPS_LEFT, Integrator, advance
from paratope.dynamics.linearisation import Linearisation, sensitivity_form
from paratope.dynamics.normal_equations import Layout, factorise, solve
from paratope.dynamics.problem import Request, problem_of
from paratope.dynamics.program import compiled
from paratope.dynamics.shooting import Shooting
from paratope.dynamics.smoothed import Smoothed
from paratope.dynamics.smoothing import scatter, smooth
from paratope.dynamics.subsets import SubsetRegression
from paratope.dynamics.terms import Filling
from paratope.fitting.descent import QUICK
from paratope.formula.expression import evaluate
from paratope.formula.parse import parse
from paratope.problem.settings import Settings


def test_a_program_computes_what_its_formulas_do():
    texts = [
        "x**3 - y**-2 + x**2.5 + x**-0.5 + x**0",
        "x**y/sqrt(y) + exp(-x)*log(y) - sin(x)*cos(x*y)",
        "tanh(x - y) + abs(x - 2) + max(x, y) + where(x > y, erf(x), atan2(x, y))",
        "x",
    ]
    formulas = [parse(text, ["x", "y"]) for text in texts]
    rows = np.random.default_rng(0).uniform(0.2, 4, (37, 2))
    expected = [evaluate(formula, rows) for formula in formulas]
    assert compiled(formulas, 2).values(rows.T) == pytest.approx(np.array(expected), rel=1e-12)


def integrated(texts, start, times, steps=1e5, tolerance=1e-9):
    names = [*"xyz"[: len(texts)], "t"]
    program = compiled([parse(text, names) for text in texts], len(names))
    solver = Integrator.of(program, 1, np.full(len(texts), 1e-6))
    solver.registers[: len(texts), 0] = start
    solver.allow(steps, tolerance, 1e30)
    out = np.full((len(times), len(texts)), np.nan)
    reached = advance(solver, times, np.zeros((len(times), 0, 4)), out)
    return out[:reached], steps - solver.control[STEPS_LEFT]


def test_values_between_steps_are_as_good_as_the_steps():
    times = np.sort(np.random.default_rng(0).uniform(0, 10, 3000))
    found, steps = integrated(["y", "sin(t) - sin(x)"], [1, 0], times)
    expected = exact(lambda t, s: [s[1], np.sin(t) - np.sin(s[0])], [1, 0], times)
    assert steps < 500
    assert found == pytest.approx(expected, abs=1e-7)


def test_stiff_kinetics_take_few_steps():
    """Robertson's reaction, which an explicit method needs about 1e8 steps for."""
    texts = ["-0.04*x + 1e4*y*z", "0.04*x - 1e4*y*z - 3e7*y**2", "3e7*y**2"]
    formulas, times = [parse(text, "xyz") for text in texts], np.r_[0, np.geomspace(1e-4, 1e5, 30)]
    found, steps = integrated(texts, [1, 0, 0], times, tolerance=1e-7)
    expected = exact(lambda _, s: [evaluate(f, s[None])[0] for f in formulas], [1, 0, 0], times)
    assert steps < 10_000
    assert found == pytest.approx(expected, rel=1e-4, abs=1e-12)


@pytest.mark.parametrize("texts", [["x**2", "y"], ["1e9*y", "-1e9*x"], ["log(x - 5)", "y"]])
def test_a_hopeless_system_costs_no_more_than_it_is_allowed(texts):
    found, steps = integrated(texts, [1, 1], np.linspace(0, 5, 20), steps=3000)
    assert len(found) < 20
    assert steps <= 3004


def test_the_skyline_solves_as_a_dense_matrix_does():
    random = np.random.default_rng(0)
    layout = Layout.of(np.array([0, 0, 0, 1, 2, 2]), 2, np.array([False, True, False]))
    count, runs = len(layout.first), [0, 0, 0, 1, 2, 2]
    dense = np.zeros((count, count))
    for segment, places in enumerate(layout.places):
        places = places if runs[segment : segment + 2] == [runs[segment]] * 2 else places[:-2]
        rows = random.standard_normal((12, len(places)))
        dense[np.ix_(places, places)] += rows.T @ rows
    packed = np.concatenate([dense[row, first : row + 1] for row, first in enumerate(layout.first)])
    factorise(packed, layout.first, layout.offsets)
    step, vector = packed[layout.offsets[-1] : -1].copy(), random.standard_normal(count - 1)
    expected = np.linalg.solve(dense[:-1, :-1], np.column_stack([dense[-1, :-1], vector]))
    solve(packed, layout.first, layout.offsets, step, False)
    solve(packed, layout.first, layout.offsets, vector, True)
    assert np.column_stack([step, vector]) == pytest.approx(expected)


def test_the_response_foresees_what_a_fit_finds():
    """With a small term left out, the linear form gives its coefficient as shooting does."""
    table = course(
        lambda t, s: np.add(predation(t, s), [-0.004 * s[0] ** 2, 0]),
        [2, 1],
        np.linspace(0, 12, 300),
        "xy",
        noise=1e-3,
    )
    request = Request("t", states=["x", "y"], equations={"y": "0.45*x*y - 0.9*y"})
    problem = problem_of(FrameColumns(table), request, Settings())
    skeleton, smoothed = problem.skeleton, Smoothed.of(problem.series, {}, problem.likelihoods)
    shooting = Shooting(smoothed.noise, smoothed.cuts(), 0.02, np.full((1, 2), np.nan))
    fillings = [Filling.of_formula(parse("1.3*x - 0.7*x*y", "xy"), 2)]
    equations = skeleton.filled(fillings, skeleton.typed)
    fit = shooting.fit(equations, smoothed.path[shooting.cuts], QUICK)
    fit = replace(fit, fillings=skeleton.with_values(fillings, fit.equations))
    around = Linearisation.of(skeleton, fit, smoothed, fit.trajectory.path)
    x, y = fit.trajectory.path.T
    forcing, _ = around.forcing(0, [np.column_stack([x, x * y, x * x])])
    rows, _ = sensitivity_form(around, shooting, fit).rows(forcing, np.array([0]))
    foreseen = np.linalg.lstsq(rows[:, :-1], rows[:, -1])[0]
    assert foreseen == pytest.approx([1.3, -0.7, -0.004], rel=0.03)


def test_a_known_start_and_a_bound_are_held():
    table = course(lambda _, s: -0.5 * s, [2.0], np.linspace(0, 5, 30))
    with pytest.warns(RuntimeWarning):
        system = fit_dynamics(
            table, equations="x' = -k*x", bounds={"k": (0, 0.4)}, initial={"x": 2.1}
        )
    assert (system.constants["k"], system.starts.x.item()) == (0.4, 2.1)
    assert system.trace.path[:, 0] == pytest.approx(2.1 * np.exp(-0.4 * table["t"]), rel=1e-4)


def test_the_beam_finds_the_subset_that_trying_all_would():
    random = np.random.default_rng(1)
    x = random.uniform(1, 2, 60)
    columns = np.column_stack([x**power for power in np.arange(-3, 9) / 2])
    target = 2 * columns[:, 1] - 3 * columns[:, 4] + 0.5 * columns[:, 10]
    regression = SubsetRegression.of([np.c_[columns, target]], np.ones(12), np.arange(12), 60.0)
    levels = regression.grow(np.arange(12), np.empty((1, 0), int), 4, 70)
    best = min((level[0] for level in levels), key=lambda subset: subset.nats)
    assert dict(zip(best.columns, best.coefficients[0], strict=True)) == pytest.approx(
        {1: 2, 4: -3, 10: 0.5}, rel=1e-4
    )


def test_the_smoother_keeps_a_spike_and_the_scatter_is_the_noise():
    random = np.random.default_rng(0)
    times = np.sort(random.uniform(0, 10, 500))
    truth = np.sin(times / 2) + 2 * np.exp(-(((times - 6) / 0.15) ** 2))
    values = truth + 0.05 * random.standard_normal(500)
    assert np.std(smooth(times, values, np.ones(500))(times) - truth) < 0.02
    assert np.std(scatter(times, values)) == pytest.approx(0.05, rel=0.15)
