import numpy as np
import pytest

from paratope import InputError
from paratope.data.arrays import observations
from paratope.data.units import are_same, dimensions, long_name
from paratope.formula.parse import parse_form
from paratope.formula.template import Template
from paratope.problem.units import constant_units


@pytest.mark.parametrize(
    ("typed", "plain"),
    [
        ("kg/m3", "kg/m**3"),
        ("kg m-3", "kg/m**3"),
        ("kg·m⁻³", "kg/m**3"),
        ("m/s^2", "m/s**2"),
        ("Nm", "N*m"),
        ("µm", "um"),
        ("deg C", "°C"),
        ("1/s", "s**-1"),
        ("kNm", "kN*m"),
        ("Nmm", "mm*N"),
        ("mPas", "mPa*s"),
        ("mPa.s", "mPa*s"),
        ("Ns/m", "N*s/m"),
        ("pH", "1"),
        ("W/m K", "W/(m*K)"),
        ("W/m-K", "W/(m*K)"),
        ("W/mK", "W/(m*K)"),
        ("W/m2K", "W/(m^2*K)"),
        ("W/m² K", "W/(m^2*K)"),
        ("J/kg °C", "J/(kg*°C)"),
        ("J/mol·K", "J/(mol*K)"),
        ("J/molK", "J/mol/K"),
        ("kg m / s2", "kg*m*s^-2"),
        ("-", "dimensionless"),
        ("amps", "A"),
        ("hrs", "h"),
        ("cts", "count"),
        ("Kelvin", "K"),
        ("Oersted", "Oe"),
        ("Millivolts", "mV"),
        ("mTorr", "millitorr"),
        ("MOhm", "megaohm"),
        ("KPa", "kPa"),
        ("RPM", "rpm"),
        ("Deg C", "°C"),
        ("psig", "psi"),
        ("at%", "%"),
        ("mol %", "%"),
        ("cmH2O", "centimeter_H2O"),
    ],
)
def test_units_as_people_write_them(typed, plain):
    assert are_same(typed, plain)


def test_how_a_unit_was_understood():
    assert [long_name(unit) for unit in ("C", "°C", "")] == [
        "coulomb",
        "degree Celsius",
        "dimensionless",
    ]


@pytest.mark.parametrize("text", ["widgets", "m**9**9**9", "9**99*m", "m/", "(m", "m + s"])
def test_what_is_no_unit_is_refused(text):
    with pytest.raises(InputError, match="not a known unit"):
        long_name(text)


@pytest.mark.parametrize("text", ["AU", "W/m*K", "ms-1"])
def test_a_unit_with_two_meanings_is_refused(text):
    with pytest.raises(InputError, match="is ambiguous"):
        long_name(text)


@pytest.mark.parametrize(
    ("text", "like"),
    [("cfm", "m3/s"), ("slpm", "m3/s"), ("G", "T"), ("kOe", "A/m"), ("ppb", "1"), ("cps", "Hz")],
)
def test_a_unit_has_the_dimension_of_its_everyday_meaning(text, like):
    np.testing.assert_array_equal(*dimensions([text, like]))


@pytest.mark.parametrize("text", ["mb", "ppt", "mil", "mils", "ma", "Gs", "pcs", "cp", "MPA", "MT"])
def test_letters_are_no_unit_merely_because_they_split_into_a_prefix_and_a_symbol(text):
    with pytest.raises(InputError, match=r"in full|not a known"):
        long_name(text)


def test_a_rare_unit_can_be_written_in_full_and_stays_good_in_a_saved_model():
    assert long_name("millibarn") == "millibarn"
    assert constant_units(Template(parse_form("k*x", ["x"])), ["s", "mb"]) == ("mb/s",)


def test_dimensions():
    mass, acceleration, force = dimensions(["g", "km/h/s", "N"])
    np.testing.assert_array_equal(mass + acceleration, force)
    assert not dimensions(["%", "rad"]).any()


def test_units_from_headers_leave_the_names():
    data = observations({"m (kg)": [1], "n": [2], "v [m/s]": [3]}, [4], units="headers")
    assert (data.names, data.all_units()) == (("m", "n", "v"), ["kg", "", "m/s", ""])
    with pytest.raises(InputError, match="'y' has no unit"):
        observations({"m": [1]}, [4], units={"m": "kg"})


@pytest.mark.parametrize(
    ("formula", "units", "expected"),
    [
        ("k*x + b", ["mm", "s", "N"], ("N/mm", "N")),
        ("a*exp(-t/tau)*cos(w*t + p)", ["m", "ms", "V"], ("V", "ms", "1/ms", "1")),
        ("a*b*x/(1 + b*x)", ["Pa", "s", "mL"], ("mL", "1/Pa")),
        ("a*sqrt(x)/(t - b)**2", ["m", "yr", "kg"], ("kg*yr^2/m^0.5", "yr")),
        ("a*(273.15 + x)", ["°C", "s", "Pa"], ("Pa/°C",)),
        ("x*t + c*t", ["kg", "m/s^2", "N"], ("kg",)),
    ],
)
def test_units_of_constants(formula, units, expected):
    assert constant_units(Template(parse_form(formula, ["x", "t"])), units) == expected
