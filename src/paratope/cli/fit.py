"""`paratope fit`. Its work is imported only once it runs, so that `--help` is quick."""

from dataclasses import dataclass

from paratope.cli.fit_options import FitOptions


@dataclass
class FitCommand(FitOptions):
    """Find the formula behind a table, or fit the constants of your own."""

    def __post_init__(self) -> None:
        from paratope.cli.fitting import run

        run(self)
