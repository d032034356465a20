"""The default tracker's mechanisms, each where it must matter, and its kernels against NumPy."""

import math
import runpy
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import lsq_linear

from paratope import Tracker
from paratope.tracking.immune.exact.model import ExactModel
from paratope.tracking.immune.noisy import kalman, steering
from paratope.tracking.immune.noisy.quadratic import DriftingQuadratic
from paratope.tracking.landscapes.functions import MovingFunction
from paratope.tracking.landscapes.peaks import GeneralizedMovingPeaks, MovingPeaks


def features(bowl, time, z):
    v = np.r_[1, time, z]
    return v[bowl.terms[:, 0]] * v[bowl.terms[:, 1]]


def test_the_filter_is_bayes_rule():
    bowl, z = DriftingQuadratic.vague(3, noise=0.1), np.array([0.3, -0.5, 0.2])
    row, variance = features(bowl, 2.0, z), 0.1 + bowl.scatter[1] * (z @ z) ** 3
    precision = np.linalg.inv(bowl.covariance)
    covariance = np.linalg.inv(precision + np.outer(row, row) / variance)
    theta = covariance @ (precision @ bowl.theta + row * 1.5 / variance)
    state = (
        bowl.theta,
        bowl.covariance,
        bowl.process_noise,
        bowl.sensitivity,
        bowl.power,
        bowl.scatter,
    )
    kalman.update(bowl.terms, *state, 2.0, z, 1.5)
    assert bowl.theta == pytest.approx(theta, abs=1e-9)
    assert bowl.covariance == pytest.approx(covariance, abs=1e-9)


def test_a_change_of_frame_keeps_every_prediction():
    random, bowl = np.random.default_rng(0), DriftingQuadratic.vague(3, noise=0.1)
    theta, shift, z = random.normal(size=bowl.theta.size), *random.normal(size=(2, 3))
    turn = random.normal(size=(3, 3))
    moved = kalman.change_of_terms(bowl.terms, 4.0, shift, turn) @ theta
    assert features(bowl, 1, z) @ moved == pytest.approx(
        features(bowl, 5, shift + turn @ z) @ theta
    )


def test_the_lowest_point_in_the_cube_is_scipys():
    random, start = np.random.default_rng(0), np.full(4, 0.5)
    for _ in range(10):
        a, b = random.normal(size=(8, 4)), 3 * random.normal(size=8)
        found = steering._lowest_in_box(a.T @ a, a.T @ (a @ start - b), start, 0 * start, 2 * start)
        assert found == pytest.approx(lsq_linear(a, b, (0, 1), method="bvls").x, abs=2e-3)


@pytest.mark.parametrize("drift", ["linear", "circular"])
def test_a_regular_motion_is_met_at_the_first_evaluation(drift):
    landscape = MovingFunction("rosenbrock", drift, dimensions=3, periods=20, shifted=True, seed=0)
    landscape.follow(20, seed=0)
    assert landscape.offline_error(skip=14) < 1e-4


def test_scans_cross_a_lattice_of_basins():
    landscape = MovingFunction("rastrigin", "gaussian", dimensions=8, periods=20, seed=0)
    landscape.follow(20, seed=0)
    assert landscape.best_before_change_error(skip=15) < 0.01


@pytest.mark.parametrize(("kind", "smooth"), [(MovingPeaks, True), (GeneralizedMovingPeaks, False)])
def test_the_memory_holds_the_peaks_and_the_automaton_suits_the_ground(kind, smooth):
    landscape = kind(peaks=5, period=2000, seed=0)
    network = landscape.follow(20, seed=0)._strategy.model.network
    assert landscape.offline_error(skip=10) < 1
    assert (network.odds[1] > 0.5) == smooth


def test_a_lone_peak_is_not_left_to_roam_the_box():
    tracker, losses = Tracker([(-5, 5)] * 3, seed=0), []
    tracker.run(lambda x: losses.append(x[0] ** 2 + x[1] ** 2) or losses[-1], 5000)
    assert np.mean(losses[500:]) < 0.5  # A random point costs 17.


def test_readings_with_few_digits():
    best = Tracker([(-5, 5)] * 3, seed=0).run(
        lambda x: round(9 + (x - 1) ** 2 @ [1, 10, 100], 3), 600
    )
    assert best.value < 9.01


@pytest.mark.parametrize("max_step", [None, 0.5])
def test_probes_stay_on_a_noisy_peak_with_flat_tails(max_step):
    tracker = Tracker([(-5, 5)] * 2, maximize=True, start=(0, 0), max_step=max_step, seed=0)
    random, powers = np.random.default_rng(1), []
    for time in range(1000):
        trial = tracker.ask()
        powers.append(100 / (1 + math.dist(trial.x, (math.sin(time / 150), 1.5)) ** 2))
        tracker.tell(trial, powers[-1] + random.normal(0, 0.5))
        assert tracker.best.value < 103
    assert np.mean(powers[200:]) > 90


@pytest.mark.parametrize(("noise", "drift"), [(0.05, 0.0), (0.0, 2e-4)], ids=["noise", "drift"])
def test_a_distant_peak_that_grows_higher_takes_the_lead(noise, drift):
    tracker, random = Tracker([(-5, 5)] * 2, start=(-3, -3), seed=0), np.random.default_rng(1)

    def tops():
        return np.array([[-3, -3], [3, 2]]) + drift * tracker.evaluations

    def two_valleys(x, floors):
        return (floors + ((x - tops()) ** 2).sum(axis=1)).min() + noise * random.normal()

    for lowest, floors in ((0, [0, 2]), (1, [0, -2]), (0, [-4, -2])):
        best = tracker.run(lambda x, floors=floors: two_valleys(x, floors), 500)
        assert math.dist(best.x, tops()[lowest]) < 0.2
        assert best.value == pytest.approx(floors[lowest], abs=0.2)


def test_the_network_takes_over_again_when_the_noise_ends():
    tracker, random = Tracker([(-5, 5)] * 3, seed=0), np.random.default_rng(1)
    for noise, centre in ((0.1, 1), (0.0, 1), (0.1, -1)):
        best = tracker.run(lambda x, s=noise, c=centre: abs(x - c).sum() + random.normal(0, s), 600)
        assert isinstance(tracker._strategy.model, ExactModel) == (noise == 0)
        assert best.x == pytest.approx([centre] * 3, abs=0.1 if noise else 1e-3)


def test_noise_in_many_dimensions():
    random = np.random.default_rng(1)
    best = Tracker([(-5, 5)] * 25, seed=0).run(lambda x: (x - 1) @ (x - 1) + random.normal(), 1500)
    assert math.dist(best.x, np.ones(25)) < 0.7


def test_the_ageing_controller_stays_tuned(capsys, monkeypatch):
    monkeypatch.setattr("sys.argv", ["ageing_pid.py"])
    runpy.run_path(Path(__file__).parents[2] / "examples/ageing_pid.py", run_name="__main__")
    once, tracked, ideal = (
        float(line.split()[-1]) for line in capsys.readouterr().out.splitlines()[:3]
    )
    assert tracked < 1.1 * ideal < once
