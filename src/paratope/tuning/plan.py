"""What to tune and how, from a TOML file, from flags, or from both."""

import difflib
import re
import tomllib
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from paratope.data.files import encoding_of
from paratope.errors import InputError
from paratope.saving.files import read_bytes
from paratope.tracking.tracker import Tracker
from paratope.tuning.program import PLACEHOLDER, Program

MAX_CONFIG_BYTES = 2**20
# A name is also a placeholder and a column of the log, which a spreadsheet must take for text.
_NAME = re.compile(r"[^\W\d][\w .%()/°-]{0,63}")


class Plan(BaseModel):
    """The settings of `paratope track`. Those of the tracker are checked by the tracker."""

    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True)

    command: Annotated[list[str], Field(min_length=1)]
    variables: dict[str, Any]
    maximize: bool = False
    start: Any = None
    max_step: Any = None
    preset: str = "default"
    seed: int | None = None
    pattern: str | None = None
    timeout: Annotated[float, Field(gt=0)] | None = None
    jobs: Annotated[int, Field(ge=1, le=256)] = 1
    evaluations: Annotated[int, Field(ge=1)] | None = None
    log: Path = Path("track.csv")

    def program(self) -> Program:
        pattern = None if self.pattern is None else _compile(self.pattern)
        return Program(self.command, self.timeout, pattern)

    def tracker(self, **overrides: Any) -> Tracker:
        settings = self.model_dump(include={"maximize", "start", "max_step", "preset", "seed"})
        return Tracker(self.variables, **settings | overrides)


def make_plan(config: Path | None, flags: dict[str, Any]) -> Plan:
    """The file's settings, overridden by the flags; tables by name are merged."""
    settings = {} if config is None else _read_config(config)
    for key, value in flags.items():
        both_tables = isinstance(value, dict) and isinstance(settings.get(key), dict)
        settings[key] = settings[key] | value if both_tables else value
    if not settings.get("command"):
        raise InputError("Give the command to tune after --, or as `command` in the --config file.")
    if isinstance(settings["command"], str):
        raise InputError('No shell is used, so `command` must be a list: ["prog", "-g", "{gain}"].')
    if not settings.get("variables"):
        raise InputError("Give the variables with --var NAME=LOW:HIGH, or in a [variables] table.")
    if isinstance(settings["variables"], dict):
        settings["variables"] = {
            name: [bounds, bounds] + ["int"] * isinstance(bounds, int)
            if isinstance(bounds, int | float)
            else bounds
            for name, bounds in settings["variables"].items()
        }
    try:
        plan = Plan(**settings)
    except ValidationError as error:
        fault = error.errors()[0]
        setting, given = fault["loc"][0], fault["input"]
        raise InputError(f"{setting} cannot be {given!r:.60}. {fault['msg']}.") from None
    _check_names(plan)
    plan.tracker(), plan.program()  # They check the rest, before any file is touched.
    return plan


def read_assignments(flag: str, texts: list[str]) -> dict[str, Any]:
    """`gain=0:10:log` as {"gain": [0, 10, "log"]}, and `gain=3` as {"gain": 3}."""
    assigned: dict[str, Any] = {}
    for text in texts:
        name, equals, value = (part.strip() for part in text.partition("="))
        if not equals:
            raise InputError(f"{flag} needs a name and =, as in {flag} gain=0:10; not {text!r}.")
        if name in assigned:
            raise InputError(f"{flag} gives {name!r} twice.")
        parts = [read_word(flag, part) for part in value.split(":")]
        assigned[name] = parts if len(parts) > 1 else parts[0]
    return assigned


def read_word(flag: str, word: str) -> int | float | str:
    """A number, or one of the two kinds of variable."""
    word = word.strip().lower().replace("−", "-")
    if word in ("int", "log"):
        return word
    try:
        return int(word) if word.lstrip("+-").isdecimal() else float(word)
    except ValueError:
        raise InputError(
            f"{flag} cannot take {word!r}: write numbers as in 0.25, and a range as LOW:HIGH."
        ) from None


def _read_config(path: Path) -> dict[str, Any]:
    data = read_bytes(path, MAX_CONFIG_BYTES)
    try:
        given = tomllib.loads(data.decode(encoding_of(data)).lstrip("\ufeff"))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from error
    except ValueError as error:
        raise InputError(f"{path} is not a text file.") from error
    settings = {key.lower().replace("-", "_"): value for key, value in given.items()}
    known = list(Plan.model_fields)
    if unknown := [key for key in settings if key not in known]:
        nearest = difflib.get_close_matches(unknown[0], known, n=1)
        hint = f"Did you mean {nearest[0]!r}?" if nearest else f"It may have {', '.join(known)}."
        raise InputError(f"{path} has an unknown setting, {unknown[0]!r}. {hint}")
    return settings


def _check_names(plan: Plan) -> None:
    """A variable that the command never receives would be tuned on noise."""
    used = {name for argument in plan.command for name in PLACEHOLDER.findall(argument)}
    for name in plan.variables:
        if not _NAME.fullmatch(name):
            raise InputError(
                f"{name!r:.80} cannot name a variable: begin with a letter, and go on with up to "
                "63 letters, digits, spaces or _ . % ( ) / ° -"
            )
        if name in used:
            continue
        misplaced = name in Plan.model_fields
        hint = " If it is a setting, move it above [variables]." if misplaced else ""
        raise InputError(f"The command never uses {name!r}: put {{{name}}} in an argument.{hint}")


def _compile(pattern: str) -> re.Pattern[str]:
    try:
        compiled = re.compile(pattern, re.MULTILINE)
    except re.error as error:
        raise InputError(f"The pattern is not a regular expression: {error}.") from error
    if compiled.groups != 1:
        raise InputError(r"The pattern needs one group, around the number, as in 'loss: (\S+)'.")
    return compiled
