"""Choosing a table's columns and rows, and saying in a line what was left out and why."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from paratope.data.dates import days_since, origin_of, read_dates
from paratope.data.observations import Observations
from paratope.data.table import Table
from paratope.data.units import are_same
from paratope.errors import InputError
from paratope.formula.names import find_column
from paratope.wording import counted, listed


def select(
    table: Table,
    target: str | None = None,
    inputs: Sequence[str] = (),
    sigma: str | None = None,
    day_first: bool | None = None,
) -> tuple[Observations, str]:
    """The observations, and a summary of them."""
    names = table.header.names
    bars = [] if sigma is None else [find_column(sigma, names)]
    places, goal, left_out = choose_columns(table, target, inputs, bars)
    origins: dict[str, str] = {}
    columns = {at: numbers(table, at, origins, day_first) for at in places}
    columns |= {at: plain_numbers(table, at) for at in (goal, *bars)}
    complete = ~np.any([np.isnan(values) for values in columns.values()], axis=0)
    dropped = describe_gaps(table, columns)
    if not complete.any():
        raise InputError(f"No row has a number in every column: {dropped}. See --inputs.")
    data = Observations(
        inputs=np.column_stack([columns[at][complete] for at in places]),
        target=columns[goal][complete],
        names=tuple(names[at] for at in places),
        target_name=names[goal],
        units={names[at]: unit for at in (*places, goal) if (unit := table.header.units[at])},
        origins=origins,
        places=tuple(places),
    )
    if bars:
        check_unit(table, bars[0], table.header.units[goal], "the target")
        data = data.with_error_bars(columns[bars[0]][complete])

    summary = f"{counted(int(complete.sum()), 'row')}; {names[goal]!r} from {listed(data.names)}"
    summary += "".join(f"; {name!r} in days since {day}" for name, day in origins.items())
    if len(table.header.unnamed) == len(names):
        summary += "; there is no header"
    omitted = [*left_out, *filter(None, [dropped]), *table.remarks]
    summary += f". Left out: {'; '.join(omitted)}." if omitted else "."
    return data, summary


def choose_columns(
    table: Table,
    target: str | None,
    inputs: Sequence[str],
    bars: Sequence[int] = (),
    may_fill: bool = False,
) -> tuple[list[int], int, list[str]]:
    """The places of the inputs and of the target, and remarks on the columns left out.

    By default, the target is the last column of numbers, and the inputs are the others.
    `may_fill` says that more rows will come, so that a column is worth keeping for all its gaps.
    """
    names = table.header.names
    places = list(dict.fromkeys(find_column(name, names) for name in inputs))
    taken = [*bars, *places]
    goal = _last_numbers(table, taken) if target is None else find_column(target, names)
    if goal in taken:
        raise InputError(f"{names[goal]!r} cannot be the target and an input or error bar too.")
    if places:
        return places, goal, []
    others = [at for at in range(len(names)) if at not in (goal, *bars)]
    reasons = {at: reason for at in others if (reason := _why_left_out(table, at, may_fill))}
    left_out = _columns_left_out(table, reasons)
    if len(reasons) == len(others):
        raise InputError(
            f"There is no column of numbers beside {names[goal]!r}."
            + "".join(f" Left out: {part}." for part in left_out[:3])
        )
    return [at for at in others if at not in reasons], goal, left_out


def numbers(
    table: Table, place: int, origins: dict[str, str], day_first: bool | None
) -> np.ndarray:
    """A column's numbers. Dates count from the column's entry in `origins`, made if need be."""
    column = table.columns[place]
    if column.kind != "dates":
        return plain_numbers(table, place)
    moments = read_dates([column.texts.get(row, "") for row in range(len(table.lines))], day_first)
    return days_since(origins.setdefault(table.header.names[place], origin_of(moments)), moments)


def plain_numbers(table: Table, place: int) -> np.ndarray:
    column, name = table.columns[place], table.header.names[place]
    if column.kind == "empty":
        raise InputError(f"The column {name!r} holds no numbers.")
    if column.kind != "numbers":
        example = next(iter(column.texts.values()))
        raise InputError(f"The column {name!r} holds {column.kind}, such as {example!r:.40}.")
    return column.values


def check_unit(table: Table, place: int, expected: str | None, owner: str) -> None:
    found = table.header.units[place]
    if found and expected and not are_same(found, expected):
        name = table.header.names[place]
        raise InputError(f"{name!r} is in {found}, but {owner} is in {expected}. Convert it.")


def describe_gaps(table: Table, columns: Mapping[int, np.ndarray]) -> str:
    """How many rows lack a number in one of these columns, and the commonest causes."""
    causes: Counter[str] = Counter()
    first_line: dict[str, int] = {}
    seen: set[int] = set()
    for place, values in columns.items():
        for row in np.flatnonzero(np.isnan(values)).tolist():
            if row not in seen:
                seen.add(row)
                line, text = int(table.lines[row]), table.columns[place].texts.get(row)
                held = "nothing" if text is None else f"{text!r:.30}"
                cause = f"{held} in {table.header.names[place]!r}"
                cause = "the wrong number of cells" if line in table.ragged else cause
                causes[cause] += 1
                first_line.setdefault(cause, line)
    parts = [
        f"{count:,} with {cause}, {'from ' * (count > 1)}line {first_line[cause]}"
        for cause, count in causes.most_common(4)
    ]
    parts += ["and others"] * (len(causes) > 4)
    return f"{counted(len(seen), 'row')} ({'; '.join(parts)})" if seen else ""


def _last_numbers(table: Table, taken: list[int]) -> int:
    for place in reversed(range(len(table.columns))):
        if table.columns[place].kind == "numbers" and place not in taken:
            return place
    raise InputError("There is no column of numbers to be the target.")


def _why_left_out(table: Table, place: int, may_fill: bool) -> str | None:
    column = table.columns[place]
    if column.kind == "empty" and may_fill and place not in table.header.unnamed:
        return None
    if column.kind != "numbers":
        return "dates, unless named in --inputs" if column.kind == "dates" else column.kind
    if np.isnan(column.values).mean() > 0.5 and not may_fill:
        return "mostly empty"
    is_index = place == 0 and table.header.unnamed[:1] == (0,) and 1 not in table.header.unnamed
    if is_index and len(table.columns) > 2 and not np.any(column.values % 1):
        return "row numbers"
    return None


def _columns_left_out(table: Table, reasons: dict[int, str]) -> list[str]:
    groups: dict[str, list[str]] = {}
    for place, reason in reasons.items():
        if reason != "empty" or place not in table.header.unnamed:
            groups.setdefault(reason, []).append(table.header.names[place])
    return [f"{listed(names)} ({reason})" for reason, names in groups.items()]
