"""What to tune and how, from a TOML file, from flags, or from both."""

import difflib
import math
import re
import tomllib
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from paratope.data.files import encoding_of
from paratope.errors import InputError
from paratope.saving.files import read_bytes
from paratope.tracking.tracker import Tracker
from paratope.tuning.program import PLACEHOLDER, TunedProgram

MAX_CONFIG_BYTES = 2**20
# A name is also a placeholder and a column of the log, which a spreadsheet must take for text.
_NAME = re.compile(r"[^\W\d][\w .%()/°-]{0,63}")
_NUMERIC = re.compile(r"(?<=\d)e[-+]?\d|:\s*(?:int|log)\b", re.IGNORECASE)  # Letters of a range.
_CONSTRAINT = re.compile(r"([^<>=≤≥]+)(<=?|>=?|≤|≥|==?(?!=))([^<>=:]*)(?::([^<>=:]*))?")


class Plan(BaseModel):
    """The settings of `paratope track`. Those of the tracker are checked by the tracker."""

    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True)

    command: Annotated[list[str], Field(min_length=1)]
    variables: dict[str, Any]
    maximize: bool = False
    start: Any = None
    max_step: Any = None
    constraints: dict[str, Any] = {}
    context: dict[str, Any] = {}
    context_command: Annotated[list[str], Field(min_length=1)] | None = None
    preset: str = "default"
    seed: int | None = None
    pattern: str | None = None
    timeout: Annotated[float, Field(gt=0)] | None = None
    jobs: Annotated[int, Field(ge=1, le=256)] = 1
    evaluations: Annotated[int, Field(ge=1)] | None = None
    log: Path = Path("track.csv")

    def program(self) -> TunedProgram:
        pattern = None if self.pattern is None else _compile(self.pattern)
        needed = self.measured + ([] if self.context_command else list(self.context))
        return TunedProgram(self.command, self.timeout, pattern, needed, list(self.context))

    def context_program(self) -> TunedProgram | None:
        if self.context_command is None:
            return None
        return TunedProgram(
            self.context_command, self.timeout, needed=list(self.context), has_value=False
        )

    def split(self, named: dict[str, float]) -> tuple[dict[str, float], dict[str, float]]:
        """Named readings as the tracker takes them: the constraints, and the context."""
        context = {name: value for name, value in named.items() if name in self.context}
        return {name: named.get(name, math.nan) for name in self.measured}, context

    @cached_property
    def measured(self) -> list[str]:
        """The constraints that the program reports."""
        return self.tracker().measured

    @cached_property
    def choices(self) -> dict[str, tuple[str, ...]]:
        """The texts of each variable that is a choice."""
        return {name: v.choices for name, v in self.tracker().variables.items() if v.choices}

    def tracker(self, **overrides: Any) -> Tracker:
        names = {"maximize", "start", "max_step", "constraints", "context", "preset", "seed"}
        settings = self.model_dump(include=names)
        return Tracker(self.variables, **settings | overrides)


def make_plan(config: Path | None, flags: dict[str, Any]) -> Plan:
    """The file's settings, overridden by the flags; tables by name are merged."""
    settings = {} if config is None else _read_config(config)
    for key, value in flags.items():
        both_tables = isinstance(value, dict) and isinstance(settings.get(key), dict)
        settings[key] = settings[key] | value if both_tables else value
    if not settings.get("command"):
        raise InputError("Give the command to tune after --, or as `command` in the --config file.")
    for key in ("command", "context_command"):
        if isinstance(settings.get(key), str):
            raise InputError(
                f'No shell is used, so `{key}` must be a list: ["prog", "-g", "{{gain}}"].'
            )
    if not settings.get("variables"):
        raise InputError("Give the variables with --var NAME=LOW:HIGH, or in a [variables] table.")
    if isinstance(settings["variables"], dict):
        settings["variables"] = {
            name: _as_bounds(given) for name, given in settings["variables"].items()
        }
        if "start" in flags:
            starts = _read_starts(flags["start"], settings["variables"])
            settings["start"] = settings["start"] | starts
    try:
        plan = Plan(**settings)
    except ValidationError as error:
        fault = error.errors()[0]
        setting, given = fault["loc"][0], fault["input"]
        raise InputError(f"{setting} cannot be {given!r:.60}. {fault['msg']}.") from None
    _check_names(plan)
    _check_choices(plan)
    plan.program(), plan.context_program()  # They check the rest, before any file is touched.
    return plan


def _as_bounds(given: Any) -> Any:
    """A lone number is a variable that stays at that value."""
    if isinstance(given, int):
        return [given, given, "int"]
    return [given, given] if isinstance(given, float) else given


def read_assignments(flag: str, texts: list[str], is_raw: bool = False) -> dict[str, Any]:
    """`gain=0:10:log` as {"gain": [0, 10, "log"]}, and `gain=3` as {"gain": 3}.

    `mode=pi,pid` is {"mode": ["pi", "pid"]}. With `is_raw` every value stays the text it is.
    """
    assigned: dict[str, Any] = {}
    for text in texts:
        name, equals, value = (part.strip() for part in text.partition("="))
        if not equals:
            raise InputError(f"{flag} needs a name and =, as in {flag} gain=0:10; not {text!r}.")
        if name in assigned:
            raise InputError(f"{flag} gives {name!r} twice.")
        assigned[name] = value if is_raw else _read_value(flag, value)
    return assigned


def _read_value(flag: str, value: str) -> Any:
    # Only a letter makes it a choice: `0,5:1,5` is a range with decimal commas, and an error.
    if flag == "--var" and "," in value and re.search(r"[^\W\d_]", _NUMERIC.sub("", value)):
        return [text.strip() for text in value.split(",")]
    parts = [read_word(flag, part) for part in value.split(":")]
    return parts if len(parts) > 1 else parts[0]


def read_constraints(texts: list[str]) -> dict[str, Any]:
    """`G<=0.08` as {"G": [-inf, 0.08]}; also `G>=0`, `a + b = 1`, `G=0:0.08` and `G=:0.08`."""
    limits: dict[str, Any] = {}
    for text in texts:
        found = _CONSTRAINT.fullmatch(text)
        if not found or (found[4] is not None and found[2][0] != "="):
            raise InputError(f"--constraint takes 'G<=0.08', 'a+b>=1' or G=0:0.08; not {text!r}.")
        name, sign, first, second = found[1].strip(), found[2][0], found[3], found[4]
        ends = {
            "<": ("", first),
            ">": (first, ""),
            "=": (first, first if second is None else second),
        }
        known = limits.setdefault(name, [-math.inf, math.inf])
        for side, end in enumerate(ends[sign.replace("≤", "<").replace("≥", ">")]):
            if end.strip() and math.isfinite(known[side]):
                raise InputError(f"--constraint gives {name!r} the same limit twice.")
            known[side] = read_word("--constraint", end) if end.strip() else known[side]
    return limits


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


def _read_starts(texts: dict[str, str], variables: dict[str, Any]) -> dict[str, Any]:
    """What a flag's text means depends on whether its variable is a choice."""

    def is_choice(name: str) -> bool:
        return isinstance(given := variables.get(name), list) and set(map(type, given)) == {str}

    return {k: text if is_choice(k) else _read_value("--start", text) for k, text in texts.items()}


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
    if plan.context_command and not plan.context:
        raise InputError("Name what the context command prints, as in --context load=1.4:2.")
    for name in (*plan.variables, *plan.context, *plan.measured):
        if not _NAME.fullmatch(name):
            raise InputError(
                f"{name!r:.80} cannot name a variable: begin with a letter, and go on with up to "
                "63 letters, digits, spaces or _ . % ( ) / ° -"
            )
        if name in used or name not in plan.variables:
            continue
        misplaced = name in Plan.model_fields
        hint = " If it is a setting, move it above [variables]." if misplaced else ""
        raise InputError(f"The command never uses {name!r}: put {{{name}}} in an argument.{hint}")


def _check_choices(plan: Plan) -> None:
    """Each text must fill one cell of the log, and be read back from it as it was."""
    for name, texts in plan.choices.items():
        for text in texts:
            if not text or text != text.strip() or not text.isprintable() or ";" in text:
                raise InputError(
                    f"{name!r} cannot have the choice {text!r:.60}: give a text of one line, "
                    "with no ; and no space at either end."
                )


def _compile(pattern: str) -> re.Pattern[str]:
    try:
        compiled = re.compile(pattern, re.MULTILINE)
    except re.error as error:
        raise InputError(f"The pattern is not a regular expression: {error}.") from error
    if compiled.groups != 1:
        raise InputError(r"The pattern needs one group, around the number, as in 'loss: (\S+)'.")
    return compiled
