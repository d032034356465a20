"""Choosing a table's columns and rows, and saying in a line what was left out and why."""

import math
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from heapq import nlargest
from itertools import compress, groupby, islice

import numpy as np

from paratope.data.categories import category_of, codes_of, is_written_category, written_levels
from paratope.data.codes import given_codes
from paratope.data.dates import since
from paratope.data.observations import Observations
from paratope.data.options import ReadOptions
from paratope.data.table import Table
from paratope.data.units import are_same, looks_like_unit
from paratope.data.values import numbers, plain_numbers, without_codes
from paratope.errors import InputError
from paratope.formula.names import find_column
from paratope.wording import counted, listed

_MOST_DOSES = 12  # levels such as `5 mg`; a column with more holds measurements


def select(
    table: Table,
    options: ReadOptions,
    target: str | None = None,
    inputs: Sequence[str] = (),
    sigma: str | None = None,
    categorical: Sequence[str] | None = None,
    input_sigma: Mapping[str, str] | None = None,
    input_correlation: Mapping[str, str] | None = None,
) -> tuple[Observations, str]:
    """The observations, and a summary of them.

    Unless it is None, the `categorical` columns are categories, and so is text that repeats.
    `input_sigma` and `input_correlation` give a column for some of the inputs.
    """
    written, names = table.columns, table.header.names
    table = without_codes(table, options)
    declared = [find_column(name, names) for name in categorical or ()]
    texts = []
    if categorical is not None:
        texts = [at for at, column in enumerate(written) if is_written_category(column)]
    bars = [] if sigma is None else [find_column(sigma, names)]
    input_bars, correlations = (
        {find_column(name, names): find_column(own, names) for name, own in (each or {}).items()}
        for each in (input_sigma, input_correlation)
    )
    bars += [*input_bars.values(), *correlations.values()]
    places, goal, left_out = choose_columns(table, target, inputs, bars, False, declared, texts)
    places += [at for at in dict.fromkeys(declared) if at not in (*places, goal)]
    if categorical is not None and written[goal].kind == "text":
        declared.append(goal)
    levels = {}
    for at in (at for at in (*places, goal) if at in declared + texts):
        # No one asks for a formula for the class NA: it is R's gap.
        missing = given_codes(options.missing, names, at) + (["NA"] if at == goal else [])
        levels[at] = written_levels(written[at], missing)
    origins: dict[str, str] = {}
    columns = {at: np.array([math.nan if v is None else 0.0 for v in levels[at]]) for at in levels}
    columns |= {at: numbers(table, at, options, origins) for at in places if at not in levels}
    columns |= {at: plain_numbers(table, at, options) for at in (goal, *bars) if at not in levels}
    gaps = {at: np.isnan(values) for at, values in columns.items()}
    complete, dropped = ~np.any([*gaps.values()], axis=0), describe_gaps(table, gaps)
    if not complete.any():
        raise InputError(f"No row has a number in every column: {dropped}. See --inputs.")
    categories = {}
    for at, own in levels.items():
        categories[names[at]] = category_of(names[at], [*compress(own, complete)])
        columns[at] = codes_of(categories[names[at]], own)
    data = Observations(
        inputs=np.column_stack([columns[at][complete] for at in places]),
        target=columns[goal][complete],
        names=tuple(names[at] for at in places),
        target_name=names[goal],
        units={names[at]: unit for at in (*places, goal) if (unit := table.header.units[at])},
        origins=origins,
        places=tuple(places),
        categories=categories,
        row_numbers=table.lines[complete],
        is_from_file=True,
        excluded=table.excluded,
    )
    target_bars = None
    if sigma is not None:
        check_unit(table, bars[0], table.header.units[goal], "the target")
        data = data.with_error_bars(target_bars := columns[bars[0]][complete])
    for at, place in input_bars.items():
        check_unit(table, place, table.header.units[at], repr(names[at]))
    by_input = (
        {names[at]: columns[own][complete] for at, own in each.items()}
        for each in (input_bars, correlations)
    )
    data = data.with_input_errors(target_bars, *by_input)

    summary = f"{counted(int(complete.sum()), 'row')}; {names[goal]!r} from {listed(data.names)}"
    summary += "".join(f"; {name!r} in {since(origin)}" for name, origin in origins.items())
    for name, category in categories.items():
        summary += f"; {name!r} has {counted(len(category.levels), 'level')}"
        if "NA" in category.levels:
            summary += ", of which one is 'NA' (see --missing)"
    if percents := [names[at] for at in columns if at not in levels and written[at].percent_rows]:
        summary += f"; 50% is 0.5 in {listed(percents)}"
    if len(table.header.unnamed) == len(names):
        summary += "; there is no header"
    omitted = [*left_out, *filter(None, [dropped]), *table.remarks]
    summary += f". Left out: {'; '.join(omitted)}." if omitted else "."
    return data, summary


@contextmanager
def explaining_names(table: Table) -> Iterator[None]:
    """Adds to an error that names a column such as `x0` why the columns are called so."""
    try:
        yield
    except InputError as error:
        if table.header.why_unnamed and re.search(r"'x\d+'", str(error)):
            raise InputError(f"{error} There is no header: {table.header.why_unnamed}.") from error
        raise


def choose_columns(
    table: Table,
    target: str | None,
    inputs: Sequence[str],
    bars: Sequence[int] = (),
    may_fill: bool = False,
    declared: Collection[int] = (),
    texts: Collection[int] = (),
) -> tuple[list[int], int, list[str]]:
    """The places of the inputs and of the target, and remarks on the columns left out.

    By default, the target is the last column of numbers, and the inputs are the others.
    `may_fill` says that more rows will come, so that a column is worth keeping for all its gaps.
    The `declared` columns and the `texts` are categories.
    """
    names = table.header.names
    places = list(dict.fromkeys(find_column(name, names) for name in inputs))
    if target is None or not places:
        _refuse_wrapped_numbers(table, declared, texts)
    beside = _other_tables(table, places if target is None else [find_column(target, names)])
    taken = [*bars, *places]
    goal = (
        _last_numbers(table, [*taken, *beside, *declared])
        if target is None
        else find_column(target, names)
    )
    if goal in taken:
        raise InputError(f"{names[goal]!r} cannot be the target and an input or error bar too.")
    if places:
        return places, goal, []
    others = [at for at in range(len(names)) if at not in (goal, *bars)]
    reasons = {at: reason for at in others if (reason := _why_left_out(table, at, may_fill))}
    reasons = {at: reason for at, reason in reasons.items() if at not in (*declared, *texts)}
    reasons = dict.fromkeys(set(beside) - set(bars), "beside the table") | reasons
    times = [at for at in others if table.columns[at].is_time]
    if len(reasons) == len(others) and len(times) == 1:  # There is nothing else to go by.
        del reasons[times[0]]
    left_out = _columns_left_out(table, reasons)
    if len(reasons) == len(others):
        said = [f"There is no column of numbers beside {names[goal]!r}."]
        said += [f"Left out: {part}." for part in [*left_out[:3], *table.remarks]]
        if len(names) == 1:
            said.append("If that is no header, give --header 0.")
        raise InputError(" ".join(said))
    return [at for at in others if at not in reasons], goal, left_out


def _other_tables(table: Table, named: Sequence[int]) -> list[int]:
    """The columns of tables and notes that an empty column parts from the `named` columns."""
    header, columns = table.header, table.columns

    def is_empty(at: int) -> bool:
        return at in header.unnamed and columns[at].kind == "empty"

    groups = [[*run] for empty, run in groupby(range(len(columns)), is_empty) if not empty]
    filled = [column.filled for column in columns]
    notes = [group for group in groups if 2 * max(filled[at] for at in group) < max(filled)]
    tables = [group for group in groups if sum(filled[at] > 0 for at in group) > 1]
    rivals = [group for group in tables if group not in notes]
    if not named and len(rivals) > 1:
        sides = " and ".join(listed([header.names[at] for at in group]) for group in rivals[:2])
        raise InputError(f"Tables stand side by side: {sides}. Choose one with --target.")
    apart = notes + tables if any(set(named) & set(group) for group in tables) else notes
    return [at for group in apart if set(named).isdisjoint(group) for at in group]


def _refuse_wrapped_numbers(
    table: Table, declared: Collection[int], categories: Collection[int]
) -> None:
    """A column of `4.5 mm` or `(1 2 3)` is measured, and no fit should quietly do without it."""
    for at, (name, column) in enumerate(zip(table.header.names, table.columns, strict=True)):
        is_levels = at in categories and len({*column.texts.values()}) <= _MOST_DOSES
        if column.kind != "text" or at in declared or is_levels:
            continue
        texts = [*islice(column.texts.values(), 20)]
        units = (re.fullmatch(r"-?\d[\d.,]* (\D\S*)", text) for text in texts)
        if all(match and looks_like_unit(match[1]) for match in units):
            cause, advice = "units", "Move the unit to its header"
        elif all(re.fullmatch(r"[(\[][-+.,;\deE ()\[\]]+[)\]]", text) for text in texts):
            cause, advice = "numbers in brackets", "Give each number a column"
        else:
            continue
        raise InputError(
            f"{name!r} has {cause} in its cells, as in {texts[0]!r:.40}. {advice}, or name other "
            "columns with --target and --inputs."
        )


def check_unit(table: Table, place: int, expected: str | None, owner: str) -> None:
    found = table.header.units[place]
    if found and expected and not are_same(found, expected):
        name = table.header.names[place]
        raise InputError(f"{name!r} is in {found}, but {owner} is in {expected}. Convert it.")


def describe_gaps(table: Table, gaps: Mapping[int, np.ndarray]) -> str:
    """How many rows lack a number, and the commonest causes. `gaps` marks them by column."""
    lines: dict[str, list[int]] = {}  # by their cause
    is_gap = np.zeros(len(table.lines), bool)
    for place, is_lacking in gaps.items():
        for row in np.flatnonzero(is_lacking & ~is_gap).tolist():
            line, text = int(table.lines[row]), table.columns[place].texts.get(row)
            held = "nothing" if text is None else f"{text!r:.30}"
            cause = f"{held} in {table.header.names[place]!r}"
            if text in table.columns[place].codes:
                cause = f"the missing-value code {cause} (see --missing)"
            lines.setdefault(table.unread.get(line, cause), []).append(line)
        is_gap |= is_lacking
    parts = [
        f"{len(own):,} with {cause}, {'from line' if own[1:] else 'line'} {own[0]}"
        for cause, own in nlargest(4, lines.items(), key=lambda pair: len(pair[1]))
    ]
    others = "; and others" if len(lines) > 4 else ""
    return f"{counted(int(is_gap.sum()), 'row')} ({'; '.join(parts)}{others})" if lines else ""


def _last_numbers(table: Table, taken: list[int]) -> int:
    for place, column in reversed([*enumerate(table.columns)]):
        is_note = column.filled <= min(3, len(table.lines) // 4)
        if column.kind == "numbers" and place not in taken and not is_note:
            return place
    raise InputError("There is no column of numbers to be the target.")


def _why_left_out(table: Table, place: int, may_fill: bool) -> str | None:
    column = table.columns[place]
    if column.kind == "empty" and may_fill and place not in table.header.unnamed:
        return None
    if column.kind != "numbers":
        return f"{column.kind}, unless named in --inputs" if column.is_time else column.kind
    if np.isnan(column.values).mean() > 0.5 and not may_fill:
        return f"mostly {min(column.codes)}, see --missing" if column.codes else "mostly empty"
    is_index = place == 0 and table.header.unnamed[:1] == (0,) and 1 not in table.header.unnamed
    if is_index and len(table.columns) > 2 and _numbers_rows(column.values):
        return "row numbers"
    return None


def _numbers_rows(values: np.ndarray) -> bool:
    """Whether they count from near 0 or are shuffled, unlike years, seconds or wavelengths."""
    if np.any(values % 1) or not 0 <= values.min() <= values.max() < 1e8:
        return False
    steps = np.diff(values)
    is_ordered = (steps >= 0).all() or (steps <= 0).all()
    return not is_ordered or (values.min() <= len(values) and 1 in np.abs(steps))


def _columns_left_out(table: Table, reasons: dict[int, str]) -> list[str]:
    groups: dict[str, list[str]] = {}
    for place, reason in sorted(reasons.items()):
        if reason != "empty" or place not in table.header.unnamed:
            groups.setdefault(reason, []).append(table.header.names[place])
    return [f"{listed(names)} ({reason})" for reason, names in groups.items()]
