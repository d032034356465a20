"""The options of `paratope fit` as rows and a fit, for the command and the workbench alike."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from paratope.cli.fit_options import FitOptions
from paratope.cli.fit_rows import FitRows, read_rows
from paratope.cli.resuming import (
    run_of,
    with_saved_knowledge,
)
from paratope.cli.table_options import bounds_in, functions_in, names_in, numbers_in
from paratope.data.options import ReadOptions
from paratope.data.table import Table
from paratope.errors import InputError
from paratope.formula.names import quoted
from paratope.formula.parse import left_hand_side, operators_in
from paratope.model.findings import Run
from paratope.model.given_formula import fit_given
from paratope.model.model import Model
from paratope.model.searching import Search
from paratope.model.several import Outputs
from paratope.model.several_searches import Running, find_classes, find_outputs
from paratope.problem.knowledge import Knowledge
from paratope.problem.settings import Settings


class FitRequest:
    def __init__(self, options: FitOptions, earlier: Model | Outputs | None = None) -> None:
        self._options, self.settings = options, _settings(options, run_of(earlier))
        self.reading = _reading(options)
        self._knowledge = with_saved_knowledge(_knowledge(options), run_of(earlier))

    def formula(self, table: Table) -> str | None:
        """With its target as the table spells it."""
        formula = self._options.formula
        named = left_hand_side(formula or "", table.header.names)
        return f"{quoted(named)} ={formula.partition('=')[2]}" if formula and named else formula

    def rows(self, table: Table, note: Callable[[str], None]) -> FitRows:
        options, names = self._options, table.header.names
        target = options.target or left_hand_side(options.formula or options.template or "", names)
        targets, formula = names_in([target] if target else [], names), self.formula(table)
        return read_rows(table, self.reading, targets, formula, options, self.settings, note)

    def fit(self, rows: FitRows, table: Table) -> Model:
        """The constants of the typed formula."""
        if rows.further:
            raise InputError("--formula is fitted to one target, and there are several.")
        start = numbers_in(self._options.start, "--start", "k=0.1")
        return fit_given(
            self.formula(table) or "", rows.data, self.settings, self._knowledge, start
        )

    def search(self, rows: FitRows, running: Running) -> Model | Outputs:
        options, tables = self._options, rows.outputs
        given = options.guess or (), names_in(options.require, tables[0].names), self._knowledge
        search = Search(tables[0], self.settings, options.seed, *given)
        if rows.classes:
            return find_classes(search, rows.classes, running)
        return find_outputs(search, tables, running)


def _knowledge(options: FitOptions) -> Knowledge:
    limits = (
        options.output_range and bounds_in([f"y={options.output_range}"], "--output-range")["y"]
    )
    rises, falls = names_in(options.increasing), names_in(options.decreasing)
    return Knowledge.of(
        options.template,
        rises,
        falls,
        limits,
        bounds_in(options.domain, "--domain"),
        bounds_in(options.bound),
    )


def _settings(options: FitOptions, saved: Run | None) -> Settings:
    """A typed formula is fitted by least squares unless a loss is named, as other tools do."""
    given: dict[str, Any] = {
        "max_time": options.max_time,
        "effort": options.effort,
        "operators": options.operators and operators_in(options.operators),
        "max_size": options.max_size,
        "max_nesting": options.max_nesting,
        "loss": options.loss.lower() if options.loss else options.formula and "squared",
        "quantile": options.quantile,
        "tolerance": options.tolerance,
        "preset": options.preset and options.preset.lower(),
        "functions": functions_in(options.function) or None,
        "laws": options.law and tuple(law for text in options.law for law in _laws_in(text)),
    }
    usual = Settings()
    if saved:  # Only its budget was for that one run.
        usual = replace(saved.settings, effort=usual.effort, max_time=None)
        usual = (
            replace(usual, loss=Settings.loss, quantile=None, tolerance=None)
            if options.loss or options.tolerance
            else usual
        )
    return replace(usual, **{name: value for name, value in given.items() if value is not None})


def _laws_in(text: str) -> list[str]:
    return [text] if "=" in text else names_in([text])


def _reading(options: FitOptions) -> ReadOptions:
    left, sign, _ = (options.formula or options.template or "").partition("=")
    targets = [options.target, *names_in([options.target or ""]), left.strip(" `") if sign else ""]
    return options.reading([*targets, options.sigma, *names_in(options.inputs)])
