"""Simulated tables to try the workbench on."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from paratope.saving.workbench import Role


class Example(NamedTuple):
    title: str
    description: str
    file: str
    columns: Callable[[np.random.Generator], Mapping[str, Any]]
    roles: dict[str, Role] | None = None

    def data(self) -> bytes:
        columns = self.columns(np.random.default_rng(1))
        cells = ([v if isinstance(v, str) else f"{v:.5g}" for v in c] for c in columns.values())
        return "\n".join(map(",".join, [columns, *zip(*cells, strict=True), ()])).encode()


def _enzyme(random: np.random.Generator) -> dict[str, Any]:
    substrate = np.repeat([0.5, 1, 2, 3, 5, 8, 12, 16, 20, 25], 2)
    rate = 48 * substrate / (3.2 + substrate) + random.normal(0, 0.9, 20)
    rate[11] -= 11  # a slip of the pipette, for the checks to find
    return {"substrate (mM)": substrate, "rate (µM/s)": rate}


def _drugs(random: np.random.Generator) -> dict[str, Any]:
    dose = np.tile(np.repeat(np.geomspace(0.1, 1000, 9).round(2), 2), 2)
    response = 12 + 85 / (1 + (np.repeat([4.0, 35.0], 18) / dose) ** 1.4) + random.normal(0, 3, 36)
    return {"drug": ["A"] * 18 + ["B"] * 18, "dose (nM)": dose, "response": response}


def _spectrum(random: np.random.Generator) -> dict[str, Any]:
    place = np.linspace(400, 700, 301)
    peaks = (470, 90, 7), (492, 55, 7), (610, 130, 11)
    counts = sum(height * np.exp(-(((place - at) / width) ** 2) / 2) for at, height, width in peaks)
    return {"wavelength (nm)": place, "counts": counts + 0.06 * place + random.normal(0, 2.5, 301)}


def _wires(random: np.random.Generator) -> dict[str, Any]:
    length, tension, density = random.uniform([0.3, 20, 0.5], [1.0, 120, 6], (60, 3)).round(2).T
    pitch = np.sqrt(1000 * tension / density) / (2 * length) * random.normal(1, 0.005, 60)
    return {"length": length, "tension": tension, "density": density, "pitch": pitch}


def _populations(random: np.random.Generator) -> dict[str, Any]:
    from scipy.integrate import odeint

    def rates(counts: np.ndarray, year: float) -> list[float]:
        prey, predators = counts
        return [(0.6 - 0.03 * predators) * prey, (0.02 * prey - 0.8) * predators]

    years = np.linspace(0, 24, 73)
    prey, predators = (odeint(rates, [30, 6], years) * random.normal(1, 0.04, (73, 2))).T
    return {"year": years, "prey": prey, "predators": predators}


EXAMPLES = (
    Example("An enzyme", "Rate against substrate, with one bad point", "enzyme.csv", _enzyme),
    Example("Two drugs", "Dose and response, in groups", "drugs.csv", _drugs),
    Example("A spectrum", "Three peaks on a sloping baseline", "spectrum.csv", _spectrum),
    Example("Plucked wires", "A law of three inputs", "wires.csv", _wires),
    Example(
        "Predators and prey",
        "A time series, for differential equations",
        "populations.csv",
        _populations,
        {"year": "time", "prey": "target", "predators": "target"},
    ),
)
