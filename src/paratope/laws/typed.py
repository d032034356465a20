"""Laws that a typed formula calls by name, as in `line(x) + voigt(x)` or `hill(dose, bottom=0)`."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple

from paratope.data.observations import Observations
from paratope.errors import InputError
from paratope.formula.components import Component, Components, final_names, with_replaced
from paratope.formula.expression import Expression, Parameter, UserFunction
from paratope.formula.named_law import NamedLaw
from paratope.formula.names import nearest_name
from paratope.formula.parameters import parameters_in, with_named
from paratope.formula.parse import all_exact, parse_form
from paratope.laws.catalogue import NO_LAWS, catalogue, own_laws
from paratope.laws.kinds import Extents
from paratope.wording import counted, listed


class TypedForm(NamedTuple):
    expression: Expression
    components: Components  # the laws that it calls

    def with_expression(self, expression: Expression) -> "TypedForm":
        """One whose parameters have the same names."""
        return TypedForm(expression, with_replaced(self.components, parameters_in(expression)))

    def informed(self, table: Observations) -> "TypedForm":
        """With what the rows suggest for the laws' constants."""
        informed = map(Extents(table).informed, self.components)
        found = {each.name: each for law in informed for _, each in law.parameters}
        return self.with_expression(with_named(self.expression, found))


def parse_with_laws(
    text: str,
    names: Sequence[str],
    functions: Sequence[UserFunction],
    is_hole: Callable[[str], bool],
    choice: Sequence[str],
    taken: Collection[str] = (),
) -> TypedForm:
    """`choice` is the setting `laws`.

    A law's constant is numbered where it would share its name with another law's, with a column,
    with one of the user's outside the laws, or with anything else that is `taken`. Within a law's
    brackets its name means that constant, as in `gaussian(x) + gaussian(x, sigma=sigma1)`.
    """
    calls = LawCalls(choice, functions)
    expression = parse_form(text, names, functions, is_hole, laws=calls)
    typed = parameters_in(expression)
    outside = typed.keys() - calls.named_within
    renamed = final_names(calls.blanks, [*names, *taken, *outside])
    renamed = {old: typed.get(new.name, new) for old, new in renamed.items()}
    form = TypedForm(expression, with_replaced(tuple(calls.components), renamed))
    return form.with_expression(with_named(expression, renamed))


class LawCalls:
    """Writes laws out for the parser, and keeps them."""

    def __init__(self, choice: Sequence[str], functions: Sequence[UserFunction]) -> None:
        self._own = own_laws(choice, functions)
        self._has_catalogue = NO_LAWS not in map(str.casefold, choice)
        self.components: list[Component] = []
        self.blanks: list[Component] = []  # the same, as if no constant were set
        self.named_within: set[str] = set()

    def _law(self, name: str) -> NamedLaw | None:
        built_in = catalogue().get(name.casefold()) if self._has_catalogue else None
        return self._own.get(name, built_in)

    def knows(self, name: str) -> bool:
        return self._law(name) is not None

    def suggestion(self, name: str) -> str:
        return nearest_name(name, [*filter(self.knows, [*self._own, *catalogue()])])

    def written_out(
        self, name: str, arguments: Sequence[Expression], given: Mapping[str, Expression]
    ) -> Expression:
        law = self._law(name)
        assert law is not None
        if len(arguments) != len(law.inputs):
            raise InputError(
                f"The law {law.signature} takes {counted(len(law.inputs), 'input')}. To set a "
                f"constant, name it: {law.signature[:-1]}, {next(iter(law.constants))}=1)."
            )
        if unknown := sorted(given.keys() - law.constants.keys()):
            raise InputError(
                f"{law.name} has no constant {unknown[0]!r}. It has {listed([*law.constants])}."
            )
        # No typed name holds a space.
        blank = {each: Parameter(f"{each} {len(self.components)}") for each in law.constants}
        self.blanks.append(Component(law, (*arguments,), (*blank.values(),)))
        self.named_within.update(*map(parameters_in, given.values()))
        constants = {**blank, **given}.values()
        self.components.append(Component(law, (*arguments,), (*constants,)).changed(all_exact))
        return self.components[-1].expression
