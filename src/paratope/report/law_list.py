"""The catalogue as a summary: a list of laws by field, or all that is known of one."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

from paratope.errors import InputError
from paratope.formula.named_law import NamedLaw
from paratope.formula.names import nearest_name
from paratope.laws.catalogue import catalogue
from paratope.report.summary import Content, Listing, Section, Sentence, Summary

_USES = {
    "common": "Every search tries it, as a common law.",
    "known": "Every search tries it, as a well-known law.",
    "rare": "Every search tries it, as a rare law.",
    "typed": "No search tries it, unless its laws name it.",
}


def summarise_laws(words: Sequence[str]) -> Summary:
    """Those that have all of the words, in their names, fields, titles or references."""
    wanted = [each.casefold() for each in words]
    if wanted and all(each in catalogue() for each in wanted):
        found = [catalogue()[each] for each in wanted]
        sections = [*map(_explained, found)]
    else:
        found = laws_with(wanted)
        by_subject = groupby(found, lambda law: law.subject)
        sections = [_listed(subject, [*laws]) for subject, laws in by_subject]
    if not found:
        question = nearest_name(" ".join(words), catalogue())
        raise InputError(f"No law matches {' '.join(words)!r:.80}. {question}".strip())
    return Summary("Named laws", [*sections, Section(facts={"laws": [*map(_facts, found)]})])


def laws_with(words: Sequence[str]) -> list[NamedLaw]:
    return [law for law in catalogue().values() if all(w.casefold() in _text(law) for w in words)]


def _text(law: NamedLaw) -> str:
    return " ".join([law.name, law.subject, law.title, law.reference]).casefold()


def _listed(subject: str, laws: list[NamedLaw]) -> Section:
    rows = [{"law": law.signature, "what it is": law.title} for law in laws]
    return Section(subject, [Listing(rows, brief=len(rows))])


def _explained(law: NamedLaw) -> Section:
    constants = [{"constant": role.name, "meaning": role.meaning} for role in law.roles]
    follows = [{"what follows": name, "as": text} for name, text in law.follows.items()]
    use = f"A search gives it as {law.same_as}, which has the same curves." if law.same_as else ""
    contents: list[Content] = [
        Sentence(f"{law.title} ({law.reference})." if law.reference else f"{law.title}."),
        Sentence(f"y = {law.formula}"),
        Listing(constants),
        Listing(follows),
        Sentence(use or _USES[law.use]),
    ]
    return Section(law.signature, contents)


def _facts(law: NamedLaw) -> dict[str, Any]:
    fields = ("name", "title", "inputs", "formula", "follows", "reference", "use", "same_as")
    constants = {role.name: role.meaning for role in law.roles}
    return {"field": law.subject, "constants": constants} | {f: getattr(law, f) for f in fields}
