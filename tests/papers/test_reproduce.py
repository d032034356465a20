import re
from collections import Counter

import numpy as np
import pytest
from scipy.optimize import minimize, rosen
from typer.testing import CliRunner

from paratope import InputError, Tracker
from paratope.cli.main import app
from paratope.engine.antibody import decode
from paratope.engine.chance import stream_from
from paratope.formula.expression import evaluate
from paratope.papers import lopt_ainet, rs_igp
from paratope.papers.rs_igp_tables import CELLS, RS_IGP, STACK_GP
from paratope.papers.stack_baselines import Programs, translate
from paratope.tracking.landscapes.functions import MovingFunction


def reproduce(words, plot):
    arguments = ["reproduce", *words.split(), "--plot", str(plot)]
    return CliRunner().invoke(app, arguments, catch_exceptions=False).stdout


def play(stack, gene):
    """One of the instructions A to F on a tuple whose end is the top; None if it lacks operands."""
    if gene in (0, 3):
        return stack + stack[-1:] if gene == 0 else stack
    if len(stack) < 2:
        return None
    *rest, a, b = stack
    return (*rest, *{1: (b, a), 2: (a, b, a), 4: (a + b,), 5: (a * b,)}[gene])


@pytest.mark.parametrize("skips", [False, True])
def test_baseline_programs_run_as_on_a_plain_stack(skips):
    programs, sound = Programs.random(600, 6, 2, stream_from(0), skips), 0
    for program in programs.current:
        stack = (3, 2)
        for gene in program["head"][:6]:
            stack = stack and (play(stack, gene) or (stack if skips else None))
        runnable = programs.runnable
        translate(runnable, program, skips)
        is_sound = stack is not None and len(stack) == 1
        assert (6 in runnable["head"][: runnable["length"]]) == is_sound
        if is_sound:
            assert evaluate(decode(runnable), np.array([[2.0, 3.0]])) == stack[0]
        sound += is_sound
    assert sound > 10


@pytest.mark.parametrize(("skips", "one_in"), [(False, 8403), (True, 364)])
def test_the_share_of_all_programs_that_solve_table_iii(skips, one_in):
    stacks = Counter([(57, 13)])
    for _ in range(10):
        before, stacks = stacks, Counter()
        for stack, count in before.items():
            for gene in range(6):
                if after := play(stack, gene) or (stack if skips else None):
                    stacks[after] += count
    assert round(6**10 / stacks[(70**3,)]) == one_in


def test_rs_igp_takes_about_the_papers_generations_on_table_ii():
    ratios = [
        rs_igp.measure(cell, runs=30, seed=0).generations / cell.published.generations
        for cell in CELLS
        if cell.table == "II"
    ]
    assert len(ratios) == 25
    assert 0.75 < np.median(ratios) < 1.5
    assert sum(1 / 3 < ratio < 3 for ratio in ratios) >= 23


def test_the_reconstructions_take_about_the_papers_evaluations():
    cells = [c for c in CELLS if c.population == 500 and c.algorithm not in (RS_IGP, STACK_GP)]
    ratios = [rs_igp.measure(c, 20, seed=0).evaluations / c.published.evaluations for c in cells]
    assert [1 / 3 < ratio < 3 for ratio in ratios] == [True, True]


def test_rs_igp_prints_every_cell_beside_the_paper(tmp_path):
    output = reproduce("rs-igp --runs 1", tmp_path / "plot.png")
    assert len(re.findall(r"% +\d+% +\d+%", output)) == len(CELLS)
    first = rs_igp.measure(CELLS[0], runs=1, seed=0)
    assert re.search(rf"9 +{first.generations:.1f} +76.9 +{first.evaluations:,.0f}", output)
    assert (tmp_path / "plot.png").stat().st_size > 0


def test_lopt_ainet_prints_the_offline_error_of_the_second_half(tmp_path):
    output = reproduce("lopt-ainet --changes 2 --preset paper", tmp_path / "figure.png")
    moving = MovingFunction("sphere", "linear", period=lopt_ainet.PERIOD, periods=2, seed=0)
    moving.follow(2, preset="paper", seed=0)
    assert re.findall(r"Table (\d)", output) == list("2345")
    assert re.search(r"Lopt-aiNet +0.02 ± 0.05 +0.15 ± 0.07 +0.01 ± 0.02", output)
    assert re.search(rf"Lopt-aiNet +{moving.offline_error(skip=1):.3g} ± 0 ", output)
    assert (tmp_path / "figure.png").stat().st_size > 0


@pytest.mark.parametrize(
    ("preset", "frequency", "counts"),
    [
        ("paper", 1, [30, 50, 50]),  # 20 cells and 10 clones, and 20 cells more after a change.
        ("paper", 4, [120, 140, 140]),
        ("opt-ainet", 1, [220, 220]),
        ("dopt-ainet", 1, [35 * 210 + 30 * 20]),  # Its lines, and its duplications.
    ],
)
def test_a_frequency_counts_the_iterations_of_a_tracker(preset, frequency, counts):
    experiment = lopt_ainet.Experiment(len(counts), runs=1, seed=3, frequency=frequency)
    measured = lopt_ainet.measure(
        lopt_ainet.DriftCase("rosenbrock", "gaussian", preset), experiment
    )
    assert measured.evaluations.tolist() == [counts]
    moving = MovingFunction("rosenbrock", "gaussian", periods=len(counts), seed=3)
    tracker = Tracker(moving.bounds, start=moving.start, preset=preset, seed=3)
    for change, count in enumerate(counts):
        errors = [np.inf]
        for _ in range(count):
            trial = tracker.ask()
            tracker.tell(trial, value := moving.value(trial.x))
            errors.append(min(errors[-1], value - moving.value(moving.optimum)))
        assert measured.offline[0, change] == pytest.approx(np.mean(errors[1:]))
        assert measured.before_change[0, change] == pytest.approx(errors[-1])
        moving.change()


def test_under_a_frequency_the_default_gets_the_evaluations_of_lopt_ainet(tmp_path):
    words = "lopt-ainet --frequency 1 --changes 2 --preset paper --preset default"
    output = reproduce(words, tmp_path / "figure.png")
    assert len(re.findall(r"Lopt-aiNet +50 +50 +50\s+Paratope's default +50 +50 +50", output)) == 4


@pytest.mark.parametrize(
    ("words", "plot", "message"),
    [
        ("lopt-ainet --preset mopt", "a.png", "no preset 'mopt'"),
        ("lopt-ainet", "a.txt", "must end in"),
        ("rs-igp", "nowhere/a.png", "no folder"),
    ],
)
def test_a_mistake_is_refused_before_the_run(tmp_path, words, plot, message):
    with pytest.raises(InputError, match=message):
        reproduce(words, tmp_path / plot)


def test_no_guess_beats_the_bound_on_a_first_evaluation_of_rosenbrock():
    """The figures of docs/papers.md, from the Gaussian's moments and by simulation."""
    variance, random = 0.1**2, np.random.default_rng(0)

    def expected(guess):
        head, tail = guess[:-1], guess[1:]
        spread = variance * (1 + 4 * head**2 + 2 * variance)
        return np.sum(
            100 * ((tail - head**2 - variance) ** 2 + spread) + (head - 1) ** 2 + variance
        )

    starts = [np.ones(30), *random.uniform(-1, 1.5, (8, 30))]
    best = min((minimize(expected, start) for start in starts), key=lambda found: found.fun)
    assert (round(best.fun), round(expected(np.ones(30)))) == (58, 146)
    for guess in (best.x, np.ones(30)):
        drawn = rosen((guess + random.normal(0, 0.1, (20_000, 30))).T)
        assert drawn.mean() == pytest.approx(expected(guess), rel=0.01)
