"""Plants that lag, and analysers that come late, beside recursive least squares (RLS).

python -m benchmarks.streaming.lags [--data DIR] [--seed N] [--streams N] [CASE ...]

Each row comes with the target of `delay` rows ago. It is predicted before it is given and, if
there is a delay, again after. The score is the mean absolute error from row 400 on.
With --data, DIR/streams/debutanizer.csv (Fortuna et al.) is
run too, as the case "debutanizer".
"""

import argparse
import time
import warnings
from collections import Counter, deque
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from benchmarks.streaming.air_quality import RecursiveLeastSquares
from benchmarks.streaming.contestants import write
from benchmarks.streaming.plant import persistent
from paratope import StreamingRegressor

ROWS, SCORED_FROM = 2000, 400
PEER_LAGS, PEER_READINGS, FORGETTING = (0, 1, 2, 4, 8), 4, (1.0, 0.999, 0.995)


@dataclass(frozen=True)
class Log:
    inputs: np.ndarray
    target: np.ndarray  # at its own row, whether the analyser reports it or not
    delay: int = 0
    is_read: np.ndarray | bool = True


def late(values: np.ndarray, rows: int) -> np.ndarray:
    return values[np.maximum(np.arange(len(values)) - rows, 0)]


def inert(values: np.ndarray, time_constant: float) -> np.ndarray:
    decay = np.exp(-1 / time_constant)
    return values[0] + lfilter([1 - decay], [1, -decay], values - values[0])


def wandering(random, correlation: float, width: int = 4) -> np.ndarray:
    return 2.5 + 1.5 * np.tanh(0.7 * persistent(random, correlation, ROWS, width))


def noisy(random, values: np.ndarray, share: float = 0.05, correlation: float = 0.0) -> np.ndarray:
    return values + share * values.std() * persistent(random, correlation, ROWS)


def responding(random, inputs: np.ndarray, count: int = 2, order: int = 1) -> np.ndarray:
    """The sum of some inputs, each with its own gain, dead time and time constants."""
    total = np.zeros(ROWS)
    for values in inputs.T[:count]:
        for _ in range(order):
            values = inert(values, random.uniform(2, 20) / order)
        total += random.choice([-1, 1]) * random.uniform(1, 2) * late(values, random.integers(13))
    return total


def dead_time(random) -> Log:
    inputs = wandering(random, 0.5)
    a, b = (late(values, random.integers(1, 30)) for values in inputs.T[:2])
    return Log(inputs, noisy(random, 2 * a / b))


def recursion(random) -> Log:
    inputs = wandering(random, 0.7)
    drive = late(inputs[:, 0], random.integers(1, 10)) * inputs[:, 1]
    return Log(inputs, lfilter([1], [1, -0.8], noisy(random, drive)))


def first_order(random) -> Log:
    inputs = wandering(random, 0.9)
    return Log(inputs, noisy(random, responding(random, inputs)), delay=8)


def step_tests(random) -> Log:
    levels = np.cumsum(random.random((ROWS, 3)) < 1 / 50, axis=0)
    inputs = random.uniform(1, 4, (ROWS, 3))[levels, np.arange(3)]
    target = noisy(random, responding(random, inputs, order=2))
    return Log(inputs + random.normal(0, 0.01, inputs.shape), target, delay=5)


def laboratory(random) -> Log:
    inputs = wandering(random, 0.95)
    target = noisy(random, noisy(random, responding(random, inputs)), 0.1, 0.99)
    return Log(inputs, target, delay=15, is_read=np.arange(ROWS) % 6 == 0)


def outages(random) -> Log:
    log = recursion(random)
    is_read = (random.random(ROWS) > 0.1) & (np.arange(ROWS) % 500 < 400)
    return Log(log.inputs, log.target, is_read=is_read)


def column(random) -> Log:
    """Correlated sensors, a curved response, and smooth upsets that no sensor sees."""
    inputs = wandering(random, 0.95, 6) @ (np.eye(6) + 0.3 * random.normal(size=(6, 6)))
    response = responding(random, inputs, count=3, order=2)
    upsets = inert(inert(persistent(random, 0.95, ROWS), 5), 5)
    state = (response - response.mean()) / response.std() + 0.6 * upsets
    sensors = inputs + random.normal(0, 0.05, inputs.shape)
    return Log(
        sensors, noisy(random, np.exp(0.35 * state), 0.005), delay=int(random.integers(4, 13))
    )


def rough_column(random) -> Log:
    """The same with bursts of upsets, a gain that drifts, and a sensor that goes astray."""
    shocks = random.standard_t(3, (8, ROWS))
    *inputs, upsets = (inert(lfilter([1], [1, -random.uniform(0.8, 0.98)], s), 3) for s in shocks)
    inputs = np.transpose(inputs) / np.std(inputs, axis=1)
    inputs = inputs @ (np.eye(7) + 0.3 * random.normal(size=(7, 7)))
    response = responding(random, inputs, order=2) * (1 + 0.3 * persistent(random, 0.998, ROWS))
    state = response / response.std() + 0.6 * inert(upsets, 3) / upsets.std()
    start = random.integers(600, ROWS - 300)
    inputs[start : start + 80, -1] -= 10
    return Log(inputs, noisy(random, np.exp(0.3 * state), 0.01), delay=int(random.integers(4, 13)))


def changing(random) -> Log:
    """The dead time changes half way."""
    inputs = wandering(random, 0.8)
    before, after = (late(inputs[:, 0], rows) for rows in random.choice(20, 2, replace=False) + 1)
    truth = 2 * np.where(np.arange(ROWS) < ROWS // 2, before, after) + inputs[:, 1]
    return Log(inputs, noisy(random, truth), delay=3)


def no_lag(random) -> Log:
    """Slow inputs and slow noise, with which lags are easily imagined."""
    inputs = wandering(random, 0.95)
    truth = inputs[:, 0] ** 2 / inputs[:, 1] + inputs[:, 2]
    return Log(inputs, noisy(random, truth, correlation=0.9), delay=int(random.choice([0, 8])))


PLANTS = [
    dead_time,
    recursion,
    first_order,
    step_tests,
    laboratory,
    outages,
    column,
    rough_column,
    changing,
    no_lag,
]
CASES = {plant.__name__.replace("_", "-"): plant for plant in PLANTS}


def reported(log: Log) -> np.ndarray:
    """What the analyser reports at each row."""
    return pd.Series(np.where(log.is_read, log.target, np.nan)).shift(log.delay).to_numpy()


def peer_predictions(log: Log, forgetting: float, is_after: bool = False) -> np.ndarray:
    """On the inputs now and 1, 2, 4 and 8 rows ago, and on the last four readings."""
    lagged = np.hstack([late(log.inputs, rows) for rows in PEER_LAGS])
    peer = RecursiveLeastSquares(lagged.shape[1] + PEER_READINGS, forgetting)
    readings, rows, predictions = deque([0.0] * PEER_READINGS, PEER_READINGS), [], []
    for inputs, reading in zip(lagged, reported(log), strict=True):
        if not is_after:
            rows.append([*inputs, *readings])
            predictions.append(peer.predict(rows[-1]))
        if np.isfinite(reading):
            peer.learn(rows[is_after - 1 - log.delay], reading)
            readings.append(reading)
        if is_after:
            rows.append([*inputs, *readings])
            predictions.append(peer.predict(rows[-1]))
    return np.array(predictions)


def run(log: Log, seed: int) -> dict:
    def score(predictions) -> float:
        return float(np.abs(log.target - predictions)[SCORED_FROM:].mean())

    model, started = StreamingRegressor(delay=log.delay, random_state=seed), time.process_time()
    before, after, bounds = [], [], []
    for values, reading in zip(log.inputs.tolist(), reported(log), strict=True):
        x = {f"u{place}": value for place, value in enumerate(values, 1)}
        before.append(model.predict_one(x))
        bounds.append(model.predict_interval_one(x))
        model.learn_one(x, reading)
        after.append(model.predict_one(x))
    low, high = np.transpose(bounds)
    orders = {"before": before, "after": after} if log.delay else {"before": before}
    return {
        "MAE, and RLS's": {
            order: (
                score(each),
                min(score(peer_predictions(log, f, each is after)) for f in FORGETTING),
            )
            for order, each in orders.items()
        },
        "within the 90% interval": ((low <= log.target) & (log.target <= high))[
            SCORED_FROM:
        ].mean(),
        "formula": str(model.formula_),
        "events": [str(event) for event in model.events_],
        "kinds": dict(Counter(event.kind for event in model.events_)),
        "seconds": time.process_time() - started,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*")
    parser.add_argument("--data", type=Path)
    parser.add_argument("--seed", type=int, default=100)
    parser.add_argument("--streams", type=int, default=3)
    options, results = parser.parse_args(), {}
    warnings.simplefilter("ignore", RuntimeWarning)  # of stand-ins
    plants = dict(CASES)
    if options.data:
        table = pd.read_csv(options.data / "streams" / "debutanizer.csv").to_numpy()
        plants["debutanizer"] = lambda _: Log(table[:, :-1], table[:, -1], delay=8)
    for case in options.cases or plants:
        for seed in range(options.seed, options.seed + options.streams):
            log = plants[case](np.random.default_rng([seed, 15485863]))
            results[f"{case} {seed}"] = result = run(log, seed)
            errors = result["MAE, and RLS's"]
            print(
                f"{case} {seed}:",
                *(f"{order} {own:.4g} (RLS {peer:.4g});" for order, (own, peer) in errors.items()),
                f"{result['within the 90% interval']:.0%} within;",
                f"{result['seconds']:.0f} s; {result['kinds']}\n    {result['formula']}",
                flush=True,
            )
    write("streaming-lags", results)


if __name__ == "__main__":
    main()
