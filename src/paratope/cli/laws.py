"""`paratope laws`."""

from typing import Annotated

from typer import Argument

from paratope.cli.fit_options import Json


def laws(
    words: Annotated[
        list[str] | None,
        Argument(
            metavar="WORD", help="A law's name, to explain it; or a field or any word, to look for."
        ),
    ] = None,
    json: Json = False,
) -> None:
    """List the named laws, which --formula can call and every search tries."""
    from paratope.cli.summary_view import print_summary
    from paratope.report.law_list import summarise_laws

    print_summary(summarise_laws(words or []), json)
