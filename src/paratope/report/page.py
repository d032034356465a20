"""The parts of a report's page, which is one file that runs no script and loads nothing.

Every function here takes plain text and returns HTML, but where a parameter is named `html`.
"""

from collections.abc import Iterable, Sequence
from html import escape
from importlib.resources import files
from string import Template

from paratope.formula.formula import Formula
from paratope.formula.typeset import MATHML, symbol, typeset_terms
from paratope.report.chart import Chart
from paratope.report.svg import legend, to_svg
from paratope.saving.files import FilePath
from paratope.saving.outputs import REPORT, write_output


def save_page(path: FilePath, title: str, html: Iterable[str]) -> None:
    frame = Template(files(__package__).joinpath("page.html").read_text(encoding="utf-8"))
    text = frame.substitute(title=escape(title), body="\n".join(html))
    write_output(path, REPORT, text.encode(errors="backslashreplace"))


def section(heading: str, *html: str) -> str:
    """Nothing, if it would be empty."""
    return f"<section><h2>{escape(heading)}</h2>{''.join(html)}</section>" if any(html) else ""


def paragraph(text: str) -> str:
    return f"<p>{escape(text)}</p>"


def remark(text: str) -> str:
    return f'<p class="remark">{escape(text)}</p>'


def code(text: str) -> str:
    return f"<pre>{escape(text)}</pre>"


def figures(pairs: Iterable[tuple[str, str]]) -> str:
    items = (f"<div><dt>{escape(name)}</dt><dd>{escape(text)}</dd></div>" for name, text in pairs)
    return f"<dl>{''.join(items)}</dl>"


def equation(name: str, formula: Formula, parameters: Sequence[str] = ()) -> str:
    """Each term is an element of its own, so that a long sum breaks across lines."""
    left = symbol(name, MATHML)
    if parameters:
        left += MATHML.brackets % MATHML.comma.join(symbol(each, MATHML) for each in parameters)
    return _equation(left, formula)


def rate_equation(state: str, time: str, formula: Formula) -> str:
    above, below = (f'<mi mathvariant="normal">d</mi>{symbol(n, MATHML)}' for n in (state, time))
    return _equation(f"<mfrac><mrow>{above}</mrow><mrow>{below}</mrow></mfrac>", formula)


def _equation(left: str, formula: Formula) -> str:
    terms = [left + "<mo>=</mo>", *typeset_terms(formula.expression, formula.names, MATHML)]
    parts = "".join(f'<math displaystyle="true"><mrow/>{term}<mrow/></math>' for term in terms)
    return f'<div class="equation">{parts}</div>'


def table(header: Sequence[str], rows: Sequence[Sequence[str]], picks: bool = False) -> str:
    """Columns that are empty are left out, and a last one headed "formula" is set as code.

    With `picks`, a click on a row picks the `picker`'s choice of the same number.
    """
    kept = [at for at in range(len(header)) if any(row[at] for row in rows)]

    def cell(number: int, at: int) -> str:
        text = escape(rows[number][at])
        text = f'<label for="pick-{number}">{text}</label>' if picks else text
        return f'<td class="code">{text}</td>' if header[at] == "formula" else f"<td>{text}</td>"

    head = "".join(f"<th>{escape(header[at])}</th>" for at in kept)
    body = "\n".join(
        (f'<tr class="picks-{number}">' if picks else "<tr>")
        + "".join(cell(number, at) for at in kept)
        + "</tr>"
        for number in range(len(rows))
    )
    whole = f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"
    return f'<div class="scroll">{whole}</div>' if kept else ""


def pictures(charts: Sequence[Chart]) -> str:
    return f'{legend(charts)}<div class="charts">{"".join(map(to_svg, charts))}</div>'


def picker(name: str, captions: Sequence[str], first: int, labels: Sequence[str] = ()) -> str:
    """A bar of radio buttons, numbered or with `labels`, which decide by CSS which `pane`s show.

    A page has at most one. The caption of the present choice stands under the buttons.
    """
    texts = [*map(escape, labels)] or [
        f"{n}{'&nbsp;★' * (n == first)}" for n in range(len(captions))
    ]
    buttons = "".join(
        f'<input type="radio" name="pick" id="pick-{at}"{" checked" * (at == first)}>'
        f'<label for="pick-{at}" title="{escape(text)}">{texts[at]}</label>'
        for at, text in enumerate(captions)
    )
    picked = [f"body:has(#pick-{at}:checked)" for at in range(len(captions))]
    panes = ",".join(f"{body} .pane-{at}" for at, body in enumerate(picked))
    rows = ",".join(f"{body} .picks-{at}" for at, body in enumerate(picked))
    return (
        f"<style>.pane{{display:none}}{panes}{{display:block}}{rows}{{background:var(--picked)}}"
        f"@supports not selector(:has(*)){{.pane-{first}{{display:block}}.picker{{display:none}}}}"
        f'</style><div class="picker"><div role="radiogroup" aria-label="{escape(name)}">'
        f"<span>{escape(name)}</span>{buttons}</div>"
        f"{''.join(pane(at, escape(text)) for at, text in enumerate(captions))}</div>"
    )


def pane(number: int, *html: str) -> str:
    """What shows while the `picker` is at this number; or always, on a page without one."""
    return f'<div class="pane pane-{number}">{"".join(html)}</div>'
