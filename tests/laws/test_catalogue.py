"""Every law of the catalogue: its entry, its fit to its own rows, and what follows from it."""

import math

import numpy as np
import pytest
from scipy import integrate, optimize

from paratope import fit_formula
from paratope.data.observations import Observations
from paratope.formula.expression import Variable, evaluate, value_at
from paratope.formula.parameters import parameters_in
from paratope.formula.template import Template
from paratope.laws.catalogue import catalogue, laws_in, spellings
from paratope.laws.kinds import Extents

LAWS = catalogue()
RANDOM = np.random.default_rng(0)
INPUTS = np.column_stack([np.linspace(0.2, 12, 90), *RANDOM.uniform(1, 12, (2, 90))])
# For those that the middle of the priors does not suit
VALUES = {
    "hill": {"slope": 1.7},
    "holling_2": {"handling": 0.3},
    "ratkowsky": {"slope": 0.4, "t_max": 13},
    "sellmeier": {"resonance": 0.1},
    "steinhart_hart": {"c": 9e-8},
    "lennard_jones": {"sigma": 0.22},
    "hougen_watson": {"equilibrium": 1.6},
}


def example(law):
    """The law's curve, with constants that lie well within their priors."""
    table = Observations(INPUTS, 3 + 2 * np.sin(2 * INPUTS[:, 0]))
    component = Extents(table).component(law, (*map(Variable, range(len(law.inputs))),), "")
    for shares in np.random.default_rng(1).uniform(0.3, 0.7, (20, len(law.constants))):
        values = {}
        for share, (role, each) in zip(shares, component.parameters, strict=True):
            low, high, is_log, *_ = each.prior or (1, 1, False)
            values[role.name] = (
                low * (high / low) ** share if is_log else low + (high - low) * share
            )
        values |= VALUES.get(law.name, {})
        known = [*INPUTS.T[: len(law.inputs)], *values.values()]
        if not law.requires or value_at(law.requirement, known) > 0:
            return values, value_at(law.body, known) + np.zeros(len(INPUTS))
    raise AssertionError("no constants meet its requirement")


def fitted(label, target):
    laws = laws_in(label)
    columns = dict(zip("uvw", INPUTS.T[: len(laws[-1].inputs)], strict=False))
    text = " + ".join(f"{law.name}({', '.join(columns)})" for law in laws)
    return fit_formula(text, columns, target), columns


def test_the_catalogue_covers_the_fields():
    distinct = [law for law in LAWS.values() if not law.same_as]
    assert len(distinct) > 100
    assert len({law.subject for law in distinct}) >= 12


@pytest.mark.parametrize("law", spellings(), ids=lambda law: law.name)
def test_an_entry_is_whole(law):
    assert law.title
    assert all(role.meaning for role in law.roles)
    for text in filter(None, (law.formula, law.requires, *law.follows.values())):
        assert not parameters_in(law.parsed(text))
    values, target = example(law)
    first = value_at(LAWS[law.name].body, [*INPUTS.T[: len(law.inputs)], *values.values()])
    np.testing.assert_allclose(first, target)
    assert np.isfinite(target).all()


@pytest.mark.filterwarnings("ignore:.*(has reached its bound|did not settle)")
@pytest.mark.parametrize("name", [name for name in LAWS if name != "constant"])
def test_a_law_is_recovered_from_its_own_noisy_rows(name):
    values, clean = example(LAWS[name])
    noise = 1e-3 * clean.std() * np.random.default_rng(2).normal(size=len(clean))
    model, columns = fitted(name, clean + noise)
    assert model.law == name
    assert np.sum((clean + noise - model.predict(columns)) ** 2) <= 1.0001 * noise @ noise
    assert np.std(model.predict(columns) - clean) < noise.std()
    if name not in ("ramberg_osgood", "jump", "ping_pong"):  # Their constants are not unique.
        for key, found in model.constants.items():
            assert abs(found - values[key]) < 5 * model.standard_errors[key], key


@pytest.mark.filterwarnings("ignore:.*did not settle")
@pytest.mark.parametrize("name", [name for name, law in LAWS.items() if law.same_as])
def test_a_twin_has_the_curves_of_the_law_that_it_names(name):
    _, clean = example(LAWS[name])
    model, columns = fitted(LAWS[name].same_as, clean)
    np.testing.assert_allclose(model.predict(columns), clean, atol=1e-6 * np.ptp(clean))


def curve_of(name):
    """The law as a function of x, and what its entry says follows."""
    law, (values, _) = LAWS[name], example(LAWS[name])

    def curve(x):
        return float(evaluate(law.body, np.array([[x, *values.values()]]))[0])

    row = np.array([[math.nan, *values.values()]])
    follows = {
        key: Template(law.parsed(text)).evaluate(row)[0] for key, text in law.follows.items()
    }
    return curve, values | follows


def having(*quantities):
    return [(name, key) for name, law in LAWS.items() for key in quantities if key in law.follows]


@pytest.mark.parametrize(("name", "key"), having("area"))
def test_an_area_is_the_integral(name, key):
    curve, known = curve_of(name)
    start = -math.inf if LAWS[name].subject == "peaks" and LAWS[name].coordinate else 0.0
    parts = [(start, 6.0), (6.0, math.inf)]
    assert known[key] == pytest.approx(sum(integrate.quad(curve, *ends)[0] for ends in parts), 1e-5)


@pytest.mark.parametrize(("name", "key"), [p for p in having("fwhm") if p[0] != "erf_edge"])
def test_a_width_is_that_at_half_height(name, key):
    curve, known = curve_of(name)
    centre = known["centre"]
    ends = [
        optimize.brentq(lambda x: curve(x) - curve(centre) / 2, centre, centre + reach)
        for reach in (-30, 30)
    ]
    assert known[key] == pytest.approx(ends[1] - ends[0], rel=3e-4)


@pytest.mark.parametrize(("name", "key"), having("time_of_peak", "optimum", "peak", "best_flow"))
def test_a_turning_point_is_flat(name, key):
    curve, known = curve_of(name)
    before, at, after = (curve(known[key] * factor) for factor in (0.999, 1, 1.001))
    assert (before - at) * (after - at) > 0


@pytest.mark.parametrize(("name", "key"), having("half_life", "half_time", "half_way"))
def test_at_a_half_life_half_of_the_change_is_over(name, key):
    curve, known = curve_of(name)
    if name == "bateman":  # That of its tail
        assert curve(300 + known[key]) == pytest.approx(curve(300) / 2, rel=1e-3)
    else:
        assert curve(known[key]) == pytest.approx((curve(0.0) + curve(1e30)) / 2)
