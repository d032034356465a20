"""Which cells are one level, in files and in Python."""

import unicodedata
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commands import paratope
from tables import workbook_of

from paratope import InputError, fit_formula

pytestmark = pytest.mark.filterwarnings("ignore:The formula has no value")
COMPOSED = "Nörd"
DECOMPOSED = unicodedata.normalize("NFD", COMPOSED)


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def rows(slopes):
    return [[lot, t, a * t + 0.01 * (-1) ** t] for lot, a in slopes.items() for t in range(1, 7)]


def csv(slopes):
    return ("lot,t,y\n" + "".join("{},{},{}\n".format(*row) for row in rows(slopes))).encode()


def fitted(content, *flags):
    """The slope of each level, and what was said."""
    flags = "--formula", "a[lot]*t", "--json", "--save", "m.json", *flags
    done = paratope("fit", "-", *flags, stdin=content)
    return {row["level"]: round(row["value"]) for row in done.json["level_constants"]}, done.err


def predicted(*lots):
    text = "lot,t\n" + "".join(f"{lot},1\n" for lot in lots)
    done = paratope("predict", "m.json", "-", stdin=text.encode())
    return np.round([*map(float, done.out.split()[1:])]).tolist()


def in_python(slopes):
    lot, t, y = zip(*rows(slopes), strict=True)
    return fit_formula("a[lot]*t", {"lot": lot, "t": t}, y)


@pytest.mark.parametrize(
    "lots",
    [
        ["v1", "1.1", "1.10"],
        ["1.1", "1.10", "1.2"],
        ["007", "7", "8"],
        ["1E2", "100", "2E1"],
        ["90071992547409921", "90071992547409922"],
        ["10", "20", "40", "control"],
        ["control", "10", "20", "40"],
        ["5 mg", "10 mg", "20 mg"],
        ["Na", "K", "NA", "-", "Ca"],
        ["+", "-"],
        ["none", "low", "high"],
    ],
    ids=" ".join,
)
def test_each_spelling_in_a_file_is_a_level_of_its_own(lots):
    slopes = {lot: a for a, lot in enumerate(lots, 1)}
    assert fitted(csv(slopes))[0] == slopes
    for lot, slope in slopes.items():
        assert predicted(lot) == [slope]


def test_a_workbook_s_text_cells_keep_their_spelling():
    book = workbook_of({"S": [["lot", "t", "y"], *rows({"v1": 1, 1.1: 2, "1.10": 3})]})
    assert fitted(book)[0] == {"v1": 1, "1.1": 2, "1.10": 3}
    third = 0.3333333333333333
    assert fitted(workbook_of({"S": [["lot", "t", "y"], *rows({third: 1, 2: 2})]}))[0][third] == 1


def test_levels_that_are_numbers_stay_numbers_however_they_are_padded():
    assert fitted(csv({"0.50": 1, "01": 2, "2": 3, "2.0": 3}))[0] == {0.5: 1, 1: 2, 2: 3}
    assert predicted("0.5", "1.00", "3") == pytest.approx([1, 2, np.nan], nan_ok=True)


def test_doses_with_units_are_levels_unless_there_are_many():
    doses = csv({"5 mg": 1, "10 mg": 2})
    assert "'lot' has 2 levels" in paratope("fit", "-", "--formula", "a*t*c[lot]", stdin=doses).err
    readings = "t,u,y\n" + "".join(f"{n},{n % 7},{n // 3} mm\n" for n in range(90))
    assert "units in its cells" in paratope("fit", "-", stdin=readings.encode()).err


def test_what_is_still_a_gap_among_levels():
    assert fitted(csv({"1": 1, "2": 2, "NA": 3, "-": 4}))[0] == {1: 1, 2: 2}
    assert fitted(csv({"a": 1, "#N/A": 2, "n/a": 3, "b": 4, "": 5}))[0] == {"a": 1, "b": 4}
    content = csv({"EU": 1, "NA": 2, "AS": 3})
    assert "one is 'NA' (see --missing)" in fitted(content)[1]
    assert fitted(content, "--missing", "lot=NA")[0] == {"EU": 1, "AS": 3}


def test_canonically_equal_text_is_one_level_and_a_word_is_said_on_case():
    slopes = {COMPOSED: 1, DECOMPOSED: 1, "NÖRD": 2}
    found, said = fitted(csv(slopes))
    assert found == {COMPOSED: 1, "NÖRD": 2} and f"differs: 'NÖRD', '{COMPOSED}'" in said
    assert predicted(DECOMPOSED) == [1]
    with pytest.warns(UserWarning, match="only case"):
        model = in_python(slopes)
    assert sorted(model.level_constants.level) == ["NÖRD", COMPOSED]
    assert model.predict({"lot": [DECOMPOSED], "t": [1]}) == pytest.approx([1], abs=0.01)


def test_a_level_in_another_case_is_a_new_one():
    model = in_python({"AA": 2, "Bb": 5})
    with pytest.warns(UserWarning, match="'aa' is a new level, and is not 'AA'"):
        assert np.isnan(model.predict({"lot": ["aa"], "t": [3.0]})).all()


@pytest.mark.filterwarnings("ignore:These are different levels")
def test_a_number_finds_the_text_that_spells_it_unless_two_do():
    model = in_python({"v1": 1, "1.1": 2, "1.10": 3, "007": 4})
    assert model.predict({"lot": [7], "t": [1]}) == pytest.approx([4], abs=0.01)
    with pytest.warns(UserWarning, match="'07' is taken as the level '007'"):
        model.predict({"lot": ["07"], "t": [1]})
    with pytest.raises(InputError, match="Give it as text"):
        model.predict({"lot": [1.1], "t": [1]})


@pytest.mark.parametrize("spell", [str, str.upper, str.lower])
def test_truth_values_are_1_and_0_in_a_file_too(spell):
    X = pd.DataFrame({"on": [True, False] * 6, "t": np.arange(1.0, 13)})
    fit_formula("a*t + c*on", X, 2 * X.t + 3 * X.on).save("m.json")
    Path("switch.csv").write_text(X.assign(on=X.on.map(str).map(spell)).to_csv(index=False))
    done = paratope("predict", "m.json", "switch.csv")
    np.testing.assert_allclose([*map(float, done.out.split()[1:])], 2 * X.t + 3 * X.on)
