"""The options that ask something of a fitted formula, for `paratope fit` and `paratope show`."""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

from paratope.cli.table_options import pairs_in
from paratope.cli.topics import Topic, flag, option
from paratope.errors import InputError

if TYPE_CHECKING:
    from paratope.model.domain import Domain
    from paratope.model.model import Model
    from paratope.model.several import Outputs
    from paratope.report.answer_sections import Questions

Select = Annotated[
    str | None,
    option(Topic.OUTPUT, "ROW|LAW", "Use this row of the front, or this named law.", "--select"),
]
SolveFor = Annotated[
    str | None,
    option(Topic.ANSWERS, "NAME", "The input that --invert finds, if there are several."),
]
At = Annotated[
    list[str] | None,
    option(
        Topic.ANSWERS, "NAME=VALUE", "Another input's value, as in T=300; or where to look: x=0:5."
    ),
]


@dataclass(kw_only=True)
class QuestionOptions:
    select: Select = None
    predict: Annotated[
        list[str] | None,
        option(Topic.ANSWERS, "NAME=VALUE", "A point to predict at, as in x=2,T=300. Repeat it."),
    ] = None
    derive: Annotated[
        list[str] | None,
        option(
            Topic.ANSWERS,
            "TEXT",
            "A quantity to work out, as in 'log(2)/k', 'ec50[A]/ec50[B]', 'peak(x)' or 'area(x)'.",
        ),
    ] = None
    invert: Annotated[
        list[str] | None,
        option(Topic.ANSWERS, "A,B", "An unknown's reading or replicates. Repeat it for each."),
    ] = None
    solve_for: SolveFor = None
    at: At = None
    confidence_intervals: Annotated[
        bool,
        flag(
            Topic.ANSWERS,
            "--confidence-intervals",
            "Give the constants' intervals by profile likelihood, and their correlations.",
        ),
    ] = False
    level: Annotated[float, option(Topic.ANSWERS, "SHARE", "The level of those intervals.")] = 0.95
    checks: Annotated[
        bool, flag(Topic.ANSWERS, "--checks", "Show the checks of the fit that pass, too.")
    ] = False

    def questions(self, domain: "Domain") -> "Questions":
        from paratope.model.bands import as_level
        from paratope.report.answer_sections import Questions

        if self.solve_for and not self.invert:
            raise InputError("--solve-for is for --invert.")
        if self.at and not (self.derive or self.invert):
            raise InputError("--at is for --derive and --invert.")
        try:
            readings = [[*map(float, each.split(","))] for each in self.invert or ()]
        except ValueError as error:
            raise InputError(f"--invert takes numbers, as in 0.41,0.43: {error}.") from error
        return Questions(
            self.derive or (),
            readings or None,
            self.solve_for,
            inputs_in(self.at, domain),
            as_level(self.level),
            self.confidence_intervals,
            self.checks,
            [point_of(pairs_in([e], "--predict", "x=2"), domain) for e in self.predict or ()],
        )


def selected(found: "Model | Outputs", row: str | None) -> "Model | Outputs":
    if row is None:
        return found
    return found.select(int(row) if re.fullmatch(r"\s*[-+]?[0-9]{1,9}\s*", row) else row)


def inputs_in(values: list[str] | None, domain: "Domain") -> dict[str, Any]:
    """Those of --at."""
    return point_of(pairs_in(values, "--at", "T=300"), domain, takes_ranges=True)


def point_of(texts: dict[str, str], domain: "Domain", takes_ranges: bool = False) -> dict[str, Any]:
    """For each input a level or a date as its text, a number, or perhaps a range."""
    from paratope.formula.names import find_column

    found: dict[str, Any] = {}
    for typed, text in texts.items():
        name = domain.names[find_column(typed, domain.names)]
        try:
            if name in domain.categories or name in domain.origins:
                found[name] = text
            elif ":" in text and takes_ranges:
                low, high = (float(end) if end.strip() else None for end in text.split(":"))
                found[name] = low, high
            else:
                found[name] = float(text)
        except ValueError as error:
            advice = f"Write --at as in {typed}=3 or {typed}=0:5"
            advice = advice if takes_ranges else f"{name!r} must be a number such as 2.5"
            raise InputError(f"{advice}; not {text!r}.") from error
    return found
