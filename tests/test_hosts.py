"""Paratope within other programs: scikit-learn's loops, and the command line of Windows."""

import os
from unittest import mock

import numpy as np
import pytest
import typer.core
from commands import paratope
from sklearn.model_selection import cross_val_score

from paratope import SymbolicClassifier, SymbolicRegressor
from paratope.search.islands.archipelago import Archipelago


@pytest.mark.parametrize("kind", [SymbolicRegressor, SymbolicClassifier])
def test_a_fold_that_ctrl_c_cut_short_says_so(kind, monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.uniform(1, 5, (60, 2))
    y = np.sin(X[:, 0]) * X[:, 1] + rng.normal(0, 0.1, 60)
    y = y > 0 if kind is SymbolicClassifier else y
    SymbolicRegressor(effort=1e-4).fit(X, X[:, 0])  # Compiling searches too.
    advance, calls = Archipelago.advance, []

    def interrupted(self, *arguments):
        calls.append(self)
        if len(calls) == 2:
            raise KeyboardInterrupt
        return advance(self, *arguments)

    monkeypatch.setattr(Archipelago, "advance", interrupted)
    with pytest.warns(UserWarning, match="interrupted") as said:
        cross_val_score(kind(effort=0.01, random_state=0), X, y, cv=2)
    assert sum("interrupted" in str(each.message) for each in said) == 1


def test_windows_takes_no_formula_for_a_pattern_of_file_names(tmp_path, monkeypatch):
    windows = mock.Mock(wraps=os, environ=os.environ)
    windows.name = "nt"
    monkeypatch.setattr(typer.core, "os", windows)
    monkeypatch.chdir(tmp_path)
    rows = "".join(f"{x},{2 * x}\n" for x in range(1, 12))
    (tmp_path / "analysis.xlsx").write_text(f"x,y\n{rows}")
    assert paratope("fit", "analysis.xlsx", "--formula", "a*x", "--json").json["template"] == "a*x"
