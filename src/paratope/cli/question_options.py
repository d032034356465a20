"""The options that ask something of a fitted formula, for `paratope fit` and `paratope show`."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

from paratope.cli.table_options import pairs_in
from paratope.cli.topics import Topic, flag, option
from paratope.errors import InputError

if TYPE_CHECKING:
    from paratope.model.domain import Domain
    from paratope.report.answer_sections import Questions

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
        )


def inputs_in(values: list[str] | None, domain: "Domain") -> dict[str, Any]:
    """Those of --at: a level or a date as its text, a number, or a range."""
    from paratope.formula.names import find_column

    found: dict[str, Any] = {}
    for typed, text in pairs_in(values, "--at", "T=300").items():
        name = domain.names[find_column(typed, domain.names)]
        try:
            if name in domain.categories or name in domain.origins:
                found[name] = text
            elif ":" in text:
                low, high = (float(end) if end.strip() else None for end in text.split(":"))
                found[name] = low, high
            else:
                found[name] = float(text)
        except ValueError as error:
            raise InputError(f"Write --at as in {typed}=3 or {typed}=0:5; not {text!r}.") from error
    return found
