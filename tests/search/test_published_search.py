import numpy as np
import pytest

from paratope import InputError
from paratope.data.observations import Observations
from paratope.engine import machine as vm
from paratope.engine.antibody import ANTIBODY, decode
from paratope.engine.chance import stream_from
from paratope.engine.variation import cross
from paratope.formula.expression import Call, evaluate, nodes
from paratope.kernel import records
from paratope.problem.problem import Problem
from paratope.problem.settings import Settings
from paratope.search import published
from paratope.search.antigen import Antigen, affinity, assess
from paratope.search.published import Populations, PublishedSearch

# Section III.D: five samples of x, y and z, and x² + xy + z on them.
SAMPLES = np.array([(48, 0, 61), (25, 52, 2), (88, 29, 3), (26, 95, 19), (34, 4, 9)], dtype=float)
EXPECTED = np.array([2365, 1927, 10299, 3165, 1301], dtype=float)


def antibody(text, into=None):
    """From the paper's notation, such as "GEHG xxyz"."""
    head, tail = text.split()
    record = records(1, ANTIBODY)[0] if into is None else into
    record["length"], record["preloaded"] = len(head), len(tail)
    record["head"][: len(head)] = ["ABCDEFGH".index(gene) for gene in head]
    record["tail"][: len(tail)] = [
        "xyz".find(gene) if gene > "d" else "abcd".index(gene) for gene in tail
    ]
    return record


def spelled(record):
    head = "".join("ABCDEFGH"[gene] for gene in record["head"][: record["length"]])
    return f"{head} " + "".join("xyz"[int(gene)] for gene in record["tail"][: record["preloaded"]])


def assessed(text, inputs=SAMPLES, target=EXPECTED):
    antigen, candidate = Antigen.of(inputs, np.array(target, dtype=float)), antibody(text)
    assess(antigen, candidate)
    return affinity(candidate), bool(antigen.tally["solved"])


def populations(common, columns=3):
    head = len(common[0].split()[0])
    made = Populations.random(len(common), head, columns, stream_from(0))
    for text, record in zip(common, made.common, strict=True):
        antibody(text, record)
    return made


def test_figure_3_solves_the_papers_samples():
    assert assessed("GEHG xxyz") == (1.0, True)


def test_the_outputs_given_in_section_iii_d():
    assert assessed("GEHG yyxzx", target=[61, 4006, 3396, 11514, 161]) == (1.0, True)


@pytest.mark.parametrize(
    ("text", "law"),
    [
        ("BHHFG dcabdb", lambda a, b, c, d: a * b + c * d),
        ("CDEGEHFGFG bacccbbcccc", lambda a, b, c, d: a**2 + b**2 + c**2 + a * b + b * c + c * a),
    ],
)
def test_the_solutions_given_in_section_iv_c(text, law):
    rows = np.random.default_rng(0).integers(1, 100, (200, 4)).astype(float)
    assert assessed(text, rows, law(*rows.T)) == (1.0, True)


def test_equation_1_agrees_with_numpy_on_random_antibodies():
    rows = np.random.default_rng(0).uniform(0.5, 2, (vm.BLOCK + 6, 3))
    target, weights = rows[:, 0] * rows[:, 1] + 3, rows[:, 2]
    antigen, graded = Antigen.of(rows, target, weights), 0
    for candidate in Populations.random(200, 6, 3, stream_from(0)).common:
        misses = abs(evaluate(decode(candidate), rows) / target - 1)
        is_near = misses.max() <= 1 and set("GH") & set(spelled(candidate))
        assess(antigen, candidate)
        expected = 1 - np.average(misses, weights=weights) if is_near else 0.05
        assert affinity(candidate) == pytest.approx(expected)
        graded += bool(is_near)
    assert 20 < graded < 180
    assert antigen.tally["evaluations"] == 200


def test_only_0_matches_0_and_only_an_exact_fit_solves():
    assert assessed("G yx", target=SAMPLES[:, 1]) == (1.0, True)
    assert assessed("G xy", target=SAMPLES[:, 0] * [0, 1, 1, 1, 1])[0] == pytest.approx(0.05)
    assert not assessed("G xy", 1e13 * SAMPLES, 1e13 * SAMPLES[:, 0] + 1)[1]


def test_negative_selection_rejects_at_70_percent():
    made = populations(["AAAA xxxxx"] * 2)
    antibody("AAAAA xxxxx", made.self_set[0])
    assert not published.is_self(made, antibody("AAAAA xxxxx"))  # The self set is still empty.
    made.counts["selves"] = 1
    assert published.is_self(made, antibody("AAABB xxxxy"))
    assert not published.is_self(made, antibody("AAABB xxxyy"))


def test_step_4_moves_the_best_and_the_worst_out_first_in_first_out():
    # x(x+y), x(x+y)+y and x(x+y)+x are close; x is far too small; x² + z is in between.
    common = ["GEHD xxyzz", "GEHG xxyyz", "GEHG xxyxz", "GDDD xxxxx", "GHGD xxzxx"]
    made, antigen = populations(common), Antigen.of(SAMPLES, EXPECTED)
    for candidate in made.common:
        assess(antigen, candidate)
    published.update_populations(made, antigen)
    assert [spelled(elite) for elite in made.elite] == [common[2], common[1]]
    assert (made.counts["selves"], spelled(made.self_set[0])) == (1, common[3])
    assert [spelled(now) in common for now in made.common] == [False] * 4 + [True]
    assert antigen.tally["evaluations"] == 5 + 4


def test_step_5_only_ever_improves_an_elite_in_at_most_10_tries():
    made, antigen = populations(["GDDD xxxxx"] * 2), Antigen.of(SAMPLES, EXPECTED + 0.5)
    assess(antigen, antibody("GEHG xxyyz", made.elite[0]))
    made.counts["elites"], affinities = 1, [affinity(made.elite[0])]
    for _ in range(100):
        before = antigen.tally["evaluations"]
        published.hypermutate(made, antigen)
        affinities.append(affinity(made.elite[0]))
        tries = antigen.tally["evaluations"] - before
        assert tries == 10 or (tries < 10 and affinities[-1] > affinities[-2])
    assert affinities == sorted(affinities) and affinities[-1] > affinities[0]


def test_step_6_uses_the_operators_at_their_published_rates():
    made = populations(["A" * 20 + " " + "x" * 21] * 4000)
    antibody("B" * 20 + " " + "y" * 21, made.elite[0])
    made.counts["elites"] = 1
    published.breed(made)
    children = [spelled(child).replace(" ", "") for child in made.common]
    kept = np.array([child.count("A") + child.count("x") for child in children])
    donated = np.array([child.count("B") + child.count("y") for child in children])
    recombined, crossed = kept + donated < 33, (kept + donated == 41) & (donated > 2)
    untouched_by_mutation = (1 - 0.06 * 7 / 8) ** 20 * (1 - 0.06 * 2 / 3) ** 21
    assert recombined.mean() == pytest.approx(0.3, abs=0.025)
    assert crossed.mean() == pytest.approx(0.2 * 38 / 40, abs=0.025)
    assert (kept == 41).mean() == pytest.approx(0.1 + 0.4 * untouched_by_mutation, abs=0.025)


@pytest.mark.parametrize(("cut", "expected"), [(1, "ABB yyyy"), (3, "AAA yyyy"), (5, "AAA xxyy")])
def test_crossover_cuts_the_head_or_the_tail(cut, expected):
    child = records(1, ANTIBODY)[0]
    cross(child, antibody("AAA xxxx"), cut, antibody("BBB yyyy"), cut)
    assert spelled(child) == expected


def test_the_preset_solves_a_table_of_real_numbers():
    rows = np.random.default_rng(0).uniform(1, 5, (300, 3))
    target = rows[:, 0] ** 2 + rows[:, 0] * rows[:, 1] + rows[:, 2]
    search = PublishedSearch(Problem(Observations(rows, target), Settings(preset="paper")), seed=0)
    for _ in range(20):
        search.advance()
    assert search.solved
    assert evaluate(search.formulas()[0], rows + 7) == pytest.approx(
        (rows[:, 0] + 7) * (rows[:, 0] + rows[:, 1] + 14) + rows[:, 2] + 7
    )


def test_the_preset_keeps_to_the_operators_allowed():
    data = Observations(SAMPLES, EXPECTED)
    search = PublishedSearch(Problem(data, Settings(operators=("*", "sin"))), seed=0)
    search.advance()
    parts = [node for formula in search.formulas() for node in nodes(formula)]
    assert {node.operator for node in parts if isinstance(node, Call)} == {"*"}
    with pytest.raises(InputError, match="needs one of them"):
        PublishedSearch(Problem(data, Settings(operators=("sin",))), seed=0)
