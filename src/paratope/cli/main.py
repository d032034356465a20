"""The `paratope` command. Each subcommand has a module, which imports what is heavy when run."""

import gc
import sys
import warnings

import typer

from paratope.cli.app import workbench
from paratope.cli.compare import CompareCommand
from paratope.cli.compile import compile_all
from paratope.cli.dynamics import DynamicsCommand
from paratope.cli.export import export
from paratope.cli.fit import FitCommand
from paratope.cli.laws import laws
from paratope.cli.predict import predict
from paratope.cli.reproduce import reproduce
from paratope.cli.show import ShowCommand
from paratope.cli.terminal import guard_streams, note
from paratope.cli.topics import GroupedCommand
from paratope.cli.track import track
from paratope.cli.watch import watch
from paratope.errors import InputError

app = typer.Typer(
    help="Find the formula behind a table of measurements, and follow an optimum that moves.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # Plain help starts faster, and keeps [brackets] as text.
)
app.command("fit", cls=GroupedCommand)(FitCommand)
app.command("app")(workbench)
app.command("show", cls=GroupedCommand)(ShowCommand)
app.command("compare", cls=GroupedCommand)(CompareCommand)
app.command()(laws)
app.command("dynamics", cls=GroupedCommand)(DynamicsCommand)
app.command(cls=GroupedCommand)(predict)
app.command()(export)
app.command(context_settings={"allow_interspersed_args": False})(track)
app.command()(watch)
app.command("compile")(compile_all)
app.add_typer(reproduce, name="reproduce")


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(version("paratope"))
        raise typer.Exit


@app.callback()
def _options(
    version: bool = typer.Option(
        False, "--version", help="Show the version.", callback=_show_version, is_eager=True
    ),
) -> None:
    pass


def main() -> None:
    gc.set_threshold(100_000)  # Collecting again and again among the imports slows every start.
    guard_streams()
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: note(f"Warning: {message}")
            try:
                # On Windows, the formula a*x would become the name of a file that it matches.
                app(prog_name="paratope", windows_expand_args=False)
            finally:
                sys.stdout.flush()
    except BrokenPipeError:
        raise SystemExit(1) from None
    except InputError as error:
        note(f"Error: {error}")
        raise SystemExit(2) from None
