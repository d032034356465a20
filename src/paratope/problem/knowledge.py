"""What the user says of the law beyond its rows, as it was typed."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from paratope.errors import InputError
from paratope.problem.arguments import as_bounds, as_range, as_texts


@dataclass(frozen=True)
class Knowledge:
    template: str | None = None
    increasing: tuple[str, ...] = ()
    decreasing: tuple[str, ...] = ()
    output_range: tuple[float, float] | None = None
    domain: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    bounds: Mapping[str, tuple[float, float]] = field(default_factory=dict)  # of named constants

    @classmethod
    def of(
        cls,
        template: Any,
        increasing: Any,
        decreasing: Any,
        output_range: Any,
        domain: Any,
        bounds: Any = None,
    ) -> Self:
        """From the parameters of Python callers."""
        if not isinstance(domain or {}, Mapping):
            raise InputError('domain must be a dict of ranges, such as {"T": (200, 600)}.')
        ranges = {
            str(n): as_range(ends, f"The domain of {n!r}") for n, ends in (domain or {}).items()
        }
        for name, pair in ranges.items():
            if not all(map(math.isfinite, pair)):
                raise InputError(f"A proof needs two finite ends for the domain of {name!r}.")
        limits = None if output_range is None else as_range(output_range, "The output range")
        shapes = as_texts(increasing), as_texts(decreasing), limits, ranges
        return cls(template, *shapes, as_bounds(bounds))

    @property
    def has_shapes(self) -> bool:
        return bool(self.increasing or self.decreasing or self.output_range or self.domain)

    @property
    def shapes_in_words(self) -> str:
        """Such as "increasing in 'dose', and at least 0, for 'dose' from 0 to 50"."""
        low, high = self.output_range or (-math.inf, math.inf)
        parts = [f"increasing in {name!r}" for name in self.increasing]
        parts += [f"decreasing in {name!r}" for name in self.decreasing]
        if math.isfinite(low):
            parts.append(f"at least {low:g}")
        if math.isfinite(high):
            parts.append(f"at most {high:g}")
        ranges = [f"{name!r} from {a:g} to {b:g}" for name, (a, b) in self.domain.items()]
        where = f"for {' and '.join(ranges)}" if ranges else "throughout the fitted ranges"
        return f"{' and '.join(parts) or 'finite'}, {where}"
