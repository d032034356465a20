"""What each line of a file is, given the shape that the table's rows usually have.

D  data: a value or a gap wherever the rows hold values    _  blank
p  a row with cells that are empty or damaged              ,  only empty cells
x  values, in too many or too few cells                    C  a comment
o  only text, where the rows hold no values                S  a summary, such as Total
L  a label where the rows' first value is                  T  other text
N  names: text where the rows hold values
"""

import re
from collections.abc import Sequence

from paratope.data.lines import COMMENT, SPACES

_IN_CONTEXT = {
    "(?<=[_,])[SW][SWD]{0,7}+(?![SWDp])": "S",  # a few rows set apart, under a statistic
    "(?<!W)W*+S[SW]*": "S",
    "(?<![DM])MM++|(?<!M)MM++(?!D)": "T",  # settings, unlike the label of a group of rows
    "[MW]+": "D",
}


def roles_of(shapes: Sequence[str], usual: str, separator: str) -> str:
    """One letter for each line."""
    known = {shape: role_of(shape, usual, separator) for shape in set(shapes)}
    roles = "".join(map(known.__getitem__, shapes))
    for pattern, role in _IN_CONTEXT.items():
        roles = _recast(pattern, role, roles)
    top, first, rest = roles.partition("D")
    if top.rstrip("_").endswith("C"):  # Where comments head the rows, they may head others too.
        roles = top + first + _recast("(?<=_)C+", "T", rest)
    # A label that many rows bear, with data below them, is a category and no summary.
    is_category = "SD" in roles and 2 * roles.count("S") >= roles.count("D")
    return roles.replace("S", "D") if is_category else roles


def role_of(shape: str, usual: str, separator: str) -> str:
    """A line's role, from its shape and that of the rows.

    Two are `D` unless their neighbours say otherwise: `W`, with a label such as Max, and `M`, with
    one in the rows' empty margin.
    """
    places = value_places(usual)
    if shape == COMMENT or (shape[:1] == "#" and places[0] == 0):
        return "C"
    if not shape.strip():
        return "," if shape else "_"
    held = "".join(shape[at : at + 1] or " " for at in places)
    words = len(held) - sum(map(held.count, "v- "))
    fits = len(shape) > places[-1] and shape[len(usual) :].lstrip(" -")[:1] != "v"
    if "s" in shape and "s" not in usual and "v" in held:
        return "S"
    if "v" not in held and 2 * words > max(len(held), 2):
        return "N" if separator != SPACES or len(shape) == len(usual) else "T"
    if held[0] not in "v- ":
        return "L" if fits else "T"
    if "v" not in shape and "-" not in held:
        return "o" if fits else "T"
    is_unlabelled = ("v", "t") in zip(shape[: places[0]], usual, strict=False)
    if fits and not (words or is_unlabelled) and " " not in held and "v" in held:
        in_margin = places[0] and shape[places[0] - 1] != " " == usual[places[0] - 1]
        if "w" in shape and "w" not in usual:
            return "S" if in_margin else "W"
        return "M" if in_margin else "D"
    return "p" if fits else "x"


def value_places(shape: str) -> list[int]:
    return [place for place, kind in enumerate(shape) if kind == "v"]


def _recast(pattern: str, role: str, roles: str) -> str:
    return re.sub(pattern, lambda run: role * len(run[0]), roles)
