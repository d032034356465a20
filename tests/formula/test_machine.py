import numpy as np
import pytest
from random_trees import random_tree

from paratope.engine import functions, genes
from paratope.engine import machine as vm
from paratope.engine.antibody import ANTIBODY, decode, encode
from paratope.formula.expression import constants, evaluate, with_constants
from paratope.formula.operators import OPERATORS
from paratope.kernel import records

FUNCTIONS = ["exp", "log", "sin", "cos", "tanh", "abs", "arcsin", "arccos", "arctan"]


def run(antibody, inputs):
    machine = records(1, vm.MACHINE)[0]
    block = vm.blocks_of(inputs, np.zeros(len(inputs)), np.ones(len(inputs)))[0]
    vm.load(machine, antibody)
    vm.run(machine, antibody, block)
    slot = vm.result_slot(machine)
    column = machine["column"][slot]
    return (
        machine,
        block,
        (block[column] if column >= 0 else machine["values"][slot])[: len(inputs)],
    )


@pytest.mark.parametrize("name", FUNCTIONS)
def test_functions_match_numpy_over_the_whole_range(name):
    rng = np.random.default_rng(0)
    special = [0.0, -0.0, 1.0, -1.0, np.inf, -np.inf, np.nan, 5e-324, 709.78, 709.79, -745.1, -746]
    x = np.concatenate(
        [
            np.resize(special, 64),
            np.arange(640) * np.pi / 2,
            rng.uniform(-1, 1, 6400),
            rng.uniform(-750, 750, 6400),
            rng.choice([-1, 1], 12800) * 10 ** rng.uniform(-320, 308, 12800),
            10 ** rng.uniform(0, 9, 6400),
        ]
    ).reshape(-1, vm.BLOCK)
    ours = np.empty_like(x)
    for out, row in zip(ours, x, strict=True):
        functions.values(out, genes.GENES[name], row, row, row)
    with np.errstate(all="ignore"):
        expected = OPERATORS[name].function(x)
    slack = 1e-307
    if name in ("sin", "cos"):
        expected[np.abs(x) > 1e14] = np.nan
        slack = np.nan_to_num(np.spacing(np.abs(x)))  # as if the angle's last bit were unsure
    with np.errstate(all="ignore"):
        close = np.abs(ours - expected) <= 3e-15 * np.abs(expected) + slack
    wrong = ~(
        close & np.isfinite(expected) | (ours == expected) | np.isnan(ours) & np.isnan(expected)
    )
    assert not wrong.any(), (x[wrong][:5], ours[wrong][:5], expected[wrong][:5])


def test_random_trees_run_as_numpy_does_and_decode_to_themselves():
    rng = np.random.default_rng(1)
    inputs = rng.uniform(0.2, 1.5, (50, 3))
    for _ in range(300):
        tree = random_tree(rng, 12, 3)
        expected = evaluate(tree, inputs)
        tame = np.abs(expected) < 1e6
        antibody = encode(tree)
        np.testing.assert_allclose(run(antibody, inputs)[2][tame], expected[tame], 1e-7, 1e-9)
        np.testing.assert_allclose(evaluate(decode(antibody), inputs)[tame], expected[tame])


def test_adjoints_match_finite_differences():
    rng = np.random.default_rng(2)
    inputs = rng.uniform(0.2, 0.9, (64, 2))
    compared = 0
    for _ in range(300):
        tree = random_tree(rng, 8, 2)
        antibody = encode(tree)
        machine, block, values = run(antibody, inputs)
        if not np.all(np.abs(values) < 20):
            continue
        vm.differentiate(machine, antibody, block, False)
        positions = np.flatnonzero(antibody["head"][: antibody["length"]] == genes.CONSTANT)
        for position, nudge in zip(positions, np.eye(len(positions)) * 1e-7, strict=True):
            up, down = (
                evaluate(with_constants(tree, constants(tree) + step), inputs)
                for step in (nudge, -nudge)
            )
            np.testing.assert_allclose(
                machine["adjoints"][position], (up - down) / 2e-7, 1e-3, 1e-5
            )
            compared += 1
    assert compared > 100


def test_the_papers_worked_example():
    antibody = records(1, ANTIBODY)[0]
    antibody["head"][:4] = [ord(letter) - ord("A") for letter in "GEHG"]
    antibody["tail"][:5] = ["xyz".index(letter) for letter in "yyxzx"]
    antibody["length"], antibody["preloaded"] = 4, 5
    samples = np.array([(48, 0, 61), (25, 52, 2), (88, 29, 3), (26, 95, 19), (34, 4, 9)], float)
    assert run(antibody, samples)[2].tolist() == [61, 4006, 3396, 11514, 161]
    assert evaluate(decode(antibody), samples).tolist() == [61, 4006, 3396, 11514, 161]
