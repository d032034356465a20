"""The simulated processes behind the saved files, so that a test can let them go on."""

import numpy as np

BOUNDS = {"a": (0, 10), "b": (0, 10), "c": (0, 10)}
TOPS = np.array([[2.0, 2.5, 7.0], [8.0, 3.0, 2.0], [5.0, 8.0, 5.0]])
MIXED = {"flow": (0, 10), "workers": (1, 64, "int"), "rate": (1e-6, 1, "log"), "mode": (2, 2)}


def hills(x, heights=(50, 46, 42)):
    return float(np.max(heights - 8 * np.linalg.norm(x - TOPS, axis=1)))


def bowl(x):
    return float(np.sum((x - TOPS[0]) ** 2))


def plant(x):
    return float((x[0] - 6) ** 2 + (x[1] - 12) ** 2 / 10 + (np.log10(x[2]) + 2) ** 2)


def noisy(function, noise, seed):
    random = np.random.default_rng(seed)
    return lambda x: function(x) + random.normal(0, noise)


def stream_rows(law, count, seed):
    random = np.random.default_rng(seed)
    for a, b, c in random.uniform(1, 4, (count, 3)).round(2).tolist():
        y = {"ratio": 2.5 * a / b, "steeper ratio": 3.5 * a / b, "sum": a * a + 3 * c}[law]
        yield {"a": a, "b": b, "c": c}, round(y + random.normal(0, 0.05), 3)


def follow(tracker, process, count, load=None):
    """The trials of a process that gives a value and its measured constraints, under a load."""
    trials = []
    for _ in range(count):
        trials.append(tracker.ask(context=load and {"load": load}))
        tracker.tell(trials[-1], *process(trials[-1].x, load))
    return trials


def furnace(noise, seed, is_measured):
    """Best where a is twice the load and b is 6. The heat is their sum."""
    random = np.random.default_rng(seed)

    def process(x, load):
        value = (x[0] - 2 * (load or 2)) ** 2 + (x[1] - 6) ** 2 + random.normal(0, noise)
        heat = x[0] + x[1] + random.normal(0, noise)
        return value, {"heat": heat} if is_measured else None

    return process
