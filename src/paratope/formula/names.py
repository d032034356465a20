"""Column names: how they are written in a formula, and how a typed name finds its column."""

import difflib
import keyword
import re
from collections.abc import Collection, Sequence

from paratope.errors import InputError
from paratope.formula.operators import OPERATORS
from paratope.wording import listed

_WITH_UNIT = re.compile(r"(\S.*?) ?(?:[(（](.+)[)）]|\[(.+)\])")
MAX_NAME_LENGTH = 500


def default_names(count: int) -> tuple[str, ...]:
    return tuple(f"x{column}" for column in range(count))


def quoted(name: str, functions: Collection[str] = ()) -> str:
    """A name as a formula holds it: in backticks, as in pandas, unless Python can take it bare."""
    is_taken = name in functions or (name in OPERATORS and OPERATORS[name].is_reserved)
    if name.isidentifier() and not keyword.iskeyword(name) and not is_taken:
        return name
    return "`" + name.replace("`", "``") + "`"


def split_unit(header: str) -> tuple[str, str | None]:
    """The name and the unit of a header such as `F (N)` or `v [m/s]`."""
    match = _WITH_UNIT.fullmatch(header) if len(header) <= MAX_NAME_LENGTH else None
    return (match[1], match[2] or match[3]) if match else (header, None)


def as_typed_name(name: str, names: Sequence[str]) -> str:
    """As a person would type it in a formula: without its unit, where that is plain."""
    short = split_unit(name)[0]
    return quoted(short if [split_unit(each)[0] for each in names].count(short) == 1 else name)


def find_column(wanted: str, names: Sequence[str]) -> int:
    """The column that a person means, whatever the case and spacing, with or without its unit."""
    readings = (
        lambda name: name,
        lambda name: "".join(name.split()),
        lambda name: "".join(split_unit(name)[0].split()),
    )
    for fold in (str, str.casefold):
        for read in readings:
            typed = wanted if read is readings[0] else "".join(wanted.split())
            found = [at for at, name in enumerate(names) if fold(read(name)) == fold(typed)]
            if len(found) == 1:
                return found[0]
            if found:
                raise InputError(f"{wanted!r} could be {listed([names[at] for at in found])}.")
    raise InputError(f"There is no column {wanted!r}. {suggestion(wanted, names)}")


def suggestion(wanted: str, names: Sequence[str]) -> str:
    return nearest_name(wanted, names) or f"The columns are {listed(names)}."


def nearest_name(wanted: str, names: Collection[str]) -> str:
    """A question that names the one that may have been meant, if there is any."""
    spellings = {form.casefold(): name for name in names for form in (split_unit(name)[0], name)}
    nearest = difflib.get_close_matches(wanted.strip().casefold(), spellings, n=1)
    return f"Did you mean {spellings[nearest[0]]!r}?" if nearest else ""
