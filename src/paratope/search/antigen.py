"""The rs-IGP paper's antigen, a table of samples, and an antibody's affinity to it (III.D)."""

from typing import NamedTuple, Self

import numpy as np

from paratope.engine import machine as vm
from paratope.engine.antibody import ANTIBODY, copy
from paratope.kernel import Record, bare_kernel, layout, records

FAR_AWAY = 0.05  # The affinity of an antibody that misses a sample by more than its value.
_ROUNDING = 1e-12  # What "exact" allows for, relatively, unless the samples are whole numbers.
_TALLY = layout(evaluations=int, effort=int, solved=bool)


class Antigen(NamedTuple):
    """The samples, and the account of every antibody that has been tried on them."""

    blocks: np.ndarray
    rows: int
    tolerance: float
    machine: Record
    best: Record  # The best antibody so far.
    tally: Record

    @classmethod
    def of(cls, inputs: np.ndarray, target: np.ndarray, weights: np.ndarray | None = None) -> Self:
        weights = np.ones(len(target)) if weights is None else weights
        whole = not (inputs % 1).any() and not (target % 1).any()
        best = records(1, ANTIBODY)[0]
        best["error"] = np.inf
        return cls(
            blocks=vm.blocks_of(inputs, target, weights / weights.sum()),
            rows=len(target),
            tolerance=0.0 if whole else _ROUNDING,
            machine=records(1, vm.MACHINE)[0],
            best=best,
            tally=records(1, _TALLY)[0],
        )


@bare_kernel
def affinity(antibody: Record) -> float:
    """As last assessed."""
    return 1.0 - antibody.error


@bare_kernel
def assess(antigen: Antigen, antibody: Record) -> None:
    """Evaluate an antibody and count it. After a solution, nothing more is counted or kept."""
    if antigen.tally.solved:
        return
    antigen.tally.evaluations += 1
    antibody.error, antigen.tally.solved = _relative_error(antigen, antibody)
    if antigen.tally.solved or antibody.error < antigen.best.error:
        copy(antigen.best, antibody)


@bare_kernel
def _relative_error(antigen: Antigen, antibody: Record) -> tuple[float, bool]:
    """One minus equation 1, and whether every output matches."""
    machine, total, exact = antigen.machine, 0.0, True
    vm.load(machine, antibody)
    antigen.tally.effort += 40 * antibody.length  # Loading, and this antibody's share of breeding.
    if machine.register == vm.EMPTY:
        return 1.0 - FAR_AWAY, False
    for index in range(len(antigen.blocks)):
        block = antigen.blocks[index]
        vm.run(machine, antibody, block)
        outputs = vm.read(machine, block, machine.register)
        rows = min(vm.BLOCK, antigen.rows - index * vm.BLOCK)
        antigen.tally.effort += machine.effort + 2 * rows
        for row in range(rows):
            expected, weight = block[vm.TARGET, row], block[vm.WEIGHT, row]
            error = abs(outputs[row] - expected)
            if error == 0.0 or weight == 0.0:
                continue
            if not error <= abs(expected):  # NaN too
                return 1.0 - FAR_AWAY, False
            total += weight * error / abs(expected)
            exact &= error <= antigen.tolerance * abs(expected)
    return total, exact
