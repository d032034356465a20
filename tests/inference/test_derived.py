"""Quantities that follow from a fit, against statsmodels and closed forms."""

import numpy as np
import pytest

from paratope import fit_formula
from paratope.formula.parse import parse_form
from paratope.inference.derived import derived


def test_a_formula_of_the_constants_has_the_delta_methods_error():
    fit = fit_formula("a*exp(-k*x)", np.arange(6.0), [10.1, 7.3, 5.6, 4.0, 3.1, 2.2])
    k, error = fit.constants["k"], fit.standard_errors["k"]
    found = derived(fit.chosen_fit, parse_form("log(2)/k", ()))
    assert found == pytest.approx((np.log(2) / k, np.log(2) / k**2 * error))
