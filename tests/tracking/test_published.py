import json
import math

import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from scipy.spatial.distance import cdist

from paratope import Tracker
from paratope.tracking.published.dopt_ainet import DoptAiNet
from paratope.tracking.published.golden_section import GoldenSection
from paratope.tracking.published.lopt_ainet import LoptAiNet, fitness_shares, mutation_probability
from paratope.tracking.published.opt_ainet import OptAiNet
from paratope.tracking.published.population import MAX_CELLS, gaussian_steps, normalised_fitness
from paratope.tracking.strategy import Observation

every_preset = pytest.mark.parametrize("preset", ["paper", "opt-ainet", "dopt-ainet"])
CENTRE = np.array([0.3, -0.2])


def bowl(x):
    return float(np.sum((x - CENTRE) ** 2))


def box(dimensions=2, radius=5.0):
    return Tracker([(-radius, radius)] * dimensions, preset="paper")._strategy.box


def begin(strategy, **shape):
    return strategy.begin(box(**shape), np.random.default_rng(0))


def answer_batch(network, function=bowl):
    for _ in range(len(network.batch.points)):
        ticket, point = network.ask()
        network.tell(ticket, Observation(point.copy(), function(point), np.zeros(0), np.zeros(0)))


@every_preset
def test_finds_an_optimum_and_follows_it_after_a_jump(preset):
    tracker = Tracker([(-1, 1)] * 2, preset=preset, seed=0)
    assert tracker.best is None
    assert tracker.run(bowl, 10_000).x == pytest.approx(CENTRE, abs=0.02)
    moved = tracker.run(lambda x: bowl(x + 0.15) + 1, 30_000)
    assert moved.x == pytest.approx(CENTRE - 0.15, abs=0.02)
    assert moved.value == pytest.approx(1, abs=1e-3)


@every_preset
def test_survives_failures_and_answers_that_come_late_or_never(preset):
    tracker, random = Tracker([(-1, 1)] * 2, preset=preset, seed=1), np.random.default_rng(2)
    late = []
    for _ in range(2500):
        trials = [tracker.ask() for _ in range(8)]
        assert all(abs(trial.x).max() <= 1 for trial in trials)
        random.shuffle(trials)
        for trial in trials[:5] + late:
            tracker.tell(trial, math.nan if trial.x[0] > 0.4 else bowl(trial.x))
        late = trials[5:7]
    assert tracker.best.x == pytest.approx(CENTRE, abs=0.03)


@every_preset
def test_a_function_that_always_fails_has_no_best(preset):
    assert Tracker([(0, 1)], preset=preset, seed=0).run(lambda x: math.nan, 3000) is None


@every_preset
@pytest.mark.parametrize("evaluations", [7, 333, 1500])
def test_a_saved_tracker_goes_on_exactly(preset, evaluations):
    original = Tracker([(-1, 1)] * 2, preset=preset, seed=0)
    original.run(bowl, evaluations)
    original.observe([0.1, 0.1], bowl(np.array([0.1, 0.1])))
    pending = original.ask()
    restored = Tracker.from_data(json.loads(json.dumps(original.to_data(), allow_nan=False)))
    for tracker in (original, restored):
        tracker.tell(pending, 0.5)
        tracker.run(lambda x: bowl(x + 0.1), 1500)
    assert restored.to_data() == original.to_data()


@every_preset
def test_an_earlier_measurement_becomes_a_cell(preset):
    tracker = Tracker([(-100, 100)] * 2, preset=preset, seed=0)
    tracker.observe(CENTRE, 0.0)
    assert list(tracker.run(bowl, 600).x) == list(CENTRE)


def test_equation_2_steps_shrink_with_fitness():
    fitness = np.array([0.0, 1.0])
    steps = gaussian_steps(fitness, 0.01, 20_000, np.random.default_rng(0))
    assert steps.std(axis=1) == pytest.approx([0.01, 0.01 / math.e], rel=0.02)


def test_equation_3_falls_continuously_from_half_of_alpha_to_0():
    fitness = np.array([0, 0.25, 0.5, 0.5 + 1e-12, 0.75, 1])
    expected = [0.05, 0.04375, 0.025, 0.025, 0.00625, 0]
    assert mutation_probability(fitness, 0.1) == pytest.approx(expected)


def test_fitness_runs_from_the_worst_cell_to_the_best():
    assert list(normalised_fitness(np.array([3, 1, math.inf, 2]))) == [0, 1, 0, 0.5]
    assert list(normalised_fitness(np.array([2.0, 2.0]))) == [1, 1]


def test_lopt_ainet_normalises_fitness_to_shares():
    assert fitness_shares(np.array([3, 1, math.inf, 2])) == pytest.approx([0, 2 / 3, 0, 1 / 3])
    assert list(fitness_shares(np.full(2, math.inf))) == [0, 0]


def test_equation_4_removes_the_worse_of_two_near_cells():
    network = begin(LoptAiNet)
    network.cells = np.array([[0.3, 0], [0, 0], [0.15, 0], [1, 1], [1.1, 1.1]])
    network.losses = np.array([3.0, 1, 2, 5, 4])
    network.suppress_neighbours()
    assert list(network.losses) == [1, 3, 4]


@pytest.mark.parametrize("seed", range(3))
def test_step_2_3_clones_only_the_cell_that_is_best_now(seed):
    """Seen from outside: 20 cells and 10 clones, with 20 more cells once the optimum has moved."""
    tracker = Tracker([(-100, 100)] * 30, preset="paper", seed=seed)

    def tried(count, centre):
        points = []
        tracker.run(lambda x: points.append(x) or float(np.sum((x - centre) ** 2)), count)
        return np.array(points)

    for centre, measured_before in [(50, 0), (50, 0), (-50, 20)]:
        tried(measured_before, centre)
        cells, clones = tried(20, centre), tried(10, centre)
        best = np.linalg.norm(cells - centre, axis=1).argmin()
        assert list(cdist(clones, cells).argmin(axis=1)) == [best] * 10
        assert (clones != cells[best]).any(axis=1).all()
    assert best >= 4  # The change has left the memory cells behind.


@pytest.mark.parametrize("gain", [1, -1])
def test_the_selected_cell_gives_way_only_to_a_better_clone(gain):
    network = begin(LoptAiNet, dimensions=30)
    answer_batch(network, lambda x: x @ x)
    cells, clones = network.cells.copy(), network.batch.points.copy()
    loss = network.losses[0]
    answer_batch(network, lambda x: loss - gain if (x == clones[7]).all() else loss + 2)
    assert (network.cells[0] == (clones[7] if gain > 0 else cells[0])).all()
    assert (network.cells[1:16] == cells[1:16]).all()
    assert not np.isin(network.cells[16:], cells).any()  # Steps 2.9 and 2.10.


def test_equations_2_and_3_govern_the_clones_of_the_selected_cell():
    network = begin(LoptAiNet, dimensions=200)
    network.alpha, network.odds = 0.5, np.array([0.0, 0.0, 1.0])
    losses = iter([9] * 17 + [1, 0, 1])  # The best has 9 of the 25 parts of fitness.
    answer_batch(network, lambda x: next(losses))
    steps = np.array([network._mutated_clones() for _ in range(20)]) - network.cells[0]
    assert (steps != 0).mean() == pytest.approx(0.5 * (0.5 - 0.36**2), rel=0.05)
    assert steps[steps != 0].std() == pytest.approx(0.5 * math.exp(-0.36), rel=0.05)


def test_the_automaton_learns_from_rewards_alone():
    network, rewards = begin(LoptAiNet), []
    for _ in range(30):
        alpha = network.alpha
        answer_batch(network)
        action, odds, mean = network.action, network.odds.copy(), network.last_mean
        assert network.alpha == pytest.approx(min(1, alpha * [1.5, 1 / 1.5, 1][action]))
        answer_batch(network)
        rewards.append(network.last_mean < 0.999 * mean)
        expected = odds + rewards[-1] * 0.1 * (np.eye(3)[action] - odds)  # Equation 1.
        assert network.odds == pytest.approx(expected)
    assert any(rewards) and not all(rewards)


@pytest.mark.parametrize("announced", [False, True])
def test_a_change_resets_everything_but_the_memory_cells(announced):
    network = begin(LoptAiNet)
    for _ in range(20):
        answer_batch(network)
        assert network.stage != "after a change"
    before = network.cells.copy()
    assert np.ptp(network.odds) > 0
    if announced:
        network.notify_change()
    answer_batch(network, lambda x: bowl(x) + (not announced))
    assert (network.cells == before).all(axis=1).tolist() == [True] * 4 + [False] * 16
    assert (network.alpha, list(network.odds)) == (0.1, [1 / 3] * 3)


def test_opt_ainet_adds_newcomers_when_it_stalls_up_to_a_cap():
    network, sizes = begin(OptAiNet, dimensions=10), []
    for _ in range(10):
        answer_batch(network, lambda x: 1.0)
        answer_batch(network, lambda x: 1.0)
        sizes.append(len(network.cells))
    assert sizes[:3] == [20, 28, 40]
    assert MAX_CELLS - 5 < max(sizes) <= MAX_CELLS


def test_golden_section_agrees_with_scipy():
    random = np.random.default_rng(0)
    origins, directions = random.uniform(-5, 5, (6, 2)), random.standard_normal((6, 2))
    directions[0] = 1, 0
    search = GoldenSection.across(box(), origins, directions)
    brackets = list(zip(search.near, search.far, strict=True))
    for _ in range(30):
        assert abs(search.points()).max() <= 5
        search.narrow(np.array([bowl(point) for point in search.points()]))
    for origin, direction, bracket, t in zip(
        origins, directions, brackets, search.best, strict=True
    ):
        line = minimize_scalar(lambda t, o=origin, d=direction: bowl(o + t * d), bounds=bracket)
        assert t == pytest.approx(line.x, abs=1e-3)


def test_dopt_ainet_keeps_one_cell_for_each_basin():
    network = begin(DoptAiNet, dimensions=1)
    network.cells = np.array([[-2.0], [2.1], [-2.3], [1.5]] + [[2.6]] * 6)
    network.ranks[:] = 0
    network.losses = np.array([abs(abs(cell[0]) - 2) for cell in network.cells])
    network._end_iteration()
    answer_batch(network, lambda x: abs(abs(x[0]) - 2))
    assert network.cells[np.isfinite(network.losses), 0].tolist() == [-2.0, 2.1]
    assert network.ranks.tolist() == [0, 0, 15]
