"""`paratope reproduce`: the papers' experiments, printed beside the published figures."""

from pathlib import Path
from typing import Annotated

from typer import Option, Typer

from paratope.cli.terminal import note

reproduce = Typer(
    help="Run the experiments of the two papers, and print them beside the published figures.",
    no_args_is_help=True,
    rich_markup_mode=None,
)
Plot = Annotated[Path, Option(help="Where to draw the picture.")]
Seed = Annotated[int, Option(min=0, help="The seed of the first run.")]


@reproduce.command("rs-igp")
def rs_igp(
    runs: Annotated[int, Option(min=1, help="For each cell. The paper has 10.")] = 20,
    seed: Seed = 0,
    plot: Plot = Path("rs-igp.png"),
) -> None:
    """Tables II, III and IV of Zhang, Luo and Wang."""
    from paratope.cli.reproduce_rs_igp import picture, print_tables
    from paratope.report.pictures import check_picture_path, save_picture

    check_picture_path(plot)
    save_picture(picture(print_tables(runs, seed)), plot)
    note(f"Drew {plot}.")


@reproduce.command("lopt-ainet")
def lopt_ainet(
    full: Annotated[
        bool, Option("--full", help="The paper's 1,000 changes and 10 runs. Takes hours.")
    ] = False,
    changes: Annotated[int | None, Option(min=2, help="In each run. Default: 100.")] = None,
    runs: Annotated[int | None, Option(min=1, help="For each cell. Default: 1.")] = None,
    frequency: Annotated[
        int | None,
        Option(
            min=1,
            help="Iterations between changes; the paper has 1. "
            "Default: a change every 1,000 evaluations.",
        ),
    ] = None,
    preset: Annotated[
        list[str] | None, Option(help="Run only this preset of the tracker. Repeatable.")
    ] = None,
    jobs: Annotated[int, Option(min=1, help="Processes to run at once.")] = 1,
    seed: Seed = 0,
    plot: Plot = Path("lopt-ainet.png"),
) -> None:
    """Tables 2 to 5 and Figure 4 of Rezvanian and Meybodi."""
    from paratope.cli.reproduce_lopt_ainet import figure_4, print_tables
    from paratope.papers.lopt_ainet import Experiment
    from paratope.report.pictures import check_picture_path, save_picture

    check_picture_path(plot)
    changes, runs = changes or (1000 if full else 100), runs or (10 if full else 1)
    results = print_tables(preset, Experiment(changes, runs, seed, frequency), jobs)
    save_picture(figure_4(results), plot)
    note(f"Drew Figure 4 in {plot}.")
