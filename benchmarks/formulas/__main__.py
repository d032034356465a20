"""Run suites of formula problems for Paratope or pyoperon. An interrupted run goes on where it was.

python -m benchmarks.formulas feynman textbook --data DIR --tool paratope operon --seconds 1 10
"""

import argparse
import json
from itertools import product
from pathlib import Path
from typing import NamedTuple

from benchmarks.formulas import laws, problems, tables
from benchmarks.formulas.summary import plot_recovery, print_summary

TABLES = ("blackbox", "samples", "measured")


class Run(NamedTuple):
    suite: str
    tool: str
    seconds: float
    noise: float
    without: str
    units: bool
    seed: int
    effort: float | None


def results_of(run: Run, options: argparse.Namespace) -> dict[str, dict]:
    """From the store where they are in it, and else by running them."""
    data, store = options.data, options.store
    if run.suite in TABLES:
        cases, attempt = tables.suite(run.suite, data), tables.attempt
    else:
        cases = {law.name: law for law in problems.suite(run.suite, data, run.seed)}
        attempt = laws.attempt
    store.parent.mkdir(exist_ok=True)
    store.touch()
    # A last line with no end was cut short.
    lines = [json.loads(line) for line in store.read_text().splitlines() if line.endswith("}]")]
    known = {name: result for key, name, result in lines if Run(*key) == run}
    names = [name for name in list(cases)[:: options.every] if name in (options.only or cases)]
    for name in names:
        if name not in known:
            known[name] = attempt(cases[name], run)
            with store.open("a") as file:
                file.write("\n" + json.dumps([run, name, known[name]]))
    return {name: known[name] for name in names}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="+", choices=problems.SUITES + TABLES)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--tool", nargs="+", choices=["paratope", "operon"], default=["paratope"])
    parser.add_argument("--seconds", nargs="+", type=float, default=[10.0])
    parser.add_argument(
        "--effort", type=float, help="for laws, a budget of work in place of seconds"
    )
    parser.add_argument("--noise", nargs="+", type=float, default=[0.0])
    parser.add_argument("--without", nargs="+", choices=list(laws.ABLATIONS), default=["nothing"])
    parser.add_argument("--units", action="store_true")
    parser.add_argument("--every", type=int, default=1, help="take every nth problem")
    parser.add_argument("--only", nargs="+", help="take only the problems of these names")
    parser.add_argument("--seed", type=int, default=61)
    parser.add_argument("--store", type=Path, default=Path("benchmarks/results/formulas.jsonl"))
    parser.add_argument("--plot", help="draw recovery against time into this file")
    options = parser.parse_args()
    if options.data is None and set(options.suites) & {
        "feynman",
        "strogatz",
        "hard",
        *problems.PUBLIC,
        *TABLES,
    }:
        parser.error("those suites need --data DIR")
    runs = {}
    for key in product(
        options.suites, options.tool, options.seconds, options.noise, options.without
    ):
        run = Run(*key, options.units, options.seed, options.effort)
        if results := results_of(run, options):
            runs[run] = results
            print_summary(run, results)
    if options.plot:
        plot_recovery(runs, options.plot)


if __name__ == "__main__":
    main()
