"""A result as plain data, from which the terminal's text, the JSON and the page are all rendered.

To report something new, write a function that returns one `Section`, and list it in
`formula_summary` or `dynamics_summary`. No renderer knows of formulas or systems.
"""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, is_dataclass
from typing import Any, Literal

import numpy as np

from paratope.report.chart import Chart


@dataclass(frozen=True)
class Sentence:
    """The terminal shows only plain ones and alerts. Warnings have gone to standard error."""

    text: str
    style: Literal["plain", "alert", "remark", "warning", "error", "code"] = "plain"


@dataclass(frozen=True)
class Equation:
    text: str
    mathml: Sequence[str]  # its terms, between which a line may break


@dataclass(frozen=True)
class Statistics:
    """A few figures by name, such as R²."""

    figures: Mapping[str, str]


@dataclass(frozen=True)
class Listing:
    """A table, whose rows give the text under each heading."""

    rows: Sequence[Mapping[str, str]]
    kind: Literal["figures", "formulas", "constants"] = "figures"  # Formulas stand last.
    chosen: int | None = None  # Its rows are then the choices of the `Picker`, if there is one.
    brief: int = 20  # the most rows that the terminal shows

    @property
    def headings(self) -> list[str]:
        """Of the columns that are not empty."""
        return [name for name in self.rows[0] if any(row[name] for row in self.rows)]


@dataclass(frozen=True)
class Gallery:
    """Charts that share one legend."""

    charts: Sequence[Chart]


@dataclass(frozen=True)
class Picker:
    """Buttons that decide what all `Panes` show. A page has at most one."""

    name: str
    labels: Sequence[str]
    captions: Sequence[str]
    first: int = 0


@dataclass(frozen=True)
class Panes:
    """The contents for each choice of the `Picker`. Where nobody can pick, the `first` shows."""

    panes: Sequence[Sequence["Content"]]
    first: int = 0


@dataclass(frozen=True)
class Section:
    """One topic: `contents` for people, and `facts` with all their digits for programs."""

    heading: str = ""
    contents: Sequence["Content"] = ()  # With none, only the JSON has the section.
    facts: Mapping[str, Any] = field(default_factory=dict)
    is_detail: bool = False  # The terminal leaves it out.


Content = Section | Panes | Picker | Sentence | Equation | Statistics | Listing | Gallery


@dataclass(frozen=True)
class Summary:
    title: str
    contents: Sequence[Content]
    ending: str = ""  # why the search stopped
    outputs: Sequence["Summary"] = ()  # one for each formula, where there are several

    @property
    def facts(self) -> dict[str, Any]:
        """Those of all sections in one dict, which `--json` prints."""
        facts = {"outputs": [each.facts for each in self.outputs]} if self.outputs else {}
        for section in unfolded(self.contents):
            if isinstance(section, Section):
                facts |= section.facts
        return facts


def unfolded(contents: Iterable[Content]) -> Iterator[Content]:
    """The contents, with the first pane in place of any `Panes`."""
    for each in contents:
        yield from each.panes[each.first] if isinstance(each, Panes) else [each]


def as_json(value: Any) -> Any:
    """A summary or its facts as the dicts and lists of strict JSON, with None for NaN and infinity.

    Each part of a summary names its class under "type".
    """
    if is_dataclass(value):
        value = {"type": type(value).__name__, **vars(value)}
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {key: as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [as_json(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
