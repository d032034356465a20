"""Random long laws of 4 to 7 variables, of six families, on which the search is tuned."""

import numpy as np


class Writer:
    """Writes random parts that use each variable in turn, so that a law has them all."""

    def __init__(self, names: list[str], rng: np.random.Generator) -> None:
        self._names, self._rng, self._unused = names, rng, [*rng.permutation(names)]

    def variable(self) -> str:
        return self._unused.pop() if self._unused else self._rng.choice(self._names)

    def number(self, odds: float = 1.0) -> str:
        return f"{self._rng.uniform(0.3, 5):.2f}" if self._rng.random() < odds else "1"

    def monomial(self, most: int = 3) -> str:
        count = self._rng.integers(1, most + 1)
        factors = (f"{self.variable()}**{self._rng.choice([1, 1, 1, 2])}" for _ in range(count))
        return "*".join([self.number(0.4), *factors])

    def polynomial(self, terms: int, most: int = 2, signs: str = "++-") -> str:
        text = self.monomial(most)
        for _ in range(terms - 1):
            term = self.monomial(most) if self._rng.random() < 0.85 else self.number()
            text += f" {self._rng.choice([*signs])} {term}"
        return f"({text})"

    def some(self, least: int, most: int) -> int:
        return int(self._rng.integers(least, most + 1))

    def pole(self) -> str:
        quotient = f"{self.polynomial(self.some(1, 2))}/{self.polynomial(self.some(3, 4))}"
        return f"{self.polynomial(self.some(1, 3))} + {quotient}"

    def angle(self) -> str:
        wave = f"{self._rng.choice(['sin', 'cos'])}{self.polynomial(self.some(2, 4))}"
        return f"{self.polynomial(self.some(1, 2))} + {self.monomial(2)}*{wave}"

    def logarithm(self) -> str:
        inner = f"{self._rng.choice(['log', 'log', 'sqrt'])}{self.polynomial(self.some(3, 4))}"
        return f"{self.polynomial(self.some(1, 2))} + {self.monomial(2)}*{inner}"

    def quotient(self) -> str:
        """As in mechanics: a power of it is rational."""
        above, below = (self.polynomial(self.some(2, 4), 3, "+") for _ in range(2))
        return f"{self.monomial(2)}*({above}/{below})**{self._rng.choice(['1', '(1/2)'])}"

    def rate(self) -> str:
        """As in kinetics: a sum of terms, each with a constant inside."""
        forms = (
            "{x}**2/({c} + {x}**2)",
            "{x}*exp(-{c}*{y}/4)",
            "{x}*sin({c}*{y})",
            "{x}*log(1 + {c}*{y})",
            "{x}**({c}/2)",
            "{x}/(1 + exp({c} - 2*{y}))",
            "{x}*(1 - {y}/{c})",
        )
        terms = (
            form.format(x=self.variable(), y=self.variable(), c=self.number())
            for form in self._rng.choice(forms, self.some(3, 4), replace=False)
        )
        return " + ".join(f"{self.number()}*{term}" for term in terms)

    def nested(self) -> str:
        """A function within a sum within another."""
        outer, inner = self._rng.choice(["log", "sqrt", "1/", "cos"], 2, replace=False)
        inside = f"{self.polynomial(self.some(1, 2), 1)} + {self.variable()}*{inner}"
        inside += self.polynomial(self.some(1, 2), 1)
        return f"{self.polynomial(self.some(1, 2))} + {self.variable()}*{outer}({inside})"


FAMILIES = {
    "pole": "-6:6",
    "angle": "-4:4",
    "logarithm": "-6:6",
    "quotient": "0.2:8",
    "rate": "0.2:6",
    "nested": "-6:6",
}


def long_laws(count: int, seed: int) -> list[tuple[str, str, str]]:
    """The name, the formula and the variables of each."""
    rng, laws = np.random.default_rng([seed, 2]), []
    for index in range(count):
        family = [*FAMILIES][index % len(FAMILIES)]
        names = [f"x{at}" for at in range(rng.integers(4, 8))]
        variables = " ".join(f"{name}:{FAMILIES[family]}" for name in names)
        laws.append((f"{family}-{index}", getattr(Writer(names, rng), family)(), variables))
    return laws
