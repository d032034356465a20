"""The file of the workbench: a table's file as it came, what the user chose, and each fit."""

from typing import Any, Literal

from pydantic import Field

from paratope.saving.fields import Array, Count, Schema
from paratope.saving.format import Format

Role = Literal["target", "input", "group", "error bar", "time", "not used"]


class ReadingChoices(Schema):
    """Each as it was typed. What is empty is left to the reader."""

    decimal: Literal["", "point", "comma"] = ""
    dates: Literal["", "day", "month", "year"] = ""  # which comes first
    header: str = ""
    rows: str = ""
    missing: str = ""
    sheet: str = ""
    encoding: str = ""


class ConstantChoices(Schema):
    fixed: str = ""
    low: str = ""
    high: str = ""
    start: str = ""
    is_shared: bool = False  # between the groups


class Choices(Schema):
    reading: ReadingChoices = Field(default_factory=ReadingChoices)
    roles: dict[str, Role] = Field(default_factory=dict)  # With none, the reader's defaults hold.
    excluded: tuple[Count, ...] = ()
    formula: str = ""  # or an equation on each line
    constants: dict[str, ConstantChoices] = Field(default_factory=dict)
    loss: str = ""
    effort: float = Field(default=1.0, gt=0, le=1e6)


class Asked(Schema):
    """The questions of one fit, as they were typed."""

    point: dict[str, str] = Field(default_factory=dict)  # to predict at, or to simulate from
    until: str = ""
    readings: str = ""  # a line for each unknown
    solve_for: str = ""
    quantities: str = ""  # one on each line
    at: dict[str, str] = Field(default_factory=dict)


class SavedTrace(Schema):
    """The measurements of a system beside its solution, which a system's own file lacks."""

    runs: tuple[str, ...]
    times: Array
    values: Array
    sigmas: Array
    inputs: Array
    edges: Array
    held: tuple[bool, ...]
    path: Array
    is_cut_short: bool


class SavedResult(Schema):
    choices: Choices  # With no formula, it was a search.
    document: dict[str, Any]  # a model's or a system's whole file, with a version of its own
    trace: SavedTrace | None
    warnings: tuple[str, ...]
    selected: str | None
    asked: Asked


class SavedWorkbench(Schema):
    name: str
    data: str  # the file's bytes, in base64
    choices: Choices
    results: list[SavedResult]
    current: Count | None


WORK_FILE = Format("workbench", SavedWorkbench)
