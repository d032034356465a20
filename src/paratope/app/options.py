"""The page's controls as the commands' options, and the commands' flags as the page's controls."""

import math
import re
from typing import Any

from paratope.cli.dynamics_options import DynamicsOptions
from paratope.cli.fit_options import FitOptions
from paratope.cli.table_options import Decimal, TableOptions
from paratope.errors import InputError
from paratope.saving.workbench import Choices, Role

READING_LABELS = {
    "decimal": "Decimal mark",
    "dates": "Dates",
    "header": "Line of the names",
    "rows": "Lines of the data",
    "missing": "Codes for no value",
    "sheet": "Sheet",
    "encoding": "Encoding",
}
_CONTROLS = {
    r"--decimal point or --decimal comma": "“Decimal mark”",
    r"--day-first or --month-first, or with --year-first": "“Dates”",
    r"add --categorical .*": "make its role “group”.",
    r"add --loss auto": "set “Noise” to “Learn it from the rows”",
    r"add --workbook FILE.xlsx": "take the “Excel workbook”",
    r"with solve_for or --solve-for": "under “Find”",
    r"Give its value, as in at=.*": "Give its value under “Other inputs”.",
    r"--target and --inputs|--(target|inputs|runs|time|states)|`(states|inputs)`": "the roles",
    r"--exclude": "“Lines to leave out”",
} | {f"--{name}": f"“{label}”" for name, label in READING_LABELS.items()}


def in_controls(message: str) -> str:
    """A message of the library, with the page's controls in place of flags."""
    for flag, control in _CONTROLS.items():
        message = re.sub(rf"(?<![-'])(?:{flag})", control, message)
    return message


def with_role(choices: Choices, *roles: Role) -> list[str]:
    return [name for name, role in choices.roles.items() if role in roles]


def is_series(choices: Choices) -> bool:
    return "time" in choices.roles.values()


def reassigned(roles: dict[str, Role], name: str, role: Role) -> dict[str, Role]:
    """With what follows for the other columns. A series has any number of targets, a table one."""
    before, roles = roles[name], dict(roles)
    was_series = "time" in roles.values()
    if role in ("time", "error bar") or (role == "target" and not was_series):
        successor: Role = "input" if role == "target" else "not used"
        roles = {n: successor if own == role else own for n, own in roles.items()}
    roles[name] = role
    if role == "time" and not was_series:
        roles = {n: "target" if own == "input" else own for n, own in roles.items()}
    elif before == "time" and role != "time":
        targets = [n for n, own in roles.items() if own == "target" and n != name]
        roles |= dict.fromkeys(targets if role == "target" else targets[:-1], "input")
    return roles


def number_in(text: str, what: str) -> float:
    try:
        value = float(text.replace("−", "-"))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise InputError(f"{what} must be a number such as 2.5 or 1e-3; not {text!r:.40}.")
    return value


def table_options(file: str, choices: Choices) -> TableOptions:
    reading = choices.reading
    if not re.fullmatch(r"[0-9]{0,9}", reading.header):
        raise InputError("--header takes the number of a line, or 0 if there are no names.")
    return TableOptions(
        file,
        sheet=reading.sheet or None,
        encoding=reading.encoding or None,
        header=int(reading.header) if reading.header else None,
        rows=reading.rows or None,
        decimal=Decimal(reading.decimal) if reading.decimal else None,
        day_first={"day": True, "month": False}.get(reading.dates),
        year_first=reading.dates == "year",
        missing=[reading.missing] if reading.missing else None,
        exclude=[",".join(map(str, choices.excluded))] if choices.excluded else None,
    )


def fit_options(file: str, choices: Choices) -> FitOptions:
    """A typed formula names its own inputs and groups."""
    targets, inputs = with_role(choices, "target"), with_role(choices, "input", "group")
    if choices.roles and not (targets and (inputs or choices.formula)):
        raise InputError("Make one column the target, and at least one an input.")
    options = FitOptions(
        **vars(table_options(file, choices)),
        **_of_constants(choices),
        target=next(iter(targets), None),
        sigma=next(iter(with_role(choices, "error bar")), None),
        loss=choices.loss or None,
        formula=choices.formula or None,
    )
    if not choices.formula:
        options.inputs, options.categorical = inputs or None, with_role(choices, "group") or None
        options.effort = None if choices.effort == 1 else choices.effort
    return options


def dynamics_options(file: str, choices: Choices) -> DynamicsOptions:
    states, groups = with_role(choices, "target"), with_role(choices, "group")
    if not states or len(groups) > 1:
        raise InputError("A time series needs at least one target, and takes one group: its runs.")
    equations = [line.strip() for line in choices.formula.splitlines() if line.strip()]
    return DynamicsOptions(
        **vars(table_options(file, choices)),
        **_of_constants(choices),
        time=with_role(choices, "time")[0],
        states=None if equations else states,
        inputs=with_role(choices, "input") or None,
        runs=next(iter(groups), None),
        sigma=with_role(choices, "error bar") or None,
        equation=equations or None,
        loss=choices.loss or "auto",
        effort=choices.effort,
    )


def _of_constants(choices: Choices) -> dict[str, Any]:
    starts, bounds = [], []
    for name, own in choices.constants.items() if choices.formula else ():
        low, high, start = (
            text and repr(number_in(text, f"A bound or a start of {name!r}"))
            for text in (own.low, own.high, own.start)
        )
        starts += [f"{name}={start}"] if start else []
        bounds += [f"{name}={low}:{high}"] if low or high else []
    return {"start": starts or None, "bound": bounds or None}
