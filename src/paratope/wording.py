"""Phrases that messages share."""

from collections.abc import Sequence
from typing import Any

COMPILING = "Compiling the search for this machine. It takes up to a minute, and only this once."


def counted(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def listed(names: Sequence[str], most: int = 12) -> str:
    shown = ", ".join(map(repr, names[:most]))
    return shown if len(names) <= most else f"{shown} and {len(names) - most} more"


def numbered(noun: str, numbers: Any) -> str:
    """Such as "row 3" or "rows 1, 2, 3, 5, 8 and 12 more"."""
    more = f" and {len(numbers) - 5:,} more" if len(numbers) > 5 else ""
    return f"{noun}{'s' if len(numbers) > 1 else ''} {', '.join(map(str, numbers[:5]))}{more}"


def fitted_without(lines: Sequence[int]) -> str:
    """Every one is named, since whoever reads a result must be able to put them back."""
    noun = "line" if len(lines) == 1 else "lines"
    return f"Fitted without {noun} {', '.join(map(str, lines))} of the file." if lines else ""
