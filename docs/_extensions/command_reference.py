"""The directive `command-reference`, which writes a section for each command of the Typer app."""

import inspect
from collections.abc import Iterator
from typing import Any

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.util.docutils import SphinxDirective
from typer.main import get_command

from paratope.cli.main import app


class CommandReference(SphinxDirective):
    def run(self) -> list[nodes.Node]:
        self.env.note_reread()  # Sphinx cannot know when an option has changed.
        root = get_command(app)
        return [*map(_section, _leaves(root.context_class(root, info_name="paratope")))]


def _leaves(context: Any) -> Iterator[Any]:
    """The context of each command that has no subcommands."""
    subcommands = getattr(context.command, "commands", {})
    if not subcommands:
        yield context
    for name, command in subcommands.items():
        yield from _leaves(command.context_class(command, info_name=name, parent=context))


def _section(context: Any) -> nodes.section:
    command, path = context.command, context.command_path
    section = nodes.section(ids=[nodes.make_id(path)])
    section += nodes.title(text=path)
    usage = " ".join([path, *command.collect_usage_pieces(context)])
    section += nodes.literal_block(text=usage, language="text")
    section += [nodes.paragraph(text=part) for part in inspect.cleandoc(command.help).split("\n\n")]
    topics: dict[str | None, nodes.definition_list] = {}
    for parameter in command.params:
        if record := parameter.get_help_record(context):
            spelling, meaning = record
            topic = getattr(parameter, "rich_help_panel", None)
            topics.setdefault(topic, nodes.definition_list()).append(
                nodes.definition_list_item(
                    "",
                    nodes.term("", "", nodes.literal(text=spelling)),
                    nodes.definition("", nodes.paragraph(text=meaning)),
                )
            )
    for topic, options in topics.items():
        if topic:
            section += nodes.rubric(text=topic)
        section += options
    return section


def setup(sphinx: Sphinx) -> None:
    sphinx.add_directive("command-reference", CommandReference)
