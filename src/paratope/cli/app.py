"""`paratope app`."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from paratope.errors import InputError


def workbench(
    file: Annotated[
        Path | None, Argument(metavar="[FILE]", help="A table, or work that the page has saved.")
    ] = None,
    port: Annotated[int, Option(metavar="N", min=0, max=65535, help="0 for any free one.")] = 0,
    browser: Annotated[bool, Option(help="Whether to open the page at once.")] = True,
) -> None:
    """Open a workbench in your browser: bring data, get a law, and ask questions of it."""
    if find_spec("nicegui") is None:
        raise InputError('The workbench needs the "app" extra: pip install "paratope[app]"')
    from paratope.app.server import serve

    serve(file, port, browser)
