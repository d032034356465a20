"""What a home adds to its populations by backsolving its own leaders."""

import numpy as np

from paratope.engine.genes import GENES
from paratope.formula.signs import without_idle_abs
from paratope.search.backsolving.attempts import USUAL_WORK, try_relation, try_wave
from paratope.search.islands.fronts import good_one
from paratope.search.islands.workspaces import SharedTask

_FUNCTIONS = ("exp", "log", "sin", "cos")
_FEW_DIGITS = 5


def backsolved(
    front: np.ndarray, target: np.ndarray, work: int, shared: SharedTask, rng: np.random.Generator
) -> tuple[np.ndarray, int]:
    """Antibodies from attempts that take about so much `work`, and the work that they took."""
    task, mechanisms, rules = shared.task, shared.mechanisms, shared.task.rules[0]
    functions = [name for name in _FUNCTIONS if rules["allowed"][GENES[name]]]
    functions += ["sqrt"] if rules["roots"] else []
    table = np.column_stack([shared.inputs, target])
    count = (
        0 if _is_rounded(target) else int(mechanisms.relations * work / USUAL_WORK + rng.random())
    )
    attempts = []
    with np.errstate(all="ignore"):
        if rng.random() < mechanisms.angles:
            attempts.append(try_wave(task.decode(good_one(front, rng)), table, functions, rng))
        for _ in range(count):
            formula, *others = (
                without_idle_abs(task.decode(good_one(front, rng)), shared.inputs) for _ in range(3)
            )
            attempts.append(try_relation(formula, others, table, functions, rng))
    found = filter(None, (each.formula for each in attempts))
    return task.encode_all(found), sum(each.work for each in attempts)


def _is_rounded(target: np.ndarray) -> bool:
    """Measurements come with few digits, and hold no exact relation."""
    return all(float(f"{each:.{_FEW_DIGITS}g}") == each for each in target[:30].tolist())
