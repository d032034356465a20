"""Saved systems, exports, the report and the command line."""

import io
import json
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from commands import paratope
from courses import course
from scipy.integrate import solve_ivp

from paratope import InputError, fit_dynamics, load
from paratope.report.dynamics_page import write_report

TIMES = np.linspace(0, 10, 60)
ODD = "<b>lambda</b> */ µ"


def driven(t, state):
    return [state[1], np.cos(t) - 2 * np.tanh(state[0]) - 0.4 * state[1]]


@pytest.fixture(scope="module")
def system():
    runs = [
        course(driven, [start, 0], TIMES, [ODD], noise=0.01).assign(rate=np.cos(TIMES), run=start)
        for start in (1, 2)
    ]
    return fit_dynamics(
        pd.concat(runs),
        runs="run",
        equations={f"`{ODD}`''": f"rate - k*soft(`{ODD}`) - c[run]*`{ODD}`'"},
        functions={"soft(z)": "tanh(z)"},
        start={"k": 1, "c": 1},
    )


def simulated(system, **arguments):
    return system.simulate([0.5, 0.2], TIMES, {"rate": np.cos}, **arguments)


def test_a_saved_system_is_the_same(system, tmp_path):
    system.save(tmp_path / "system.json")
    again = load(tmp_path / "system.json")
    assert repr(again) == repr(system)
    assert (again.constants, again.standard_errors) == (system.constants, system.standard_errors)
    assert simulated(again.for_run(2), band=0.9).equals(simulated(system.for_run(2), band=0.9))
    with pytest.raises(InputError, match="holds no measurements"):
        write_report(tmp_path / "report.html", again)


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: content["fit"]["nodes"].pop(),
        lambda content: content["fit"]["values"]["values"].__setitem__(2, 7.0),
        lambda content: content["names"]["runs"].pop(),
        lambda content: content["record"]["lows"].pop(),
        lambda content: content["alternatives"].clear(),
        lambda content: content["functions"].clear(),
    ],
)
def test_a_damaged_file_is_refused(system, tmp_path, damage):
    system.save(path := tmp_path / "system.json")
    document = json.loads(path.read_text())
    damage(document["content"])
    path.write_text(json.dumps(document))
    with pytest.raises(InputError, match="damaged"):
        load(path)


def test_solve_ivp_takes_the_export_as_it_is(system):
    exec(system.for_run(1).export("scipy"), program := {})
    found = solve_ivp(program["rhs"], (0, 10), [0.5, 0.2], t_eval=TIMES, args=(np.cos,), rtol=1e-9)
    assert program["STATES"] == system.states
    assert pytest.approx(simulated(system.for_run(1)).to_numpy(), abs=1e-4) == found.y.T


def test_the_other_exports_give_the_same_rates(system, tmp_path):
    expected = [float(f(np.array([[0.5, 0.2, 0.7, 0]]))[0]) for f in system.equations.values()]
    exec(system.export("sympy"), program := {})
    functions = [program["sp"].Function(name) for name in system.names.columns[:3]]
    point = {f(program["t"]): value for f, value in zip(functions, (0.5, 0.2, 0.7), strict=True)}
    assert [float(each.rhs.subs(point)) for each in program["equations"]] == pytest.approx(expected)
    assert system.export("latex").count(r"\frac{\mathrm{d}") == 2
    with pytest.raises(InputError, match="not to 'excel'"):
        system.export("excel")
    if compiler := shutil.which("cc"):
        main = """\n#include <stdio.h>
        int main(void) { double x[] = {0.5, 0.2}, u[] = {0.7}, r[2]; rhs(0, x, u, r);
                         printf("%.17g %.17g", r[0], r[1]); return 0; }"""
        (tmp_path / "a.c").write_text(system.export("c") + main, encoding="utf-8")
        subprocess.run([compiler, "-Wall", "-Werror", "a.c", "-lm"], cwd=tmp_path, check=True)
        printed = subprocess.check_output(tmp_path / "a.out", text=True)
        assert [*map(float, printed.split())] == pytest.approx(expected)


def test_the_report_draws_each_run_and_keeps_names_as_text(system, tmp_path):
    for _ in range(2):  # It replaces an earlier report.
        write_report(tmp_path / "report.html", system)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "<b>" not in page
    assert page.count('<svg class="chart"') == 2 * 3 + 1
    assert "Phase plane" in page


def test_people_see_the_digits_that_the_rows_support_and_programs_get_all(tmp_path):
    table = course(lambda _, s: -0.7 * s, [3], TIMES, noise=0.02)
    system = fit_dynamics(table, equations="x' = -k*x")
    saved, page = tmp_path / "a.json", tmp_path / "a.html"
    command, text = ("dynamics", "-", "--equation", "x' = -k*x"), table.to_csv(index=False).encode()
    printed = paratope(*command, "--save", saved, "--report", page, stdin=text).out
    words = re.sub(r"<style.*?</style>|<[^>]*>", " ", page.read_text(encoding="utf-8"), flags=re.S)
    for shown in printed, words, repr(system), system._repr_latex_():
        assert not re.search(r"\d{7}", shown)
    rounded = -system.rounded_equations["x"](np.array([[1.0, 0]]))[0]
    assert abs(rounded - system.constants["k"]) < system.standard_errors["k"] / 4
    as_json = paratope(*command, "--json", stdin=text).json["equations"]["x"]
    for kept in as_json, system.export("c"), json.loads(saved.read_text())["content"]["text"][0]:
        assert str(system.constants["k"])[:11] in kept


def test_correlated_constants_are_printed_with_the_digits_that_the_solution_needs():
    table = course(lambda t, s: 0.3 * (t - 2005), [1], TIMES + 2000, noise=0.02)
    system = fit_dynamics(table, equations="x' = a + b*t")
    rows = table[["x", "t"]].to_numpy()
    expected = system.equations["x"](rows)
    assert system.rounded_equations["x"](rows) == pytest.approx(expected, abs=0.001)


@pytest.fixture
def cooling(tmp_path):
    """As a German logger writes it, with a title, clock times and a gap."""
    table = course(lambda _, s: -0.05 * (s - 21), [90], np.arange(40.0), noise=0.1)
    cells = [f"{value:.2f}".replace(".", ",") for value in table["x"]]
    cells[7] = "n/a"
    rows = [f"{9 + (40 + at) // 60}:{(40 + at) % 60:02};{cell}" for at, cell in enumerate(cells)]
    (tmp_path / "tea.csv").write_text(
        "\n".join(["Tea", "", "Zeit;T (°C)", *rows]), encoding="utf-8"
    )
    return tmp_path / "tea.csv"


def test_the_command_finds_saves_simulates_and_exports(cooling):
    saved = cooling.with_name("tea.json")
    done = paratope(
        "dynamics", cooling, "--time", "zeit", "--effort", 0.1, "--save", saved, "--json"
    )
    assert sorted(done.json["constants"].values()) == pytest.approx([0.05, 1.05], rel=0.05)
    assert "1 gap" in done.err
    done = paratope("predict", saved, cooling, "--interval", 0.9)
    table = pd.read_csv(io.StringIO(done.out))
    assert list(table) == ["T (°C)", "T (°C) low", "T (°C) high"]
    assert table["T (°C)"].to_numpy() == pytest.approx(
        21 + 69 * np.exp(-0.05 * np.arange(40)), 0.01
    )
    assert "def rhs(Zeit, state):" in paratope("export", saved, "--to", "scipy").out


def test_the_command_fits_typed_equations(cooling):
    equation = ["--equation", "dT/dt = -k*(T - room)", "--bound", "k=0:", "--units"]
    done = paratope("dynamics", cooling, "--time", "Zeit", *equation)
    assert "dT/dZeit = -k*(T - room)" in done.out
    assert any(line.split()[:1] == ["k"] and "1/minute" in line for line in done.out.splitlines())


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        (
            "t,x\n" + "".join(f"{t},{start + t}\n" for start in (1, 5) for t in range(6)),
            [],
            "line 2 and in line 8. If the table holds several runs, name their column with --runs.",
        ),
        ("t,x\n0,1\n1,2\n", [], "too few points"),
        ("a,x\n0,1\n1,2\n", [], "no column 't'"),
        ("t,x\n0,1\n1,2\n", ["--order", "two"], "--order must be"),
    ],
)
def test_the_command_refuses_bad_input(text, flags, message):
    done = paratope("dynamics", "-", *flags, stdin=text.encode())
    assert (done.status, done.out) == (2, "")
    assert message in done.err


def test_a_notebook_gets_any_script_as_it_is():
    table = course(lambda _, s: -0.7 * s, [3], TIMES, ["温度"], noise=0.02)
    system = fit_dynamics(table, equations={"温度": "-k*温度"})
    assert r"\text{温度}" in system._repr_latex_()
    assert r"\ifdefined" in system.export("latex")
