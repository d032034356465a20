"""A soft sensor for four gases, whose reference analyser is away every other week.

python -m benchmarks.streaming.air_quality --data DIR [--seed N] [--rows N] [--untold] [GAS ...]

The data is that of De Vito et al. 2008, from the UCI repository, as DIR/streams/air_quality.csv.
"""

import argparse
import time
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.streaming.contestants import write
from paratope import StreamingRegressor

GASES = ("CO", "C6H6", "NOx", "NO2")
WEEK = 168  # rows
FORGETTING = (1.0, 0.999, 0.995, 0.99, 0.98)


class RecursiveLeastSquares:
    """A plane, by the textbook's recursion with a forgetting factor."""

    def __init__(self, width: int, forgetting: float) -> None:
        self.weights, self.covariance = np.zeros(width + 1), 1e4 * np.eye(width + 1)
        self.forgetting = forgetting

    def predict(self, row: np.ndarray) -> float:
        return self.weights @ [1, *row]

    def learn(self, row: np.ndarray, target: float) -> None:
        lean = self.covariance @ [1, *row]
        total = self.forgetting + lean @ [1, *row]
        self.weights += lean * (target - self.predict(row)) / total
        self.covariance = (self.covariance - np.outer(lean, lean) / total) / self.forgetting


def read(folder: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    path = folder / "streams" / "air_quality.csv"
    table = pd.read_csv(path, sep=";", decimal=",", usecols=range(2, 15)).dropna(how="all")
    table = table.mask(table == -200)
    sensors = table.filter(like="PT08").rename(columns=lambda name: name[5:7])
    return sensors.join(table[["T", "RH", "AH"]]), table


def run(inputs: pd.DataFrame, target: pd.Series, seed: int, is_untold: bool) -> dict:
    is_away = np.arange(len(target)) // WEEK % 2 == 1
    is_whole = (inputs.notna().all(axis=1) & target.notna()).to_numpy()
    scaled = ((inputs - inputs.mean()) / inputs.std()).to_numpy()
    model, started = StreamingRegressor(random_state=seed), time.process_time()
    peers = {each: RecursiveLeastSquares(inputs.shape[1], each) for each in FORGETTING}
    errors, is_covered = [], []
    for at, (x, y) in enumerate(zip(inputs.to_dict("records"), target, strict=True)):
        if is_whole[at] and at >= WEEK:
            predictions = [model.predict_one(x), *(p.predict(scaled[at]) for p in peers.values())]
            low, high = model.predict_interval_one(x)
            errors.append(y - np.array(predictions))
            is_covered.append(low <= y <= high)
        if not (is_away[at] and is_untold):
            model.learn_one(x, None if is_away[at] else y)
        if is_whole[at] and not is_away[at]:
            for peer in peers.values():
                peer.learn(scaled[at], y)
    result = {}
    was_away = is_away[WEEK:][is_whole[WEEK:]]
    for name, rows in {"away": was_away, "present": ~was_away}.items():
        own, *others = np.abs(errors)[rows].mean(axis=0).tolist()
        result[name] = {
            "MAE": float(f"{own:.4g}"),
            "RLS": dict(zip(FORGETTING, [float(f"{each:.4g}") for each in others], strict=True)),
            "within the 90% interval": round(float(np.array(is_covered)[rows].mean()), 3),
        }
    return result | {
        "events": dict(Counter(event.kind for event in model.events_)),
        "formula": str(model.formula_),
        "seconds": round(time.process_time() - started),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gases", nargs="*", default=GASES)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--seed", type=int, default=100)
    parser.add_argument("--rows", type=int, help="Use only the first so many.")
    parser.add_argument("--untold", action="store_true", help="Only predict rows without a target.")
    options, results = parser.parse_args(), {}
    inputs, table = (each[: options.rows] for each in read(options.data))
    for gas in options.gases:
        results[gas] = run(inputs, table[f"{gas}(GT)"], options.seed, options.untold)
        print(gas, *(f"  {key}: {value}" for key, value in results[gas].items()), sep="\n")
    write("streaming-air-quality", results)


if __name__ == "__main__":
    main()
