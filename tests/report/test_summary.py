"""One summary, as the terminal, the JSON and the page show it."""

import json
import math
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commands import paratope
from courses import course

from paratope import fit_dynamics, fit_formula, load
from paratope.cli.summary_view import print_summary
from paratope.report import dynamics_summary
from paratope.report.formula_plots import as_fitted
from paratope.report.formula_summary import summarise
from paratope.report.notation import with_error, within
from paratope.report.page import write_page
from paratope.report.summary import Listing, Section, Summary, as_json

X = np.linspace(1, 5, 30)
Y = 2.37 * X**2 + np.random.default_rng(0).normal(0, 0.3, 30)
TABLE = pd.DataFrame({"x": X, "y": Y}).to_csv(index=False).encode()
ODD = "[red]<b>{{ 7*7 }}:smile:\x1b[2J\a"


def words(path):
    text = re.sub(r"<style.*?</style>|<[^>]*>", " ", path.read_text(encoding="utf-8"), flags=re.S)
    return " ".join(text.split())


@pytest.fixture
def rendered(capsys, tmp_path):
    def all_three(summary):
        print_summary(summary, is_json=False)
        text = capsys.readouterr().out
        print_summary(summary, is_json=True)
        write_page(tmp_path / "page.html", summary)
        return text, json.loads(capsys.readouterr().out), words(tmp_path / "page.html")

    return all_three


def test_a_new_section_shows_in_all_three(rendered):
    summary = summarise(fit_formula("a*x**2", X, Y))
    check = Section("Checks", [Listing([{"test": "runs", "p": "0.4"}])], {"p": [0.4, math.nan]})
    text, facts, page = rendered(replace(summary, contents=[*summary.contents, check]))
    assert text.endswith("\nChecks:\n  test    p\n  runs  0.4\n")
    assert facts["p"] == [0.4, None] and facts["template"] == "a*x**2"
    assert page.endswith("Checks test p runs 0.4")


def test_a_table_keeps_its_text_whole_and_as_text(rendered):
    long = " + ".join(["x"] * 500)
    rows = [{ODD: ODD, "empty": "", "formula": long}, {ODD: "温度", "empty": "", "formula": "x"}]
    text, _, page = rendered(Summary(ODD, [Section(ODD, [Listing(rows, "formulas", chosen=1)])]))
    spelled = r"[red]<b>{{ 7*7 }}:smile:\x1b[2J\x07"
    assert text.splitlines() == [
        f"{spelled}:",
        f"  {spelled}  formula",
        f"  {spelled}  {long}",
        f"> 温度{' ' * (len(spelled) - 4)}  x",
    ]
    assert page.count("[red]&lt;b&gt;{{ 7*7 }}") == 5 and "empty" not in page


def test_the_terminal_says_how_many_rows_it_leaves_out(rendered):
    text, _, page = rendered(Summary("", [Listing([{"n": f"n{n}"} for n in range(25)])]))
    assert "n19\n... and 5 more" in text and "n24" in page


def test_whole_summaries_with_their_charts_are_strict_json():
    model = fit_formula("a*x**2", X, Y)
    system = fit_dynamics(course(lambda _, s: -s, [3], X, noise=0.01), equations="x' = -k*x")
    for summary in (
        summarise(model, [as_fitted(model, X, Y)[1]]),
        dynamics_summary.summarise(system, system.trace),
    ):
        text = json.dumps(as_json(summary), allow_nan=False)
        assert all(f'"type": "{name}"' in text for name in ("Equation", "Listing", "Chart", "Dots"))


def test_the_score_and_the_proposer_are_the_same_in_all_three(tmp_path):
    command = "fit", "-", "--effort", 0.02
    result = paratope(*command, "--json", "--report", tmp_path / "a.html", stdin=TABLE).json
    parts = dict(result["score"])
    total = parts.pop("total")
    assert total == pytest.approx(sum(parts.values())) and parts["form"] > 0
    assert total == min(row["score"]["total"] for row in result["front"])
    assert all(row["proposer"] not in ("", "user") for row in [result, *result["front"]])
    page = words(tmp_path / "a.html")
    assert f"Total {total:.1f}" in page and "This formula came from" in page
    first = result["front"][0]
    row = f"{first['score']['total'] - total:.1f} {first['formula']}"
    assert row in page and row in " ".join(paratope(*command, stdin=TABLE).out.split())


def test_a_file_that_holds_no_score_shows_none(rendered):
    saved = load(Path(__file__).parents[1] / "saved" / "version2" / "groups.json")
    text, facts, page = rendered(summarise(saved.model_))
    assert facts["score"] is None and "score" not in text + page


def test_an_undetermined_constant_is_given_no_value(rendered):
    text, facts, page = rendered(summarise(fit_formula("p*q*x**2 + c", X, Y)))
    assert "  p = undetermined\n" in text and "p undetermined q undetermined c" in page
    assert "do not determine 'p', 'q'" in text
    assert facts["standard_errors"]["p"] is None and facts["constants"]["p"]


def test_constants_are_shown_to_their_errors(rendered):
    text, *_ = rendered(summarise(fit_formula("a*x + b", [1, 2, 3, 4], [3.1, 4.9, 7.1, 8.9])))
    assert "  a = 1.960 ± 0.057\n  b = 1.10 ± 0.15\n" in text


@pytest.mark.parametrize(
    ("value", "error", "text"),
    [
        (7836.49, 123, "7840 ± 120"),
        (0.006373, 7.5e-6, "0.0063730 ± 0.0000075"),
        (1.234, 0.0996, "1.23 ± 0.10"),
        (-0.0001, 0.3, "0.00 ± 0.30"),
        (6.02214e23, 3.1e19, "(6.02214 ± 0.00031)e23"),
        (1e-310, 1e-312, "(1.000 ± 0.010)e-310"),
        (2.0000000000000004, 1e-16, "2"),
        (0.0, 0.0, "0"),
        (1.46, math.nan, "undetermined"),
    ],
)
def test_a_value_ends_where_its_error_does(value, error, text):
    assert with_error(value, error) == text


@pytest.mark.parametrize(
    ("value", "low", "high", "text"),
    [
        (4.98883974, 1, 5, "4.989"),
        (1013.2546, 1013, 1014, "1013.255"),
        (123456, 0, 1e6, "123456"),
        (1.23456e-6, 1e-6, 1e3, "1.235e-06"),
        (6.02214076e23, 0, 9e23, "6.022e+23"),
        (0.0, 0, 0, "0"),
    ],
)
def test_an_input_has_the_digits_that_its_range_needs(value, low, high, text):
    assert within(value, low, high) == text


def test_a_page_of_several_formulas_replaces_an_earlier_one(tmp_path):
    table = pd.DataFrame({"x": X, "a": 2 * X, "b": X**2}).to_csv(index=False).encode()
    command = "fit", "-", "--target", "a,b", "--effort", 0.01, "--report", tmp_path / "a.html"
    assert [paratope(*command, stdin=table).status for _ in range(2)] == [0, 0]
