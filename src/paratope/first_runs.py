"""A small job of each kind, to fill the disk cache. The papers' experiments compile their own."""

import subprocess
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from paratope.compilation import in_new_process
from paratope.cores import cores
from paratope.discovery.loop import compile_kernels
from paratope.errors import InputError
from paratope.search.islands.compiling import compile_breeding, compile_evolution
from paratope.search.islands.island import evolve


def search() -> None:
    compile_kernels()


def published_search() -> None:
    compile_kernels("paper")


def integrator() -> None:
    from paratope.dynamics.fit import fit_dynamics

    times = np.linspace(0, 3, 20)
    system = fit_dynamics({"t": times, "x": np.exp(-times)}, "t", equations=["x' = -k*x"])
    system.simulate([1.0], times, band=0.9)


def equation_search() -> None:
    from paratope.dynamics.fit import fit_dynamics

    times, noise = np.linspace(0, 3, 20), np.random.default_rng(0).normal(0, 0.01, 20)
    fit_dynamics({"t": times, "x": np.exp(-times) + noise}, "t", effort=0.01, random_state=0)


def stream() -> None:
    from paratope.streaming.regressor import StreamingRegressor

    model, rng = StreamingRegressor(effort=0.01, random_state=0), np.random.default_rng(0)
    level = 0.0
    for feed in rng.uniform(1, 2, 400):
        level += (feed - level) / 4
        model.predict_one({"feed": feed})
        model.learn_one({"feed": feed}, level + rng.normal(0, 0.003))


def tracker() -> None:
    """On exact readings, on noisy ones, behind a lagging limit, and as published."""
    from paratope.tracking.tracker import Tracker

    bounds, rng = {"a": (0, 1), "b": (0, 1)}, np.random.default_rng(0)
    cases: list[tuple[float, int, dict[str, Any]]] = [
        (0.0, 600, {}),
        (0.01, 600, {}),
        (0.01, 300, {"start": {"a": 0.1, "b": 0.1}, "constraints": {"heat": (None, 0.8)}}),
        (0.0, 3000, {"preset": "paper"}),
    ]
    for noise, trials, options in cases:
        tuner, heat = Tracker(bounds, seed=0, **options), 0.2
        for _ in range(trials):
            trial = tuner.ask()
            a, b = trial.params.values()
            heat += (a + b - heat) / 3
            readings = {"heat": heat + rng.normal(0, noise)} if "constraints" in options else None
            tuner.tell(trial, (a - 0.6) ** 2 + (b - 0.5) ** 2 + rng.normal(0, noise), readings)


# The longest first. A job of the second stage needs kernels of the first.
STAGES: tuple[dict[str, Callable[[], None]], ...] = (
    {
        "rs-IGP's operators": compile_breeding,
        "rs-IGP's islands": compile_evolution,
        "the tracker": tracker,
        "rs-IGP as published": published_search,
        "the integrator": integrator,
    },
    {"the formula search": search},
    {"streams": stream, "the search for differential equations": equation_search},
)


def compile_in_processes(on_ready: Callable[[str], None]) -> None:
    def run(part: str, job: Callable[[], None]) -> None:
        process = in_new_process(job, errors=subprocess.PIPE)
        errors = process.communicate()[1].decode(errors="replace")
        if process.returncode:
            raise RuntimeError(f"Could not compile {part}:\n{errors}")
        on_ready(part)

    if evolve.stats.cache_path is None:
        raise InputError("No folder for the cache is writable. Name one in NUMBA_CACHE_DIR.")
    with ThreadPoolExecutor(cores()) as pool:
        for stage in STAGES:
            [*pool.map(run, stage, stage.values())]
