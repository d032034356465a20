"""What the user's knowledge is worth. It prints every formula.

python -m benchmarks.knowledge families curves templates shapes classes --data DIR --seed 801
"""

import argparse
import time
import warnings
from pathlib import Path

from benchmarks.knowledge.classes import classes
from benchmarks.knowledge.groups import curves, families
from benchmarks.knowledge.shapes import shapes
from benchmarks.knowledge.templates import templates

SUITES = {suite.__name__: suite for suite in (families, curves, templates, shapes, classes)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="+", choices=list(SUITES))
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--seed", type=int, default=801)
    parser.add_argument("--effort", type=float, default=1.0)
    parser.add_argument("--only", default="", help="a pattern for the names of the problems")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    # A problem and its solver never share a seed.
    settings = {"effort": options.effort, "random_state": options.seed + 1000}
    for name in options.suites:
        started = time.process_time()
        for line in SUITES[name](options.data, options.seed, settings, options.only):
            print(line, flush=True)
        print(f"{name}: {time.process_time() - started:.0f} s of CPU\n", flush=True)


if __name__ == "__main__":
    main()
