"""Evaluation speed beside Operon: nodes × rows for each CPU second, the error sum included.

python -m benchmarks.formulas.speed
"""

import time

import numpy as np
import pyoperon as operon

from paratope.engine.antibody import ANTIBODY, encode
from paratope.engine.machine import BLOCK, EMPTY, MACHINE, blocks_of, load, residuals, run
from paratope.formula.expression import Call, Constant, Variable, call, size
from paratope.kernel import bare_kernel, records
from paratope.linear_algebra import dot

FORMULAS, VARIABLES, REPEATS = 500, 5, 3
KINDS = {"+": "Add", "-": "Sub", "*": "Mul", "/": "Div"} | {
    name: name.title() for name in ("exp", "log", "sin", "cos")
}


def random_formula(nodes, operators, rng):
    if nodes <= 1 or (nodes == 2 and len(operators) == 4):
        is_constant = rng.random() < 0.25
        return (
            Constant(rng.uniform(0.5, 3)) if is_constant else Variable(int(rng.integers(VARIABLES)))
        )
    operator = str(rng.choice(operators[4:] if nodes == 2 else operators))
    if operator not in "+-*/":
        return call(operator, random_formula(nodes - 1, operators, rng))
    left = int(rng.integers(1, nodes - 1))
    return call(operator, *(random_formula(n, operators, rng) for n in (left, nodes - 1 - left)))


@bare_kernel
def _all_errors(machine, antibodies, blocks, errors):
    for index in range(len(antibodies)):
        load(machine, antibodies[index])
        errors[index], row_errors = 0.0, machine.adjoints[EMPTY]
        for block in range(len(blocks)):
            run(machine, antibodies[index], blocks[block])
            residuals(machine, blocks[block], row_errors)
            errors[index] += dot(row_errors, row_errors, BLOCK)


def paratope_run(formulas, inputs, target):
    antibodies = np.array([encode(formula) for formula in formulas], ANTIBODY)
    blocks, errors = blocks_of(inputs, target, np.ones(len(target))), np.zeros(len(formulas))
    machine = records(1, MACHINE)[0]

    def errors_of_all():
        _all_errors(machine, antibodies, blocks, errors)
        return errors / len(target)

    return errors_of_all


def operon_run(formulas, inputs, target):
    array = np.asfortranarray(np.c_[inputs, target], np.float32)
    data = operon.Dataset(array)
    variables = sorted(data.Variables, key=lambda variable: variable.Index)

    def postfix(node):
        if isinstance(node, Call):  # Operon's first operand is the last before its operator.
            below = [each for operand in reversed(node.operands) for each in postfix(operand)]
            return [*below, getattr(operon.Node, KINDS[node.operator])()]
        if isinstance(node, Constant):
            return [operon.Node.Constant(node.value)]
        leaf = operon.Node.Variable(1.0)
        leaf.HashValue = variables[node.column].Hash
        return [leaf]

    problem = operon.Problem(data)
    problem.TrainingRange = problem.TestRange = operon.Range(0, len(target))
    problem.Target, problem.InputHashes = variables[-1], [each.Hash for each in variables[:-1]]
    table, metric, rng = operon.DispatchTable(), operon.MSE(), operon.RandomGenerator(0)
    evaluator = operon.Evaluator(problem, table, metric, False)
    individuals = [operon.Individual() for _ in formulas]
    for individual, formula in zip(individuals, formulas, strict=True):
        individual.Genotype = operon.Tree(postfix(formula)).UpdateNodes()

    def errors_of_all(_keeps_alive=(array, data, problem, table, metric)):
        return np.array([evaluator(rng, individual)[0] for individual in individuals])

    return errors_of_all


def main():
    print("Billions of node-rows a second, and the share of the errors that agree to 1%")
    for operators in (list(KINDS)[:4], list(KINDS)):
        for rows in (1_000, 100_000):
            rng = np.random.default_rng(7)
            formulas = [
                random_formula(rng.integers(10, 51), operators, rng) for _ in range(FORMULAS)
            ]
            inputs, target = rng.uniform(1, 5, (rows, VARIABLES)), rng.normal(size=rows)
            runs = [make(formulas, inputs, target) for make in (paratope_run, operon_run)]
            errors, seconds = [each() for each in runs], np.full(2, np.inf)
            for _ in range(REPEATS if rows > 1000 else 10 * REPEATS):
                for index, each in enumerate(runs):
                    start = time.process_time()
                    each()
                    seconds[index] = min(seconds[index], time.process_time() - start)
            ours, theirs = sum(map(size, formulas)) * rows / seconds / 1e9
            tame = errors[0] < 1e6
            agree = np.isclose(errors[0][tame], errors[1][tame], rtol=0.01).mean()
            print(f"{' '.join(operators)}, {rows:,} rows: Paratope {ours:.1f},", end=" ")
            print(f"Operon {theirs:.1f}, ratio {ours / theirs:.1f}, {agree:.0%} agree")


if __name__ == "__main__":
    main()
