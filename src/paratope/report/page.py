"""A summary as one HTML file, which runs no script and loads nothing."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from paratope.report.summary import Summary
from paratope.report.svg import legend_key, to_svg
from paratope.saving.files import FilePath
from paratope.saving.outputs import REPORT, write_output

TEMPLATES = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.filters |= {"svg": to_svg, "legend_key": legend_key}


def page_of(summary: Summary) -> bytes:
    text = TEMPLATES.get_template("page.html").render(summary=summary)
    return text.encode(errors="backslashreplace")


def write_page(path: FilePath, summary: Summary) -> None:
    write_output(path, REPORT, page_of(summary))
