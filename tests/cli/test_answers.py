"""Questions of a fit on the command line: in `fit`, `show`, `predict` and `compare`."""

import io

import numpy as np
import pandas as pd
import pytest
from commands import paratope

from paratope import fit_formula, load

FORMULA = "top*dose/(ec50[drug] + dose)"
DOSES = np.tile(np.repeat([0.3, 1, 3, 10, 30], 2), 2)
ROWS = pd.DataFrame({"drug": np.repeat(["A", "<b>"], 10), "dose": DOSES})
ROWS["effect"] = 100 * DOSES / (np.repeat([2, 6], 10) + DOSES) + np.tile([1.0, -1, -1, 1], 5)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ROWS.to_csv("assay.csv", index=False)


@pytest.fixture
def saved():
    assert paratope("fit", "assay.csv", "--formula", FORMULA, "--save", "model.json").status == 0
    return load("model.json")


def test_fit_and_show_answer_as_python_does(saved, tmp_path):
    asked = ["--derive", "ec50[<b>]/ec50[A]", "--invert", "40,42", "--at", "drug=A", "--level", 0.9]
    asked += ["--confidence-intervals", "--json"]
    facts = paratope("fit", "assay.csv", "--formula", FORMULA, *asked).json
    assert facts == paratope("show", "model.json", *asked, "--report", "page.html").json
    assert facts["derived"][0]["low"] == saved.derive("ec50[<b>]/ec50[A]", 0.9).low
    assert facts["unknowns"][0]["high"] == saved.invert([[40, 42]], 0.9, at={"drug": "A"}).high[0]
    assert facts["confidence_intervals"][0]["low"] == saved.confidence_intervals(0.9).low["top"]
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    for heading in ("Derived quantities", "Unknowns", "Confidence intervals", "Checks of the fit"):
        assert f">{heading}</h2>" in page
    assert "<b>" not in page


def test_a_question_with_no_answer_loses_no_fit(tmp_path):
    done = paratope("fit", "assay.csv", "--formula", FORMULA, "--derive", "k", "--save", "m.json")
    assert (done.status, "top = " in done.out, (tmp_path / "m.json").exists()) == (2, True, True)
    assert "'k' is none of the formula's constants" in done.err


def test_an_outlier_is_named_by_its_line(tmp_path):
    spoiled = ROWS.assign(effect=ROWS.effect.mask(ROWS.index == 2) + 25 * (ROWS.index == 6))
    (tmp_path / "spoiled.csv").write_text("# a remark\n" + spoiled.to_csv(index=False))
    done = paratope("fit", "spoiled.csv", "--formula", FORMULA, "--save", "model.json")
    assert "Line 9 lies too far from the formula" in done.out
    assert load("model.json").outliers.index.tolist() == [9]
    assert "Checks" not in paratope("fit", "assay.csv", "--formula", FORMULA).out


def test_predict_reads_a_file_of_unknowns_back(saved, tmp_path):
    (tmp_path / "new.csv").write_text(
        "id,drug,effect,again\n=1,A,40,41\n=1,A,42,43\nhigh,<b>,150,\nnone,A,,\n"
    )

    def unknowns(*flags):
        done = paratope("predict", "model.json", "new.csv", "--invert", *flags)
        assert "see the note for lines 4, 5" in done.err
        return pd.read_csv(io.StringIO(done.out))

    expected = saved.invert([[40], [40, 41], [40, 41, 42, 43]], at={"drug": "A"})
    both = ("--readings", "effect,again")
    for at, found in enumerate([unknowns(), unknowns(*both), unknowns(*both, "--sample", "id")]):
        assert [*found.loc[0, ["dose", "lower", "upper"]]] == pytest.approx([*expected.loc[at]][:3])
        assert found.note.tolist()[-2:] == ["no solution: above the curve", "no reading"]
    assert found.id.tolist() == ["'=1", "high", "none"]


def test_compare_tests_groups_in_one_command():
    plain = FORMULA.replace("[drug]", "")
    tests = paratope("compare", "assay.csv", "--formula", plain, "--by", "drug", "--json").json
    separate = fit_formula("top[drug]*dose/(ec50[drug] + dose)", ROWS, ROWS.effect)
    assert [each["p"] for each in tests["tests"]] == pytest.approx([*separate.compare_groups().p])
    assert [each["p"] < 0.05 for each in tests["tests"]] == [False, True, True]


def test_compare_takes_formulas_and_saved_models(saved, tmp_path):
    formulas = ["--formula", FORMULA.replace("[drug]", ""), "--formula", "a*dose**n[drug]"]
    done = paratope("compare", "assay.csv", "model.json", *formulas, "--json", "--report", "c.html")
    assert [each["constants"] for each in done.json["models"]] == [2, 3, 3]
    assert [each["against"] for each in done.json["models"]] == [None, None, "1"]
    assert "clearly favours model model.json" in (tmp_path / "c.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("compare model.json", "two or more"),
        ("compare assay.csv model.json", "add --formula"),
        ("compare model.json model.json --by drug", "one model"),
        ("compare model.json --constant k", "none of the formula's constants"),
        ("compare assay.csv --formula a*dose --formula b+dose --start k=1", "'k' is none"),
        ("show model.json --invert many", "takes numbers"),
        ("show model.json --invert 40", "--at drug="),
        ("show model.json --derive top --level 95", "between 0 and 1"),
        ("show model.json --derive top --at dose=x", "Write --at"),
        ("predict model.json assay.csv --sample drug", "for --invert"),
        ("predict model.json assay.csv --invert --readings signal", "no column 'signal'"),
    ],
)
def test_bad_questions_are_refused(saved, command, message):
    done = paratope(*command.split())
    assert (done.status, done.out) == (2, "")
    assert message in done.err


def test_the_rows_can_be_kept_out_of_the_file():
    paratope("fit", "assay.csv", "--formula", FORMULA, "--save", "bare.json", "--save-no-rows")
    assert paratope("show", "bare.json", "--derive", "top").status == 0
    assert "needs the fitted rows" in paratope("show", "bare.json", "--checks").err


def test_further_targets_are_not_read_as_inputs():
    ROWS.assign(twice=2 * ROWS.effect).to_csv("two.csv", index=False)
    done = paratope("fit", "two.csv", "--target", "effect,twice", "--formula", "a*dose")
    assert "Read 20 rows; 'effect', 'twice' from 'dose'." in done.err
