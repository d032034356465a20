"""A summary on standard output: as text, with what a terminal has room for, or as JSON."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping

from paratope.cli.terminal import console, note, printable, say
from paratope.report.summary import (
    Content,
    Equation,
    Listing,
    Section,
    Sentence,
    Statistics,
    Summary,
    as_json,
    unfolded,
)

_UNLIMITED = 1_000_000  # columns: a formula is neither wrapped nor cut, so that it can be copied
_FIGURE = re.compile(r"[-+,.%e\d]*|ruled out")


def print_summary(summary: Summary, is_json: bool) -> None:
    if is_json:
        say(json.dumps(as_json(summary.facts), allow_nan=False))
        return
    summaries = summary.outputs or [summary]
    for each in summaries:
        if each.ending:
            note(each.ending)
    say("\n\n\n".join("\n".join(_lines(each.contents)).strip("\n") for each in summaries))


def _lines(contents: Iterable[Content], indent: str = "") -> Iterator[str]:
    for part in unfolded(contents):
        match part:
            case Section(is_detail=False):
                if lines := [*_lines(part.contents, "  " if part.heading else "")]:
                    yield f"\n{part.heading}:" if part.heading else ""
                    yield from lines
            case Sentence(style="plain" | "alert") | Equation():
                yield indent + part.text
            case Statistics(figures):
                yield indent + "; ".join(f"{name} {text}" for name, text in figures.items())
            case Listing(rows, "constants"):
                yield from (indent + _constant(row) for row in rows)
            case Listing(rows) if rows:
                yield from _table(part, indent)


def _constant(row: Mapping[str, str]) -> str:
    name, *cells = (f"({text})" if text and key == "meaning" else text for key, text in row.items())
    return f"{name} = {' '.join(filter(None, cells))}"


def _cell(text: str) -> str:
    return " ".join(printable(text).splitlines())


def _table(listing: Listing, indent: str) -> Iterator[str]:
    """The chosen row has a mark in place of the indent."""
    from rich.table import Table

    rows, headings = listing.rows[: listing.brief], listing.headings
    table = Table(box=None, padding=(0, 2, 0, 0))
    for heading in headings:
        is_figure = all(_FIGURE.fullmatch(row[heading]) for row in rows)
        table.add_column(_cell(heading), justify="right" if is_figure else "left")
    for row in rows:
        table.add_row(*(_cell(row[heading]) for heading in headings))
    terminal = console()
    lines = terminal.render_lines(table, terminal.options.update_width(_UNLIMITED), pad=False)
    for at, line in enumerate(lines, -1):
        start = "> " if at == listing.chosen else indent
        yield start + "".join(segment.text for segment in line).rstrip()
    if hidden := len(listing.rows) - len(rows):
        yield f"{indent}... and {hidden:,} more, which --json, --report and --save hold."
