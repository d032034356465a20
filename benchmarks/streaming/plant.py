"""What a plant does to a stream: autocorrelated noise, a held setpoint, and a mostly idle machine.

python -m benchmarks.streaming.plant [--seed N] [--streams N] [CASE ...]

The law never changes, so one event is right, and a formula that is true over the whole range.
"""

import argparse
from collections import Counter
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.signal import lfilter

from benchmarks.streaming.contestants import rms, write
from benchmarks.streaming.streams import COLUMNS, Law
from paratope import StreamingRegressor

NOISE = 0.05  # of the law's spread
Table = tuple[np.ndarray, np.ndarray]


def varied(random: np.random.Generator, rows: int) -> np.ndarray:
    return random.uniform(1, 4, (rows, COLUMNS))


def persistent(random: np.random.Generator, correlation: float, *shape: int) -> np.ndarray:
    """An autoregression with a variance of 1."""
    shocks = random.normal(size=shape)
    return lfilter([np.sqrt(1 - correlation**2)], [1, -correlation], shocks, axis=0)


def autocorrelated(correlation: float, is_slow: bool, law: Callable, random) -> Table:
    inputs = varied(random, 3000)
    if is_slow:
        inputs = 2.5 + 1.5 * np.tanh(0.8 * persistent(random, 0.9, 3000, COLUMNS))
    return inputs, law(inputs) + NOISE * persistent(random, correlation, 3000)


def held(jitter: float, count: int, law: Callable, random) -> Table:
    """The jitter is that of the inputs' sensors: the process does not feel it."""
    inputs, columns = varied(random, 3100), law.columns[:count]
    inputs[600:, columns] = random.uniform(1.5, 3.5, count)
    target = law(inputs) + NOISE * random.normal(size=3100)
    inputs[600:, columns] += jitter * random.normal(size=(2500, count))
    return inputs, target


def idle(noise: float, law: Callable, random) -> Table:
    """At work in 8% of the rows. Otherwise every input rests at 1."""
    is_active = random.random(3000) < 0.08
    inputs = np.where(is_active[:, None], varied(random, 3000), 1.0)
    return inputs, law(inputs) + np.where(is_active, NOISE, noise) * random.normal(size=3000)


CASES = {
    "noise-0.9": partial(autocorrelated, 0.9, False),
    "noise-0.97": partial(autocorrelated, 0.97, False),
    "noise-0.9-slow-inputs": partial(autocorrelated, 0.9, True),
    "held": partial(held, 0.0, 4),
    "held-with-jitter": partial(held, 0.01, 4),
    "one-input-held": partial(held, 0.01, 1),
    "idle": partial(idle, 0.0),
    "idle-with-noise": partial(idle, NOISE),
}


def run(case: str, seed: int) -> dict:
    random = np.random.default_rng([seed, 104729])
    drawn, fresh = Law.drawn(seed, random), varied(random, 1000)

    def law(inputs: np.ndarray) -> np.ndarray:
        return drawn(inputs) / drawn(fresh).std()

    law.columns = drawn.columns
    model = StreamingRegressor(random_state=seed).fit(*CASES[case](law, random))
    return {
        "law": drawn.text,
        "events": [str(event) for event in model.events_],
        "kinds": Counter(event.kind for event in model.events_[1:]),
        "error": rms(model.formula_(fresh) - law(fresh)) / NOISE,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=CASES)
    parser.add_argument("--seed", type=int, default=100)
    parser.add_argument("--streams", type=int, default=8)
    options, results = parser.parse_args(), {}
    for case in options.cases:
        seeds = range(options.seed, options.seed + options.streams)
        results[case] = runs = [run(case, seed) for seed in seeds]
        errors = [each["error"] for each in runs]
        single = sum(len(each["events"]) == 1 for each in runs)
        print(
            f"{case}: one event in {single} of {len(runs)};",
            f"later events {dict(sum((each['kinds'] for each in runs), Counter()))};",
            f"error over the noise: median {np.median(errors):.2f}, worst {max(errors):.2f}",
            flush=True,
        )
    write("streaming-plant", results)


if __name__ == "__main__":
    main()
