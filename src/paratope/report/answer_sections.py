"""The sections that answer a user's questions of a model, and those that check its fit."""

import math
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np

from paratope.errors import InputError
from paratope.inference.checks import SIGNIFICANT
from paratope.inference.errors import correlations
from paratope.model.given_inputs import as_inputs, by_column
from paratope.model.levels import value_names
from paratope.model.model import Model
from paratope.model.quantities import estimates
from paratope.model.unknowns import as_replicates, solved_column, unknowns
from paratope.report.notation import with_error
from paratope.report.summary import Content, Listing, Section, Sentence
from paratope.wording import listed, numbered

_FEW_VALUES = 12  # whose correlations make a table; their intervals are on a page unasked
_FEW_ROWS = 5000
_STRONG = 0.95  # correlation
_ALL = 1_000_000  # rows of a listing: whatever was asked for is shown


@dataclass(frozen=True)
class Questions:
    """With the meanings that `Model.derive` and `Model.invert` give them."""

    derive: Sequence[str] = ()
    invert: Any = None
    solve_for: str | None = None
    at: Any = None
    level: float = 0.95
    confidence_intervals: bool = False
    checks: bool = False  # whether the terminal shows those that pass too
    predict: Sequence[Mapping[str, Any]] = ()  # the inputs of each point


def answer_sections(model: Model, questions: Questions) -> list[Section]:
    sections = [_predictions(model, questions)] if questions.predict else []
    sections += [_derived(model, questions)] if questions.derive else []
    return sections if questions.invert is None else [*sections, _unknowns(model, questions)]


def diagnostic_sections(model: Model, questions: Questions, is_page: bool) -> list[Section]:
    """The checks, and the constants' intervals and correlations."""
    sections = [_checks(model, questions.checks or is_page, questions.checks)]
    count = len(model.chosen_fit.template.values)
    is_quick = model.data and model.domain.rows <= _FEW_ROWS and count <= _FEW_VALUES
    if count and (questions.confidence_intervals or (is_page and is_quick)):
        sections += [_intervals(model, questions.level), _correlations(model)]
    return sections


def interval_text(low: float, high: float, value: float = math.nan) -> str:
    """Both ends to the second digit of the shorter arm, or the third of their own.

    >>> interval_text(25.0314, 33.9386, 28.98), interval_text(234.81, math.inf)
    ('25.0 to 33.9', '235 to ∞')
    """
    if not low < high:
        return ""
    arm = high - low if math.isnan(value) else min(high - value, value - low) or high - low
    arms = (arm if math.isnan(value) else max(arm, abs(end - value) / 10) for end in (low, high))
    return " to ".join(map(_short, (low, high), arms))


def _short(number: float, arm: float) -> str:
    if not math.isfinite(number):
        return "" if math.isnan(number) else "∞" if number > 0 else "-∞"
    size = Decimal(number).adjusted()
    digits = 3 if math.isinf(arm) else size - Decimal(arm).adjusted() + 2 if arm else 12
    digits = min(max(digits, 2), 12)
    rounded = Decimal(f"{number:.{digits - 1}e}")
    return "0" if not number else f"{rounded:f}" if -5 < size < 7 else f"{rounded:e}"


def p_text(p: float) -> str:
    return "" if math.isnan(p) else f"{p:.2g}"


def _interval_heading(level: float) -> str:
    return f"{100 * level:g}% interval"


def _predictions(model: Model, questions: Questions) -> Section:
    domain, used, rows, facts = model.domain, model.formula.columns, [], []
    for point in questions.predict:
        given = by_column(point, domain)
        if missing := [domain.names[at] for at in used if at not in given]:
            raise InputError(f"A prediction needs a value of {listed(missing)} too.")
        inputs = as_inputs(given, domain, 1)
        with warnings.catch_warnings(action="ignore"):  # The note says it.
            (value,) = model.predict(inputs).tolist()
            low, high = np.ravel(model.predict_interval(inputs, questions.level)).tolist()
        notes = [domain.beyond_range(at) for at in used if domain.outside(inputs, at).size]
        note = "the formula has no value there" if math.isnan(value) else "; ".join(notes)
        facts.append({"inputs": point, "value": value, "low": low, "high": high, "note": note})
        settings = (f"{n} = {v if isinstance(v, str) else f'{v:.12g}'}" for n, v in point.items())
        rows.append(
            {
                "at": ", ".join(settings),
                f"predicted {domain.target}": _short(value, (high - low) / 2),
                _interval_heading(questions.level): interval_text(low, high, value),
                "note": note,
            }
        )
    text = "An interval is for one new measurement, and so holds the noise too."
    if model.likelihood.is_log_odds:
        text = "The prediction is a probability."
    contents: list[Content] = [Listing(rows, brief=_ALL), Sentence(text, "remark")]
    return Section("Predictions", contents, {"level": questions.level, "predictions": facts})


def _derived(model: Model, questions: Questions) -> Section:
    facts, rows = [], []
    for text in questions.derive:
        for levels, found in estimates(model, text, questions.level, questions.at):
            facts.append({"quantity": text, "levels": levels, **found._asdict()})
            value, error, low, high = found
            rows.append(
                {
                    "quantity": text,
                    "group": ", ".join(map(str, levels.values())),
                    "value ± standard error": "none"
                    if math.isnan(value)
                    else with_error(value, error),
                    _interval_heading(questions.level): interval_text(low, high, value),
                }
            )
    contents: list[Content] = [Listing(rows, brief=_ALL)]
    if len(model.contenders) > 1:
        text = "Quantities of the curve allow for the formulas that the rows cannot tell apart."
        contents.append(Sentence(text, "remark"))
    return Section("Derived quantities", contents, {"level": questions.level, "derived": facts})


def _unknowns(model: Model, questions: Questions) -> Section:
    replicates, at = as_replicates(questions.invert), questions.at
    found = unknowns(model, replicates, questions.level, questions.solve_for, at)
    column = solved_column(model, questions.solve_for, by_column(at, model.domain).keys())
    name, rows, facts = model.domain.names[column], [], []
    for readings, each in zip(replicates, found, strict=True):
        facts.append({"readings": readings, "input": name, **each._asdict()})
        arm = min(each.high - each.value, each.value - each.low)
        rows.append(
            {
                f"{model.domain.target} read": ", ".join(f"{one:.12g}" for one in readings),
                f"{name} found": _short(each.value, arm if arm > 0 else math.inf),
                _interval_heading(questions.level): interval_text(each.low, each.high, each.value),
                "note": each.note,
            }
        )
    contents = [Listing(rows, brief=_ALL)]
    return Section("Unknowns", contents, {"level": questions.level, "unknowns": facts})


def _intervals(model: Model, level: float) -> Section:
    found, rows = model.interval_rows(level), []
    for each in found:
        value, low, high = each["value"], each["low"], each["high"]
        rows.append(
            {
                "constant": each["constant"],
                "value": _short(value, min(high - value, value - low) or high - low),
                _interval_heading(level): interval_text(low, high, value),
            }
        )
    text = "By profile likelihood, for the chosen formula. At ∞ the rows set no limit."
    contents: list[Content] = [Listing(rows, brief=_ALL), Sentence(text, "remark")]
    return Section(
        "Confidence intervals", contents, {"level": level, "confidence_intervals": found}
    )


def _correlations(model: Model) -> Section:
    """A triangle of few constants, or else a list of the strong ones."""
    names, matrix = value_names(model.chosen_fit.template), correlations(model.chosen_fit)
    if len(names) <= _FEW_VALUES:
        rows = [
            {"": name}
            | {
                other: f"{each:z.2f}" if column < at and math.isfinite(each) else ""
                for column, (other, each) in enumerate(zip(names, matrix[at], strict=True))
            }
            for at, name in enumerate(names)
        ][1:]
    else:
        rows = [
            {
                "constant": names[one],
                "and": names[other],
                "correlation": f"{matrix[one, other]:.3f}",
            }
            for one, other in np.argwhere(np.triu(np.abs(matrix) > _STRONG, 1))
        ]
    text = "Near ±1, a change in one constant can be made up for by the other."
    contents: list[Content] = [Listing(rows), Sentence(text, "remark")]
    facts = {"correlations": {"constants": names, "matrix": matrix}}
    heading = "Correlations" if len(names) <= _FEW_VALUES else f"Correlations beyond ±{_STRONG}"
    return Section(heading, contents if rows and np.isfinite(matrix).any() else [], facts)


def _checks(model: Model, shows_all: bool, is_asked: bool) -> Section:
    if model.data is None and not is_asked:
        return Section()
    checks, outliers = model.check_rows(), model.outlier_rows()
    contents: list[Content] = [
        Sentence(
            f"{each['finding']} (p = {p_text(each['p'])}).", "plain" if each["passed"] else "alert"
        )
        for each in checks
        if shows_all or not each["passed"]
    ]
    if outliers:
        noun = next(iter(outliers[0]))
        where = numbered(noun, [each[noun] for each in outliers])
        counting = ", counting from 0" if noun == "row" else ""
        verb = "lies" if len(outliers) == 1 else "lie"
        text = f"{where.capitalize()}{counting} {verb} too far from the formula to be chance."
        rows = [
            {
                noun: str(each[noun]),
                "measured": f"{each['measured']:.6g}",
                "predicted": f"{each['predicted']:.6g}",
                "studentized residual": f"{each['studentized']:.3g}",
            }
            for each in outliers[:100]
        ]
        contents += [Sentence(text, "alert"), *([Listing(rows)] if shows_all else [])]
    elif shows_all and checks:
        contents.append(Sentence("No row is an outlier."))
    if contents:
        contents.append(Sentence(f"A check fails where its p is below {SIGNIFICANT}.", "remark"))
    elif is_asked:
        contents.append(Sentence("No check applies: the fit is exact, or of classes or few rows."))
    return Section("Checks of the fit", contents, {"checks": checks, "outliers": outliers})
