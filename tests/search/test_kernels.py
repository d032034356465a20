"""Each compiled part of the default search, against a slow and obvious twin."""

import numpy as np
import pytest
from random_trees import random_tree
from scipy.optimize import least_squares

from paratope.data.observations import Observations
from paratope.engine import genes
from paratope.engine.antibody import ANTIBODY, decode, encode
from paratope.engine.canonical import POOL, canonicalise
from paratope.engine.chance import stream_from
from paratope.engine.compiled_task import CompiledTask
from paratope.engine.fitter import FITTER, fit
from paratope.engine.intervals import INTERVALS, may_be_undefined
from paratope.engine.machine import blocks_of
from paratope.engine.sweep import GRAM, TO_HALF, TO_ZERO, simplify, sweep
from paratope.formula.expression import constants, evaluate, with_constants
from paratope.formula.parse import parse
from paratope.kernel import Record, bare_kernel, records
from paratope.problem.problem import Problem
from paratope.search.breeding import lookup
from paratope.search.breeding.enumeration import fill
from paratope.search.breeding.library import PLAIN, LibraryMemory

NAMES = ["x", "y", "z"]


def canonical(expression):
    antibody = records(1, ANTIBODY)[0]
    assert canonicalise(antibody, encode(expression), records(1, POOL)[0])
    return antibody


def shape(antibody):
    formula = decode(antibody)
    return with_constants(formula, [1.0] * len(constants(formula)))


def test_the_canonical_form_keeps_the_value():
    rng = np.random.default_rng(0)
    inputs = rng.uniform(-1, 2, (60, 3))
    compared = 0
    for _ in range(1500):
        tree = random_tree(rng, int(rng.integers(2, 22)), 3)
        before = evaluate(tree, inputs)
        steady = np.isclose(before, evaluate(tree, inputs * (1 + 1e-12)), rtol=1e-9, atol=1e-11)
        steady &= np.abs(before) < 1e6
        if steady.sum() > 5 and np.ptp(before[steady]) > 1e-6:
            after = evaluate(decode(canonical(tree)), inputs)
            np.testing.assert_allclose(after[steady], before[steady], 1e-6, 1e-7, err_msg=str(tree))
            compared += 1
    assert compared > 700


@pytest.mark.parametrize(
    ("one", "other", "inner_constants"),
    [
        ("2.0*(x*(3.0*y))/x*z", "z*y", 0),
        ("x + (1.5 + y*2.0) + 3.0*x", "y - x + 7.0", 0),
        ("exp(2.0*x + 1.5)*y", "y*exp(-0.3*x)", 1),
        ("(2.0*x + 3.0)/(5.0*y + 4.0)", "(x + 9.0)/(1.5 + y)", 2),
        ("sqrt(4.5*x)*x", "x**1.5", 0),
        ("sin(-x + pi/2)", "cos(x)", 0),
    ],
)
def test_twins_share_a_shape_and_keep_no_redundant_constant(one, other, inner_constants):
    a, b = (canonical(parse(text, NAMES)) for text in (one, other))
    assert shape(a) == shape(b) != shape(canonical(parse("x*x*y", NAMES)))
    assert (a["head"][: a["length"]] == genes.CONSTANT).sum() == inner_constants


@pytest.mark.parametrize(
    "text", ["2.0*exp(-0.7*x) + 1.5*y + 0.3", "3.0*x**1.4/(0.8 + y)", "1.2*sin(2.1*x + 0.4)*z"]
)
def test_fitting_reaches_scipys_minimum(text):
    rng = np.random.default_rng(1)
    inputs = rng.uniform(0.2, 2, (150, 3))
    weights = rng.uniform(0.5, 2, 150)
    truth = parse(text, NAMES)
    target = evaluate(truth, inputs) + rng.normal(0, 0.05, 150)
    start = np.array(constants(truth)) * 1.15
    reference = least_squares(
        lambda values: (evaluate(with_constants(truth, values), inputs) - target) * weights, start
    )
    antibody, blocks = canonical(with_constants(truth, start)), blocks_of(inputs, target, weights)
    error = fit(records(1, FITTER)[0], antibody, blocks, 30, np.inf, 1e-10)
    assert error == pytest.approx(2 * reference.cost, rel=1e-6)
    residuals = (evaluate(decode(antibody), inputs) - target) * weights
    assert residuals @ residuals == pytest.approx(error, rel=1e-9)


def test_pinning_a_coefficient_is_refitting_without_it():
    rng = np.random.default_rng(2)
    design = rng.normal(size=(200, 3)) + rng.normal(size=(200, 1))
    target = design @ [1.5, 0.0, 0.8] + rng.normal(0, 0.1, 200)
    gram, table, values = np.zeros(GRAM[1]), np.c_[target, design], np.zeros(4)
    gram[:4, :4] = table.T @ table
    for pivot in (1, 2, 3):
        sweep(gram, 4, pivot, 0.0)
    np.testing.assert_allclose(gram[1:4, 0], np.linalg.lstsq(design, target)[0])
    assert simplify(gram, 4, values, np.array([0, TO_HALF, TO_ZERO, TO_ZERO]), 0.02, 0.0, False)
    rest, error, *_ = np.linalg.lstsq(design[:, 2:], target - 1.5 * design[:, 0])
    np.testing.assert_allclose([*values[1:], gram[0, 0]], [1.5, 0.0, *rest, *error])


def test_intervals_never_clear_a_formula_that_fails_somewhere():
    rng = np.random.default_rng(3)
    inputs = rng.uniform([0.5, -1, -3], [3, 2, -1], (3000, 3))
    task, verdicts = CompiledTask.of(Problem(Observations(inputs, inputs[:, 0]))), []
    for _ in range(600):
        tree = random_tree(rng, 7, 3)
        verdicts.append(
            may_be_undefined(encode(tree), task.box, task.definitions, np.zeros(INTERVALS[1]))
        )
        assert verdicts[-1] or np.isfinite(evaluate(tree, inputs)).all(), tree
    assert 100 < sum(verdicts) < 500
    for text, undefined in [("1/(y - 0.3)**2", True), ("1/sin(x)", False), ("1/cos(x)", True)]:
        assert (
            may_be_undefined(
                encode(parse(text, NAMES)), task.box, task.definitions, np.zeros(INTERVALS[1])
            )
            == undefined
        )


@bare_kernel
def _look_up(regression: Record, library, size: int, stream) -> None:
    for index in range(size):
        lookup.enter(regression)
        lookup.project(regression, index)
    lookup.prepare_scan(regression, 0.0, True, stream)
    lookup.scan(regression, library, 0, PLAIN, len(library.fragments), np.nan)


def scanned(make_target):
    """A scan for what to add to a fit on 1 and x, and the outputs of the library that it scans."""
    inputs = np.random.default_rng(4).uniform(0.5, 3, (128, 3))
    task = CompiledTask.of(Problem(Observations(inputs, inputs[:, 0])))
    library = LibraryMemory(3000).empty_library(1500, 2)
    few = blocks_of(inputs, np.ones(128), np.ones(128))
    fill(library, few, task.rules[0], task.box, task.definitions, 0)
    fragments = library.fragments[library.labels[PLAIN, : library.counts[PLAIN]]["fragment"]]
    trees = records(len(fragments), ANTIBODY)
    trees["length"], width = fragments["length"], fragments["head"].shape[1]
    trees["head"][:, :width], trees["tail"][:, :width] = fragments["head"], fragments["tail"]
    outputs = np.array([evaluate(decode(tree), inputs) for tree in trees])
    columns = np.array([make_target(inputs, outputs), np.ones(128), inputs[:, 0]])
    regression = records(1, lookup.REGRESSION)[0]
    regression["rows"], regression["carrier"], regression["columns"][:3, :128] = 128, 1.0, columns
    _look_up(regression, library, 3, stream_from(0))

    def error_with(*places):
        design = np.c_[columns[1:].T, outputs[list(places)].T]
        design /= np.abs(design).max(axis=0)
        return np.sum((columns[0] - design @ np.linalg.lstsq(design, columns[0])[0]) ** 2)

    return regression, error_with, len(outputs)


def test_a_scan_ranks_fragments_as_least_squares_would():
    regression, error_with, count = scanned(
        lambda x, _: np.sin(x[:, 0] * x[:, 1] ** 0.8) + x[:, 2] / 3
    )
    shares = np.array([error_with(place) for place in range(count)]) / error_with()
    hits = regression["hits"]
    np.testing.assert_allclose(hits["score"], shares[hits["entry"] // 2], rtol=1e-3)
    assert hits["entry"][0] // 2 == shares.argmin()
    assert hits["score"].max() < np.quantile(shares, 0.01)  # The runners-up are found by estimate.


def test_a_scan_finds_a_pair_that_leaves_nothing():
    regression, error_with, _ = scanned(
        lambda _, outputs: outputs[900] / outputs[900].std() - outputs[411] / outputs[411].std()
    )
    pair = regression["pairing"]["first"] // 2, regression["pairing"]["second"] // 2
    assert error_with(*pair) < 1e-20 < 1e-3 < error_with(regression["hits"]["entry"][0] // 2)
