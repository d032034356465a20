"""The laws of `catalogue.toml`, the user's own, and which of them a search tries."""

import re
import tomllib
from collections.abc import Mapping, Sequence
from functools import cache
from importlib import resources
from typing import Any

from paratope.errors import InputError
from paratope.formula.expression import UserFunction, columns
from paratope.formula.named_law import NamedLaw
from paratope.formula.names import nearest_name
from paratope.formula.parameters import level_constants, parameters_in
from paratope.formula.parse import parse_form
from paratope.formula.user_functions import read_signature

NO_LAWS = "none"
MOST_OWN_LAWS = 200
OWN_SUBJECT = "own"
_TERM = re.compile(r"(?:(\d+) )?(\w+)")


@cache
def spellings() -> tuple[NamedLaw, ...]:
    """Every law, once for each of its formulas."""
    text = resources.files(__package__).joinpath("catalogue.toml").read_text(encoding="utf-8")
    return tuple(
        _law(name, subject, entry, formula)
        for subject, entries in tomllib.loads(text).items()
        for name, entry in entries.items()
        for formula in (
            entry["formula"] if isinstance(entry["formula"], list) else [entry["formula"]]
        )
    )


def _law(name: str, subject: str, entry: Mapping[str, Any], formula: str) -> NamedLaw:
    fields: dict[str, Any] = {
        key: tuple(each) if isinstance(each, list) else each for key, each in entry.items()
    }
    fields["formula"] = formula
    return NamedLaw(name, subject=subject, **fields)


@cache
def catalogue() -> dict[str, NamedLaw]:
    """By name."""
    found: dict[str, NamedLaw] = {}
    for law in spellings():
        found.setdefault(law.name, law)
    return found


def laws_in(label: str) -> tuple[NamedLaw, ...]:
    """Those of a sum such as "constant + 2 exponential_decay"."""
    terms = _TERM.findall(label)
    return tuple(catalogue()[name] for times, name in terms for _ in range(int(times or 1)))


def own_laws(choice: Sequence[str], functions: Sequence[UserFunction]) -> dict[str, NamedLaw]:
    """Those that are defined among these texts, as "name(x) = a*x/(b + x**2)"."""
    definitions, laws = [text for text in choice if "=" in text], dict[str, NamedLaw]()
    if len(definitions) > MOST_OWN_LAWS:
        raise InputError(f"There are more laws of your own than the limit of {MOST_OWN_LAWS}.")
    for text in definitions:
        signature, _, formula = text.partition("=")
        name, inputs = read_signature(signature, [*functions, *laws])
        body = parse_form(formula, inputs, functions)
        if unused := [each for at, each in enumerate(inputs) if at not in columns(body)]:
            raise InputError(f"The law {signature.strip()} does not use its input {unused[0]!r}.")
        if level_constants(body) or not parameters_in(body):
            raise InputError(f"The law {name!r} needs constants, with plain names such as a and b.")
        laws[name] = NamedLaw(
            name,
            formula.strip(),
            dict.fromkeys(parameters_in(body), "free: "),
            inputs,
            title="A law of your own",
            subject=OWN_SUBJECT,
            use="common",
            coordinate=True,
            functions=tuple(functions),
        )
    return laws


def searched_laws(choice: Sequence[str], functions: Sequence[UserFunction]) -> list[NamedLaw]:
    """The user's own, and those of the catalogue: all of them, unless `choice` names some laws or
    fields, or says "none". One that is named is tried even if it is otherwise only typed."""
    own = own_laws(choice, functions)
    named = {text.strip().casefold() for text in choice if "=" not in text}
    others = [law for law in spellings() if law.name not in own] if named != {NO_LAWS} else []
    known = dict.fromkeys(word for law in others for word in (law.name, law.subject))
    if unknown := sorted(named - {NO_LAWS, *known}):
        advice = nearest_name(unknown[0], known) or "`paratope laws` lists them."
        raise InputError(f"There is no law or field {unknown[0]!r}. {advice}")
    if named:
        others = [law for law in others if named & {law.name, law.subject}]
    return [*own.values(), *(law for law in others if law.use != "typed" or law.name in named)]
