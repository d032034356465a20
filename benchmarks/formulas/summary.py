"""Tables and the plot, from the results of some runs."""

from collections import defaultdict
from statistics import median

import matplotlib.pyplot as plt


def print_summary(run, results: dict[str, dict]) -> None:
    print(f"\n{run}")
    rows = list(results.values())
    if "r2" in rows[0]:
        for name, row in results.items():
            print(
                f"  {name:22} R² {row['r2']:7.3f}  linear {row['linear']:7.3f}  size {row['size']}"
            )
        ours, linear, size = (median(row[key] for row in rows) for key in ("r2", "linear", "size"))
        print(f"  median R² {ours:.3f}, linear {linear:.3f}, size {size}")
        return
    count = sum(row["recovered"] for row in rows)
    print(f"  recovered {count} of {len(rows)} ({count / len(rows):.0%})")
    if "took" in rows[0]:
        print(f"  median {median(row['took'] for row in rows):.2f} s")
    if "srbench" in rows[0]:
        print(f"  by SRBench's rule {sum(row['srbench'] for row in rows)}")
    if leads := {name: row["lead"] for name, row in results.items() if "lead" in row}:
        better = [name for name, lead in leads.items() if lead > 1]
        print(f"  the law scores better in {len(better)} misses:", *better)
    print("  missed:", *(name for name, row in results.items() if not row["recovered"]))


def plot_recovery(runs: dict, path: str) -> None:
    """A panel for each suite of laws, with a line for each tool."""
    curves = defaultdict(lambda: defaultdict(list))
    for run, results in runs.items():
        share = sum(row.get("recovered", 0) for row in results.values()) / len(results)
        curves[f"{run.suite} ({len(results)})"][run.tool].append((run.seconds, 100 * share))
    figure, panels = plt.subplots(
        1, len(curves), figsize=(2.6 * len(curves), 2.8), sharey=True, squeeze=False
    )
    for panel, (title, tools) in zip(panels[0], curves.items(), strict=True):
        for tool, points in tools.items():
            panel.plot(*zip(*sorted(points), strict=True), "o-", label=tool.title())
        panel.set(title=title, xscale="log", xlabel="time limit (s)", ylim=(-3, 103))
        panel.xaxis.set_major_formatter("{x:g}")
        panel.grid(alpha=0.3)
    panels[0, 0].set_ylabel("recovered (%)")
    panels[0, 0].legend(loc="lower right")
    figure.tight_layout()
    figure.savefig(path, dpi=100)
