"""`paratope track`: keep any program tuned."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from paratope.cli.signals import on_ending
from paratope.cli.terminal import note, say
from paratope.errors import InputError

if TYPE_CHECKING:
    from paratope.tuning.plan import Plan
    from paratope.tuning.run import TuningRun


def track(
    command: Annotated[
        list[str] | None,
        Argument(metavar="COMMAND", help="The program, with {NAME} for each variable."),
    ] = None,
    var: Annotated[
        list[str] | None,
        Option(
            metavar="NAME=LOW:HIGH",
            help="A variable; add :int or :log if need be, or give texts: NAME=A,B. Repeatable.",
        ),
    ] = None,
    config: Annotated[Path | None, Option(help="A TOML file of settings; flags win.")] = None,
    maximize: Annotated[
        bool | None, Option("--maximize/--minimize", help="Seek the highest or lowest (default).")
    ] = None,
    start: Annotated[
        list[str] | None, Option(metavar="NAME=VALUE", help="Where to begin. Repeatable.")
    ] = None,
    max_step: Annotated[
        list[str] | None,
        Option(metavar="[NAME=]STEP", help="The largest move between trials. Repeatable."),
    ] = None,
    constraint: Annotated[
        list[str] | None,
        Option(
            "--constraint",
            "--constraints",
            metavar="LIMIT",
            help="As 'G<=0.08' for a quantity that the program prints, or 'a+b<=1'. Repeatable.",
        ),
    ] = None,
    context: Annotated[
        list[str] | None,
        Option(metavar="NAME=LOW:HIGH", help="What is measured and cannot be set. Repeatable."),
    ] = None,
    context_command: Annotated[
        str | None, Option(metavar="'PROGRAM ARGS'", help="Prints the context before each trial.")
    ] = None,
    pattern: Annotated[
        str | None,
        Option(metavar="REGEX", help="Finds the number, in its group. Default: the last line."),
    ] = None,
    timeout: Annotated[float | None, Option(help="Seconds after which a trial fails.")] = None,
    jobs: Annotated[int | None, Option(help="Trials to run at once. Default: 1.")] = None,
    evaluations: Annotated[
        int | None, Option(help="Stop when the log has this many. Default: at Ctrl-C.")
    ] = None,
    log: Annotated[
        Path | None, Option(help="The CSV log; an existing one is resumed. Default: track.csv.")
    ] = None,
    plot: Annotated[
        Path | None, Option(help="Draw the log at the end or, with no command, only draw it.")
    ] = None,
    preset: Annotated[str | None, Option(help="default, paper, opt-ainet or dopt-ainet.")] = None,
    seed: Annotated[int | None, Option(help="Makes the trials repeatable.")] = None,
    json: Annotated[bool, Option("--json", help="Print the result as one JSON object.")] = False,
) -> None:
    """Keep a program that prints a number tuned, while its optimum moves.

    \b
    paratope track --var gain=0:10 -- ./measure --gain {gain}
    """
    from paratope.report.pictures import check_picture_path
    from paratope.saving.outputs import PLOT, TRACK_LOG, check_outputs
    from paratope.saving.tracker import RUN_FILE
    from paratope.tuning.checkpoint import checkpoint_path
    from paratope.tuning.plan import Plan, make_plan, read_assignments, read_constraints, read_word

    if plot:
        check_picture_path(plot)
    if plot and not (command or config or var):
        _draw(log or Plan.model_fields["log"].default, plot)
        return
    flags: dict[str, Any] = {
        "command": command or None,
        "variables": read_assignments("--var", var) if var else None,
        "maximize": maximize,
        "start": read_assignments("--start", start, is_raw=True) if start else None,
        "constraints": read_constraints(constraint) if constraint else None,
        "context": read_assignments("--context", context) if context else None,
        "context_command": _words(context_command) if context_command else None,
        "pattern": pattern,
        "timeout": timeout,
        "jobs": jobs,
        "evaluations": evaluations,
        "log": log,
        "preset": preset,
        "seed": seed,
    }
    match max_step:
        case [step] if "=" not in step:
            flags["max_step"] = read_word("--max-step", step)
        case [_, *_]:
            flags["max_step"] = read_assignments("--max-step", max_step)
    plan = make_plan(config, {name: value for name, value in flags.items() if value is not None})
    outputs = [(plan.log, TRACK_LOG), (checkpoint_path(plan), RUN_FILE.kind), (plot, PLOT)]
    check_outputs(outputs, inputs=[config])
    run = _carry_out(plan)
    try:
        _print_result(run, json)
    finally:
        if plot and run.log.rows:
            _draw(plan.log, plot)
    if blindness := _blindness(run):
        note(f"The run ended blind: {blindness}")
        raise Exit(1)
    if run.best is None and run.log.rows > run.log.failures:
        note("No setting has been found that keeps to the limits.")
        raise Exit(1)


def _words(text: str) -> list[str]:
    import shlex

    try:
        return shlex.split(text)
    except ValueError as error:
        raise InputError(f"--context-command cannot be read: {error}.") from error


def _carry_out(plan: "Plan") -> "TuningRun":
    from contextlib import closing

    from paratope.cli.track_view import live_view, setting
    from paratope.tuning.log import Log
    from paratope.tuning.run import TuningRun

    readings = [*plan.measured, *plan.context]
    with closing(Log(plan.log, list(plan.variables), readings, plan.choices)) as log:
        run = TuningRun(plan, log)
        if log.rows:
            note(f"Resuming {plan.log} after {log.rows:,} evaluations.")
        try:
            with on_ending(run.stop), live_view(run) as report:
                run.go(report)
        except InputError as error:
            if not (run.position and run.best):
                raise
            raise InputError(f"{error} The system was left at {setting(run.position)}.") from error
    left = f" The system was left at {setting(run.position)}." if run.position else ""
    if run.is_finished:
        note(f"Finished, {run.status}.{left if plan.jobs == 1 else ''}")
    else:
        note(f"Stopped after {log.rows:,} evaluations.{left} The same command goes on from here.")
    return run


def _blindness(run: "TuningRun") -> str | None:
    import math

    if run.status not in ("holding", "lost"):
        return None
    if run.log.recent and math.isnan(run.log.recent[-1].value):
        return f"its readings fail. {run.last_failure and 'The last: ' + run.last_failure}".strip()
    return "the signal is gone." if run.status == "lost" else "no variable has shown any effect."


def _print_result(run: "TuningRun", as_json: bool) -> None:
    import json

    best = run.best
    if as_json:
        result = {"best": best and best.params, "value": best and best.value}
        counts = {"evaluations": run.log.rows, "failures": run.log.failures}
        say(json.dumps(result | counts | {"status": run.status, "left_at": run.position}))
    elif best:
        for name, value in (best.params | {"value": best.value}).items():
            say(f"{name} = {value}")


def _draw(log: Path, picture: Path) -> None:
    from paratope.report.pictures import save_picture
    from paratope.report.tracking import plot_history
    from paratope.tuning.replay import read_history

    save_picture(plot_history(read_history(log)), picture)
    note(f"Drew {picture}.")
