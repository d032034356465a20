"""How often a stream's prediction intervals hold the target, before it has learned that row.

python -m benchmarks.streaming.intervals [--seed N] [--rows N]
"""

import argparse

import numpy as np

from benchmarks.streaming import plant, steady, streams
from benchmarks.streaming.contestants import write
from paratope import StreamingRegressor

LEVELS = (0.5, 0.9, 0.99)
EVERY = 3  # rows, one is tried


def cases(seed: int, count: int):
    for noise in steady.NOISES:
        yield noise, steady.rows_of(noise, seed, count)
    random = np.random.default_rng([seed, 15485863])
    law, inputs = streams.Law.drawn(seed, random), plant.varied(random, count)
    target = law(inputs) + 0.05 * plant.persistent(random, 0.9, count)
    yield "autocorrelated", zip(map(dict, map(enumerate, inputs)), target, strict=True)
    yield "drifting and switching", streams.make(seed, 0.05, 0.2, count // 5).rows()


def coverage(rows, seed: int) -> list[float]:
    model, hits = StreamingRegressor(random_state=seed), []
    for number, (x, y) in enumerate(rows):
        if number % EVERY == 0 and np.isfinite(y):
            bounds = [model.predict_interval_one(x, level) for level in LEVELS]
            hits.append([low <= y <= high for low, high in bounds])
        model.learn_one(x, y)
    return np.mean(hits, axis=0).round(3).tolist()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=100)
    parser.add_argument("--rows", type=int, default=6000)
    options, results = parser.parse_args(), {}
    for name, rows in cases(options.seed, options.rows):
        results[name] = dict(zip(LEVELS, coverage(rows, options.seed), strict=True))
        print(name, results[name], flush=True)
    write("streaming-intervals", results)


if __name__ == "__main__":
    main()
