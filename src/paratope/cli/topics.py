"""The topics under which `--help` groups a command's options."""

from enum import StrEnum
from typing import Any

from typer import Option
from typer.core import TyperCommand


class Topic(StrEnum):
    COLUMNS = "Columns"
    GIVEN = "Your own formula"
    KNOWLEDGE = "What you know"
    ANSWERS = "Questions of the fit"
    NOISE = "Noise"
    FORMS = "What the search may use"
    RUNNING = "Running the search"
    OUTPUT = "Output"
    READING = "Reading the file, if it is misread"


def option(topic: Topic, metavar: str, text: str, *names: str, **more: Any) -> Any:
    """An option that takes a value. `names` and `more` are passed to Typer."""
    return Option(*names, metavar=metavar, help=text, rich_help_panel=topic, **more)


def flag(topic: Topic, name: str, text: str) -> Any:
    return Option(name, help=text, rich_help_panel=topic, show_default=False)


class GroupedCommand(TyperCommand):
    """Shows each `rich_help_panel` in plain help. Typer shows them only with Rich, which starts
    slowly and takes [brackets] for markup."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        groups: dict[str, list[Any]] = {name: [] for name in ("Arguments", *Topic, "Help")}
        for parameter in self.get_params(ctx):
            usual = "Arguments" if parameter.param_type_name == "argument" else "Help"
            topic = getattr(parameter, "rich_help_panel", None) or usual
            groups[topic].append(parameter.get_help_record(ctx))
        for name, records in groups.items():
            if records:
                with formatter.section(name):
                    formatter.write_dl(records)
