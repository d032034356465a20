"""A formula that a field knows by name, with what its constants mean."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

from paratope.formula.expression import Expression, UserFunction
from paratope.formula.parse import parse_form

Use = Literal["common", "known", "rare", "typed"]
_CONSTANT = re.compile(r"(.+?)(?: of (\w+))?(?: = (\S+))?: (.*)")


class LawConstant(NamedTuple):
    name: str
    kind: str  # which says what the rows suggest for it
    along: int  # the input that it is measured along
    usual: float | None  # a value that it often has
    meaning: str


@dataclass(frozen=True, eq=False)
class NamedLaw:
    """An entry of `laws/catalogue.toml`, which explains the fields; or one of the user's."""

    name: str
    formula: str
    constants: Mapping[str, str]
    inputs: tuple[str, ...] = ("x",)
    title: str = ""
    subject: str = ""  # the field that it comes from
    follows: Mapping[str, str] = field(default_factory=dict)
    reference: str = ""
    requires: str = ""
    use: Use = "rare"
    coordinate: bool = False
    baseline: bool = False
    same_as: str = ""
    words: tuple[str, ...] = ()
    functions: tuple[UserFunction, ...] = ()  # the user's own, which the formula may call

    @cached_property
    def roles(self) -> tuple[LawConstant, ...]:
        return tuple(self._role(name, text) for name, text in self.constants.items())

    def _role(self, name: str, text: str) -> LawConstant:
        if not (match := _CONSTANT.fullmatch(text)):
            raise ValueError(f"the constant {name!r:.40} of a law has no kind")
        kind, along, usual, meaning = match.groups()
        place = self.inputs.index(along) if along else 0
        return LawConstant(name, kind, place, None if usual is None else float(usual), meaning)

    @cached_property
    def body(self) -> Expression:
        """The inputs are its first columns, and the constants the rest."""
        return self.parsed(self.formula)

    @cached_property
    def requirement(self) -> Expression:
        return self.parsed(self.requires)

    def parsed(self, text: str) -> Expression:
        return parse_form(text, [*self.inputs, *self.constants], self.functions)

    @property
    def signature(self) -> str:
        return f"{self.name}({', '.join(self.inputs)})"
