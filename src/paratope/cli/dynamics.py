"""`paratope dynamics`. Its work is imported only once it runs, so that `--help` is quick."""

from dataclasses import dataclass

from paratope.cli.dynamics_options import DynamicsOptions


@dataclass
class DynamicsCommand(DynamicsOptions):
    """Find the differential equations behind a time series, or fit the constants of your own."""

    def __post_init__(self) -> None:
        from paratope.cli.dynamics_fitting import run

        run(self)
