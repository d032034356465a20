"""A typed formula with some of its constants set, as its user could have typed it."""

import re
from collections.abc import Iterator, Mapping, Sequence

from paratope.formula.parse import tokens_in
from paratope.laws.typed import TypedForm


def with_constants_set(
    text: str, form: TypedForm, names: Sequence[str], values: Mapping[str, str]
) -> str:
    """`form` is the `text` as it was read over the columns `names`.

    >>> from paratope.laws.typed import parse_with_laws
    >>> text = "a + hill(dose)"
    >>> form = parse_with_laws(text, ["dose"], (), lambda name: False, ())
    >>> with_constants_set(text, form, ["dose"], {"a": "-2", "ec50": "ec50[drug]", "bottom": "0"})
    '(-2) + hill(dose, bottom=0, ec50=ec50[drug])'
    """
    tokens, edits = tokens_in(text, names), list[tuple[int, int, str]]()
    for token, following in zip(tokens, [*tokens[1:], None], strict=True):
        is_constant = not (following and following["sign"] in ("(", "="))
        if is_constant and (value := values.get(token["word"])):
            edits.append((*token.span(), f"({value})" if value.startswith("-") else value))
    laws = {each.law.name for each in form.components}
    for law, (end, keywords) in zip(form.components, _calls(tokens, laws, names), strict=False):
        unset = (
            (role.name, each.name) for role, each in law.parameters if role.name not in keywords
        )
        edits.append((end, end, "".join(f", {k}={values[n]}" for k, n in unset if n in values)))
    for start, end, new in sorted(edits, reverse=True):
        text = text[:start] + new + text[end:]
    return text


def _calls(
    tokens: Sequence[re.Match[str]], laws: set[str], names: Sequence[str]
) -> Iterator[tuple[int, set[str]]]:
    """Where each call of a law ends, the inner ones first, and the constants that it sets."""
    brackets: list[tuple[str, set[str]]] = []
    for before, token in zip([None, *tokens], tokens, strict=False):
        word = before[0] if before else ""
        if token["sign"] == "(":
            brackets.append((word, set()))
        elif token["sign"] == "=":
            brackets[-1][1].add(word)
        elif token["sign"] == ")":
            function, keywords = brackets.pop()
            if function.casefold() in laws and function not in names:
                yield token.start(), keywords
