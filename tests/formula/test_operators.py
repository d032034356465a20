"""Every operator against NumPy or SciPy, finite differences, its interval and all five exports."""

import pickle
from xml.etree import ElementTree

import exported
import numpy as np
import pytest
from scipy import special

from paratope import InputError
from paratope.data.observations import Observations
from paratope.engine import functions, genes
from paratope.engine import machine as vm
from paratope.engine.compiled_task import CompiledTask
from paratope.engine.intervals import INTERVALS, may_be_undefined
from paratope.formula.expression import Variable, call, evaluate, interval_at, operator_of
from paratope.formula.formula import Formula
from paratope.formula.intervals import Interval
from paratope.formula.operators import OPERATORS, Operator
from paratope.formula.parse import parse
from paratope.formula.tape import derivative_by
from paratope.formula.typeset import MATHML, typeset
from paratope.formula.user_functions import define
from paratope.kernel import records
from paratope.problem.problem import Problem
from paratope.problem.settings import Settings

NAMES = ("a", "b", "c")
DEFINITIONS = {
    "gate(z)": "1/(1 + exp(-z))",
    "hill(x, k)": "x**2/(k**2 + x**2)",
    "my_mix(p, u, v)": "gate(p)*u + max(v, 0.25)",
}
OWN = define(DEFINITIONS)


def voigt(x, sigma, gamma):
    """From Faddeeva's function, by way of the scaled complementary error function."""
    z = (x + 1j * gamma) / (sigma * np.sqrt(2))
    value = special.erfcx(-1j * z).real / (sigma * np.sqrt(2 * np.pi))
    return np.where((sigma > 0) & (gamma >= 0), value, np.nan)


# Each as NumPy or SciPy has it, and as LaTeX shows it.
TWINS = {
    "+": (np.add, "a + b"),
    "-": (np.subtract, "a - b"),
    "*": (np.multiply, r"a \, b"),
    "/": (np.divide, r"\frac{a}{b}"),
    "**": (np.power, "{a}^{b}"),
    "negative": (np.negative, "-a"),
    "sqrt": (np.sqrt, r"\sqrt{a}"),
    "log": (np.log, r"\ln\left(a"),
    "abs": (np.abs, r"\left|a"),
    **{
        name: (getattr(np, name), rf"\{name}\left(a")
        for name in ("exp", "sin", "cos", "tanh", "arcsin", "arccos", "arctan")
    },
    "min": (np.minimum, r"\min\left(a, b"),
    "max": (np.maximum, r"\max\left(a, b"),
    "sign": (np.sign, r"\operatorname{sign}"),
    "step": (lambda a: np.where(a >= 0, 1.0, 0.0), r"\operatorname{step}"),
    "erf": (special.erf, r"\operatorname{erf}"),
    "gamma": (special.gamma, r"\Gamma\left(a"),
    "lgamma": (lambda a: np.log(np.abs(special.gamma(a))), r"\ln\Gamma"),
    "atan2": (lambda y, x: np.angle(x + 1j * y), r"\operatorname{atan2}\left(a, b"),
    "where": (lambda t, a, b: np.where(t > 0, a, b), r"\begin{cases} b & \text{if } a > 0"),
    "voigt_profile": (voigt, r"V\left(a, b, c"),
    "j0": (lambda a: special.jv(0, a), r"J_0\left(a"),
    "j1": (lambda a: special.jv(1, a), r"J_1\left(a"),
    "gate": (special.expit, r"\operatorname{gate}\left(a"),
    "hill": (lambda x, k: x * x / (k * k + x * x), r"\operatorname{hill}\left(a, b"),
    "my_mix": (lambda p, u, v: special.expit(p) * u + v.clip(0.25), r"\operatorname{my\_mix}"),
}
ROWS = np.random.default_rng(0).uniform(-4, 4, (64, 3)) * np.geomspace(1, 0.1, 64)[:, None]


def compiled(name, inputs):
    operators = (name,) if operator_of(name).searched != "always" else ("+",)
    settings = Settings(operators=operators, functions=DEFINITIONS)
    return CompiledTask.of(Problem(Observations(inputs, inputs[:, 0]), settings))


@pytest.mark.parametrize("name", [*OPERATORS, *OWN])
def test_every_operator(name, tmp_path):
    operator, (twin, latex) = operator_of(name), TWINS[name]
    tree = call(name, *map(Variable, range(operator.arity)))
    formula, operands = Formula(tree, NAMES), ROWS.T[: operator.arity]
    with np.errstate(all="ignore"):
        expected = twin(*operands)
    np.testing.assert_allclose(formula(ROWS), expected, rtol=1e-13, atol=1e-15)
    assert parse(str(formula), NAMES, OWN) == tree

    defined = np.isfinite(expected)
    differences = [
        (formula(ROWS + step) - formula(ROWS - step)) / 2e-7 for step in 1e-7 * np.eye(3)
    ]
    for column in range(operator.arity):
        slope = derivative_by(tree, ROWS.T, column) + np.zeros(len(ROWS))
        np.testing.assert_allclose(slope[defined], differences[column][defined], 1e-5, 1e-7)

    ends = np.sort(
        np.random.default_rng(1).uniform(0, 1, (300, 3, 2)) * ROWS[:, :, None].repeat(5, 0)[:300]
        + ROWS.repeat(5, 0)[:300, :, None],
        axis=2,
    )
    span = interval_at(tree, [Interval(*ends[:, column].T) for column in range(3)])
    assert np.isfinite(span.low).sum() > 30
    for box, low, high in zip(ends, *span, strict=True):
        values = evaluate(tree, np.random.default_rng(2).uniform(*box.T, (50, 3)))
        assert np.isnan(low) or (low - 1e-12 <= values.min() and values.max() <= high + 1e-12)

    # Not every tool has a real logarithm of Γ below 0.
    rows = ROWS[defined & ((ROWS[:, 0] > 0) | (name != "lgamma"))][:6]
    runs = [exported.in_numpy, exported.in_sympy, exported.in_excel]
    if name == "voigt_profile":  # Neither language has a complex error function.
        runs.pop()
        for language in ("c", "excel"):
            with pytest.raises(InputError, match=f"the {language} export lacks"):
                formula.export(language)
    else:
        in_c = exported.in_c([formula], rows, tmp_path)[0]
        np.testing.assert_allclose(in_c, formula(rows), rtol=1e-12)
    for run in runs:
        np.testing.assert_allclose(run(formula, rows), formula(rows), rtol=1e-9, atol=1e-12)
    assert latex in formula.latex()
    ElementTree.fromstring(f"<math>{typeset(tree, NAMES, MATHML)}</math>")

    if operator.searched == "never":
        return
    task, machine = compiled(name, ROWS), records(1, vm.MACHINE)[0]
    antibody, block = task.encode(tree), vm.blocks_of(ROWS, np.zeros(64), np.ones(64))[0]
    vm.define(machine, task.definitions)
    vm.load(machine, antibody)
    vm.run(machine, antibody, block)
    vm.differentiate(machine, antibody, block, True)
    np.testing.assert_allclose(machine["values"][operator.arity], expected, 1e-12, 1e-15)
    for column in range(operator.arity):
        slope = machine["adjoints"][column]
        np.testing.assert_allclose(slope[defined], differences[column][defined], 1e-5, 1e-7)
    box = task.box.copy()
    for corners, low in zip(ends, span.low, strict=True):
        box["low"], box["high"] = corners.T
        undefined = may_be_undefined(antibody, box, task.definitions, np.zeros(INTERVALS[1]))
        assert undefined == np.isnan(low)


@pytest.mark.parametrize("gene", [genes.SWAP, genes.FIRST_USER, 127])
def test_an_unknown_instruction_is_an_error(gene):
    row = np.ones(64)
    with pytest.raises(ValueError, match="no such instruction"):
        functions.values(row.copy(), gene, row, row, row)


def test_an_export_that_lacks_an_operator_says_so(monkeypatch):
    lacking = Operator("erf", 1, special.erf, None, spellings={"excel": None})
    monkeypatch.setitem(OPERATORS, "erf", lacking)
    with pytest.raises(InputError, match="erf, which the excel export lacks"):
        Formula(parse("erf(a)", NAMES), NAMES).export("excel")


@pytest.mark.parametrize(
    ("typed", "printed", "values"),
    [
        ("where(a > 2, a, b)", "where(a > 2, a, b)", [7, 7, 3]),
        ("IF(a <= 2, a, b)", "where(a > 2, b, a)", [1, 2, 7]),
        ("a if a >= 2 else b", "where(a < 2, b, a)", [7, 2, 3]),
        ("b*(a < 2)", "b*where(a < 2, 1, 0)", [7, 0, 0]),
        ("step(a - 2) + min(a, b, 2)", "step(a - 2) + min(min(a, b), 2)", [1, 3, 3]),
    ],
)
def test_conditions_as_people_type_them(typed, printed, values):
    formula = Formula(parse(typed, "ab"), ("a", "b"))
    assert (str(formula), formula(np.array([[1, 7], [2, 7], [3, 7]])).tolist()) == (printed, values)


def test_a_column_may_have_the_name_of_a_newer_function():
    names = ("gamma", "step", "max (mm)")
    formula = Formula(parse("gamma*step + max (mm)", names), names)
    assert str(formula) == "gamma*step + `max (mm)`"
    formula = Formula(parse("gamma(gamma) + step", names), names)
    assert exported.in_numpy(formula, np.array([[4.0, 1.0, 0.0]])) == pytest.approx(7)


def test_a_users_function_reaches_a_worker_whole():
    formula = Formula(parse("my_mix(a, b, c)", NAMES, OWN), NAMES)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(formula))(ROWS), formula(ROWS))


@pytest.mark.parametrize(
    ("definitions", "cause"),
    [
        ({"f": "1"}, "with its parameters"),
        ({"exp(z)": "z"}, "is taken"),
        ({"f(z)": "k*z"}, "'k' is no parameter"),
        ({"f(z, w)": "z"}, "does not use"),
        ({"f(z)": "f(z)"}, "'f' is no function"),
        ({"f(z)": "__import__('os').system(z)"}, "Cannot read"),
        (
            {"f0(z)": "z*z"} | {f"f{n + 1}(z)": f"f{n}(f{n}(z))" for n in range(30)},
            "limit of",
        ),
    ],
)
def test_bad_definitions_are_refused(definitions, cause):
    with pytest.raises(InputError, match=cause):
        define(definitions)
