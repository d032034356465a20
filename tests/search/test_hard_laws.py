"""The mechanisms that reach long laws: each kernel against a twin, and a law that needs it."""

import numpy as np
import pytest
from scipy.stats import cauchy

from paratope.data.observations import Observations
from paratope.discovery.averaging import averaged
from paratope.discovery.loop import search
from paratope.engine.antibody import ANTIBODY, decode, encode
from paratope.engine.chance import stream_from
from paratope.engine.compiled_task import CompiledTask
from paratope.engine.fitter import FITTER
from paratope.engine.machine import WEIGHT, blocks_of
from paratope.engine.robust import SQUARES, reweigh
from paratope.fitting.descent import EXACT
from paratope.fitting.solver import Solver
from paratope.formula.expression import evaluate, operators, size
from paratope.formula.parse import parse
from paratope.formula.signs import without_idle_abs
from paratope.kernel import records
from paratope.likelihood.base import Likelihood
from paratope.problem.problem import Problem
from paratope.problem.settings import Settings
from paratope.scoring.proof import has_gap_between, rows_explain_gaps
from paratope.search.breeding.enumeration import fill
from paratope.search.breeding.inversion import take_secants
from paratope.search.breeding.library import LibraryMemory
from paratope.search.breeding.periodogram import PERIODOGRAM, add_waves
from paratope.search.breeding.trace import ROWS, TRACE, trace_parent
from paratope.search.islands.donors import dimension_of, donate

NAMES = ["a", "b", "c", "d"]
INPUTS = np.random.default_rng(0).uniform(-10, 10, (600, 4))


def values(text, inputs=INPUTS):
    return evaluate(parse(text, NAMES), inputs)


def traced(text, inputs, target):
    trace, blocks = records(1, TRACE)[0], blocks_of(inputs, target, np.ones(len(target)))
    trace_parent(trace, encode(parse(text, NAMES)), blocks)
    return trace, blocks


def test_the_robust_error_is_the_square_of_cauchys_likeliest_scale():
    inputs, noise = INPUTS[:256], cauchy.rvs(scale=0.3, size=256, random_state=1)
    blocks = blocks_of(inputs, values("a*b", inputs) + noise, np.ones(256))
    antibody, scales = encode(parse("a*b", NAMES)), np.ones((4, 64))
    error = reweigh(np.zeros(SQUARES[1]), records(1, FITTER)[0], antibody, blocks, scales)
    assert np.mean(np.log1p(noise**2 / error)) == pytest.approx(np.log(4), rel=1e-3)
    assert np.sqrt(error) == pytest.approx(cauchy.fit(noise, floc=0)[1], rel=0.2)
    assert np.sum((blocks[:, WEIGHT].ravel() * noise) ** 2) == pytest.approx(error, rel=1e-3)


@pytest.mark.parametrize(
    "frame", ["b/(c - {})", "exp({}/9)*c", "b - log({} + 30)", "sqrt({} + 30)/c", "({} + 30)**1.7"]
)
def test_a_secant_leads_a_node_to_the_value_that_fits(frame):
    inputs = INPUTS[:64]
    trace, blocks = traced(frame.format("d"), inputs, values(frame.format("a"), inputs))
    site = next(at for at, tail in enumerate(trace["tree"]["tail"]) if tail == 3.0)
    take_secants(trace, site, blocks, np.zeros(ROWS), False)
    wanted = inputs[:, 3] + trace["residual"][:64] / trace["adjoints"][site, :64]
    np.testing.assert_allclose(wanted, inputs[:, 0], atol=1e-9)


def test_the_periodogram_finds_two_frequencies_at_once():
    inputs, stream = INPUTS[:128], stream_from(0)
    wave = values("cos(2.3*b - 4.1*d + 1)", inputs)
    task = CompiledTask.of(Problem(Observations(inputs, wave)))
    library, periodogram = LibraryMemory(600).empty_library(300, 2), records(1, PERIODOGRAM)[0]
    trace, blocks = traced("a", inputs, inputs[:, 0] + wave)
    fill(library, blocks, task.rules[0], task.box, task.definitions, 0)
    likeness = []
    for _ in range(100):
        trace["brood_size"] = 0
        add_waves(periodogram, trace, library, False, stream)
        for child in trace["brood"].view(ANTIBODY)[: trace["brood_size"]]:
            likeness.append(np.corrcoef(evaluate(decode(child), inputs) - inputs[:, 0], wave)[0, 1])
    assert max(likeness) > 0.8
    assert len(likeness) < 40  # It seldom sees a wave along the wrong columns.


@pytest.mark.parametrize(("rows", "noise", "is_exact"), [(12, 0.03, False), (120, 0.0, True)])
def test_a_fit_of_the_few_largest_rows_alone_is_not_exact(rows, noise, is_exact):
    x = np.linspace(0, 11, rows)
    target = 2.3 * np.exp(-14.1 * x) * np.random.default_rng(0).normal(1, noise, rows)
    table = Observations(x[:, None], target)
    solver = Solver(table, Likelihood(), rounding=Likelihood().rounding(table))
    fit = solver.fit(parse("2.3*exp(-14.1*a)", NAMES), EXACT)
    assert fit.error <= solver.rounding
    assert fit.is_exact == is_exact


def test_the_argument_that_approximations_share_is_donated_with_its_dimension():
    inputs, texts = np.abs(INPUTS), ["d*exp(-a*b/c)", "d*tanh(2.5*(a*b/c))", "d/sqrt(c/(a*b))"]
    formulas = [parse(each, NAMES) for each in texts]
    (part,) = donate(formulas, inputs, 3, np.random.default_rng(0))
    logarithms = np.log(np.abs([evaluate(part, inputs), values("a*b/c", inputs)]))
    assert abs(np.corrcoef(logarithms)[0, 1]) == pytest.approx(1)
    dimensions = np.array([1.0, 2.5, 0.5, 7.0])
    assert dimension_of(parse("a*b/c", NAMES), inputs, dimensions) == pytest.approx(3.0)
    assert np.isnan(dimension_of(parse("a + b", NAMES), inputs, dimensions))


def test_roots_join_where_only_their_product_has_one_sign():
    inputs = INPUTS[values("a*b/c") > 0]
    formula = parse("d*abs(a)**0.5*abs(b)**1.5/abs(c)**0.5 + abs(d)", NAMES)
    plain = without_idle_abs(formula, inputs)
    np.testing.assert_allclose(evaluate(plain, inputs), evaluate(formula, inputs))
    assert str(plain).count("abs") == 1
    assert without_idle_abs(formula, INPUTS) == formula


@pytest.mark.parametrize(
    "text",
    [
        "a*b + c/(d*a - 3.1*b + 2)",
        "c - d**2 + 0.56*sqrt(a/(b**3*c))",
        "a + d*cos(b + 2.27*c)",
        "2 + cos(2.3*a - 4.1*b)",
        "10/((a - 3)**2 + (b - 1)**2 + (c + 2)**2 + (d - 4)**2 + 5)",
    ],
)
def test_laws_with_poles_edges_and_waves_come_back(text):
    inputs = INPUTS[np.isfinite(values(text))]
    chosen = search(Problem(Observations(inputs, values(text, inputs))), seed=0).choice.chosen
    assert chosen.is_exact
    assert size(chosen.expression) <= 1.5 * size(parse(text, NAMES))
    assert "abs" not in operators(chosen.expression)


def test_a_pole_that_is_small_beside_the_target_needs_many_rows_to_be_believed():
    formula, noise = parse("a*b + 0.5/c", NAMES), np.random.default_rng(1).normal(0, 0.05, 600)
    table = Observations(INPUTS, evaluate(formula, INPUTS) + noise)
    assert has_gap_between(formula, INPUTS)
    assert not has_gap_between(parse("a/(c + 11)", NAMES), INPUTS)
    assert rows_explain_gaps(formula, table)
    assert not rows_explain_gaps(formula, table.first(40))
    assert not rows_explain_gaps(formula, Observations(INPUTS, values("a*b") + noise))


@pytest.fixture(scope="module")
def long_table():
    rng = np.random.default_rng(2)
    inputs = rng.uniform(1, 5, (300_000, 4))
    return inputs, values("a*b", inputs) + rng.normal(size=len(inputs))


def test_residuals_that_are_noise_are_not_averaged(long_table):
    assert averaged(Observations(*long_table), Likelihood(), parse("a*b", NAMES), 4096) is None


def test_averages_keep_an_interaction_that_no_column_shows_alone(long_table):
    inputs, target = long_table
    data = Observations(inputs, target + values("0.03*(c - 3)*(d - 3)", inputs))
    table = averaged(data, Likelihood(), parse("a*b", NAMES), 256)
    left, term = table.target - values("a*b", table.inputs), values("(c - 3)*(d - 3)", table.inputs)
    assert len(left) == 256
    assert left @ term / (term @ term) == pytest.approx(0.03, rel=0.15)


def test_a_term_that_only_all_rows_can_show_is_found(long_table):
    inputs, target = long_table
    term = values("0.04*sin(3*d)", inputs)  # 16,384 rows would give it 7 nats, and it costs 30.
    task = Problem(Observations(inputs, target + term), Settings(effort=0.15))
    found = evaluate(search(task, seed=0).choice.chosen.expression, inputs)
    assert np.std(found - values("a*b", inputs) - term) < 0.3 * term.std()
