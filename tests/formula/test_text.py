import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from random_trees import random_tree

from paratope import InputError
from paratope.formula.expression import (
    Constant,
    Hole,
    Parameter,
    Variable,
    call,
    constants,
    evaluate,
)
from paratope.formula.flat import from_plain, to_plain
from paratope.formula.formula import Formula
from paratope.formula.names import find_column
from paratope.formula.parse import FormulaError, left_hand_side, parse, parse_form
from paratope.formula.printing import to_text
from paratope.formula.template import Template

NAMES = ("a", "b", "c")
ROWS = np.random.default_rng(0).uniform(-3, 3, (40, 3))


def trees(count):
    rng = np.random.default_rng(1)
    return [random_tree(rng, int(rng.integers(1, 25)), 3) for _ in range(count)]


def test_printed_text_computes_the_same_bits_as_its_tree():
    for tree in trees(500):
        again = parse(to_text(tree, NAMES), NAMES)
        np.testing.assert_array_equal(evaluate(again, ROWS), evaluate(tree, ROWS))


@pytest.mark.parametrize(
    "text",
    [
        "a*b**2/2",
        "sqrt(1 - a**2/c**2)",
        "a - (b - c)",
        "a/(b*c)",
        "-a**2",
        "(-a)**2",
        "(a**b)**c",
        "a**(-1.5)",
        "-(a + b)*c",
        "2*pi*sqrt(a/9.81)",
        "1.5e-7*a - 2.0",
    ],
)
def test_text_that_a_person_would_write_is_printed_as_it_was(text):
    assert to_text(parse(text, NAMES), NAMES) == text


def test_signs_and_exact_numbers_are_written_as_people_do():
    a, b = Variable(0), Variable(1)
    assert to_text(call("+", a, call("*", Constant(-3.5), b)), NAMES) == "a - 3.5*b"
    assert to_text(call("**", a, Constant(1 / 3, fitted=False)), NAMES) == "a**(1/3)"
    assert to_text(call("*", Constant(2 * math.pi, fitted=False), a), NAMES) == "2*pi*a"
    assert to_text(parse("π*a", NAMES), ("pi",)) == "3.141592653589793*pi"


@pytest.mark.parametrize(
    ("text", "function"),
    [
        ("2*a^2 + 1", lambda a: 2 * a**2 + 1),
        ("y = np.exp(−a²)", lambda a: np.exp(-(a**2))),
        ("e^(-a/2)", lambda a: np.exp(-a / 2)),
        ("atan(a)/pi + LN(abs(a))", lambda a: np.arctan(a) / np.pi + np.log(abs(a))),
        ("tan(a) + sinh(a)*cosh(a)", lambda a: np.tan(a) + np.sinh(a) * np.cosh(a)),
        ("log10(pow(a, 2))", lambda a: np.log10(a**2)),
    ],
)
def test_other_spellings(text, function):
    np.testing.assert_allclose(evaluate(parse(text, NAMES), ROWS), function(ROWS[:, 0]))


def test_only_numbers_with_a_point_are_fitted():
    assert constants(parse("2.5*a**2 + 1e3*pi - 4", NAMES)) == [2.5, 1000]


def test_unknown_names_are_parameters():
    template = Template(parse_form("k*a + m/k", NAMES))
    assert template.labels == ["k", "m"]
    assert str(template.symbolic(NAMES)) == "k*a + m/k"


def test_one_grammar_reads_levels_holes_and_derivatives():
    names = ("x", "lot no", "x_dot")
    form = parse_form("k[lot no]*f(x', k) - dx/dt", names, (), lambda name: True, {"x": 2})
    k = Parameter("k", column=1)
    assert form == call("-", call("*", k, Hole("f", (Variable(2), k))), Variable(2))
    with pytest.raises(InputError, match="'f' is no function"):
        parse_form("f(x)", names)
    with pytest.raises(InputError, match="one category"):
        parse_form("k[x] + k[`lot no`]", names)


def test_names_need_neither_backticks_nor_their_units_where_that_is_clear():
    names = ("flow rate", "T (°C)", "v (m/s)", "µ", "μ")
    tree = parse("flow rate*T (°C) + T/v - µ*μ", names)
    assert to_text(tree, names) == "`flow rate`*`T (°C)` + `T (°C)`/`v (m/s)` - µ*μ"
    assert left_hand_side("v = 2*T", names) == "v (m/s)"


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.lists(st.text(min_size=1, max_size=8), min_size=3, max_size=3, unique=True))
def test_any_names_survive_printing(names):
    tree = parse("a*sin(b) - c/a + 2", NAMES)
    assert parse(to_text(tree, names), names) == tree


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from([*"ab e.,()+-*/^²`=_1", "sin", "pi", "1e999", "\n", "\0"])))
def test_any_text_is_parsed_or_refused_clearly(pieces):
    try:
        tree = parse("".join(pieces), NAMES)
    except InputError:
        return
    assert evaluate(tree, ROWS).shape == (len(ROWS),)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("__import__('os').getcwd()", "no operator"),
        ("a.real", "no operator"),
        ("open(a)", "no function"),
        ("2a", "each product with"),
        ("sin(a, b)", "1 argument"),
        ("aa + 1", "Did you mean 'a'"),
        ("(" * 5000 + "a" + ")" * 5000, "nested deeper"),
        ("-" * 9000 + "a", "nested deeper"),
        ("tan(" * 60 + "a" + ")" * 60, "2,000 nodes"),
        ("a" * 30_000, "20,000 characters"),
    ],
    ids=lambda value: value[:20],
)
def test_refusals_name_their_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        parse(text, NAMES)


def test_latex():
    formula = Formula(parse("-1.5e-7*a*b**2/sqrt(c + 1)*2", NAMES), ("theta_1", "v", "µ"))
    assert formula.latex() == (
        r"-\frac{1.5 \cdot {10}^{-7} \, \theta_{1} \, {v}^{2}}{\sqrt{\mu + 1}} \cdot 2"
    )
    assert formula.latex() in formula._repr_latex_()
    words = Formula(parse("a*b", NAMES), ("flow", "RH %"))
    assert words.latex() == r"\text{flow} \cdot \text{RH } \%"


def test_a_name_cannot_become_a_latex_command():
    latex = Formula(Variable(0), (r"}\input{secret}$",)).latex()
    assert latex == r"\} \backslash \text{input} \{ \text{secret} \} \$"


def test_plain_data_round_trip():
    assert all(from_plain(to_plain(tree), 3) == tree for tree in trees(100))


@pytest.mark.parametrize(
    "data",
    [[], "+", ["+", {"column": 0}], [{"column": 3}], [{"fitted": math.nan}], [{"exact": 10**400}]],
)
def test_bad_plain_data_is_refused(data):
    with pytest.raises(InputError):
        from_plain(data, 3)


def test_finding_a_column():
    names = ["T", "t", "Flow Rate (l/s)", "pressure"]
    found = [find_column(name, names) for name in ("T", "t", " flow  rate ", "PRESSURE")]
    assert found == [0, 1, 2, 3]
    with pytest.raises(InputError, match="Did you mean 'pressure'"):
        find_column("presure", names)
    with pytest.raises(InputError, match="could be"):
        find_column("x", ["x (m)", "x (ft)"])


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("y = (a + x", "("),
        ("a + x)", ")"),
        ("a*x +", "+"),
        ("a + exp(x, 2)", "exp"),
        ("a ? x", "?"),
        ("`no such`*a", "`no such`"),
        ("sin(x) + frob(x)", "frob"),
        ("a[lot]*x", "a[lot]"),
    ],
)
def test_an_error_knows_its_place(text, fault):
    with pytest.raises(FormulaError) as caught:
        parse_form(text, ["x"])
    assert text[slice(*caught.value.span)] == fault


def test_a_category_may_have_a_backtick_in_its_name():
    assert parse_form("a[`lot ``b```]", ["x", "lot `b`"]).column == 1
