"""Operators that jump must not make a search outgrow its budget."""

import numpy as np
import pytest

from paratope import SymbolicRegressor
from paratope.discovery.budget import Budget
from paratope.discovery.finishing import Finisher
from paratope.formula.expression import size
from paratope.formula.tape import Tape

RANDOM = np.random.default_rng(6)
X = np.c_[RANDOM.uniform(0, 5, 100), RANDOM.uniform(1, 3, 100)]
TRUTH = X[:, 0] - 1.5 * (X[:, 0] > 2)
Y = TRUTH + RANDOM.normal(0, 0.05, 100)


@pytest.mark.parametrize("operator", ["step", "sign", "where"])
def test_jumps_are_placed_with_few_evaluations_in_python(operator, monkeypatch):
    forward, calls = Tape.forward, []
    monkeypatch.setattr(Tape, "forward", lambda *given: calls.append(1) or forward(*given))
    model = SymbolicRegressor(effort=0.04, operators=[*"+-*/", operator], random_state=0).fit(X, Y)
    np.testing.assert_allclose(model.predict(X), TRUTH, atol=0.03)
    assert len(calls) < 10_000  # A scan in Python would take 180 for each jump of each fit.


def test_finishing_is_cut_short_when_time_is_up(monkeypatch):
    SymbolicRegressor(effort=1e-4).fit(X, Y)  # Compiling searches too.
    finished, late = Finisher.finished, []

    def counted(self, formula):
        late.append(size(formula.body))
        return finished(self, formula)

    def count_from_the_end(self):
        if self.fraction <= 0.99:
            late.clear()
        return self.fraction > 0.99

    monkeypatch.setattr(Finisher, "finished", counted)
    monkeypatch.setattr(Budget, "is_late", count_from_the_end)
    model = SymbolicRegressor(effort=0.04, operators=[*"+-*/", "sign"], random_state=0).fit(X, Y)
    assert model.score(X, Y) > 0.9
    assert len(model.front_) > 1
    assert sum(each > 9 for each in late) <= 8
