"""The options of `paratope fit`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from paratope.cli.question_options import QuestionOptions
from paratope.cli.table_options import Inputs, TableOptions
from paratope.cli.topics import Topic, flag, option

Many = list[str] | None
KeepsUnits = Annotated[
    bool,
    flag(
        Topic.KNOWLEDGE, "--units", "Keep to the units in headers such as 'F (N)', or under them."
    ),
]
Unit = Annotated[
    Many, option(Topic.KNOWLEDGE, "NAME=UNIT", "A column's unit, as in v=m/s. Implies --units.")
]
Definitions = Annotated[
    Many, option(Topic.FORMS, "TEXT", "A function of your own, as in 'gate(z) = 1/(1 + exp(-z))'.")
]
Sigma = Annotated[str | None, option(Topic.NOISE, "NAME", "The column of the target's error bars.")]
InputSigma = Annotated[
    Many, option(Topic.NOISE, "INPUT=NAME", "The column of an input's error bars, as in x=dx.")
]
InputCorrelation = Annotated[
    Many, option(Topic.NOISE, "INPUT=NAME", "That of its errors' correlation with the target's.")
]
Loss = Annotated[
    str | None,
    option(
        Topic.NOISE,
        "NAME",
        "auto, as a search has by default; squared, relative, huber, absolute, "
        "poisson, logistic, quantile; or a formula in y and p.",
    ),
]
Page = Annotated[Path | None, option(Topic.OUTPUT, "FILE", "Write a self-contained HTML page.")]
Json = Annotated[bool, flag(Topic.OUTPUT, "--json", "Print the result as one JSON object.")]


@dataclass
class FitOptions(QuestionOptions, TableOptions):
    target: Annotated[
        str | None,
        option(Topic.COLUMNS, "A,B", "The columns to explain. Default: the last one of numbers."),
    ] = None
    inputs: Inputs = None
    sigma: Sigma = None
    input_sigma: InputSigma = None
    input_correlation: InputCorrelation = None

    units: KeepsUnits = False
    unit: Unit = None
    loss: Loss = None
    quantile: Annotated[
        float | None,
        option(Topic.NOISE, "SHARE", "The share of rows below the formula, for --loss quantile."),
    ] = None
    tolerance: Annotated[
        str | None,
        option(Topic.NOISE, "X", "Choose the shortest formula within X, or X%, on every row."),
    ] = None
    categorical: Annotated[
        Many, option(Topic.COLUMNS, "A,B", "Numbered columns that sort the rows into groups.")
    ] = None
    template: Annotated[
        str | None,
        option(
            Topic.KNOWLEDGE, "TEXT", "A known form with functions to find, as in 'x*(1 + f(T))'."
        ),
    ] = None
    increasing: Annotated[
        Many, option(Topic.KNOWLEDGE, "A,B", "Columns in which the formula must never fall.")
    ] = None
    decreasing: Annotated[
        Many, option(Topic.KNOWLEDGE, "A,B", "Columns in which it must never rise.")
    ] = None
    output_range: Annotated[
        str | None,
        option(Topic.KNOWLEDGE, "LOW:HIGH", "A range that it must keep to, as in 0:1 or 0:."),
    ] = None
    domain: Annotated[
        Many,
        option(Topic.KNOWLEDGE, "NAME=LOW:HIGH", "Where those shapes must hold, as in T=200:600."),
    ] = None
    formula: Annotated[
        str | None,
        option(
            Topic.GIVEN,
            "TEXT",
            "Fit this formula's constants, as in 'a*exp(-k*t)' or 'hill(dose)'.",
        ),
    ] = None
    start: Annotated[
        Many, option(Topic.GIVEN, "NAME=VALUE", "A starting value for a constant of --formula.")
    ] = None
    bound: Annotated[
        Many,
        option(
            Topic.GIVEN, "NAME=LOW:HIGH", "Bounds on a constant of --formula or --template: k=0:."
        ),
    ] = None
    add_levels: Annotated[
        Path | None,
        option(Topic.GIVEN, "MODEL", "Only fit this saved model's constants for new levels."),
    ] = None
    guess: Annotated[
        Many, option(Topic.KNOWLEDGE, "TEXT", "A formula to start the search from.")
    ] = None
    require: Annotated[Many, option(Topic.KNOWLEDGE, "A,B", "Columns that must appear.")] = None
    operators: Annotated[
        Many, option(Topic.FORMS, "LIST", "What formulas are built from, as in +,*,exp,max.")
    ] = None
    function: Definitions = None
    law: Annotated[
        Many,
        option(
            Topic.FORMS,
            "TEXT",
            "Keep to these laws or fields, or to none; or add a law: 'bend(x) = a*x/(b + x**2)'.",
            "--law",
            "--laws",
        ),
    ] = None
    max_size: Annotated[int | None, option(Topic.FORMS, "N", "The most nodes in a formula.")] = None
    max_nesting: Annotated[
        int | None, option(Topic.FORMS, "N", "The most functions within functions.")
    ] = None
    preset: Annotated[
        str | None, option(Topic.FORMS, "NAME", "paper, for rs-IGP as published.")
    ] = None

    max_time: Annotated[
        float | None,
        option(Topic.RUNNING, "SECONDS", "Search for this long, instead of for --effort."),
    ] = None
    effort: Annotated[
        float | None,
        option(Topic.RUNNING, "X", "The budget of work. The default, 1, takes about 10 s."),
    ] = None
    seed: Annotated[int, option(Topic.RUNNING, "N", "One seed gives one formula.", min=0)] = 0
    jobs: Annotated[int, option(Topic.RUNNING, "N", "Threads; -1 for one on each core.")] = -1
    scheduler: Annotated[
        str | None,
        option(Topic.RUNNING, "ADDRESS", "Search on this Dask cluster, as in tcp://host:8786."),
    ] = None
    checkpoint: Annotated[
        Path | None, option(Topic.RUNNING, "FILE", "Save the search here as it goes.")
    ] = None
    resume: Annotated[
        bool,
        flag(Topic.RUNNING, "--resume", "Go on from --checkpoint, which may be any saved model."),
    ] = False

    holdout: Annotated[
        float, option(Topic.OUTPUT, "SHARE", "Keep this share of rows for a test.", min=0, max=0.9)
    ] = 0.0
    suggest: Annotated[
        int, option(Topic.OUTPUT, "N", "Say at which N points to measure next.", min=0, max=100)
    ] = 0
    save: Annotated[Path | None, option(Topic.OUTPUT, "FILE", "Save the model, as JSON.")] = None
    save_rows: Annotated[
        bool,
        flag(
            Topic.OUTPUT,
            "--save-rows/--save-no-rows",
            "Whether --save keeps the rows. By default it does.",
        ),
    ] = True
    report: Page = None
    json: Json = False
