"""What the workbench does behind its page: recipes that give its results again, and saved work."""

import json
import shlex

import numpy as np
import pytest
from commands import paratope

from paratope import InputError
from paratope.app import saved
from paratope.app.examples import EXAMPLES
from paratope.app.fitting import Underway, fitted
from paratope.app.law_pictures import outline_of
from paratope.app.options import in_controls, reassigned
from paratope.app.recipes import command_for, python_for
from paratope.app.result import charts_in
from paratope.app.source import SourceFile
from paratope.app.typed import editable, with_constants_written
from paratope.app.work import Work
from paratope.laws.catalogue import catalogue
from paratope.saving.workbench import Asked, Choices, ConstantChoices, ReadingChoices

FILES = {each.file: each.data() for each in EXAMPLES}
NOISE = np.random.default_rng(0).normal(0, 0.1, 30)
READINGS = [-1 if at == 3 else round(at / 2 + at % 2 + e, 3) for at, e in enumerate(NOISE)]
ROWS = (f"{1 + at % 2};{1 + at % 12:02}/02/2024;{at};0.1;{y}\n" for at, y in enumerate(READINGS))
FILES["-it's $HOME.txt"] = f"Run 7\nlot;day;a'b (m, s);error;y\n{''.join(ROWS)}".replace(
    ".", ","
).encode()
FILES["classes.csv"] = b"x,kind\n" + b"".join(
    b"%d,%b\n" % (at, b"big" if at + 40 * e > 15 else b"small") for at, e in enumerate(NOISE)
)
ODD = Choices(
    reading=ReadingChoices(dates="day", missing="-1", decimal="comma", header="2"),
    roles={
        "lot": "group",
        "day": "input",
        "a'b (m, s)": "input",
        "error": "error bar",
        "y": "target",
    },
    excluded=(7, 9),
    formula="k*`a'b` + c + d*day",
    constants={
        "k": ConstantChoices(is_shared=True, low="-1", start="1"),
        "d": ConstantChoices(fixed="-0.001"),
    },
)
SERIES = Choices(roles=EXAMPLES[-1].roles, excluded=(5,), effort=0.05)
CASES = {
    "a search": ("enzyme.csv", Choices(effort=0.1, excluded=(13,))),
    "a search in groups": ("drugs.csv", Choices(effort=0.02)),
    "classes": ("classes.csv", Choices(effort=0.02, roles={"x": "input", "kind": "target"})),
    "a typed formula": ("-it's $HOME.txt", ODD),
    "found equations": ("populations.csv", SERIES),
    "typed equations": (
        "populations.csv",
        SERIES.model_copy(
            update={
                "formula": "prey' = prey*(a - b*predators)\npredators' = predators*(c*prey - d)"
            }
        ),
    ),
}


def work_on(file, choices):
    work = Work(SourceFile(file, FILES[file]), choices)
    work.read()
    assert not work.overview.error
    settled = with_constants_written(work.source, work.settled) if choices.formula else work.settled
    work.keep(fitted(work.source, settled, Underway("", lambda: None)))
    return work


@pytest.fixture(scope="module", params=CASES)
def work(request):
    work = work_on(*CASES[request.param])
    result = work.current
    if request.param == "a search":
        result.selected = "hill"
        result.asked = Asked(
            point={"substrate (mM)": "4"}, readings="20, 21\n30", quantities="ec50"
        )
    elif request.param == "a typed formula":
        point = {"lot": "2", "a'b (m, s)": "-3", "day": "2024-02-05"}
        result.asked = Asked(point=point, quantities="-k")
    elif request.param == "typed equations":
        result.asked = Asked(point={"prey": "10", "predators": "5"}, until="3")
    work.work_out(result)
    assert not [
        part
        for parts in result.answers.values()
        for part in parts
        if getattr(part, "style", "") == "error"
    ]
    return work


def formulas_of(found):
    if hasattr(found, "equations"):
        return {state: str(each) for state, each in found.equations.items()}
    return str(getattr(found, "models", [found])[0].formula)


@pytest.fixture
def folder(work, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / work.source.name).write_bytes(work.source.data)


def test_the_command_gives_the_same_result(work, folder):
    words = shlex.split(command_for(work.current, work.source.name).replace("\\\n", ""))
    facts = paratope(*words[1:], "--json").json
    assert facts.get("formula", facts.get("equations")) == formulas_of(work.current.shown)
    assert facts["excluded_lines"] == [*work.choices.excluded]
    for answer in work.current.answers.values():
        for key, value in answer[0].facts.items():
            assert facts[key] == json.loads(json.dumps(value, default=np.ndarray.tolist))


def test_the_python_gives_the_same_result(work, folder):
    exec(python_for(work.current, work.source.name), scope := {})
    assert formulas_of(scope.get("model") or scope["system"]) == formulas_of(work.current.shown)


def test_saved_work_opens_whole(work):
    again = saved.from_bytes(saved.to_bytes(work), "work.json")
    again.work_out(again.current)
    assert saved.to_bytes(again) == saved.to_bytes(work)
    assert again.current.answers.keys() == work.current.answers.keys()
    drawn = ([(c.x, c.y) for c in charts_in(each.current.contents)] for each in (work, again))
    assert next(drawn) == next(drawn) != []


def test_damaged_work_is_refused(work):
    document = json.loads(saved.to_bytes(work))
    for key, value in [("current", 5), ("data", "?"), ("choices", {"save": "elsewhere.json"})]:
        damaged = document | {"content": document["content"] | {key: value}}
        with pytest.raises(InputError, match=r"work\.json is damaged"):
            saved.from_bytes(json.dumps(damaged).encode(), "work.json")


@pytest.mark.parametrize("file", ["drugs.csv", "spectrum.csv", "wires.csv"])
def test_a_found_formula_can_be_typed_again(file):
    found = work_on(file, Choices(effort=0.1)).current.found
    text, constants = editable(found)
    typed = work_on(file, Choices(formula=text, constants=constants)).current.found
    assert len(typed.chosen_fit.template.values) == len(found.chosen_fit.template.values)
    assert typed.chosen_fit.rmse <= 1.001 * found.chosen_fit.rmse


def test_roles_follow_each_other():
    roles = {"t": "input", "u": "input", "y": "target"}
    assert reassigned(roles, "u", "target") == {"t": "input", "u": "target", "y": "input"}
    series = reassigned(roles, "t", "time")
    assert series == {"t": "time", "u": "target", "y": "target"}
    assert reassigned(series, "t", "input") == roles


@pytest.mark.parametrize(
    "text",
    [
        "x\ty\n1\t1,234\n2\t2,468\n",
        "day,y\n01/02/2024,1\n03/04/2024,2\n05/06/2024,4\n",
        "a,b,,c,d\n1,2,,3,4\n2,3,,5,7\n3,5,,6,9\n",
        "y\n1\n2\n3\n",
        "lot,x,y\n" + "".join(f"{1 + at % 3},{at},{-999 if at == 2 else at}\n" for at in range(12)),
    ],
)
def test_no_message_names_a_flag(text):
    work = Work(SourceFile("table.csv", text.encode()))
    work.read()
    said = " ".join([work.overview.error, *work.overview.notes])
    assert "--" in said and "--" not in in_controls(said)


def test_every_law_has_a_picture():
    for name, law in catalogue().items():
        outline = outline_of(law)
        assert np.ptp(outline) == (name != "constant"), name
