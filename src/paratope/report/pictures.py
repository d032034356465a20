"""Writing a figure to a file."""

import io
from pathlib import Path
from typing import TYPE_CHECKING

from paratope.errors import InputError
from paratope.saving.outputs import PLOT, check_output, write_output

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SUFFIXES = (".png", ".svg", ".pdf")


def check_picture_path(path: Path) -> None:
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(f"Cannot draw {path}: its name must end in one of {', '.join(SUFFIXES)}.")
    check_output(path, PLOT)


def save_picture(figure: "Figure", path: Path) -> None:
    check_picture_path(path)
    picture = io.BytesIO()
    figure.savefig(picture, format=path.suffix.lower()[1:], dpi=100)
    write_output(path, PLOT, picture.getvalue())
