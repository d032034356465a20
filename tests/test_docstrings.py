"""All that the API reference names has a whole numpydoc docstring, and its examples run."""

import inspect
import re
from pathlib import Path
from pkgutil import resolve_name

import matplotlib
import pytest
from doc_examples import failures_in
from matplotlib import pyplot
from numpydoc.docscrape import NumpyDocString

API = Path(__file__).parents[1] / "docs" / "api"
DIRECTIVE = re.compile(r"^\.\. auto\w+:: ([\w.]+).*\n(?: +:members:([\w,\s]+?)\n(?! {6}))?", re.M)

# The members of each class and function, by its full name.
PUBLIC = {
    name: members.replace(",", " ").split()
    for page in sorted(API.glob("*.md"))
    for name, members in DIRECTIVE.findall(page.read_text(encoding="utf-8"))
}
MEMBERS = [f"{name}.{member}" for name, members in PUBLIC.items() for member in members]
# The classes that only Paratope makes. The reference shows them as `Model()`, with no arguments.
RESULTS = {
    name
    for page in API.glob("*.md")
    for name in re.findall(r"autoclass:: ([\w.]+)\(\)", page.read_text(encoding="utf-8"))
}


def sections_of(documented):
    # `inspect.getdoc` would accept a docstring that is inherited from another library.
    assert documented.__doc__, "It has no docstring."
    return NumpyDocString(inspect.cleandoc(documented.__doc__))


def test_the_reference_is_read_whole():
    assert "paratope.fit_formula" in PUBLIC
    assert "paratope.SymbolicRegressor.save" in MEMBERS
    assert sum(name.endswith(".Model.save") for name in MEMBERS) == 1  # on a continued line


def test_all_that_users_import_is_in_the_reference():
    pages = [API.parents[1] / "README.md", *API.parent.glob("*.md")]
    text = "\n".join(p.read_text(encoding="utf-8") for p in pages if p.name != "architecture.md")
    names = {f"paratope.{name}" for name in resolve_name("paratope").__all__}
    for module, imported in re.findall(r"from (paratope[\w.]*) import ([\w, ]+)", text):
        names |= {f"{module}.{name}" for name in imported.split(", ")}
    assert {name for name in names if callable(resolve_name(name))} <= PUBLIC.keys()


@pytest.mark.parametrize("name", [*PUBLIC, *MEMBERS])
def test_docstring_describes_what_goes_in_and_comes_out(name):
    documented = resolve_name(name)
    sections = sections_of(documented)
    assert sections["Summary"]
    is_exception = inspect.isclass(documented) and issubclass(documented, Exception)
    if not callable(documented) or is_exception or name in RESULTS:
        return
    signature = inspect.signature(documented)
    described = [
        each.strip("* ") for entry in sections["Parameters"] for each in entry.name.split(",")
    ]
    assert described == [each for each in signature.parameters if each not in ("self", "cls")]
    assert all(entry.desc for entry in sections["Parameters"])
    if not inspect.isclass(documented) and signature.return_annotation not in (None, "None"):
        assert sections["Returns"] or sections["Yields"]


@pytest.mark.parametrize("name", PUBLIC)
def test_example_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    matplotlib.use("agg")
    example = "\n".join(sections_of(resolve_name(name))["Examples"])
    assert ">>>" in example
    failures = failures_in(example + "\n", name, {"__name__": "__main__"})
    pyplot.close("all")
    assert not failures, "\n".join(failures)


def test_every_fitted_attribute_is_described():
    regressor = resolve_name("paratope.SymbolicRegressor")
    entries = sections_of(regressor)["Attributes"]
    described = {each.strip() for entry in entries for each in entry.name.split(",")}
    fitted = {name for name in dir(regressor) if name.endswith("_") and not name.startswith("_")}
    assert fitted
    assert fitted <= described
