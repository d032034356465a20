import io
import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import exported
import numpy as np
import pandas as pd
import pytest
from commands import PROGRAM, paratope, started

from paratope import load

EXAMPLES = Path(__file__).parents[2] / "examples"
SONOMETER = EXAMPLES / "sonometer.csv"
QUICK = "--effort", 0.01


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("line.csv").write_text("id,x (m),y\na,1,3.1\nb,2,4.9\nc,3,7.1\nd,4,8.9\n")


@pytest.fixture
def line():
    assert paratope("fit", "line.csv", "--formula", "a*x + b", "--save", "line.json").status == 0
    return "line.json"


@pytest.fixture
def hard_table():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.uniform(-2, 2, (300, 4)), columns=[*"abcd"])
    table["y"] = table.eval("sin(3*a*b) + c*exp(cos(5*d))") + rng.normal(0, 0.1, 300)
    table.to_csv("hard.csv", index=False)
    return "hard.csv"


def predictions(*arguments):
    done = paratope("predict", *arguments)
    assert done.status == 0, done.err
    return pd.read_csv(io.StringIO(done.out)), done.err


def test_the_demo_finds_keplers_third_law():
    done = paratope("fit", EXAMPLES / "planets.csv", "--effort", 0.1, "--save", "planets.json")
    assert "8 rows" in done.err
    model = load("planets.json")
    assert model.predict({"distance": [4, 100]}) == pytest.approx([8, 1000], rel=3e-3)
    assert model.formula_.size <= 5
    assert f"period = {model.formula_}" in done.out
    (marked,) = (line for line in done.out.splitlines() if line.startswith(">"))
    assert marked.endswith(f"  {model.formula_}")


def test_a_lab_file_with_error_bars_and_units():
    done = paratope("fit", SONOMETER, "--sigma", "df", "--units", "--json", "--effort", 0.05)
    assert "T in newton" in done.err
    result = done.json
    scope = {"sqrt": np.sqrt, "pi": np.pi, "L": 0.5, "T": 80, "d": 0.0004}
    assert eval(result["formula"], scope) == pytest.approx(284.8, rel=0.005)
    assert result["size"] <= 10
    assert 0.7 < result["reduced_chi_squared"] < 1.4
    assert result["constant_units"].keys() == result["standard_errors"].keys() == {"c1"}


def test_a_typed_formula_names_its_target_and_gets_units():
    formula = "f = sqrt(T/(pi*rho))/(L*d)"
    result = paratope(
        "fit", SONOMETER, "--formula", formula, "--start", "rho=1e3", "--units", "--json"
    ).json
    assert result["target"] == "f"
    assert abs(result["constants"]["rho"] - 7850) < 3 * result["standard_errors"]["rho"] < 100
    assert result["constant_units"] == {"rho": "kg/m^3"}


def test_standard_input_and_limits_on_the_search():
    table = "x;z;y\n" + "".join(f"{x};{x % 3};{x * x},5\n" for x in range(1, 20))
    limits = "--operators", "+,*", "--max-size", 7, "--require", "X"
    result = paratope("fit", "-", "--json", *limits, stdin=table.encode()).json
    assert eval(result["formula"], {"x": 30}) == 900.5
    assert all("x" in row["formula"] and row["size"] <= 7 for row in result["front"])


def test_held_out_rows_are_not_fitted(hard_table):
    result = paratope("fit", hard_table, "--formula", "k*c", "--holdout", 0.2, "--json").json
    assert result["rows"] == 240
    assert 0.5 < result["held_out"]["rmse"] / result["rmse"] < 2
    assert result["held_out"]["rmse"] != result["rmse"]


def test_names_cannot_command_the_terminal():
    table = "[bold]x\x1b[2J,y\n" + "".join(f"{x},{2 * x}\n" for x in range(1, 20))
    done = paratope("fit", "-", stdin=table.encode())
    assert r"[bold]x\x1b[2J" in done.out
    assert "\x1b" not in done.out + done.err


def test_predict_gives_a_line_for_each_row_and_says_what_is_doubtful(line):
    Path("new.csv").write_text("other;X (m)\n7;2,5\n7;n/a\n7;10\n")
    table, err = predictions(line, "new.csv", "--interval", 0.9)
    np.testing.assert_allclose(table.prediction, [6, np.nan, 20.7])
    assert (table.lower < table.prediction).tolist() == [True, False, True]
    assert "outside the fitted range, 1 to 4, on line 4" in err
    assert "'n/a' in 'X (m)', line 3" in err


def test_predict_names_the_lines_with_no_value():
    paratope("fit", "line.csv", "--formula", "a*sqrt(x)", "--save", "root.json")
    Path("new.csv").write_text("4\n-1\n")
    table, err = predictions("root.json", "new.csv")
    assert table.prediction.isna().tolist() == [False, True]
    assert "no value on line 2" in err


def test_dates_count_from_the_day_that_the_model_keeps():
    Path("days.csv").write_text("day,y\n2024-01-30,1\n2024-02-01,5\n2024-02-04,11\n")
    paratope("fit", "days.csv", "--formula", "a*day + b", "--save", "days.json")
    Path("new.csv").write_text("day\n02/03/2024\n")
    assert "--day-first" in paratope("predict", "days.json", "new.csv").err
    assert predictions("days.json", "new.csv", "--month-first")[0].prediction[0] == pytest.approx(9)
    assert "days since 2024-01-30" in paratope("export", "days.json", "--to", "c").err


def test_any_row_of_the_front_can_be_predicted_and_exported(hard_table):
    front = paratope("fit", hard_table, *QUICK, "--save", "hard.json", "--json").json["front"]
    table = pd.read_csv(hard_table).head(5)
    for row in (1, len(front) - 1):
        expected = eval(front[row]["formula"], vars(np) | dict(table.items()))
        predicted = predictions("hard.json", hard_table, "--select", row)[0].prediction[:5]
        np.testing.assert_allclose(predicted, expected)
        text = paratope("export", "hard.json", "--to", "excel", "--select", row).out.strip()
        np.testing.assert_allclose(exported.in_spreadsheet(text, table.to_numpy()), expected)


def test_the_spreadsheet_formula_fits_beside_the_table(line):
    done = paratope("export", line, "--to", "excel")
    assert exported.in_spreadsheet(done.out.strip(), [[99, 10]]) == pytest.approx([20.7])
    assert "'x (m)' in B2" in done.err


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("fit missing.csv", "Cannot read missing.csv"),
        ("fit line.csv --target yy", "Did you mean 'y'"),
        ("fit line.csv --max-time 0", "positive number"),
        ("fit line.csv --operators +,zeta", "not 'zeta'"),
        ("fit line.csv --guess x+", "Cannot read the formula"),
        ("fit line.csv --require z", "no column 'z'"),
        ("fit line.csv --jobs 0", "jobs"),
        ("fit line.csv --unit y=widget", "'widget' is not a known unit"),
        ("fit line.csv --unit metres", "--unit v=m/s"),
        ("fit line.csv --formula a*x --start a=big", "must be a number"),
        ("fit line.csv --formula a*x --guess x", "--guess is for the search"),
        ("fit line.csv --save line.csv", "would overwrite what this command reads"),
        ("fit line.csv --save nowhere/m.json", "Cannot write"),
        ("fit line.csv --checkpoint line.json", "Add --resume"),
        ("fit line.csv --checkpoint line.json --resume", "not found by a search"),
        ("fit line.csv --target x --checkpoint line.json --resume", "explains 'y'"),
        ("fit line.csv --resume", "needs --checkpoint"),
        ("predict line.csv line.csv", "not saved by Paratope"),
        ("predict line.json line.csv --interval 90", "between 0 and 1"),
        ("predict line.json line.csv --select 3", "no row 3"),
        ("predict line.json feet.csv", "no column 'x (m)'"),
    ],
)
def test_bad_input_exits_with_2_and_its_cause(line, arguments, cause):
    Path("feet.csv").write_text("x (ft)\n1\n")
    done = paratope(*arguments.split())
    assert (done.status, done.out) == (2, "")
    assert cause in done.err.splitlines()[-1]


@pytest.mark.parametrize(
    ("arguments", "heavy"),
    [
        (["fit", "--help"], {"numpy", "rich"}),
        (["predict", "line.json", "line.csv"], {"numba", "sklearn", "pandas", "scipy"}),
        (
            ["fit", "line.csv", "--effort", "0.001"],
            {"sklearn", "pandas", "matplotlib", "sympy", "jinja2"},
        ),
        (["fit", "line.csv", "--formula", "a*x"], {"jinja2", "matplotlib", "rich"}),
    ],
)
def test_commands_import_only_what_they_need(line, arguments, heavy):
    script = (
        "import atexit, sys; from paratope.cli.main import main;"
        "atexit.register(lambda: print(*sys.modules)); main()"
    )
    out = subprocess.check_output([sys.executable, "-c", script, *arguments], text=True)
    assert heavy & set(out.splitlines()[-1].split()) == set()


def test_ctrl_c_keeps_the_best_so_far(hard_table):
    with started(
        PROGRAM, "fit", hard_table, "--max-time", 600, "--json", "--save", "m.json"
    ) as fit:
        assert any(" y = " in line for line in fit.stderr)
        fit.send_signal(signal.SIGINT)
        result = json.loads(fit.communicate(timeout=60)[0])
    assert result["stopped_by"] == "interrupt"
    assert str(load("m.json").formula_) == result["formula"]


def test_a_killed_search_goes_on_from_its_checkpoint(hard_table):
    command = "fit", hard_table, "--checkpoint", "long.json", "--resume"
    with started(PROGRAM, *command, "--max-time", 600) as fit:
        while not (
            Path("long.json").exists() and load("long.json").model_.run.warm_start.rounds > 2
        ):
            assert fit.poll() is None
            time.sleep(0.3)
    before = load("long.json").model_
    done = paratope(*command, "--effort", 0.001, "--seed", 1, "--json")
    assert "Going on from" in done.err
    no_larger = [row for row in done.json["front"] if row["size"] <= before.formula.size]
    assert no_larger[-1]["error"] <= before.chosen_fit.error * (1 + 1e-9)
    assert load("long.json").model_.run.warm_start.rounds > before.run.warm_start.rounds


@pytest.mark.parametrize("left", ["flow rate (l/s)", "Flow Rate", "`flow rate`"])
def test_a_formula_names_its_target_as_flags_do(left):
    table = b"flow rate (l/s),x,z\n2,1,7\n4,2,1\n6,3,4\n"
    result = paratope("fit", "-", "--formula", f"{left} = a*x", "--json", stdin=table).json
    assert (result["target"], result["constants"]) == ("flow rate (l/s)", {"a": pytest.approx(2)})


@pytest.mark.parametrize("flags, cause", [((), "--interval"), (("--interval", 0.9), "is in mV")])
def test_error_bars_of_new_rows_are_not_misused(flags, cause):
    Path("volts.csv").write_text("x,s (mV),y (V)\n1,9,3.1\n2,9,4.9\n3,9,7.1\n")
    assert paratope("fit", "volts.csv", "--formula", "a*x", "--save", "volts.json").status == 0
    done = paratope("predict", "volts.json", "volts.csv", "--sigma", "s", *flags)
    assert done.status == 2 and cause in done.err


@pytest.mark.parametrize(
    ("command", "topic", "flag"),
    [
        ("fit", "Noise", "--sigma"),
        ("dynamics", "Your own formula", "k[run]"),
        ("predict", "Output", "--interval"),
    ],
)
def test_help_is_grouped_by_topic(command, topic, flag):
    groups = dict(
        part.partition(":\n")[::2] for part in paratope(command, "--help").out.split("\n\n")
    )
    assert flag in groups[topic] and "--sheet" in groups["Reading the file, if it is misread"]
    assert groups["Help"].count("--") == 1  # Every other option has a topic.
