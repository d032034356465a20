"""One self-contained page about a fitted formula. It runs no script and loads nothing."""

import base64
import io
import warnings
from collections.abc import Callable, Sequence
from html import escape
from importlib.resources import files
from string import Template
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from paratope.data.dates import since
from paratope.data.observations import Observations
from paratope.formula.formula import Formula
from paratope.formula.typeset import MATHML, symbol, typeset_terms
from paratope.model.model import Model
from paratope.report import formula_facts as facts
from paratope.report.formula_plots import as_fitted, draw_fit, draw_front, draw_residuals
from paratope.saving.files import FilePath
from paratope.saving.outputs import REPORT, write_output


def write_report(
    path: FilePath,
    model: Any,
    X: Any,
    y: Any,
    sigma: Any = None,
    held_out: tuple[Any, Any] | None = None,
) -> None:
    """X and y are the rows that were fitted, and `held_out` is an X and y that were not.

    Without `held_out`, the page cross-validates the constants.
    """
    model, data = as_fitted(model, X, y, sigma)
    write_page(path, model, data, None if held_out is None else as_fitted(model, *held_out)[1])


def write_page(
    path: FilePath, model: Model, data: Observations, held_out: Observations | None
) -> None:
    if held_out:
        kind, tested = "held out", [facts.scores(model, entry, held_out) for entry in model.entries]
        quality = facts.quality(model, held_out)
        method = (
            f"The held-out error is that of {len(held_out.target):,} rows that the fit never saw."
        )
    else:
        kind = "cross-validated"
        tested = [facts.cross_validated(model, entry, data) for entry in model.entries]
        quality = facts.quality(model, None) + facts.held_out_quality(tested[model.chosen])
        method = (
            f"The held-out error is cross-validated: each of {facts.FOLDS} parts of the rows is "
            "predicted with constants fitted to the others."
        )
        if model.run:
            method += " The form was chosen on all rows; --holdout hides rows from the search too."
    front = ""
    if model.run:
        header, *rows = facts.front_table(model, held_out)
        errors = [each.error for each in tested]
        front = (
            "<h2>The best formula of each size</h2>"
            + _picture("Error against size", lambda ax: draw_front(ax, model, errors, kind))
            + _table("front", header, rows, model.chosen)
        )
    constants = ""
    if rows := facts.constant_rows(model):
        width = 4 if model.constant_units else 3
        header = ["constant", "value", "standard error", "unit"][:width]
        constants = (
            "<h2>Constants</h2>"
            + (_equation(model, model.template) if model.run else "")
            + _table("constants", header, [row[:width] for row in rows])
        )
    page = Template(files(__package__).joinpath("formula_page.html").read_text(encoding="utf-8"))
    text = page.substitute(
        target=escape(model.domain.target),
        equation=_equation(model, model.formula if model.run else model.template),
        text=escape(str(model.formula)),
        quality="".join(f"<div><dt>{name}</dt><dd>{value}</dd></div>" for name, value in quality),
        method=method,
        constants=constants,
        fit=_picture("The data against the fit", lambda ax: draw_fit(ax, model, data)),
        residuals=_picture("The residuals", lambda ax: draw_residuals(ax, model, data)),
        front=front,
        ranges=_ranges(model),
        provenance=_provenance(model),
    )
    write_output(path, REPORT, text.encode(errors="backslashreplace"))


def _equation(model: Model, formula: Formula) -> str:
    """Each term is an element of its own, so that a long sum breaks across lines."""
    left = symbol(model.domain.target, MATHML) + "<mo>=</mo>"
    terms = [left, *typeset_terms(formula.expression, formula.names, MATHML)]
    parts = "".join(f'<math displaystyle="true"><mrow/>{term}<mrow/></math>' for term in terms)
    return f'<div class="equation">{parts}</div>'


def _table(name: str, header: list[str], rows: Sequence[list[str]], chosen: int = -1) -> str:
    def line(cells: list[str], tag: str, is_chosen: bool = False) -> str:
        inside = "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells)
        return f'<tr class="chosen">{inside}</tr>' if is_chosen else f"<tr>{inside}</tr>"

    body = "\n".join(line(cells, "td", at == chosen) for at, cells in enumerate(rows))
    return f'<div class="scroll"><table class="{name}">{line(header, "th")}\n{body}</table></div>'


def _picture(description: str, draw: Callable[[Any], Any]) -> str:
    """An SVG whose text the browser sets, so that names in any script find a font."""
    figure = Figure(figsize=(4.8, 3.5), layout="constrained")
    picture = io.BytesIO()
    with warnings.catch_warnings(), matplotlib.rc_context({"svg.fonttype": "none"}):
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        draw(figure.subplots())
        figure.savefig(picture, format="svg", metadata={"Date": None})
    encoded = base64.b64encode(picture.getvalue()).decode()
    return f'<img alt="{description}" src="data:image/svg+xml;base64,{encoded}">'


def _ranges(model: Model) -> str:
    domain, used = model.domain, model.formula.variables
    rows = [
        [
            name,
            *(f"{end:g}" for end in ends),
            since(domain.origins[name]) if name in domain.origins else domain.units.get(name, ""),
            "yes" if name in used else "no",
        ]
        for name, ends in zip(domain.names, domain.ranges, strict=True)
    ]
    return _table("ranges", ["input", "from", "to", "unit", "in the formula"], rows)


def _provenance(model: Model) -> str:
    text = f"Fitted by Paratope to {model.domain.rows:,} rows. The noise is {model.noise}."
    if run := model.run:
        text += (
            f" The search, with seed {run.seed}, tried {run.evaluations:,} formulas in "
            f"{run.seconds:.1f} s (stopped by: {escape(run.stopped_by)})."
        )
    return text + " Standard errors assume that the form of the formula is right."
