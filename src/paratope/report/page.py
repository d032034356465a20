"""A summary as one HTML file, which runs no script and loads nothing."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from paratope.report.summary import Summary
from paratope.report.svg import legend_key, to_svg
from paratope.saving.files import FilePath
from paratope.saving.outputs import REPORT, write_output


def write_page(path: FilePath, summary: Summary) -> None:
    templates = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"svg": to_svg, "legend_key": legend_key}
    text = templates.get_template("page.html").render(summary=summary)
    write_output(path, REPORT, text.encode(errors="backslashreplace"))
