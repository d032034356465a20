"""What a fit costs: threads, a million rows, start-up, stopping, and memory over a long run.

python -m benchmarks.formulas.scaling threads rows faint start stop memory
"""

import argparse
import os
import resource
import signal
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from statistics import median

import numpy as np

from paratope import SymbolicRegressor
from paratope.discovery.loop import compile_kernels
from paratope.formula.expression import evaluate
from paratope.formula.parse import parse

COMMAND = Path(sys.executable).with_name("paratope")


def timed(function, *arguments, **options) -> float:
    start = time.monotonic()
    function(*arguments, **options)
    return time.monotonic() - start


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def noise(rows: int, columns: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    return rng.uniform(1, 5, (rows, columns)), rng.normal(size=rows)


def threads() -> None:
    inputs, target = noise(2000, 6)
    target = (
        0.05 * target + np.sin(inputs[:, 0] * inputs[:, 1]) / inputs[:, 2] + np.log(inputs[:, 3])
    )
    models = [SymbolicRegressor(n_jobs=n_jobs, random_state=0) for n_jobs in (1, 2)]
    times = np.array([[timed(model.fit, inputs, target) for model in models] for _ in range(3)])
    same = str(models[0].formula_) == str(models[1].formula_)
    print(f"1 and 2 threads: {times.round(1).tolist()} s; the same formula: {same}")
    print(f"median ratio {median(times[:, 0] / times[:, 1]):.2f}")


def rows() -> None:
    for count in (10_000, 1_000_000):
        inputs, _ = noise(count, 10)
        target = 2.5 * inputs[:, 0] * np.exp(-inputs[:, 3] / inputs[:, 7]) + inputs[:, 9]
        model = SymbolicRegressor(random_state=0)
        seconds = timed(model.fit, inputs, target)
        print(f"{count:,} × 10: {seconds:.2f} s, peak {peak_megabytes():.0f} MB, {model.formula_}")


def faint() -> None:
    """Each term gains about 150 nats on a million rows, and under 3 on the choice's sample."""
    inputs, target = noise(1_000_000, 10)
    x = inputs.T
    target = target + 2.5 * x[0] * np.exp(-x[3] / x[7])
    for text in ("0", "0.025*sin(2.6*x5)", "0.015*x4", "0.03*x8/x9", "0.013*(x1 - 3)*(x2 - 3)"):
        term = evaluate(parse(text, [f"x{column}" for column in range(10)]), inputs)
        model = SymbolicRegressor(random_state=0)
        seconds = timed(model.fit, inputs, target + term)
        print(f"+ {text}: {seconds:.0f} s, peak {peak_megabytes():.0f} MB, {model.formula_}")


def start() -> None:
    with tempfile.TemporaryDirectory() as folder:
        table, model = Path(folder, "table.csv"), Path(folder, "model.json")
        table.write_text("x,y\n" + "".join(f"{x},{3 * x * x + 1}\n" for x in range(1, 21)))

        def run(cache: str, *arguments) -> float:
            environment = os.environ | {"NUMBA_CACHE_DIR": str(Path(folder, cache))}
            return timed(
                subprocess.run,
                [COMMAND, *arguments],
                env=environment,
                check=True,
                capture_output=True,
            )

        started, environment = time.monotonic(), {"NUMBA_CACHE_DIR": str(Path(folder, "cache"))}
        with subprocess.Popen(
            [COMMAND, "fit", table, "--save", model],
            env=os.environ | environment,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
        ) as first:
            shown = [time.monotonic() - started for line in first.stderr if "y = " in line]
        print(f"first fit {time.monotonic() - started:.1f} s, with a formula at {shown[0]:.1f} s")
        print(f"later fits {median(run('cache', 'fit', table) for _ in range(5)):.2f} s")
        print(f"--help {median(run('cache', '--help') for _ in range(5)):.2f} s")
        print(f"predict, with no cache {run('empty', 'predict', model, table):.2f} s")


def stop() -> None:
    inputs, target = noise(500_000, 5)
    print(f"max_time=5 took {timed(SymbolicRegressor(max_time=5).fit, inputs, target):.2f} s")
    model = SymbolicRegressor(max_time=60)
    threading.Timer(3, os.kill, (os.getpid(), signal.SIGINT)).start()
    print(f"Ctrl-C at 3 s took {timed(model.fit, inputs, target):.2f} s, and kept {model.formula_}")


def memory() -> None:
    peaks, done = [], threading.Event()

    def watch() -> None:
        while not done.wait(60):
            peaks.append(round(peak_megabytes()))

    threading.Thread(target=watch).start()
    model = SymbolicRegressor(max_time=602).fit(*noise(5000, 8))
    done.set()
    print(f"peak MB after each minute: {peaks}; formula {model.formula_}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (threads, rows, faint, start, stop, memory)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    chosen = parser.parse_args().parts
    compile_kernels()
    for name in chosen:
        parts[name]()
