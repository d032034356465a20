"""A file that the user gave, and what the page shows of it."""

from dataclasses import dataclass, field, replace
from itertools import product

import numpy as np

from paratope.app.options import dynamics_options, fit_options, is_series, table_options, with_role
from paratope.cli.dynamics_fitting import request_of, settings_of, with_flags
from paratope.cli.dynamics_view import what_was_read
from paratope.cli.fit_request import FitRequest
from paratope.data.files import BINARY, blaming, table_in
from paratope.data.observations import Observations
from paratope.data.options import ReadOptions
from paratope.data.table import Table
from paratope.dynamics.columns import FileColumns
from paratope.dynamics.problem import DynamicsProblem, problem_of
from paratope.errors import InputError
from paratope.report.chart import Chart
from paratope.report.table_charts import table_charts
from paratope.saving.workbench import Choices, Role

_PEEK_BYTES, _PEEK_LINES = 20_000, 40


@dataclass
class SourceFile:
    name: str
    data: bytes
    _read: tuple[ReadOptions, Table] | None = None

    def reading(self, choices: Choices) -> ReadOptions:
        return table_options(self.name, choices).reading([])

    def whole_table(self, choices: Choices) -> Table:
        reading = replace(self.reading(choices), excluded=())
        if self._read is None or self._read[0] != reading:
            with blaming(self.name):
                self._read = reading, table_in(self.data, reading)
        return self._read[1]

    def table(self, choices: Choices) -> Table:
        return self.whole_table(choices).without(choices.excluded)

    def first_lines(self) -> list[str]:
        """To judge a text by that cannot be read as it is."""
        start = self.data[:_PEEK_BYTES]
        is_text = not start.startswith(BINARY) and b"\0" not in start
        return start.decode(errors="replace").splitlines()[:_PEEK_LINES] if is_text else []

    def columns(self, choices: Choices) -> FileColumns:
        return FileColumns(self.table(choices), self.reading(choices))

    def series_problem(self, choices: Choices) -> DynamicsProblem:
        options, columns = dynamics_options(self.name, choices), self.columns(choices)
        with with_flags():
            return problem_of(columns, request_of(options, columns.names), settings_of(options))

    def charts(self, choices: Choices) -> list[Chart]:
        across, up = with_role(choices, "input"), with_role(choices, "target")
        if is_series(choices):
            across, up = with_role(choices, "time"), [*up, *across]
        group, sigma = (next(iter(with_role(choices, r)), None) for r in ("group", "error bar"))
        table, pairs = self.whole_table(choices), [*product(across, up)]
        return table_charts(table, self.reading(choices), pairs, group, sigma)


@dataclass
class Overview:
    table: Table | None = None  # whole; None if the file cannot be read
    roles: dict[str, Role] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)  # what was read, and what was left out
    error: str = ""
    charts: list[Chart] = field(default_factory=list)
    used_lines: np.ndarray | None = None


def overview_of(source: SourceFile, choices: Choices) -> Overview:
    """As much as can be shown, and the error that ended it."""
    view, choices = Overview(), choices.model_copy(update={"formula": ""})
    try:
        view.table = source.whole_table(choices)
        if (*choices.roles,) != (*view.table.header.names,):
            choices = choices.model_copy(update={"roles": {}})
        view.roles = choices.roles or dict.fromkeys(view.table.header.names, "not used")
        table = source.table(choices)
        if is_series(choices):
            view.charts = source.charts(choices)
            view.notes.append(what_was_read(source.series_problem(choices), table))
        else:
            data = FitRequest(fit_options(source.name, choices)).rows(table, view.notes.append).data
            view.roles, view.used_lines = choices.roles or _roles_in(data, table), data.row_numbers
            view.charts = source.charts(choices.model_copy(update={"roles": view.roles}))
    except InputError as error:
        view.error = str(error)
    return view


def _roles_in(data: Observations, table: Table) -> dict[str, Role]:
    roles: dict[str, Role] = dict.fromkeys(table.header.names, "not used")
    for name in data.names:
        roles[name] = "group" if name in data.categories else "input"
    roles[data.target_name] = "target"
    return roles
