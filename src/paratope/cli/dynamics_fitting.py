"""What `paratope dynamics` does: check, read, fit, save and print."""

import json
import re
import shlex
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from paratope.cli.dynamics_options import DynamicsOptions
from paratope.cli.dynamics_view import live_progress, what_was_read
from paratope.cli.signals import Interrupts
from paratope.cli.summary_view import print_summary
from paratope.cli.table_options import bounds_in, functions_in, names_in, numbers_in, pairs_in
from paratope.cli.terminal import note
from paratope.data.files import read_table
from paratope.dynamics.columns import FileColumns
from paratope.dynamics.discovery import Discovery
from paratope.dynamics.problem import Request
from paratope.dynamics.system import System
from paratope.errors import InputError
from paratope.problem.arguments import as_operators
from paratope.problem.settings import Settings
from paratope.report.dynamics_summary import summarise
from paratope.saving.dynamics import SYSTEM_FILE
from paratope.saving.outputs import REPORT, check_outputs


def run(options: DynamicsOptions) -> None:
    settings = settings_of(options)
    # The last checkpoint is the system, so one file may serve as both.
    systems = [
        (path, SYSTEM_FILE.kind) for path in dict.fromkeys([options.save, options.checkpoint])
    ]
    check_outputs([*systems, (options.report, REPORT)], [options.file])
    named = [options.time, options.runs, *names_in(options.states), *names_in(options.inputs)]
    reading = options.reading(named)
    table = read_table(options.file, reading)
    columns, interrupts = FileColumns(table, reading), Interrupts()
    with interrupts.heeded(), with_flags():
        with live_progress() as report:
            request = request_of(options, columns.names)
            discovery = Discovery(
                columns, request, settings, options.seed, report, options.checkpoint
            )
            note(what_was_read(discovery.problem, table))
            system = discovery.run()
        with suppress(KeyboardInterrupt), interrupts.held():
            _deliver(options, system)


def settings_of(options: DynamicsOptions) -> Settings:
    operators, functions = as_operators(options.operators), functions_in(options.function)
    return Settings(
        options.max_time,
        options.effort,
        operators,
        loss=options.loss,
        functions=functions,
        quantile=options.quantile,
    )


@contextmanager
def with_flags() -> Iterator[None]:
    """A message names an argument as `runs`, which here is --runs."""
    try:
        yield
    except InputError as error:
        message = re.sub(r"(?<=\s)`(time|runs|states|inputs|start)`", r"--\1", str(error))
        message = re.sub(r'initial=(\{(?:[^"}]|"(?:[^"\\]|\\.)*")*?\})', _initial_flag, message)
        raise InputError(message) from error


def _initial_flag(match: re.Match[str]) -> str:
    pairs = ",".join(f"{name}={value}" for name, value in json.loads(match[1]).items())
    return f"--initial {shlex.quote(pairs)}"


def _number_or_text(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text


def _initial(given: list[str] | None) -> dict[str, float | str]:
    """The time may be text, such as a date."""
    pairs = pairs_in(given, "--initial", "t=0,B=0")
    return {name: _number_or_text(text) for name, text in pairs.items()}


def _sigma(given: list[str] | None) -> Any:
    """For all states, or by state."""
    if given and len(given) == 1 and "=" not in given[0]:
        return _number_or_text(given[0])
    pairs = pairs_in(given, "--sigma", "A=A_error,B=0.1")
    return {state: _number_or_text(text) for state, text in pairs.items()}


def request_of(options: DynamicsOptions, names: list[str]) -> Request:
    return Request(
        options.time,
        names_in(options.states, names),
        names_in(options.inputs, names),
        options.runs,
        _order(options.order),
        options.equation or None,
        options.per_run,
        numbers_in(options.start, "--start", "k=0.1"),
        bounds_in(options.bound),
        _initial(options.initial),
        pairs_in(options.unit, "--unit", "x=m") or None,
        options.units or bool(options.unit),
        _sigma(options.sigma),
    ).with_template(options.template or None)


def _order(given: list[str] | None) -> int | dict[str, int] | None:
    if (texts := names_in(given)) in ([], ["1"], ["2"]):
        return int(texts[0]) if texts else None
    if not all(re.fullmatch(r".+=\s*[12]", text) for text in texts):
        raise InputError("--order must be 1 or 2, or give those by state, as in x=2.")
    return {name: int(order) for name, order in pairs_in(given, "--order", "x=2").items()}


def _deliver(options: DynamicsOptions, system: System) -> None:
    """Each output is tried, whatever becomes of the others."""
    with ExitStack() as later:
        if options.report:
            from paratope.report.dynamics_page import write_report

            later.callback(write_report, options.report, system)
        later.callback(lambda: print_summary(summarise(system), options.json))
        if options.save:
            system.save(options.save)
